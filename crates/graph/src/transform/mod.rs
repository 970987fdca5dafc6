//! Differentiation, as transforms from a graph to a graph.

mod jet;
mod symbol;
mod transpose;

pub use jet::JetNodes;
pub use symbol::Symbol;
