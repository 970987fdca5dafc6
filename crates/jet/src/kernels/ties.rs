//! Which branch to differentiate at a point that lies exactly on a switch.
//!
//! If each switch chose for itself, max(x, y) − |x − y|/2 at x = y would get slopes that belong to
//! neither side. So every switch takes the branch that a step in one fixed direction leads to.

use super::lanes::Lanes;
use crate::Streams;

/// A component of that direction, which is irrational so that no symmetry runs along it.
#[inline(always)]
fn direction(i: usize) -> f64 {
    1.0 / (1.0 + i as f64 * std::f64::consts::E)
}

/// The slope along that direction, of the jets whose streams `read` gives.
#[inline(always)]
pub(super) fn slope<V: Lanes>(zero: V, streams: Streams, read: impl Fn(usize) -> V) -> V {
    let mut slope = zero;
    for i in 0..streams.coordinates {
        slope = read(streams.first(i)).mul_add(zero.splat(direction(i)), slope);
    }
    slope
}

/// A number with the sign of the change that a small step brings: the slope, or else the bend.
#[inline(always)]
pub(super) fn heading<V: Lanes>(zero: V, streams: Streams, read: impl Fn(usize) -> V + Copy) -> V {
    let (slope, mut bend) = (slope(zero, streams, read), zero);
    for j in 0..if streams.second_order { streams.coordinates } else { 0 } {
        for i in 0..=j {
            let weight = direction(i) * direction(j) * if i == j { 1.0 } else { 2.0 };
            bend = read(streams.second(i, j)).mul_add(zero.splat(weight), bend);
        }
    }
    V::select(slope.equals(zero), bend, slope)
}

/// The side of a switch, as a sign: that of the `offset` from it, or at a tie that of the heading.
#[inline(always)]
pub(super) fn side<V: Lanes>(offset: V, heading: impl Fn() -> V) -> V {
    let is_tied = offset.equals(offset.splat(0.0));
    if V::any(is_tied) { V::select(is_tied, heading(), offset) } else { offset }
}
