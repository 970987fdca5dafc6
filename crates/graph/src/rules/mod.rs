//! The derivative rules, each stated once over [`Number`]. The CPU's kernels apply them to SIMD
//! vectors, and the transforms apply them to the nodes of a graph.

mod jets;
mod number;
pub mod spline;
mod taylor;
pub mod ties;

pub use jets::{chain, leibniz};
pub use number::{Arithmetic, Number};
pub use taylor::{RuleUser, Taylor, taylor, with_rule};
