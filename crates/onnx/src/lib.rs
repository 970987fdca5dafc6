//! The ONNX importer. It knows the file format, the operators and their changes between opsets,
//! and how exporters name layers; it knows nothing of derivatives or geometry.
//!
//! [`OnnxModel::load`] reads a file once. [`OnnxModel::lower`] then writes the part that some
//! layers need as a [`pullback_graph::Network`], for one sample of a known shape.

mod builder;
mod data;
mod error;
mod external;
mod flatten;
mod inputs;
mod layers;
mod lower;
mod model;
mod ops;
mod program;
pub mod proto;
mod spelling;
mod varied;
mod write;

pub use error::{Error, Result};
pub use inputs::is_plain_reshape;
pub use layers::{LayerInfo, Selection};
pub use model::OnnxModel;
pub use spelling::did_you_mean;
pub use write::write_perceptron;
