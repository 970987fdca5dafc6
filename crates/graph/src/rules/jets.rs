//! The chain rule and Leibniz's rule, on the streams of a jet.
//!
//! Both write later streams first and read none that they have written, so they can work in place.

use super::Number;
use crate::Streams;

/// The derivatives of y = f(x): ∂ᵢy = f′ ∂ᵢx and ∂ᵢⱼy = f′ ∂ᵢⱼx + f″ ∂ᵢx ∂ⱼx.
#[inline(always)]
pub fn chain<N: Number>(
    streams: Streams,
    slope: N,
    bend: N,
    read: impl Fn(usize) -> N,
    mut write: impl FnMut(usize, N),
) {
    for j in (0..streams.coordinates).rev() {
        let along_j = read(streams.first(j));
        let (bent, seconds) = (bend * along_j, streams.second(0, j));
        for i in 0..if streams.second_order { j + 1 } else { 0 } {
            write(seconds + i, bent.mul_add(read(streams.first(i)), slope * read(seconds + i)));
        }
        write(streams.first(j), slope * along_j);
    }
}

/// ∂ᵢ(ab) = ∂ᵢa·b + a·∂ᵢb and ∂ᵢⱼ(ab) = ∂ᵢa·∂ⱼb + ∂ⱼa·∂ᵢb + ∂ᵢⱼa·b + a·∂ᵢⱼb, for any product.
///
/// `read` gives one stream of a and of b. `write` gets the pairs whose products add up to a stream.
#[inline(always)]
pub fn leibniz<Factor: Copy>(
    streams: Streams,
    read: impl Fn(usize) -> [Factor; 2],
    mut write: impl FnMut(usize, &[(Factor, Factor)]),
) {
    let [a, b] = read(0);
    for j in (0..streams.coordinates).rev() {
        let [aj, bj] = read(streams.first(j));
        for i in 0..if streams.second_order { j + 1 } else { 0 } {
            let ([ai, bi], [aij, bij]) = (read(streams.first(i)), read(streams.second(i, j)));
            write(streams.second(i, j), &[(ai, bj), (aj, bi), (aij, b), (a, bij)]);
        }
        write(streams.first(j), &[(aj, b), (a, bj)]);
    }
    write(0, &[(a, b)]);
}
