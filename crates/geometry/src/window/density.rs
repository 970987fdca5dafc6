//! K dA from the metric on a grid, kinks included.
//!
//! The metric is smoothed over little more than a cell, which spreads each jump into a ridge that
//! the grid can differentiate. Smoothing it further would change the geometry, not just blur it.

use pullback_jet::SparseRows;

use super::filter::{Axis, filter_columns};
use crate::{Result, Workers};

/// The width in cells that the metric is smoothed over, and that of the outer derivative.
const METRIC_WIDTH: f64 = 1.25;
const DERIVATIVE_WIDTH: f64 = 0.6;

/// The variance, in cells², by which [`Density`] is already blurred.
pub(super) const BLUR: f64 = METRIC_WIDTH * METRIC_WIDTH + DERIVATIVE_WIDTH * DERIVATIVE_WIDTH;

/// K dA for each cell, and the cells where the smoothed metric gives none.
pub(super) struct Density {
    pub curvature: Vec<f64>,
    pub degenerate: Vec<bool>,
}

/// With the metric E du² + 2F du dv + G dv² and W = √(EG − F²), Liouville's formula is
///
/// ```text
/// K W = ∂ᵥ[(2EFᵤ − EEᵥ − FEᵤ) / 2EW] − ∂ᵤ[(EGᵤ − FEᵥ) / 2EW]
/// ```
///
/// It is a divergence, so the errors at a ridge cancel in the average across it. `component`
/// gives E, F or G for 0, 1 or 2, with lengths in cells.
pub(super) fn curvature_density(
    component: impl Fn(usize) -> Vec<f64>,
    [u, v]: [Axis; 2],
    workers: &mut Workers,
) -> Result<Density> {
    let mut filter = |table: &[f64], filter: &SparseRows| filter_columns(table, filter, workers);
    let [value_u, value_v] = [u, v].map(|axis| axis.fit(METRIC_WIDTH, 1, false));
    let [slope_u, slope_v] = [u, v].map(|axis| axis.fit(METRIC_WIDTH, 2, true));
    let (mut values, mut slopes_u, mut e_v) = (Vec::new(), Vec::new(), Vec::new());
    for n in 0..3 {
        let table = component(n);
        let (smooth, sloped) = (filter(&table, &value_u)?, filter(&table, &slope_u)?);
        values.push(filter(&smooth, &value_v)?);
        slopes_u.push(filter(&sloped, &value_v)?);
        if n == 0 {
            e_v = filter(&smooth, &slope_v)?;
        }
    }

    let area = |values: &[Vec<f64>], n: usize| {
        (values[0][n] * values[2][n] - values[1][n] * values[1][n]).sqrt()
    };
    let is_degenerate =
        |values: &[Vec<f64>], n: usize| !(values[0][n] > 0.0 && area(values, n) > 0.0);
    let mut degenerate: Vec<_> = (0..e_v.len()).map(|n| is_degenerate(&values, n)).collect();
    if degenerate.contains(&true) {
        // A fitted trend can overshoot at the end of an interval. A mean stays positive definite.
        for n in 0..3 {
            let smooth = filter(&component(n), &u.mean(METRIC_WIDTH))?;
            let means = filter(&smooth, &v.mean(METRIC_WIDTH))?;
            (0..means.len())
                .filter(|&cell| degenerate[cell])
                .for_each(|cell| values[n][cell] = means[cell]);
        }
        degenerate = (0..e_v.len()).map(|n| is_degenerate(&values, n)).collect();
    }

    // The two brackets take the places of Eᵤ and Eᵥ.
    for n in 0..e_v.len() {
        let (e, f, w) = (values[0][n], values[1][n], area(&values, n));
        let (e_u, f_u, g_u) = (slopes_u[0][n], slopes_u[1][n], slopes_u[2][n]);
        let (ratio, half) = if degenerate[n] { (0.0, 0.0) } else { (f / e, 0.5 / w) };
        slopes_u[0][n] = (2.0 * f_u - e_v[n] - ratio * e_u) * half;
        e_v[n] = (g_u - ratio * e_v[n]) * half;
    }
    drop(values);
    let mut derivative = |table: &[f64], along_u: bool| {
        let once = filter(table, &u.fit(DERIVATIVE_WIDTH, 1 + usize::from(along_u), along_u))?;
        filter(&once, &v.fit(DERIVATIVE_WIDTH, 2 - usize::from(along_u), !along_u))
    };
    let (mut curvature, subtracted) = (derivative(&slopes_u[0], false)?, derivative(&e_v, true)?);
    curvature.iter_mut().zip(subtracted).for_each(|(sum, term)| *sum -= term);
    Ok(Density { curvature, degenerate })
}
