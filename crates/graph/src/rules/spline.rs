//! A cubic B-spline at a moving position: the chain rule for a function of two variables.

use super::Number;
use crate::{Precision, Streams, Tensor};

/// For the value and each derivative, the weights of the four coefficients around a position.
pub type Basis<N> = [[N; 4]; 3];

/// The basis at a position that lies `t` past the second coefficient.
#[inline(always)]
pub fn basis<N: Number>(t: N) -> Basis<N> {
    let s = -t + 1.0;
    let (tt, ss, sixth) = (t * t, s * s, 1.0 / 6.0);
    [
        [
            ss * s * sixth,
            tt * (t * 0.5 - 1.0) + 2.0 / 3.0,
            ss * (s * 0.5 - 1.0) + 2.0 / 3.0,
            tt * t * sixth,
        ],
        [ss * -0.5, t * (t * 1.5 - 2.0), s * (s * -1.5 + 2.0), tt * 0.5],
        [s, t * 3.0 - 2.0, s * 3.0 - 2.0, t],
    ]
}

/// The size below which a derivative is the rounding of the coefficients, as over a blank picture.
pub fn noise(coefficients: &Tensor, precision: Precision) -> f64 {
    const IN_LAST_PLACES: f64 = 64.0;
    let largest = (0..coefficients.len()).map(|n| coefficients.get(n).abs()).fold(0.0, f64::max);
    IN_LAST_PLACES * precision.epsilon() * largest
}

/// The places of the four coefficients that reach a cell, on an axis that has `len`.
pub(crate) fn around<N: Number>(cell: N, len: usize, mirrored: bool) -> [N; 4] {
    let (zero, period) = (cell.splat(0.0), 2.0 * len as f64);
    [-1.0, 0.0, 1.0, 2.0].map(|step| {
        let at = cell + step;
        if !mirrored {
            return (zero + (len as f64 - 1.0)).min(zero.max(at));
        }
        let at = at - ((at + 0.5) / period).floor() * period;
        at.min(-at + (period - 1.0))
    })
}

/// Σ weight·term
#[inline(always)]
fn weigh<N: Number, const LEN: usize>(weights: [N; LEN], terms: [N; LEN]) -> N {
    let mut sum = weights[0] * terms[0];
    for n in 1..LEN {
        sum = weights[n].mul_add(terms[n], sum);
    }
    sum
}

/// Writes the jet of a spline. `row` gives each row of the 4 × 4 coefficients around the position,
/// and `read` one stream of its y and x.
#[inline(always)]
pub fn sample<N: Number>(
    streams: Streams,
    [down, across]: &[Basis<N>; 2],
    noise: f64,
    row: impl Fn(usize) -> [N; 4],
    read: impl Fn(usize) -> [N; 2],
    mut write: impl FnMut(usize, N),
) {
    let zero = down[0][0].splat(0.0);
    // For each derivative along x, the four rows.
    let mut lines = [[zero; 4]; 3];
    for n in 0..4 {
        let row = row(n);
        for order in 0..3 {
            lines[order][n] = weigh(across[order], row);
        }
    }
    let mut derivatives = [zero; 5];
    for (n, (y, x)) in [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)].into_iter().enumerate() {
        let sum = weigh(down[y], lines[x]);
        derivatives[n] = N::select(sum.abs().lt(zero + noise), zero, sum);
    }
    let [f_y, f_x, ..] = derivatives;

    write(0, weigh(down[0], lines[0]));
    for j in 0..streams.coordinates {
        let [y_j, x_j] = read(streams.first(j));
        write(streams.first(j), weigh([y_j, x_j], [f_y, f_x]));
        for i in 0..if streams.second_order { j + 1 } else { 0 } {
            let ([y_i, x_i], [y_ij, x_ij]) = (read(streams.first(i)), read(streams.second(i, j)));
            let weights = [y_ij, x_ij, y_i * y_j, y_i * x_j + x_i * y_j, x_i * x_j];
            write(streams.second(i, j), weigh(weights, derivatives));
        }
    }
}
