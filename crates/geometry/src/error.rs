//! What can go wrong, and what to do about it.

use std::path::{Path, PathBuf};

/// An error that names its cause. [`Error::help`] gives the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are explained by their variant and its message")]
pub enum Error {
    /// An argument, a formula or a file's contents make no sense.
    #[error("{message}")]
    Invalid { message: String, help: String },
    /// A name is not among those that exist.
    #[error("{owner} has no {kind} {name:?}")]
    Unknown { owner: &'static str, kind: &'static str, name: String, known: Vec<String> },
    /// A job is past a stated limit, or past the memory of this machine.
    #[error("{message}")]
    TooLarge { message: String, help: String },
    /// A file could not be read or written.
    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: std::io::Error },
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// A [`Device`](crate::Device) failed.
    #[error(transparent)]
    Device(Box<dyn std::error::Error + Send + Sync>),
    /// The model could not be imported.
    #[error(transparent)]
    Onnx(#[from] pullback_onnx::Error),
    /// The graph could not be built or run.
    #[error(transparent)]
    Engine(#[from] pullback_graph::Error),
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An [`Error::Invalid`].
    pub fn invalid(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Invalid { message: message.into(), help: help.into() }
    }

    /// An [`Error::Unknown`], such as: the model has no layer "x".
    pub fn unknown(
        owner: &'static str,
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item: ToString>,
    ) -> Self {
        let known = known.into_iter().map(|known| known.to_string()).collect();
        Self::Unknown { owner, kind, name: name.into(), known }
    }

    /// Turns an I/O error into an [`Error::File`]. The action is "read" or "write".
    pub fn file(action: &'static str, path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::File { action, path: path.into(), cause }
    }

    /// The way out, where there is one.
    pub fn help(&self) -> Option<String> {
        match self {
            Self::Invalid { help, .. } | Self::TooLarge { help, .. } => Some(help.clone()),
            Self::Unknown { name, known, .. } => Some(suggest(name, known)),
            Self::File { action: "read", .. } => Some("check the path and its permissions".into()),
            Self::File { .. } => Some("choose a folder that can be written to and has room".into()),
            Self::Onnx(error) => error.help(),
            Self::Interrupted | Self::Device(_) | Self::Engine(_) => None,
        }
    }
}

/// The nearest known name if one is near, and the first few of them all.
pub(crate) fn suggest(name: &str, known: &[String]) -> String {
    const LISTED: usize = 24;
    format!(
        "{}the choices are {}{}",
        pullback_onnx::did_you_mean(name, known),
        known[..known.len().min(LISTED)].join(", "),
        if known.len() > LISTED { ", …" } else { "" },
    )
}

/// Returns [`Error::Invalid`], with a formatted message and help, unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $message:literal, $help:literal $(,)?) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::invalid(format!($message), format!($help)).into()),
        }
    };
}
