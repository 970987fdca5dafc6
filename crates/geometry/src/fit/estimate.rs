//! The coefficients of the fit: for all trials, for each half, and each group's influence on them.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Array3, Axis, s};

use super::basis::Basis;
use super::regression::{Data, Pattern, solve};
use super::smoothness::Choice;
use super::trials::GROUPS;
use super::whiten::whitening;
use crate::resources::ensure_memory;
use crate::{Result, Workers};

/// Each table of coefficients has one row for each unit.
pub(super) struct Estimate {
    pub pooled: Array2<f64>,
    pub halves: [Array2<f64>; 2],
    /// How its half's coefficients move if a group counts once more, as (group, unit, function).
    pub influences: Array3<f64>,
}

impl Estimate {
    pub fn new(
        data: &Data,
        Choice { basis, cutoff, halves: sums, .. }: &Choice,
        whiten: bool,
        workers: &mut Workers,
    ) -> Result<Self> {
        let (shape, penalties) = ((data.units(), basis.len()), basis.penalties(*cutoff));
        let numbers =
            6 * GROUPS * shape.0 * shape.1 + if whiten { 6 * shape.0 * shape.0 } else { 0 };
        ensure_memory((numbers * size_of::<f64>()) as f64, "this fit", |_| {
            "fit fewer units at a time".into()
        })?;
        let grams = |pattern: &Pattern| -> Result<_> {
            Ok([data.gram(basis, &sums[0], pattern)?, data.gram(basis, &sums[1], pattern)?])
        };

        let mut fits = Array3::zeros((3, shape.0, shape.1));
        for_each_pattern(data, basis, &mut fits, workers, |pattern, _| {
            let ([first, second], [a, b]) =
                (grams(pattern)?, [0, 1].map(|half| pattern.rows(&sums[half].cross)));
            let problems = [(&first + &second, &a + &b), (first, a), (second, b)];
            problems
                .iter()
                .map(|(gram, rows)| solve(gram.view(), &penalties, rows.view()))
                .collect()
        })?;
        let [mut pooled, first, second] = [0, 1, 2].map(|n| fits.index_axis(Axis(0), n).to_owned());
        let mut halves = [first, second];

        // A group's influence is the fit of its residuals.
        let mut influences = Array3::zeros((2 * GROUPS, shape.0, shape.1));
        let groups = influences.outer_iter_mut().enumerate();
        workers.run("fitting", 2.0 * data.operations(basis), groups, |mut queue| {
            let stop = queue.stop;
            queue.try_for_each(|(group, mut scores)| {
                data.visit(basis, &[group], stop, |(trials, phi, y)| {
                    let residuals = residuals(data, trials, &phi, y, &halves[group / GROUPS]);
                    general_mat_mul(1.0, &residuals.t(), &phi, 1.0, &mut scores);
                })
            })
        })?;
        for_each_pattern(data, basis, &mut influences, workers, |pattern, scores| {
            let mut solved = Vec::new();
            for (half, gram) in grams(pattern)?.iter().enumerate() {
                let scores = scores
                    .slice(s![half * GROUPS..(half + 1) * GROUPS, .., ..])
                    .select(Axis(1), &pattern.units);
                let rows = scores
                    .to_shape((GROUPS * pattern.units.len(), shape.1))
                    .expect("it has that many numbers");
                // Residuals are smaller than the noise by the share of it that the fit has absorbed.
                let (trials, absorbed) = (
                    gram[(0, 0)].max(1.0),
                    penalties.iter().map(|penalty| 1.0 / (1.0 + penalty)).sum::<f64>(),
                );
                let inflation =
                    (GROUPS as f64 / (GROUPS - 1) as f64 / (1.0 - absorbed / trials).max(0.25))
                        .sqrt();
                let moves = solve(gram.view(), &penalties, rows.view())? * inflation;
                solved.extend(
                    moves
                        .axis_chunks_iter(Axis(0), pattern.units.len())
                        .map(|rows| rows.to_owned()),
                );
            }
            Ok(solved)
        })?;

        let whitening = whiten.then(|| whitening(data, basis, &pooled, workers)).transpose()?;
        // The first function is the constant 1.
        pooled.column_mut(0).zip_mut_with(&data.means, |constant, mean| *constant += mean);
        if let Some(whitening) = whitening {
            let tables = [&mut pooled].into_iter().chain(&mut halves).map(|table| table.view_mut());
            for mut table in tables.chain(influences.outer_iter_mut()) {
                let whitened = whitening.dot(&table);
                table.assign(&whitened);
            }
        }
        Ok(Self { pooled, halves, influences })
    }
}

/// What a fit leaves of a chunk's responses, with zero for those that are missing.
pub(super) fn residuals(
    data: &Data,
    trials: &[usize],
    phi: &Array2<f64>,
    mut y: Array2<f64>,
    coefficients: &Array2<f64>,
) -> Array2<f64> {
    general_mat_mul(-1.0, phi, &coefficients.t(), 1.0, &mut y);
    if data.has_missing() {
        y.indexed_iter_mut()
            .filter(|&((row, unit), _)| data.is_missing(trials[row], unit))
            .for_each(|(_, y)| *y = 0.0);
    }
    y
}

/// Replaces each pattern's rows, in each table of a stack, by those that `compute` gives.
fn for_each_pattern(
    data: &Data,
    basis: &Basis,
    stack: &mut Array3<f64>,
    workers: &mut Workers,
    compute: impl Fn(&Pattern, &Array3<f64>) -> Result<Vec<Array2<f64>>> + Sync,
) -> Result<()> {
    let mut results = vec![Vec::new(); data.patterns.len()];
    let operations = 10.0 * (basis.len().pow(3) * results.len() + basis.len() * stack.len()) as f64;
    workers.run("solving", operations, results.iter_mut().zip(&data.patterns), |mut queue| {
        queue.try_for_each(|(result, pattern)| {
            compute(pattern, stack).map(|tables| *result = tables)
        })
    })?;
    for (pattern, tables) in data.patterns.iter().zip(results) {
        for (mut whole, table) in stack.outer_iter_mut().zip(tables) {
            pattern
                .units
                .iter()
                .zip(table.rows())
                .for_each(|(&unit, row)| whole.row_mut(unit).assign(&row));
        }
    }
    Ok(())
}
