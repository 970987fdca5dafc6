//! Differentiation, as transforms from a graph to a graph.

mod jet;
mod split;
mod symbol;
mod transpose;

pub use jet::JetNodes;
pub use split::LinearPart;
pub use symbol::Symbol;
