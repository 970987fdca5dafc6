//! Each penalty as a function of the metric, with its derivative.

use pullback_cpu::reverse::{ROW_VECTORS, Row, RowLanes};

use crate::PenaltyKind;

/// Added to each gᵢᵢ, so that angles have a bounded derivative where the layer folds.
const FOLD: f64 = 1e-3;

/// The metric of a layer at a block of points. Each matrix is k × k, by rows.
pub(super) struct Metric<'a, V> {
    pub k: usize,
    pub g: &'a [Row<V>],
    /// Empty unless there is a target.
    pub target: &'a [Row<V>],
}

/// Returns the weighted sum of a penalty P over the points, and adds ∂P/∂g + (∂P/∂g)ᵀ, weighted
/// likewise, to `pull`.
#[inline(always)]
pub(super) fn cost<V: RowLanes>(
    zero: V,
    kind: PenaltyKind,
    Metric { k, g, target }: Metric<V>,
    weights: Row<V>,
    pull: &mut [Row<V>],
) -> V {
    let mut total = zero;
    for i in 0..k {
        for j in 0..k {
            let (ij, ii, jj) = (i * k + j, i * k + i, j * k + j);
            for n in 0..ROW_VECTORS {
                let (entry, weight) = (g[ij][n], weights[n]);
                let (value, slope) = match kind {
                    PenaltyKind::Stretch if i == j => (entry, zero + 1.0),
                    PenaltyKind::Isometry | PenaltyKind::Match => {
                        let gap = match kind {
                            PenaltyKind::Match => entry - target[ij][n],
                            _ => entry - f64::from(i == j),
                        };
                        (gap * gap, gap * 2.0)
                    }
                    // Each pair comes twice, so each turn has half its value and one diagonal entry.
                    PenaltyKind::Orthogonal if i != j => {
                        let (own, other) = (g[ii][n] + FOLD, g[jj][n] + FOLD);
                        let slope = entry / own / other;
                        pull[ii][n] = pull[ii][n] - slope * entry / own * weight * 2.0;
                        (slope * entry * 0.5, slope)
                    }
                    _ => continue,
                };
                total = value.mul_add(weight, total);
                pull[ij][n] = (slope * 2.0).mul_add(weight, pull[ij][n]);
            }
        }
    }
    total
}
