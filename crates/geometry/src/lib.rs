//! Manifolds of inputs, and the Riemannian geometry that each layer of a model gives them. This
//! crate knows the formulas, when to trust them, and the result file; it draws nothing.
//!
//! With J = ∂z the Jacobian of a layer z along the manifold, the metric is g = JᵀJ. The second
//! fundamental form IIᵢⱼ is the part of ∂ᵢⱼz normal to J, and the Gauss equation
//! Rᵢⱼₖₗ = IIᵢₖ·IIⱼₗ − IIᵢₗ·IIⱼₖ gives the curvature with no third derivatives.

mod compare;
mod components;
mod device;
pub mod differentiable;
mod engine;
mod error;
mod files;
mod fisher;
mod jet;
pub mod lanes;
pub mod linear;
mod manifold;
mod measure;
mod model;
mod pipeline;
mod point;
mod resources;
mod result;
mod sampling;
mod seams;
mod spare;
mod statistics;
mod survey;
pub mod text;
mod window;
mod workers;

pub use compare::{Comparison, ComparisonMaps, compare, compare_layers};
pub use components::{PrincipalComponents, principal_components};
pub use device::{Device, Read, Runner};
pub use engine::Evaluator;
pub use error::{Error, Result};
pub use files::{
    Folder, Npz, Watched, abandon_writes, check_writable, holds_arrays, is_signed,
    read_named_numbers, read_numbers, read_toml, result_file, save_arrays, write_atomically,
    write_signed_png,
};
pub use jet::{Jet, jet, jets};
pub use manifold::{
    Coordinate, Edge, Embedding, ImageOptions, Manifold, ManifoldInfo, Warp, evaluate_constant,
    read_picture,
};
pub use measure::{
    Assembly, BlackBox, Checkpoint, Measurement, Outputs, Scales, Settings, Subject, measure,
    measure_with, scales,
};
pub use model::{Ambient, LayerListing, Model};
pub use pipeline::Pipeline;
pub use resources::{ensure_memory, ensure_weights_fit};
pub use result::{Field, Geometry, Layer, Quantity, Resolution, Status, Summary};
pub use sampling::Sampling;
pub use seams::check_seams;
pub use statistics::{Mean, student_widening};
pub use survey::{Survey, check_surveyed, survey};
pub use workers::{Progress, Queue, Workers, check_interrupt, interruptible};
