//! The averages at one scale, with their sampling error.
//!
//! A grid places a kink only to within a cell. The four grids of every second cell each place it
//! differently and less well, so how far their averages are from ours shows our error.

use super::surface::{Surface, Tables, is_regular};
use crate::{Result, Workers};

/// The bound on the error, in units of the local scatter of the coarser grids' averages. On folds,
/// polyhedra and random ReLU layers it holds at 99% of the points.
const ERROR_PER_SCATTER: f64 = 1.9;
/// The coarser grids smooth less, to show the error of differentiating a narrow ridge, which is the
/// same on every grid.
const COARSE_SMOOTHING: f64 = 1.0;
/// The share of K that ridges get wrong alike on all grids, as near a vertex.
const RIDGE_ERROR: f64 = 0.025;
/// The window that the scatter is pooled under, as a share of the scale.
const POOLING: f64 = 0.6;
/// The share of the layer's own curvature that the error may reach.
const TOLERANCE: f64 = 0.5;
/// The share of a window that may lie on cells between which the metric changes too fast to be smoothed.
const DISTORTED_SHARE: f64 = 0.15;
/// About how many points the advice is taken from.
const SAMPLED: usize = 4096;

pub(super) struct Average {
    pub windows: Tables,
    pub errors: Vec<f64>,
    /// The larger of the layer's typical |K| and 1 / area.
    own_curvature: f64,
}

impl Average {
    pub fn new(surface: &Surface, scale: &[f64], workers: &mut Workers) -> Result<Self> {
        let windows = surface.windows(scale, workers)?;
        let points = windows.areas.len();
        let floor = if surface.smoothing.is_some() { RIDGE_ERROR } else { 0.0 };
        let (mut squares, mut counts) = (vec![0.0; points], vec![0.0; points]);
        for rows in surface.sides[0].halves() {
            for columns in surface.sides[1].halves() {
                let coarse = Surface {
                    sides: [rows.clone(), columns],
                    smoothing: surface.smoothing.and(Some(COARSE_SMOOTHING)),
                    ..*surface
                };
                let others = coarse.windows(scale, workers)?;
                for (cell, point) in coarse.points().enumerate() {
                    if let (Some(ours), Some(theirs)) = (windows.mean(point), others.mean(cell)) {
                        (squares[point], counts[point]) =
                            ((theirs - ours).powi(2) + (floor * ours).powi(2), 1.0);
                    }
                }
            }
        }
        let pooled: Vec<_> = scale.iter().map(|width| POOLING * width).collect();
        let mut average = surface.averaging(&pooled, workers);
        let mut errors = average(&squares)?;
        let counts = if counts.contains(&0.0) { average(&counts)? } else { counts };
        // The metric's rounding turns directions by about ε, and K dA is a sum of turns.
        let rounding = 4.0 * surface.layer.dtype.epsilon();
        for n in 0..points {
            errors[n] =
                ERROR_PER_SCATTER * (errors[n] / counts[n]).sqrt() + rounding / windows.areas[n];
        }

        // The typical |K| is its root mean square over the area, less what the scatter explains.
        let sizes = (0..points).filter_map(|n| {
            Some(((windows.mean(n)?.abs() - errors[n] / 3.0).max(0.0), windows.areas[n]))
        });
        let (total, area) =
            sizes.fold((0.0, 0.0), |sum, (size, area)| (sum.0 + size * size * area, sum.1 + area));
        let own_curvature = (total / area).sqrt().max(windows.areas.iter().sum::<f64>().recip());
        Ok(Self { windows, errors, own_curvature })
    }

    /// Whether the metric under a window changes too fast between cells for any average.
    pub fn is_distorted(&self, point: usize) -> bool {
        self.windows.distorted[point] > DISTORTED_SHARE
    }

    /// Whether the average under a window is better than its error, if it has one.
    pub fn is_resolved(&self, point: usize) -> Option<bool> {
        let own = self.windows.mean(point)?.abs().max(self.own_curvature);
        Some(self.errors[point] <= TOLERANCE * own && !self.is_distorted(point))
    }

    /// How many tolerances the error comes to, once the worst share of the points is set aside.
    pub fn excess(&self, surface: &Surface, share: f64) -> f64 {
        let points = self.errors.len();
        let excess = |point: usize| {
            let own = self.windows.mean(point).filter(|_| is_regular(surface.layer, point))?.abs();
            let excess = self.errors[point] / (TOLERANCE * own.max(self.own_curvature));
            Some(if self.is_distorted(point) || excess.is_nan() { excess.max(2.0) } else { excess })
        };
        let mut excesses: Vec<_> =
            (0..points).step_by((points / SAMPLED) | 1).filter_map(excess).collect();
        excesses.sort_unstable_by(|a, b| b.total_cmp(a));
        excesses.get((share * excesses.len() as f64) as usize).copied().unwrap_or(0.0)
    }
}
