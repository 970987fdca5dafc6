//! Gaussian filters along one axis of a grid, and applying them.

use pullback_cpu::{with_lanes, zeros};
use pullback_graph::SparseRows;

use crate::point::Doubles;
use crate::{Result, Workers};

/// Where a Gaussian is cut off, in standard deviations.
const REACH: f64 = 4.5;
/// How far from the end of an interval a soft cut has halved the weights: this share of the
/// window's width, and at least this many cells.
const FADE_SHARE: f64 = 1.0 / 3.0;
const FADE_CELLS: f64 = 4.5;
/// The columns that are filtered together.
const BAND: usize = 32;

/// The weight that a soft cut leaves at some distance from an edge, for a window of some width.
pub(super) fn soft_cut(width: f64, distance: f64) -> f64 {
    const STEEPNESS: f64 = 5.0;
    let middle = FADE_CELLS.max(FADE_SHARE * width);
    1.0 / (1.0 + (STEEPNESS * (1.0 - distance / middle)).exp())
}

/// One axis of a grid. Lengths along it are in cells.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub cells: usize,
    pub periodic: bool,
}

impl Axis {
    /// The weight that a soft cut leaves a cell, for a window of some width.
    ///
    /// A kink at the end of an interval cannot be told from a bend of the edge itself, and a sharp
    /// cut would let the staircase of the grid into the result.
    pub fn fade(self, width: f64, cell: usize) -> f64 {
        let step = |from_end: usize| soft_cut(width, from_end as f64 + 0.5);
        if self.periodic { 1.0 } else { step(cell) * step(self.cells - 1 - cell) }
    }

    /// The Gaussian mean, cut off at the ends of an interval, softly or not, and renormalised.
    pub fn window(self, width: f64, soft: bool) -> SparseRows {
        let gaussian = self.fit(width, 0, false);
        if self.periodic || !soft {
            return gaussian;
        }
        let fades: Vec<_> = (0..self.cells).map(|cell| self.fade(width, cell)).collect();
        let row = |row| {
            let (cells, weights) = gaussian.row(row);
            let faded =
                cells.iter().zip(weights).map(|(&cell, weight)| (cell, weight * fades[cell]));
            let total: f64 = faded.clone().map(|entry| entry.1).sum();
            faded.map(move |(cell, weight)| (cell, weight / total))
        };
        (0..self.cells).map(row).collect()
    }

    /// The value or the slope, at each cell, of the polynomial fitted under a Gaussian around it.
    ///
    /// Unlike a cut-off mean, a fit does not flatten a trend at the end of an interval, which
    /// would look like curvature.
    pub fn fit(self, width: f64, degree: usize, slope: bool) -> SparseRows {
        // Twice the period wide, a wrapped Gaussian is already flat to the last digit.
        let width = if self.periodic { width.min(2.0 * self.cells as f64) } else { width };
        let cells = self.cells as isize;
        let reach =
            ((REACH * width).ceil().min(2.0 * REACH * cells as f64) as isize).max(degree as isize);
        let whole = fit_weights(-reach, reach, width, degree, slope);
        let row = |cell: isize| -> Vec<(usize, f64)> {
            let (first, last) = if self.periodic {
                (-reach, reach)
            } else {
                (-reach.min(cell), reach.min(cells - 1 - cell))
            };
            let weights = if (first, last) == (-reach, reach) {
                &whole
            } else {
                &fit_weights(first, last, width, degree, slope)
            };
            let mut row: Vec<_> = (first..=last)
                .take(self.cells)
                .map(|at| ((cell + at).rem_euclid(cells) as usize, 0.0))
                .collect();
            weights.iter().enumerate().for_each(|(n, weight)| row[n % self.cells].1 += weight);
            row
        };
        (0..cells).map(row).collect()
    }
}

/// The weights on the offsets `first..=last` that give the fit's value or slope at offset 0, as a
/// sum over the polynomials that are orthogonal under the Gaussian.
fn fit_weights(first: isize, last: isize, width: f64, degree: usize, slope: bool) -> Vec<f64> {
    let xs: Vec<_> = (first..=last).map(|x| x as f64).collect();
    let gaussian: Vec<_> = xs.iter().map(|x| (-0.5 * (x / width).powi(2)).exp()).collect();
    let dot = |a: &[f64], b: &[f64]| (0..xs.len()).map(|n| gaussian[n] * a[n] * b[n]).sum::<f64>();
    let mut weights = vec![0.0; xs.len()];
    // Each polynomial as its samples, and its value or slope at 0.
    let mut basis = Vec::<(Vec<f64>, f64)>::new();
    for power in 0..=degree.min(xs.len() - 1) {
        let mut samples: Vec<_> = xs.iter().map(|x| x.powi(power as i32)).collect();
        let mut at_zero = f64::from(power == usize::from(slope));
        for (earlier, earlier_at_zero) in &basis {
            let share = dot(&samples, earlier) / dot(earlier, earlier);
            samples
                .iter_mut()
                .zip(earlier)
                .for_each(|(sample, earlier)| *sample -= share * earlier);
            at_zero -= share * earlier_at_zero;
        }
        let factor = at_zero / dot(&samples, &samples);
        (0..xs.len()).for_each(|n| weights[n] += factor * gaussian[n] * samples[n]);
        basis.push((samples, at_zero));
    }
    weights
}

/// Filters a table along both of its axes.
pub(super) fn filter_both(
    table: &[f64],
    [along_u, along_v]: [&SparseRows; 2],
    workers: &mut Workers,
) -> Result<Vec<f64>> {
    let once = filter_columns(table, along_u, workers)?;
    filter_columns(&once, along_v, workers)
}

/// Applies a filter down the columns of a table, and returns the result transposed.
fn filter_columns(table: &[f64], filter: &SparseRows, workers: &mut Workers) -> Result<Vec<f64>> {
    let (rows, mut result) = (filter.len(), zeros(table.len())?);
    let (columns, taps) = (table.len() / rows, filter.row(rows / 2).0.len());
    let bands = result.chunks_mut(BAND * rows).enumerate();
    workers.run("averaging", (table.len() * (taps + 20)) as f64, bands, |queue| {
        let mut band = vec![[0.0; BAND]; rows];
        for (index, out) in queue {
            let (first, width) = (index * BAND, out.len() / rows);
            for (row, copy) in band.iter_mut().enumerate() {
                copy[..width].copy_from_slice(&table[row * columns + first..][..width]);
            }
            with_lanes!(f64, zero => filter_band(zero, &band, filter, out));
        }
        Ok(())
    })?;
    Ok(result)
}

#[inline(always)]
fn filter_band<V: Doubles>(zero: V, band: &[[f64; BAND]], filter: &SparseRows, out: &mut [f64]) {
    // The results of a few rows wait here, so that each column is written a cache line at a time.
    const ROWS: usize = 8;
    let (rows, mut waiting) = (band.len(), [[0.0; BAND]; ROWS]);
    for first in (0..rows).step_by(ROWS) {
        let height = ROWS.min(rows - first);
        for row in 0..height {
            let (cells, weights) = filter.row(first + row);
            for start in (0..BAND).step_by(4 * V::LEN) {
                let mut sums = [zero; 4];
                for (&cell, &weight) in cells.iter().zip(weights) {
                    for n in 0..4 {
                        sums[n] = zero
                            .load(&band[cell][start + n * V::LEN..])
                            .mul_add(zero.splat(weight), sums[n]);
                    }
                }
                for n in 0..4 {
                    sums[n].store(&mut waiting[row][start + n * V::LEN..]);
                }
            }
        }
        for (column, out) in out.chunks_exact_mut(rows).enumerate() {
            out[first..]
                .iter_mut()
                .zip(&waiting[..height])
                .for_each(|(out, row)| *out = row[column]);
        }
    }
}
