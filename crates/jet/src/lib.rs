//! The jet engine: a tensor graph, its derivative rules, a planner and the kernels. It knows
//! nothing of geometry or of files.
//!
//! A **jet** is a value with its first and second derivatives along some coordinates. Build a
//! [`Graph`], plan it as a [`Program`], and run blocks of points through a [`Workspace`], which
//! hands over each layer's [`Jets`] while they are in cache.
//!
//! ```
//! use pullback_jet::{Function, Graph, Streams};
//!
//! let mut graph = Graph::new(&[1])?;
//! let cube = graph.map(Function::Power(3.0), Graph::INPUT)?;
//! let streams = Streams { coordinates: 1, second_order: true };
//! assert_eq!(graph.jets(&[2.0], cube, streams)?, [8.0, 12.0, 12.0]);
//! # Ok::<(), pullback_jet::Error>(())
//! ```

mod error;
mod evaluate;
mod function;
mod graph;
mod jets;
mod kernels;
mod plan;
mod streams;
mod tensor;
mod workspace;

pub use error::{Error, Result};
#[doc(hidden)]
pub use fearless_simd::Simd;
pub use function::Function;
pub use graph::{
    Breaks, Comparison, Convolution, Graph, Network, Node, NodeId, Op, Pole, SparseRows, Switch,
};
pub use jets::{Group, Jets};
pub use kernels::{
    InstructionSet, Lanes, Real, Span, Vector, Zeroable, exp, reverse, sin_cos, zeros,
};
pub use plan::Program;
pub use streams::{Streams, pair_count, pair_index};
pub use tensor::{Precision, Tensor, Values};
pub use workspace::Workspace;
