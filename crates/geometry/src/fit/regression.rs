//! Penalised least squares, from sums over parts of the trials. Memory does not grow with trials.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nalgebra::{DMatrix, DMatrixViewMut};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::basis::Basis;
use super::trials::{Design, FEWEST_TRIALS, Trials};
use crate::{Error, Result, Workers, ensure};

/// The trials that are multiplied at a time.
const CHUNK: usize = 512;
/// The columns of ΦᵀΦ that are computed at a time.
const BAND: usize = 128;

/// Units that miss the same trials, and so share a matrix.
pub(super) struct Pattern {
    pub units: Vec<usize>,
    absent: Vec<usize>,
}

/// The trials, ready to be summed.
pub(super) struct Data<'a> {
    trials: Trials<'a>,
    pub design: &'a Design,
    /// Each unit's mean, which is taken out first so that large baselines cost no digits.
    pub means: Array1<f64>,
    /// Those with the most units first.
    pub patterns: Vec<Pattern>,
}

/// Sums over some trials, for the basis Φ and the responses Y, in which missing ones are zero.
pub(super) struct Sums {
    /// The groups whose trials they are.
    groups: Vec<usize>,
    /// ΦᵀΦ
    gram: Array2<f64>,
    /// YᵀΦ
    pub cross: Array2<f64>,
    /// Σy² for each unit.
    pub squares: Array1<f64>,
}

impl Sums {
    /// The sums over some groups for a basis with no functions yet.
    pub fn new(groups: Vec<usize>, units: usize) -> Self {
        let (gram, cross) = (Array2::zeros((0, 0)), Array2::zeros((units, 0)));
        Self { groups, gram, cross, squares: Array1::zeros(units) }
    }

    /// The sums over all trials of some parts, cut off or padded with zeros to so many functions.
    pub fn merged<const N: usize>(parts: [&Self; N], functions: usize) -> Self {
        let units = parts[0].squares.len();
        let (mut gram, mut cross) =
            (Array2::zeros((functions, functions)), Array2::zeros((units, functions)));
        let (mut groups, mut squares) = (Vec::new(), Array1::zeros(units));
        for part in parts {
            let kept = functions.min(part.gram.nrows());
            gram.slice_mut(s![..kept, ..kept]).add_assign(&part.gram.slice(s![..kept, ..kept]));
            cross.slice_mut(s![.., ..kept]).add_assign(&part.cross.slice(s![.., ..kept]));
            squares += &part.squares;
            groups.extend(&part.groups);
        }
        Self { groups, gram, cross, squares }
    }
}

/// Some trials: their numbers, the basis at them, and their centred responses.
pub(super) type Chunk<'a> = (&'a [usize], Array2<f64>, Array2<f64>);

impl<'a> Data<'a> {
    pub fn new<'t: 'a>(trials: Trials<'t>, design: &'a Design) -> Result<Self> {
        let (count, units) = trials.responses.dim();
        let (mut totals, mut absent) = (Array1::<f64>::zeros(units), vec![Vec::new(); units]);
        for (trial, row) in trials.responses.rows().into_iter().enumerate() {
            for (unit, (total, &response)) in totals.iter_mut().zip(row).enumerate() {
                if response.is_nan() { absent[unit].push(trial) } else { *total += response }
            }
        }
        let mut patterns = BTreeMap::<_, Vec<_>>::new();
        for (unit, absent) in absent.into_iter().enumerate() {
            let present = count - absent.len();
            ensure!(
                totals[unit].is_finite(),
                "unit {unit} has an infinite response",
                "write NaN where a response is missing"
            );
            ensure!(
                present >= FEWEST_TRIALS,
                "unit {unit} has responses in only {present} trials",
                "leave that unit out"
            );
            totals[unit] /= present as f64;
            patterns.entry(absent).or_default().push(unit);
        }
        let mut patterns: Vec<_> =
            patterns.into_iter().map(|(absent, units)| Pattern { units, absent }).collect();
        patterns.sort_by_key(|pattern| (usize::MAX - pattern.units.len(), pattern.absent.len()));
        let trials =
            Trials { points: trials.points.reborrow(), responses: trials.responses.reborrow() };
        Ok(Self { trials, design, means: totals, patterns })
    }

    pub fn units(&self) -> usize {
        self.means.len()
    }

    /// How many responses each unit misses.
    pub fn missing(&self) -> Vec<usize> {
        let mut missing = vec![0; self.units()];
        for pattern in &self.patterns {
            pattern.units.iter().for_each(|&unit| missing[unit] = pattern.absent.len());
        }
        missing
    }

    pub fn has_missing(&self) -> bool {
        self.patterns.iter().any(|pattern| !pattern.absent.is_empty())
    }

    pub fn is_missing(&self, trial: usize, unit: usize) -> bool {
        self.trials.responses[(trial, unit)].is_nan()
    }

    fn basis_at(&self, basis: &Basis, trials: &[usize]) -> Result<Array2<f64>> {
        let points: Vec<_> =
            trials.iter().flat_map(|&trial| self.trials.points.row(trial)).copied().collect();
        basis.at(&points)
    }

    /// Visits the trials of some groups, a chunk at a time.
    pub fn visit(
        &self,
        basis: &Basis,
        groups: &[usize],
        stop: &AtomicBool,
        mut visit: impl FnMut(Chunk),
    ) -> Result<()> {
        let trials: Vec<_> = (0..self.design.groups.len())
            .filter(|&trial| groups.contains(&self.design.groups[trial]))
            .collect();
        for trials in trials.chunks(CHUNK).take_while(|_| !stop.load(Relaxed)) {
            let mut responses = Array2::zeros((trials.len(), self.units()));
            for (row, &trial) in responses.rows_mut().into_iter().zip(trials) {
                ndarray::azip!((centred in row, &y in self.trials.responses.row(trial), &mean in &self.means) {
                    *centred = if y.is_nan() { 0.0 } else { y - mean };
                });
            }
            visit((trials, self.basis_at(basis, trials)?, responses));
        }
        Ok(())
    }

    /// A rough count of the operations in one pass over the trials.
    pub fn operations(&self, basis: &Basis) -> f64 {
        self.design.groups.len() as f64 * (basis.len() * (basis.len() + self.units())) as f64
    }

    /// Brings sums up to a larger basis. Only the new functions' columns take any work.
    pub fn extend(&self, basis: &Basis, parts: &mut [Sums], workers: &mut Workers) -> Result<()> {
        workers.run("fitting", self.operations(basis), parts.iter_mut(), |mut queue| {
            let stop = queue.stop;
            queue.try_for_each(|sums| {
                let (old, new) = (sums.gram.nrows(), basis.len());
                *sums = Sums::merged([&*sums], new);
                let Sums { groups, gram, cross, squares } = sums;
                self.visit(basis, groups, stop, |(_, phi, y)| {
                    // ΦᵀΦ is symmetric, so each band of columns stops at the diagonal.
                    for (start, end) in (old..new).step_by(BAND).map(|at| (at, new.min(at + BAND)))
                    {
                        let (rows, band) =
                            (phi.slice(s![.., ..end]), phi.slice(s![.., start..end]));
                        general_mat_mul(
                            1.0,
                            &rows.t(),
                            &band,
                            1.0,
                            &mut gram.slice_mut(s![..end, start..end]),
                        );
                    }
                    let added = phi.slice(s![.., old..]);
                    general_mat_mul(1.0, &y.t(), &added, 1.0, &mut cross.slice_mut(s![.., old..]));
                    for row in y.rows().into_iter().filter(|_| old == 0) {
                        squares.zip_mut_with(&row, |sum, y| *sum += y * y);
                    }
                })?;
                for i in old..new {
                    (0..i).for_each(|j| gram[(i, j)] = gram[(j, i)]);
                }
                Ok(())
            })
        })
    }

    /// ΦᵀΦ over the trials of a part that a pattern has. Its first entry is their number.
    pub fn gram(&self, basis: &Basis, sums: &Sums, pattern: &Pattern) -> Result<Array2<f64>> {
        let absent: Vec<_> = pattern
            .absent
            .iter()
            .copied()
            .filter(|&trial| sums.groups.contains(&self.design.groups[trial]))
            .collect();
        let mut gram = sums.gram.clone();
        for trials in absent.chunks(CHUNK) {
            let phi = self.basis_at(basis, trials)?;
            general_mat_mul(-1.0, &phi.t(), &phi, 1.0, &mut gram);
        }
        Ok(gram)
    }
}

impl Pattern {
    /// This pattern's rows of a table with one row for each unit.
    pub fn rows(&self, table: &Array2<f64>) -> Array2<f64> {
        table.select(Axis(0), &self.units)
    }
}

/// For each row b, the c with (ΦᵀΦ + trials·diag(penalties)) c = b.
pub(super) fn solve(
    gram: ArrayView2<f64>,
    penalties: &[f64],
    rows: ArrayView2<f64>,
) -> Result<Array2<f64>> {
    // The floor keeps the matrix positive where the trials leave a gap.
    let (size, trials) = (penalties.len(), gram[(0, 0)].max(1.0));
    let penalised = DMatrix::from_fn(size, size, |i, j| {
        gram[(i, j)] + if i == j { trials * penalties[i].max(1e-11) } else { 0.0 }
    });
    let undetermined = || {
        Error::invalid(
            "the trials do not determine a fit",
            "spread them over the manifold's whole range",
        )
    };
    let factor = penalised.cholesky().ok_or_else(undetermined)?;
    if rows.nrows() > size {
        let inverse = factor.inverse();
        return Ok(rows.dot(
            &ArrayView2::from_shape((size, size), inverse.as_slice()).expect("it is square"),
        ));
    }
    let (count, mut solutions) = (rows.nrows(), rows.as_standard_layout().into_owned());
    factor.solve_mut(&mut DMatrixViewMut::from_slice(
        solutions.as_slice_mut().expect("the layout is standard"),
        size,
        count,
    ));
    Ok(solutions)
}
