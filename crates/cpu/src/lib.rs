//! The planner and the SIMD kernels that compute a graph's jets on the CPU. All `unsafe` code is here.
//!
//! Plan a graph as a [`Program`], and run blocks of points through a [`Workspace`], which hands over
//! each layer's [`Jets`] while they are in cache. [`Evaluate`] does both in one call.
//!
//! ```
//! use pullback_cpu::Evaluate;
//! use pullback_graph::{Function, Graph, Streams};
//!
//! let mut graph = Graph::new(&[1])?;
//! let cube = graph.map(Function::Power(3.0), Graph::INPUT)?;
//! let streams = Streams { coordinates: 1, second_order: true };
//! assert_eq!(graph.jets(&[2.0], cube, streams)?, [8.0, 12.0, 12.0]);
//! # Ok::<(), pullback_graph::Error>(())
//! ```

mod evaluate;
mod jets;
mod kernels;
mod plan;
mod workspace;

pub use evaluate::Evaluate;
#[doc(hidden)]
pub use fearless_simd::Simd;
pub use jets::{Group, HeldJets, Jets};
pub use kernels::{InstructionSet, Lanes, Real, Span, Vector, Zeroable, reverse, zeros};
pub use plan::{Program, Usage};
pub use workspace::Workspace;
