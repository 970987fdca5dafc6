//! One layer as a Riemannian manifold: shortest paths, distances, exp, log and transport.
//!
//! A shortest path is found in three steps. A graph over the whole chart proposes routes
//! (`lattice`, `windings`, `search`). Newton's method pulls each taut (`relax`). Halving its segments until
//! the length settles gives the distance and its error (`path`).

mod banded;
mod chart;
mod chord;
mod crease;
mod distances;
mod geodesic;
mod lattice;
mod path;
mod portrait;
mod probe;
mod relax;
mod representation;
mod search;
mod shoot;
mod stencil;
mod tangents;
mod transport;
mod windings;

pub use geodesic::Geodesic;
pub use portrait::Portrait;
pub use representation::{Representation, RepresentationSettings};
pub use tangents::Along;
