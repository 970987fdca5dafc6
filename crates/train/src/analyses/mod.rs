//! Numbers that describe what a model has learned. They apply to any model, not only to those
//! that were trained here.

mod accuracy;
mod concentration;
mod posterior;
mod spectra;

pub(crate) use accuracy::decide;
pub use accuracy::{Noise, accuracy};
pub use concentration::{
    BoundaryStretch, boundary_stretch, concentration, predicted_concentration,
};
pub use posterior::{circle_posterior, posterior};
pub use spectra::{Gram, ParticipationRatio, gram, layer_participation_ratio, participation_ratio};
