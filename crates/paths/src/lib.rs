//! One layer as a Riemannian manifold: shortest paths, distances, exp, log and transport.
//!
//! A shortest path is found in three steps. A graph over the whole chart proposes routes
//! (`lattice`, `windings`, `search`). Newton's method pulls each taut (`relax`). Halving its segments until
//! the length settles gives the distance and its error (`path`). Newton's method needs all second
//! derivatives, so with more than eight coordinates a path descends by gradients instead (`latent`).

mod banded;
mod chart;
mod chord;
mod crease;
mod distances;
mod geodesic;
mod latent;
mod lattice;
mod length;
mod passes;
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
