//! What can go wrong while building or planning a graph.

/// An error of a graph.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// An operation was given shapes or indices that do not fit.
    #[error("{0}")]
    Shape(String),
    /// A tensor or a graph is past a stated limit.
    #[error("{0}")]
    TooLarge(String),
    /// An operand depends on the input where only a constant will do.
    #[error("{0} must not depend on the input")]
    NotConstant(&'static str),
    /// A graph to be transposed is not linear in its last input.
    #[error("only a graph that is linear in its last input has a transpose")]
    NotLinear,
    /// A name is not that of a [`Precision`](crate::Precision).
    #[error("the dtype is {0:?}, and must be \"float32\" or \"float64\"")]
    UnknownPrecision(String),
    /// The system refused an allocation.
    #[error("there is not enough memory for another {} MiB", bytes >> 20)]
    OutOfMemory {
        /// The size of the allocation.
        bytes: usize,
    },
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Shape`] with a formatted message unless the condition holds.
macro_rules! ensure_shape {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Shape(format!($($message)+)));
        }
    };
}
pub(crate) use ensure_shape;
