//! The first-order rules with their transposes, which is all that reverse mode needs.
//!
//! As in a block of jets, points fill the lanes: a [`Row`] is one unit of one stream at a few
//! vectors of points. A derivative stream goes through the same rules as a value does, so a loss
//! on the metric needs no others.

mod affine;
mod row;
mod rows;
mod tangents;
mod wide;

pub use affine::Affine;
pub use row::{ROW_VECTORS, Row, RowLanes};
pub use rows::expand_rows;
pub use tangents::{MAX_TANGENTS, add_to_metric, chain, chain_transposed};
pub(super) use wide::Wide;
