//! Geometry from recorded responses, where there is no network to differentiate.
//!
//! The responses are fitted by a smooth basis expansion, which is an ordinary graph for the engine.
//! Squaring a noisy derivative inflates the metric, so the trials are split in two and every inner
//! product is taken between the fits of the two halves, whose noise is independent.

mod basis;
mod cholesky;
mod columns;
mod data;
mod difference;
mod estimate;
mod evidence;
mod fitted;
mod intervals;
mod marks;
mod pairs;
mod permutation;
mod probes;
mod procedure;
mod recording;
mod regression;
mod serial;
mod smoothness;
mod split;
mod support;
mod table;
mod trials;
mod variance;
mod whiten;

pub use columns::{Columns, Positions};
pub use fitted::{Fit, FitOptions};
pub use permutation::Test;
pub use procedure::fit;
pub use recording::Recording;
pub use trials::Trials;
