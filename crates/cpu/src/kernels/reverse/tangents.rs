//! The chain rule on rows of first derivatives, their metric, and the transposes of both.
//!
//! A layer's sums z have the tangents aᵢ = ∂ᵢz, so its units f(z) have the tangents tᵢ = f′aᵢ.

use super::row::{ROW_VECTORS, Row, RowLanes};
use super::wide::Wide;
use crate::apart;
use pullback_graph::{Number, Streams, unrolled};

/// The most coordinates that [`chain_transposed`] takes.
pub const MAX_TANGENTS: usize = 64;

/// Sets `tangents` to f′a.
#[inline(always)]
pub fn chain<V: RowLanes>(zero: V, slopes: &[Row<V>], sums: &[Row<V>], tangents: &mut [Row<V>]) {
    apart!(zero => for ((tangent, &slope), &sum) in tangents.iter_mut().zip(slopes).zip(sums) {
        *tangent = (Wide(slope) * Wide(sum)).0;
    });
}

/// Adds the inner product of two tangents, over their units, to an entry of the metric.
#[inline(always)]
pub fn add_to_metric<V: RowLanes>(zero: V, u: &[Row<V>], v: &[Row<V>], entry: &mut Row<V>) {
    apart!(zero => {
        let mut sum = Wide(*entry);
        for (&u, &v) in u.iter().zip(v) {
            sum = Wide(u).mul_add(Wide(v), sum);
        }
        *entry = sum.0;
    });
}

/// The reverse of [`chain`] and [`add_to_metric`], for a whole layer.
///
/// `jets` holds f′ and then each aᵢ, and they become the cotangents of z and of each aᵢ. `later`
/// holds the cotangents of f(z) and of each tᵢ from later layers, if any. `metric` is empty, or
/// holds the k × k matrix M = ∂/∂g + (∂/∂g)ᵀ. With t̄ᵢ = laterᵢ + Σⱼ Mᵢⱼtⱼ,
/// āᵢ = f′t̄ᵢ and z̄ = f′·later₀ + f″ Σᵢ t̄ᵢaᵢ.
#[inline(always)]
pub fn chain_transposed<V: RowLanes>(
    zero: V,
    jets: &mut [Vec<Row<V>>],
    bends: &[Row<V>],
    later: Option<&[Vec<Row<V>>]>,
    metric: &[Row<V>],
) {
    let streams = Streams { coordinates: jets.len() - 1, second_order: false };
    apart!(zero => unrolled!(streams for (2, false) => {
        let (k, nothing) = (streams.coordinates, Wide([zero; ROW_VECTORS]));
        let (jets, mut sums) = (&mut jets[..=k], [nothing; MAX_TANGENTS]);
        for (unit, &bend) in bends.iter().enumerate() {
            let from_later = |stream: usize| match later {
                Some(later) => Wide(later[stream][unit]),
                None => nothing,
            };
            let (slope, mut of_slope) = (Wide(jets[0][unit]), nothing);
            for i in 0..k {
                sums[i] = Wide(jets[1 + i][unit]);
            }
            for i in 0..k {
                let mut pulled = nothing;
                if !metric.is_empty() {
                    for j in 0..k {
                        pulled = Wide(metric[i * k + j]).mul_add(sums[j], pulled);
                    }
                }
                let of_tangent = slope.mul_add(pulled, from_later(1 + i));
                of_slope = of_tangent.mul_add(sums[i], of_slope);
                jets[1 + i][unit] = (slope * of_tangent).0;
            }
            jets[0][unit] = Wide(bend).mul_add(of_slope, slope * from_later(0)).0;
        }
    }));
}
