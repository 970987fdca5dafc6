//! Tensor graphs: their primitives, their derivative rules, and the transforms that apply those
//! rules. This crate knows no device, file or geometry.
//!
//! A **jet** is a value with its first and second derivatives along some coordinates.
//! [`Graph::jet`], [`Graph::linearize`] and [`Graph::transposed`] each turn a graph into an ordinary
//! graph of the same primitives, so whatever runs one needs no calculus.
//!
//! ```
//! use pullback_graph::{Function, Graph, Streams};
//!
//! let mut graph = Graph::new(&[1])?;
//! let cube = graph.map(Function::Power(3.0), Graph::INPUT)?;
//! let (derived, jets) = graph.jet(&[cube], Streams { coordinates: 1, second_order: true })?;
//!
//! let mut at_two = Graph::new(&[1])?;
//! let two = at_two.scalar(2.0)?;
//! let bend = at_two.append(&derived, two, &[jets[0][2].unwrap()])?[0];
//! assert_eq!(at_two.constant_value(bend)?.to_vec(), [12.0]);
//! # Ok::<(), pullback_graph::Error>(())
//! ```

mod error;
mod fold;
mod function;
mod graph;
mod rewrite;
pub mod rules;
pub mod shape;
mod streams;
mod tensor;
mod transform;

pub use error::{Error, Result};
pub use function::Function;
pub use graph::{
    Breaks, Comparison, Convolution, Graph, Network, Node, NodeId, Op, Pole, SparseRows, Switch,
};
pub use rewrite::{Rewrite, Sparing};
pub use rules::Number;
pub use streams::{Streams, pair_count, pair_index};
pub use tensor::{Precision, Tensor, Values};
pub use transform::{JetNodes, LinearPart, Symbol};
