//! Comparing the two halves' fits at a sample of the trials.

use std::sync::atomic::AtomicBool;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use pullback_geometry::Result;

use crate::regression::{Sums, penalised};
use crate::trials::Design;

/// There are this many probes at least, and otherwise twice as many as functions.
const FEWEST: usize = 384;

/// The basis at the probes, with a row for each function.
pub(crate) struct Probes(Array2<f64>);

/// What the two halves make of the detail δ that one fit has and a smoother one lacks. Each array has
/// an entry for each unit.
pub(crate) struct Detail {
    /// The mean of δa·δb over the probes.
    pub agreement: Array1<f64>,
    /// The mean of the variance that noise gives that product.
    pub variance: Array1<f64>,
    /// The mean weight of a probe.
    pub weight: f64,
    /// That of the rougher fit.
    pub cutoff: f64,
    /// Σw², where w is how much more of each function the rougher fit lets through.
    pub width: f64,
    /// The variance of the agreement, if each coefficient of a half had the variance 1.
    pub spread: f64,
}

impl Probes {
    pub fn new(sums: &Sums) -> Result<Self> {
        let Design { rows, cells, occupancy, .. } = sums.data.design;
        let count = FEWEST.max(2 * sums.basis.len()).min(rows.len());
        // The metric counts every place alike, however long an animal rests there.
        let usual = rows.len() as f64 / occupancy.iter().filter(|&&rows| rows > 0.0).count() as f64;
        let mut total = 0.0;
        let ends = Vec::from_iter(cells.iter().map(|&cell| {
            total += occupancy[cell].max(usual / 2.0).recip();
            total
        }));
        // Steps of the golden ratio do not fall in with any period of the conditions.
        let place = |n: usize| total * (n as f64 + (n as f64 * 0.618_034).fract()) / count as f64;
        let chosen = (0..count).map(|n| rows[ends.partition_point(|&end| end < place(n))]);
        let points = sums.data.trials.points;
        let points = Vec::from_iter(chosen.flat_map(|row| points.row(row)).copied());
        Ok(Self(sums.basis.at(&points)?.reversed_axes()))
    }

    /// Compares the halves' fits at a cutoff with those at a lower one.
    pub fn detail(
        &self,
        sums: &Sums,
        [lower, cutoff]: [f64; 2],
        [below, fits]: [&[Array2<f64>; 2]; 2],
        stop: &AtomicBool,
    ) -> Result<Detail> {
        let phi = self.0.slice(s![..fits[0].ncols(), ..]);
        let [a, b] = [0, 1].map(|half| {
            let mut added = fits[half].clone();
            added.slice_mut(s![.., ..below[half].ncols()]).scaled_add(-1.0, &below[half]);
            added.dot(&phi)
        });
        let balance = balance(sums, cutoff, phi, stop)?;
        let weights = balance.pow2();
        // δa − δb has the variance v_a + v_b, and a Gaussian's fourth moment is three squares.
        let noise = (&a - &b) * (&weights * &balance / 2.0).sqrt();
        let gains = sums.basis.gains(lower).into_iter().chain(std::iter::repeat(0.0));
        let added =
            Array1::from_iter(sums.basis.gains(cutoff).iter().zip(gains).map(|(a, b)| a - b));
        let (width, probes) = (added.pow2().sum(), phi.ncols());
        Ok(Detail {
            agreement: (a * b).dot(&weights) / probes as f64,
            variance: noise.pow2().pow2().sum_axis(Axis(1)) / (3 * probes) as f64,
            weight: weights.sum() / probes as f64,
            cutoff,
            width,
            // The second term is the error of sampling the detail at the probes.
            spread: added.pow2().pow2().sum() + width * width / probes as f64,
        })
    }
}

/// 2√(v_a v_b) / (v_a + v_b) at each probe, for the variances of the two fits there. It is near zero
/// where one half has no trials, and its fit is a wild guess that would drown all else.
fn balance(
    sums: &Sums,
    cutoff: f64,
    phi: ArrayView2<f64>,
    stop: &AtomicBool,
) -> Result<Array1<f64>> {
    if sums.split.blocks == sums.data.design.rows.len() {
        return Ok(Array1::ones(phi.ncols()));
    }
    let variances = |half: usize| -> Result<_> {
        let mut columns = phi.as_standard_layout().into_owned();
        penalised(sums.grams[half].view(), &sums.basis.penalties(cutoff), stop)?
            .whiten(columns.view_mut(), stop);
        Ok(columns.pow2().sum_axis(Axis(0)))
    };
    let (a, b) = (variances(0)?, variances(1)?);
    Ok(2.0 * (&a * &b).sqrt() / (a + b))
}
