//! What can go wrong while reading or lowering a model, and what to do about it.

use std::path::PathBuf;

/// An error of the importer. [`Error::help`] gives the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("cannot read the model {path:?}: {cause}")]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("this is not a valid ONNX model: {0}")]
    Corrupt(String),
    #[error("cannot read the model's weights from {file:?}: {cause}")]
    ExternalData { file: String, cause: String },
    #[error("the model uses opset {0}, and the oldest that can be read is {OLDEST_OPSET}")]
    Opset(i64),
    #[error("the model has no layer {name:?}")]
    UnknownLayer { name: String, guess: String, count: usize },
    #[error("the model has no input {name:?}")]
    UnknownInput { name: String, inputs: Vec<String> },
    #[error("the model has no input or layer {name:?}")]
    UnknownVaried { name: String, inputs: Vec<String> },
    #[error("the model needs a value for {}", quoted(.0))]
    UnfixedInputs(Vec<String>),
    #[error("the model has no floating-point input to vary")]
    NoRealInput,
    #[error("the model's {name:?} takes the shape {expected}, and was given {given:?}")]
    InputShape { name: String, expected: String, given: Vec<usize> },
    #[error("these operators are not supported: {}{}", operators.join(", "), within(modules))]
    Unsupported { operators: Vec<String>, modules: Vec<String> },
    #[error("{operator} at {node:?}{}: {cause}", within(module.as_slice()))]
    Operator { operator: String, node: String, module: Option<String>, cause: Box<Error> },
    #[error("it mixes the samples of the model's fixed batch of {0}")]
    MixedBatch(usize),
    #[error("the model was exported in training mode")]
    TrainingMode,
    /// A choice of layers, inputs or weights makes no sense.
    #[error("{message}")]
    Invalid { message: String, help: String },
    /// Something is malformed, not supported or past a limit.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Graph(#[from] pullback_graph::Error),
}

/// A result with the importer's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Before this opset, broadcasting and several attributes meant something else.
pub(crate) const OLDEST_OPSET: i64 = 9;

impl Error {
    /// The way out, where there is one.
    pub fn help(&self) -> Option<String> {
        let help = match self {
            Self::Corrupt(_) => {
                "check that the file is complete, or export it again with `torch.onnx.export`"
            }
            Self::ExternalData { .. } => {
                "load the model by its path, with its data file in the same folder"
            }
            Self::Opset(_) => "export the model again with `opset_version=17` or later",
            Self::UnknownLayer { guess, count, .. } => {
                return Some(format!("{guess}`pullback layers` lists all {count}."));
            }
            Self::UnknownInput { inputs, .. } => {
                return Some(format!("its inputs are {}", quoted(inputs)));
            }
            Self::UnknownVaried { inputs, .. } => {
                let inputs = quoted(inputs);
                return Some(format!(
                    "its inputs are {inputs}; `pullback layers` lists its layers"
                ));
            }
            Self::Invalid { help, .. } => help,
            Self::UnfixedInputs(_) => {
                "fix each input that does not vary, with `inputs` or `--input NAME=VALUE`"
            }
            Self::NoRealInput => {
                "token ids have no derivative; fix them as inputs, and name a layer to vary, such as their embeddings"
            }
            Self::InputShape { .. } => "give one sample of that shape, without the batch axis",
            Self::Unsupported { .. } => {
                "choose layers that come before them; docs/onnx.md has the list"
            }
            Self::Operator { cause, .. } => return cause.help().or_else(|| Some(AT_NODE.into())),
            Self::MixedBatch(_) => "export the model with a batch of one, on the first axis",
            Self::TrainingMode => "call `model.eval()` before exporting it",
            Self::Read { .. } | Self::Refused(_) | Self::Graph(_) => return None,
        };
        Some(help.into())
    }
}

const AT_NODE: &str = "check the input's shape, or choose layers that come before this node";

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}

fn within(modules: &[String]) -> String {
    match modules.len() {
        0 => String::new(),
        1 => format!(", in the module {}", quoted(modules)),
        _ => format!(", in the modules {}", quoted(modules)),
    }
}

/// An [`Error::Refused`] with a formatted message.
macro_rules! refusal {
    ($($message:tt)+) => { $crate::Error::Refused(format!($($message)+)) };
}

/// Returns [`Error::Refused`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::refusal!($($message)+));
        }
    };
}

/// Returns [`Error::Invalid`], with a formatted message and help, unless the condition holds.
macro_rules! demand {
    ($condition:expr, $message:literal, $help:literal $(,)?) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid {
                message: format!($message),
                help: format!($help),
            });
        }
    };
}
pub(crate) use {demand, ensure, refusal};
