//! One module for each command: its arguments, and what it does with them.

pub mod compare;
pub mod completions;
pub mod directions;
pub mod fit;
pub mod geodesic;
pub mod layers;
pub mod measure;
pub mod paper;
pub mod plot;
pub mod report;
pub mod scales;
pub mod survey;
pub mod train;
