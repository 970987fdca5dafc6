//! What can go wrong while drawing or saving a figure.

use std::path::PathBuf;

/// An error of making, drawing or saving a figure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file's extension names no format that a figure can be saved in.
    #[error("cannot tell a figure format from the name {path:?}")]
    UnknownFormat {
        /// The file that was asked for.
        path: PathBuf,
    },
    /// The figure's data contradict themselves, or cannot be drawn as asked.
    #[error("{problem}")]
    Invalid {
        /// What is wrong, and where.
        problem: String,
        /// The way out.
        remedy: String,
    },
    /// A renderer refused the figure.
    #[error("cannot render the figure: {0}")]
    Render(String),
    /// A result lacks what was asked for, or the file could not be written.
    #[error(transparent)]
    Geometry(#[from] pullback_geometry::Error),
}

impl Error {
    /// The way out, where there is one.
    pub fn help(&self) -> Option<String> {
        match self {
            Self::UnknownFormat { .. } => Some("end the name with .png, .svg or .pdf".into()),
            Self::Invalid { remedy, .. } => Some(remedy.clone()),
            Self::Render(_) => None,
            Self::Geometry(error) => error.help(),
        }
    }

    pub(crate) fn invalid(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Invalid { problem: problem.into(), remedy: remedy.into() }
    }

    pub(crate) fn render(cause: impl std::fmt::Display) -> Self {
        Self::Render(cause.to_string())
    }
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
