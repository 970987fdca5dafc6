//! The coefficients of the fit: for all trials, for each half, and each share's influence on them.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_1_SQRT_2;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, Array3, Axis, s};
use pullback_geometry::{Result, Workers};

use crate::basis::Basis;
use crate::regression::penalised;
use crate::serial::{SERIES, condense};
use crate::smoothness::{Choice, Ladder, cutoff};

/// Each table of coefficients has one row for each unit, and is of the centred responses.
pub(crate) struct Estimate {
    pub basis: Basis,
    /// For each unit.
    pub cutoffs: Vec<f64>,
    pub pooled: Array2<f64>,
    pub halves: [Array2<f64>; 2],
    /// What each share's noise adds to its half's coefficients, as (share, unit, function).
    pub influences: Array3<f64>,
}

/// The halves' fits and what they leave, before the pooled fit and the influences are solved for.
pub(crate) struct Residuals {
    basis: Basis,
    halves: [Array2<f64>; 2],
    /// RᵀΦ for the residuals R, as (share, unit, function).
    scores: Array3<f64>,
    /// The residuals of every row, condensed.
    pub series: Array2<f64>,
}

impl Residuals {
    /// `weights` are those of the units in the series.
    pub fn new(
        ladder: &Ladder,
        choice: &Choice,
        weights: &Array1<f64>,
        workers: &mut Workers,
    ) -> Result<Self> {
        let (data, split) = (ladder.sums.data, ladder.sums.split);
        let basis = Basis::new(data.design, cutoff(*choice.rungs.iter().max().unwrap_or(&0)))?;
        let halves = ladder.halves(choice, basis.len());
        // A half's own fit absorbs some of its noise, and the other half's adds as much. This
        // mixture of the two leaves residuals with the covariance of the noise.
        let mixtures = [0, 1]
            .map(|own| (1.0 - FRAC_1_SQRT_2) * &halves[own] + FRAC_1_SQRT_2 * &halves[1 - own]);
        let mut scores = Array3::zeros((split.shares.len(), data.units(), basis.len()));
        let mut parts = vec![Vec::new(); split.shares.len()];
        let shares = scores.outer_iter_mut().zip(&mut parts).enumerate();
        workers.run("fitting", data.operations(&basis), shares, |mut queue| {
            let stop = queue.stop;
            queue.try_for_each(|(share, (mut scores, series))| {
                data.visit(&basis, &split.shares[share], stop, |rows, phi| {
                    let fitted = phi.dot(&mixtures[share / split.per_half()].t());
                    let residuals = data.residuals(rows, 0, fitted.clone());
                    general_mat_mul(1.0, &residuals.t(), &phi, 1.0, &mut scores);
                    series.push(condense(&residuals, &fitted, weights));
                })
            })
        })?;
        let mut series = Array2::zeros((data.trials.points.nrows(), SERIES));
        let condensed = parts.iter().flatten().flat_map(|chunk| chunk.outer_iter());
        for (&row, values) in split.shares.iter().flatten().zip(condensed) {
            series.row_mut(row).assign(&values);
        }
        Ok(Self { basis, halves, scores, series })
    }
}

impl Estimate {
    pub fn new(
        ladder: &Ladder,
        choice: &Choice,
        Residuals { basis, halves, scores, .. }: Residuals,
        workers: &mut Workers,
    ) -> Result<Self> {
        let (sums, per_half) = (&ladder.sums, ladder.sums.split.per_half());
        // The pooled fit is one more table after the influences, which are fits of the residuals.
        let cross = (&sums.crosses[0] + &sums.crosses[1]).slice_move(s![.., ..basis.len()]);
        let sides = [
            scores.slice(s![..per_half, .., ..]),
            scores.slice(s![per_half.., .., ..]),
            cross.view().insert_axis(Axis(0)),
        ];
        let mut solved = Array3::zeros((2 * per_half + 1, sums.data.units(), basis.len()));
        sums.for_each_pattern(
            "solving",
            sides.len(),
            workers,
            |pattern, job, grams, stop| {
                let both = (job == 2).then(|| &grams[0] + &grams[1]);
                let gram = both.as_ref().unwrap_or_else(|| &grams[job]);
                let mut classes = BTreeMap::<_, Vec<_>>::new();
                for &unit in &pattern.units {
                    classes.entry(choice.rungs[unit]).or_default().push(unit);
                }
                let mut solutions = Vec::new();
                for (rung, units) in classes {
                    let penalties = basis.penalties(cutoff(rung));
                    let factor = penalised(gram.view(), &penalties, stop)?;
                    let tables = sides[job].slice(s![.., .., ..penalties.len()]);
                    // Few units are solved for together, and many a table at a time.
                    for (n, tables) in tables
                        .axis_chunks_iter(Axis(0), 256_usize.div_ceil(units.len()))
                        .enumerate()
                    {
                        let first = job * per_half + n * 256_usize.div_ceil(units.len());
                        let places: Vec<_> = (0..tables.len_of(Axis(0)))
                            .flat_map(|table| units.iter().map(move |&unit| (table, unit)))
                            .collect();
                        let rows =
                            Array2::from_shape_fn((places.len(), penalties.len()), |(n, f)| {
                                tables[(places[n].0, places[n].1, f)]
                            });
                        solutions.push((first, places, factor.solve(rows.view(), stop)));
                    }
                }
                Ok(solutions)
            },
            |_, _, solutions| {
                for (first, places, rows) in solutions {
                    for ((table, unit), row) in places.into_iter().zip(rows.outer_iter()) {
                        solved.slice_mut(s![first + table, unit, ..row.len()]).assign(&row);
                    }
                }
            },
        )?;
        Ok(Self {
            basis,
            cutoffs: choice.rungs.iter().map(|&rung| cutoff(rung)).collect(),
            pooled: solved.index_axis(Axis(0), 2 * per_half).to_owned(),
            halves,
            influences: solved.slice_move(s![..-1, .., ..]),
        })
    }

    /// The shares in each half.
    pub fn per_half(&self) -> usize {
        self.influences.len_of(Axis(0)) / 2
    }

    /// The degrees of freedom that a unit's fit takes from its residuals: tr(2H − H²).
    pub fn freedom(&self, unit: usize) -> f64 {
        self.basis.gains(self.cutoffs[unit]).iter().map(|gain| gain * (2.0 - gain)).sum()
    }
}
