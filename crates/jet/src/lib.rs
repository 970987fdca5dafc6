//! The jet engine: a tensor graph, its derivative rules, a planner and the kernels.

mod error;
mod function;
mod graph;
mod tensor;

pub use error::{Error, Result};
pub use function::Function;
pub use graph::{Comparison, Convolution, Graph, Network, Node, NodeId, Op, SparseRows};
pub use tensor::{Precision, Tensor, Values};
