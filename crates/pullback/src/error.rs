//! One error type for everything in the library.

use crate::{GeometryError, engine, figures, onnx};

/// Any error of Pullback. It names its cause, and [`Error::help`] gives the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// From models, manifolds, measuring and files.
    #[error(transparent)]
    Geometry(#[from] GeometryError),
    /// From drawing.
    #[error(transparent)]
    Figure(figures::Error),
}

/// A result with the library's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The way out, where there is one.
    pub fn help(&self) -> Option<String> {
        match self {
            Self::Geometry(error) => error.help(),
            Self::Figure(error) => error.help(),
        }
    }
}

impl From<figures::Error> for Error {
    fn from(error: figures::Error) -> Self {
        match error {
            figures::Error::Geometry(error) => Self::Geometry(error),
            error => Self::Figure(error),
        }
    }
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        Self::Geometry(error.into())
    }
}

impl From<onnx::Error> for Error {
    fn from(error: onnx::Error) -> Self {
        Self::Geometry(error.into())
    }
}
