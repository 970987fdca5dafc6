//! Tests by resampling, and the one against no tuning.
//!
//! Without tuning, the covariances of the responses with the basis are pure noise in each share of the
//! trials, and as likely to have one sign as the other. With tuning, they agree between the halves.

use std::collections::BTreeSet;
use std::ops::Range;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, Axis, s};
use pullback_geometry::{Result, Workers};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::regression::{Sums, gather};

/// The random changes of sign.
const FLIPS: usize = 999;

/// The outcome of a test.
#[derive(Debug, Clone, PartialEq)]
pub struct Test {
    /// What was tested: "no tuning" or "equal metrics".
    pub hypothesis: &'static str,
    /// The chance of so much evidence against it, in any layer, if it were true.
    pub p_value: f64,
    /// The same for each layer alone, with its name.
    pub layers: Vec<(String, f64)>,
}

impl Test {
    /// From each layer's statistic, followed by its draws under the hypothesis.
    pub(crate) fn new(hypothesis: &'static str, layers: Vec<(String, Array1<f64>)>) -> Self {
        let p_value = |draws: &Array1<f64>| {
            draws.iter().filter(|&&draw| draw >= draws[0]).count() as f64 / draws.len() as f64
        };
        Self {
            hypothesis,
            p_value: p_value(&largest(layers.iter().map(|layer| layer.1.clone()))),
            layers: layers.into_iter().map(|(name, draws)| (name, p_value(&draws))).collect(),
        }
    }
}

impl std::fmt::Display for Test {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "test against {}: p = {:.3}", self.hypothesis, self.p_value)
    }
}

/// For each draw, the largest of several statistics.
fn largest(statistics: impl Iterator<Item = Array1<f64>>) -> Array1<f64> {
    let larger = |a: Array1<f64>, b: Array1<f64>| {
        ndarray::Zip::from(&a).and(&b).map_collect(|a, b| a.max(*b))
    };
    statistics.reduce(larger).unwrap_or_default()
}

/// The statistic is the halves' agreement up to 1, 2, 4, … cycles, whichever is the most standard
/// errors. It does not use the smoothness, which was chosen for where the halves agree.
pub(crate) fn against_no_tuning(
    sums: &Sums,
    layers: &[(String, Range<usize>)],
    seed: u64,
    workers: &mut Workers,
) -> Result<Test> {
    let (shares, units, size) = (sums.split.per_half(), sums.data.units(), sums.basis.len());
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(2);
    let signs = [0, 1].map(|half| {
        let periods = Vec::from_iter((0..shares).map(|n| sums.split.period_of(half * shares + n)));
        // Centring takes one degree of freedom from the draws, and none from the statistic.
        let count = BTreeSet::from_iter(&periods).len().max(2) as f64;
        let size = (count / (count - 1.0)).sqrt();
        let sign = |(draw, _)| if draw == 0 { 1.0 } else { [size, -size][rng.random_range(0..2)] };
        Array2::from_shape_fn((1 + FLIPS, 2 * shares), sign).select(Axis(1), &periods)
    });
    let octave = |function: &(f64, _)| function.0.log2().ceil().max(0.0) as usize;
    let octaves: Vec<_> = sums.basis.functions.chunk_by(|a, b| octave(a) == octave(b)).collect();

    // ΣyΦ as (share, function). The first function is 1.
    let cross = |unit: usize| {
        let parts: Vec<_> = sums.slabs.iter().map(|slab| slab.index_axis(Axis(1), unit)).collect();
        ndarray::concatenate(Axis(1), &parts).expect("slabs have the same shares")
    };
    let (totals, weights) = (cross(units), sums.data.inverse_spreads());
    let centre = totals.sum_axis(Axis(0)) / totals.column(0).sum();
    let apart = |(a, b)| f64::from(!sums.split.are_neighbours(a, shares + b));
    let apart = Array2::from_shape_fn((shares, shares), apart);
    let operations = 40.0 * (shares * shares * units * size) as f64;
    let statistics = gather(workers, "testing", operations, layers.len(), |layer, stop| {
        let mut products = vec![Array2::zeros((shares, shares)); octaves.len()];
        for unit in layers[layer].1.clone() {
            let mut scores = cross(unit) * weights[unit];
            // Each half is centred on its own mean, or the two would share its error.
            let halves = scores.axis_chunks_iter_mut(Axis(0), shares);
            for (mut scores, totals) in halves.zip(totals.axis_chunks_iter(Axis(0), shares)) {
                let mean = scores.column(0).sum() / totals.column(0).sum();
                scores.scaled_add(-mean, &totals);
                for mut scores in scores.outer_iter_mut() {
                    let sum = scores[0];
                    scores.scaled_add(-sum, &centre);
                }
            }
            let mut start = 0;
            for (products, octave) in products.iter_mut().zip(&octaves) {
                let (a, b) =
                    scores.slice(s![.., start..start + octave.len()]).split_at(Axis(0), shares);
                general_mat_mul(1.0, &a, &b.t(), 1.0, products);
                start += octave.len();
            }
            if stop.load(std::sync::atomic::Ordering::Relaxed) {
                break;
            }
        }
        let mut so_far = Array2::zeros((shares, shares));
        Ok(largest(products.iter().map(|products| {
            so_far += &(products * &apart);
            let error = so_far.pow2().sum().sqrt().max(f64::MIN_POSITIVE);
            (signs[0].dot(&so_far) * &signs[1]).sum_axis(Axis(1)) / error
        })))
    })?;
    Ok(Test::new("no tuning", layers.iter().map(|layer| layer.0.clone()).zip(statistics).collect()))
}
