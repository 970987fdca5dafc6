//! The responses, read a chunk of trials at a time, so that memory does not grow with trials.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndarray::{Array1, Array2};
use pullback_geometry::{Result, ensure};

use crate::basis::Basis;
use crate::trials::{Design, FEWEST_TRIALS, Trials};

/// The trials that are multiplied at a time.
const CHUNK: usize = 512;

/// Units that miss the same trials, and so share a matrix.
pub(crate) struct Pattern {
    pub units: Vec<usize>,
    pub absent: Vec<usize>,
}

pub(crate) struct Data<'a> {
    pub trials: Trials<'a>,
    pub design: &'a Design,
    /// Each unit's mean, which is taken out first so that large baselines cost no digits.
    pub means: Array1<f64>,
    /// Each unit's Σ(y − mean)².
    pub squares: Array1<f64>,
    /// How many responses each unit misses.
    pub missing: Vec<usize>,
    /// In the order of their gaps, so that neighbours often differ little.
    pub patterns: Vec<Pattern>,
}

impl<'a> Data<'a> {
    pub fn new<'t: 'a>(trials: Trials<'t>, design: &'a Design) -> Result<Self> {
        let (responses, units) = (trials.responses, trials.responses.ncols());
        // Sums about a unit's first response keep their digits, and are exactly 0 if it is constant.
        let (mut sums, mut absent) = (vec![(f64::NAN, 0.0, 0.0); units], vec![Vec::new(); units]);
        for &row in &design.rows {
            for (unit, ((first, total, squares), &y)) in
                sums.iter_mut().zip(responses.row(row)).enumerate()
            {
                if y.is_nan() {
                    absent[unit].push(row);
                    continue;
                }
                *first = if first.is_nan() { y } else { *first };
                (*total, *squares) = (*total + (y - *first), *squares + (y - *first).powi(2));
            }
        }
        let missing = absent.iter().map(Vec::len).collect();
        let (mut means, mut variation) = (Array1::zeros(units), Array1::zeros(units));
        let mut patterns = BTreeMap::<_, Vec<_>>::new();
        for (unit, (absent, (first, total, squares))) in absent.into_iter().zip(sums).enumerate() {
            let (name, present) = (trials.describe(unit), design.rows.len() - absent.len());
            ensure!(
                squares < 1e150,
                "{name} has an infinite or enormous response",
                "write NaN where a response is missing"
            );
            ensure!(
                present >= FEWEST_TRIALS,
                "{name} has responses in only {present} trials",
                "leave that unit out"
            );
            means[unit] = first + total / present as f64;
            variation[unit] = squares - total * total / present as f64;
            patterns.entry(absent).or_default().push(unit);
        }
        let patterns = patterns.into_iter().map(|(absent, units)| Pattern { units, absent });
        Ok(Self {
            trials: trials.reborrow(),
            design,
            means,
            squares: variation,
            missing,
            patterns: patterns.collect(),
        })
    }

    pub fn units(&self) -> usize {
        self.means.len()
    }

    /// How many responses a unit has.
    pub fn present(&self, unit: usize) -> f64 {
        (self.design.rows.len() - self.missing[unit]) as f64
    }

    /// One over each unit's standard deviation, and zero for a constant unit.
    pub fn inverse_spreads(&self) -> Array1<f64> {
        Array1::from_shape_fn(self.units(), |unit| match self.squares[unit] > 0.0 {
            true => (self.present(unit) / self.squares[unit]).sqrt(),
            false => 0.0,
        })
    }

    /// Visits some rows a chunk at a time, with the basis at them.
    pub fn visit(
        &self,
        basis: &Basis,
        rows: &[usize],
        stop: &AtomicBool,
        mut visit: impl FnMut(&[usize], Array2<f64>),
    ) -> Result<()> {
        for rows in rows.chunks(CHUNK).take_while(|_| !stop.load(Relaxed)) {
            let points = rows.iter().flat_map(|&row| self.trials.points.row(row));
            visit(rows, basis.at(&points.copied().collect::<Vec<_>>())?);
        }
        Ok(())
    }

    /// The centred responses of some units from the first on, less what a fit makes of them. Missing
    /// ones give zero.
    pub fn residuals(&self, rows: &[usize], first: usize, mut fitted: Array2<f64>) -> Array2<f64> {
        let units = ndarray::s![first..first + fitted.ncols()];
        for (out, &row) in fitted.rows_mut().into_iter().zip(rows) {
            let responses = self.trials.responses.row(row);
            ndarray::azip!((out in out, &y in responses.slice(units), &mean in self.means.slice(units)) {
                *out = if y.is_nan() { 0.0 } else { y - mean - *out };
            });
        }
        fitted
    }

    /// A rough count of the operations in one pass over the trials.
    pub fn operations(&self, basis: &Basis) -> f64 {
        4.0 * self.design.rows.len() as f64 * (basis.len() * (basis.len() + self.units())) as f64
    }
}
