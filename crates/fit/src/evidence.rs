//! How sure it is that units have the detail which each of a series of ever rougher fits adds.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, ArrayView1};

use crate::probes::Detail;

/// The standard errors at which one unit is taken to have some detail. They are many, since units that
/// were picked for their noise would inflate the metric.
const ALONE: f64 = 8.0;
/// The same for a class of units: in any band, and in the two after the last one that it has.
const ANYWHERE: f64 = 5.0;
const NEXT: f64 = 2.0;
/// A narrow band says little of its own noise, so that is at least the mean of this many.
const WINDOW: usize = 3;
/// Detail with less than this share of the metric is not worth a rougher fit.
const NEGLIGIBLE: f64 = 1e-5;
/// Detail with more than this share goes on into the next band, even if it cannot be seen there.
const LARGE: f64 = 0.04;

/// Each table has a row for each band, and a column for each unit. Bands are numbered from 1.
pub(crate) struct Evidence<'a> {
    details: &'a [Detail],
    /// The variance of each agreement, as its own band shows it, and as the window does.
    variances: [Array2<f64>; 2],
    /// The least that is trusted for one unit alone.
    floors: Array2<f64>,
    /// How much noise that units share inflates the variance of a sum over units.
    sharing: f64,
}

impl<'a> Evidence<'a> {
    /// `white` is the variance of a half's coefficients if a unit's noise is independent and the same
    /// everywhere. No band has less.
    pub fn new(details: &'a [Detail], white: &Array1<f64>, sharing: f64) -> Self {
        let mut floors = Array2::zeros((details.len(), white.len()));
        let mut variances = [floors.clone(), floors.clone()];
        for (n, detail) in details.iter().enumerate() {
            let least = (white * detail.weight).pow2() * detail.spread;
            for (table, count) in variances.iter_mut().zip([1, WINDOW]) {
                let bands = || details[n..].iter().take(count);
                let scale = detail.spread / bands().map(|band| band.width.powi(2)).sum::<f64>();
                for (unit, variance) in table.row_mut(n).indexed_iter_mut() {
                    let noise = bands().map(|band| band.variance[unit]).sum::<f64>();
                    *variance = least[unit].max(scale * noise);
                }
            }
            // Where laps differ in their tuning, a unit's halves can agree by luck and hide that
            // noise. So it is taken to have at least what is usual among the units.
            let excesses = (&variances[0].row(n) / &least).into_iter();
            let mut excesses = Vec::from_iter(excesses.filter(|excess| excess.is_finite()));
            excesses.sort_by(f64::total_cmp);
            floors
                .row_mut(n)
                .assign(&(least * *excesses.get(3 * excesses.len() / 4).unwrap_or(&1.0)));
        }
        Self { details, variances, floors, sharing }
    }

    /// Sorts the units into classes by the finest detail that each shows alone, the smoothest first.
    pub fn classes(&self) -> Vec<Vec<usize>> {
        let mut by_detail = BTreeMap::<_, Vec<_>>::new();
        for unit in 0..self.floors.ncols() {
            let alone = [unit];
            let bands = self.scores(&alone, |band| self.floors[(band, unit)]);
            let shown = bands.filter(|&(_, score, share)| share > NEGLIGIBLE && score > ALONE);
            by_detail
                .entry(shown.last().map_or(0, |band| band.0.div_ceil(2)))
                .or_default()
                .push(unit);
        }
        let mut classes: Vec<(usize, Vec<usize>)> = Vec::new();
        for (level, units) in by_detail {
            match classes.last_mut() {
                // A few units just past a large class are those of it that had luck.
                Some((below, many)) if level == *below + 1 && 5 * units.len() < many.len() => {
                    many.extend(units)
                }
                _ => classes.push((level, units)),
            }
        }
        classes.into_iter().map(|class| class.1).collect()
    }

    /// The last band that a class is seen to have, and the last that its metric needs.
    pub fn reach(&self, class: &[usize]) -> (usize, usize) {
        // The agreement of few units has heavy tails.
        let next = NEXT + (class.len() as f64).sqrt().recip();
        let (mut seen, mut needed) = (0, 0);
        for (band, score, share) in self.scores(class, |_| 0.0) {
            if score > if band <= seen + 2 { next } else { ANYWHERE } {
                seen = band;
                if share > NEGLIGIBLE {
                    needed = band + usize::from(share > LARGE);
                }
            }
        }
        (seen, needed)
    }

    /// Each band, with some units' agreement in standard errors and as a share of their metric so far.
    fn scores(
        &self,
        units: &[usize],
        floor: impl Fn(usize) -> f64,
    ) -> impl Iterator<Item = (usize, f64, f64)> {
        let (mut metric, sharing) = (0.0, self.sharing.min(units.len() as f64));
        self.details.iter().enumerate().map(move |(n, detail)| {
            let sum = |values: ArrayView1<f64>| units.iter().map(|&unit| values[unit]).sum::<f64>();
            let variance =
                self.variances.iter().map(|table| sum(table.row(n))).fold(floor(n), f64::max);
            let signal = sum(detail.agreement.view());
            let part = signal * detail.cutoff.powi(2);
            metric += part.max(0.0);
            (n + 1, signal / (variance * sharing).sqrt(), part / metric)
        })
    }
}
