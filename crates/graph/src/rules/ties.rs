//! Which branch to differentiate at a point that lies exactly on a switch.
//!
//! If each switch chose for itself, max(x, y) − |x − y|/2 at x = y would get slopes that belong to
//! neither side. So every switch takes the branch that a step in one fixed direction leads to.

use super::Number;
use crate::{Comparison, Streams};

/// A component of that direction, which is irrational so that no symmetry runs along it.
#[inline(always)]
fn direction(i: usize) -> f64 {
    1.0 / (1.0 + i as f64 * std::f64::consts::E)
}

/// The slope along that direction, of the jets whose streams `read` gives.
#[inline(always)]
pub fn slope<N: Number>(zero: N, streams: Streams, read: impl Fn(usize) -> N) -> N {
    let mut slope = zero;
    for i in 0..streams.coordinates {
        slope = read(streams.first(i)).mul_add(zero.splat(direction(i)), slope);
    }
    slope
}

/// A number with the sign of the change that a small step brings: the slope, or else the bend.
#[inline(always)]
pub fn heading<N: Number>(zero: N, streams: Streams, read: impl Fn(usize) -> N + Copy) -> N {
    let (slope, mut bend) = (slope(zero, streams, read), zero);
    for j in 0..if streams.second_order { streams.coordinates } else { 0 } {
        for i in 0..=j {
            let weight = direction(i) * direction(j) * if i == j { 1.0 } else { 2.0 };
            bend = read(streams.second(i, j)).mul_add(zero.splat(weight), bend);
        }
    }
    N::select(slope.equals(zero), bend, slope)
}

/// The side of a switch, as a sign: that of the `offset` from it, or at a tie that of the heading.
#[inline(always)]
pub fn side<N: Number>(offset: N, heading: impl Fn() -> N) -> N {
    let is_tied = offset.equals(offset.splat(0.0));
    if N::any(is_tied) { N::select(is_tied, heading(), offset) } else { offset }
}

/// Where a comparison of a with b holds. `heading` is that of a − b.
#[inline(always)]
pub fn holds<N: Number>(comparison: Comparison, a: N, b: N, heading: impl Fn() -> N) -> N::Mask {
    let (zero, is_tied, mut a, mut b) = (a.splat(0.0), a.equals(b), a, b);
    if N::any(is_tied) {
        let heading = heading();
        let moves = is_tied & a.is_finite() & heading.is_finite();
        (a, b) = (N::select(moves, heading, a), N::select(moves, zero, b));
    }
    match comparison {
        Comparison::Greater => b.lt(a),
        Comparison::GreaterOrEqual => b.le(a),
        Comparison::Equal => a.equals(b),
    }
}
