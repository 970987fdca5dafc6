//! K dA from the metric on a grid, kinks included.
//!
//! The metric is smoothed over little more than a cell, which spreads each jump into a ridge that
//! the grid can differentiate. Smoothing it further would change the geometry, not just blur it.

use super::filter::{Axis, filter_both};
use crate::{Result, Workers};

/// The width of the fits that differentiate the smoothed metric.
const DIFFERENCE_WIDTH: f64 = 0.8;
/// The squared relative residual of a fit at which a plain mean has half taken over from it.
const ROUGH: f64 = 0.02;
/// Smoothing has changed the geometry if it multiplies a cell's determinant by more than this.
const DISTORTION: f64 = 4.0;

pub(super) struct Density {
    /// K dA in each cell.
    pub curvature: Vec<f64>,
    /// 1 in the cells whose metric the smoothing has distorted, and 0 in the others.
    pub distorted: Vec<f64>,
}

/// With the metric E du² + 2F du dv + G dv² and W = √(EG − F²), Liouville's formula is
///
/// ```text
/// K W = ∂ᵥ[(2EFᵤ − EEᵥ − FEᵤ) / 2EW] − ∂ᵤ[(EGᵤ − FEᵥ) / 2EW]
/// ```
///
/// It is a divergence, so the errors at a ridge cancel in the average across it. `metric` holds
/// E, F and G, with lengths in cells, and is smoothed over `width` cells. The result is NaN where
/// W stays zero.
pub(super) fn curvature_density(
    metric: [Vec<f64>; 3],
    [u, v]: [Axis; 2],
    width: f64,
    workers: &mut Workers,
) -> Result<Density> {
    let cells = u.cells * v.cells;
    let mut filter = |table: &[f64], filters: [&_; 2]| filter_both(table, filters, workers);
    let mut smooth = |degree: usize| -> Result<Vec<Vec<f64>>> {
        let fits = [u, v].map(|axis| axis.fit(width, degree, false));
        metric.iter().map(|component| filter(component, fits.each_ref())).collect()
    };
    let determinant = |[e, f, g]: [f64; 3]| if e > 0.0 { e * g - f * f } else { 0.0 };
    let at = |tables: &[Vec<f64>], n: usize| [tables[0][n], tables[1][n], tables[2][n]];

    // A fitted parabola leaves a smooth metric as it is, but overshoots at a large jump. A mean
    // stays positive definite, so it takes over there: gradually, or the change would be a ridge too.
    let (mut smoothed, means) = (smooth(2)?, smooth(0)?);
    let squared_residual = |n: usize| {
        let ([e, f, g], area) = (at(&means, n), determinant(at(&means, n)));
        let [de, df, dg] = [0, 1, 2].map(|i| smoothed[i][n] - metric[i][n]);
        // |g⁻¹ δg|², from its trace and its determinant.
        let trace = (g * de - 2.0 * f * df + e * dg) / area;
        (trace * trace - 2.0 * (de * dg - df * df) / area).min(1e3)
    };
    let around = [u, v].map(|axis| axis.fit(1.5 * width, 0, false));
    let roughness = filter(&Vec::from_iter((0..cells).map(squared_residual)), around.each_ref())?;
    for (fitted, means) in smoothed.iter_mut().zip(means) {
        for n in 0..cells {
            fitted[n] = means[n] + (fitted[n] - means[n]) / (1.0 + (roughness[n] / ROUGH).powi(2));
        }
    }
    drop(roughness);

    let is_distorted =
        |n| f64::from(determinant(at(&smoothed, n)) > DISTORTION * determinant(at(&metric, n)));
    let distorted = (0..cells).map(is_distorted).collect();
    drop(metric);

    let [same_u, same_v] = [u, v].map(|axis| axis.fit(DIFFERENCE_WIDTH, 4, false));
    let [slope_u, slope_v] = [u, v].map(|axis| axis.fit(DIFFERENCE_WIDTH, 4, true));
    let (along_u, along_v) = ([&slope_u, &same_v], [&same_u, &slope_v]);
    let (mut first, mut second) = (filter(&smoothed[0], along_u)?, filter(&smoothed[0], along_v)?);
    let (f_u, g_u) = (filter(&smoothed[1], along_u)?, filter(&smoothed[2], along_u)?);
    for n in 0..cells {
        let ([e, f, g], e_u, e_v) = (at(&smoothed, n), first[n], second[n]);
        let half = 0.5 / determinant([e, f, g]).sqrt();
        first[n] = (2.0 * f_u[n] - e_v - f / e * e_u) * half;
        second[n] = (g_u[n] - f / e * e_v) * half;
    }
    drop((smoothed, f_u, g_u));
    let (mut density, subtracted) = (filter(&first, along_v)?, filter(&second, along_u)?);
    density.iter_mut().zip(subtracted).for_each(|(sum, term)| *sum -= term);
    Ok(Density { curvature: density, distorted })
}
