//! The spectrum of the metric at one input: the directions that a layer stretches most or least.
//!
//! They are the right singular vectors of the layer's Jacobian J, which is never formed. One forward
//! pass makes J a linear graph (`freeze`), whose products with vectors (`jacobian`) grow a Krylov
//! space (`krylov`) until the directions in it have settled (`search`).

mod basis;
mod file;
mod freeze;
mod input;
mod jacobian;
mod krylov;
mod result;
mod search;
mod settings;

pub use input::Input;
pub use result::{Direction, Directions, Provenance, directions};
pub use settings::DirectionSettings;
