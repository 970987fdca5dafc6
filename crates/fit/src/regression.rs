//! Penalised least squares, from sums over the trials of the basis Φ and the centred responses Y.

use std::ops::AddAssign;
use std::sync::atomic::AtomicBool;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use pullback_geometry::{Error, Result, Workers, ensure, ensure_memory};

use crate::basis::Basis;
use crate::cholesky::{Cholesky, add_products};
use crate::data::{Data, Pattern};
use crate::split::Split;

/// The shares that one task sums.
const SHARES_AT_A_TIME: usize = 4;
/// The patterns of missing responses whose matrices are held at a time.
const PATTERNS_AT_A_TIME: usize = 4;

/// The sums for a basis that can grow.
pub(crate) struct Sums<'a, 't> {
    pub data: &'a Data<'t>,
    pub split: &'a Split,
    pub basis: Basis,
    /// ΦᵀΦ and YᵀΦ over each half.
    pub grams: [Array2<f64>; 2],
    pub crosses: [Array2<f64>; 2],
    /// YᵀΦ as (share, unit, function), with a slab for each growth of the basis. After the units
    /// comes one whose response is always 1.
    pub slabs: Vec<Array3<f64>>,
}

impl<'a, 't> Sums<'a, 't> {
    pub fn new(
        data: &'a Data<'t>,
        split: &'a Split,
        cutoff: f64,
        workers: &mut Workers,
    ) -> Result<Self> {
        let rows = [0, 1].map(|half| split.rows_of(half).len());
        for Pattern { units, absent } in &data.patterns {
            let second = absent.iter().map(|&row| split.half_of(row)).sum::<usize>();
            let name = data.trials.describe(units[0]);
            ensure!(
                absent.len() - second < rows[0] && second < rows[1],
                "{name} has responses in too few groups or blocks of trials to be fitted twice",
                "leave that unit out, or give smaller groups"
            );
        }
        let mut sums = Self {
            data,
            split,
            basis: Basis::new(data.design, cutoff)?,
            grams: [(); 2].map(|()| Array2::zeros((0, 0))),
            crosses: [(); 2].map(|()| Array2::zeros((data.units(), 0))),
            slabs: Vec::new(),
        };
        sums.catch_up(workers)?;
        Ok(sums)
    }

    /// Grows the basis to what a cutoff needs.
    pub fn grow(&mut self, cutoff: f64, workers: &mut Workers) -> Result<()> {
        if Basis::functions(self.data.design, cutoff).len() <= self.basis.len() {
            return Ok(());
        }
        self.basis = Basis::new(self.data.design, cutoff)?;
        self.catch_up(workers)
    }

    /// Brings the sums up to the basis. Only the new functions' columns take any work.
    fn catch_up(&mut self, workers: &mut Workers) -> Result<()> {
        let Self { data, split, ref basis, .. } = *self;
        let (old, new, units) = (self.grams[0].nrows(), basis.len(), data.units());
        // The influences and the bootstrap take several times what the slabs do.
        let numbers = 4 * split.shares.len() * units * new;
        ensure_memory((numbers * size_of::<f64>()) as f64, "this fit", |_| {
            "fit fewer units at a time".into()
        })?;
        let mut slab = Array3::zeros((split.shares.len(), units + 1, new - old));
        let (mut shares, mut parts) = (split.shares.iter().zip(slab.outer_iter_mut()), Vec::new());
        for half in 0..2 {
            for first in (0..split.per_half()).step_by(SHARES_AT_A_TIME) {
                let own = shares.by_ref().take(SHARES_AT_A_TIME.min(split.per_half() - first));
                parts.push((half, Vec::from_iter(own), Array2::zeros((new, new - old))));
            }
        }
        workers.run("fitting", data.operations(basis), parts.iter_mut(), |mut queue| {
            let stop = queue.stop;
            queue.try_for_each(|(_, shares, gram)| {
                shares.iter_mut().try_for_each(|(rows, cross)| {
                    data.visit(basis, rows, stop, |rows, phi| {
                        add_products(gram, 1.0, &phi, stop);
                        let y = data.residuals(rows, 0, Array2::zeros((rows.len(), units)));
                        let added = phi.slice(s![.., old..]);
                        general_mat_mul(
                            1.0,
                            &y.t(),
                            &added,
                            1.0,
                            &mut cross.slice_mut(s![..-1, ..]),
                        );
                        cross.row_mut(units).add_assign(&added.sum_axis(Axis(0)));
                    })
                })
            })
        })?;

        for (tables, rows) in [(&mut self.grams, new), (&mut self.crosses, units)] {
            for table in tables {
                let earlier = std::mem::replace(table, Array2::zeros((rows, new)));
                table.slice_mut(s![..earlier.nrows(), ..old]).assign(&earlier);
            }
        }
        for (half, shares, gram) in parts {
            self.grams[half].slice_mut(s![.., old..]).add_assign(&gram);
            for (_, cross) in shares {
                self.crosses[half].slice_mut(s![.., old..]).add_assign(&cross.slice(s![..-1, ..]));
            }
        }
        self.grams.iter_mut().for_each(|gram| mirror(gram, old));
        self.slabs.push(slab);
        Ok(())
    }

    /// ΦᵀΦ over the trials of a half that a pattern has, by the fewest rows: from nothing, from that
    /// of all trials, or from that of the pattern before. In the last case it gives only the change,
    /// and says so.
    fn gram(&self, pattern: usize, half: usize, stop: &AtomicBool) -> Result<(Array2<f64>, bool)> {
        let absent = |pattern: usize| &self.data.patterns[pattern].absent[..];
        let without = |rows: &[usize], others: &[usize]| {
            let is_kept = |row: &usize| {
                self.split.half_of(*row) == half && others.binary_search(row).is_err()
            };
            Vec::from_iter(rows.iter().copied().filter(is_kept))
        };
        let (own, before) = (absent(pattern), absent(pattern.saturating_sub(1)));
        let ways = [
            [Vec::new(), without(own, &[])],
            [without(&self.data.design.rows, own), Vec::new()],
            [without(before, own), without(own, before)],
        ];
        let cost = |&way: &usize| ways[way][0].len() + ways[way][1].len();
        let way = (0..2 + usize::from(pattern > 0)).min_by_key(cost).unwrap_or(0);
        let all = &self.grams[half];
        let mut gram = if way == 0 { all.clone() } else { Array2::zeros(all.dim()) };
        for (rows, sign) in ways[way].iter().zip([1.0, -1.0]) {
            self.data.visit(&self.basis, rows, stop, |_, phi| {
                add_products(&mut gram, sign, &phi, stop)
            })?;
        }
        mirror(&mut gram, 0);
        Ok((gram, way == 2))
    }

    /// Runs so many jobs for each pattern. A job gets its number and the pattern's ΦᵀΦ for each half,
    /// whose first entry is the number of trials.
    pub fn for_each_pattern<T: Send>(
        &self,
        stage: &'static str,
        jobs: usize,
        workers: &mut Workers,
        job: impl Fn(&Pattern, usize, &[Array2<f64>], &AtomicBool) -> Result<T> + Sync,
        mut take: impl FnMut(&Pattern, usize, T),
    ) -> Result<()> {
        let (size, mut grams) = (self.basis.len(), Vec::new());
        for (chunk, patterns) in self.data.patterns.chunks(PATTERNS_AT_A_TIME).enumerate() {
            let rows = patterns.iter().map(|each| size + each.absent.len() + 16 * each.units.len());
            let operations = 10.0 * (size * size * rows.sum::<usize>()) as f64;
            grams.drain(..grams.len().saturating_sub(2));
            let found = gather(workers, stage, operations, 2 * patterns.len(), |n, stop| {
                self.gram(chunk * PATTERNS_AT_A_TIME + n / 2, n % 2, stop)
            })?;
            for (gram, is_change) in found {
                grams.push(if is_change { gram + &grams[grams.len() - 2] } else { gram });
            }
            let grams = &grams[grams.len() - 2 * patterns.len()..];
            let results = gather(workers, stage, operations, jobs * patterns.len(), |n, stop| {
                job(&patterns[n / jobs], n % jobs, &grams[n / jobs * 2..][..2], stop)
            })?;
            for (n, result) in results.into_iter().enumerate() {
                take(&patterns[n / jobs], n % jobs, result);
            }
        }
        Ok(())
    }
}

/// The results of so many tasks, in order.
pub(crate) fn gather<T: Send>(
    workers: &mut Workers,
    stage: &'static str,
    operations: f64,
    count: usize,
    task: impl Fn(usize, &AtomicBool) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = Vec::from_iter((0..count).map(|_| None));
    workers.run(stage, operations, results.iter_mut().enumerate(), |mut queue| {
        let stop = queue.stop;
        queue.try_for_each(|(n, result)| task(n, stop).map(|value| *result = Some(value)))
    })?;
    Ok(results.into_iter().flatten().collect())
}

/// Fills the rows from the first on, below the diagonal, from the columns.
fn mirror(matrix: &mut Array2<f64>, first: usize) {
    // A few columns at a time stay in the cache.
    for start in (0..matrix.nrows()).step_by(64) {
        for i in first.max(start)..matrix.nrows() {
            (start..i.min(start + 64)).for_each(|j| matrix[(i, j)] = matrix[(j, i)]);
        }
    }
}

/// The factor of ΦᵀΦ + trials·diag(penalties), over as many functions as have a penalty.
pub(crate) fn penalised(
    gram: ArrayView2<f64>,
    penalties: &[f64],
    stop: &AtomicBool,
) -> Result<Cholesky> {
    let (size, trials) = (penalties.len(), gram[(0, 0)]);
    let mut matrix = gram.slice(s![..size, ..size]).to_owned();
    matrix.diag_mut().iter_mut().zip(penalties).for_each(|(sum, penalty)| *sum += trials * penalty);
    let help = "spread them over the manifold's whole range";
    Cholesky::new(matrix, stop)
        .ok_or_else(|| Error::invalid("the trials do not determine a fit", help))
}
