//! How each unit's variance follows its mean, and responses on a scale where it does not.
//!
//! If the variance is v(f) at the mean f, then h(f) = ∫df/√v has noise of variance 1, and its squared
//! slope f′²/v is the Fisher information. For Poisson counts h is 2√f. The responses themselves cannot
//! be put through h, since counts of 0 and 1 are far from their mean. They are replaced by
//! h(f̂) + h′(f̂)(y − f̂), which is one step of Fisher scoring. Each half uses its own f̂, so the halves
//! stay independent.

use std::f64::consts::SQRT_2;
use std::sync::atomic::AtomicBool;

use ndarray::{Array2, Axis, s};
use pullback_geometry::{Result, Workers, ensure_memory};

use crate::data::Data;
use crate::estimate::Estimate;
use crate::split::Split;

/// The units of one task.
const UNITS_AT_A_TIME: usize = 32;
/// The classes of the fitted mean in which the variance is measured.
const BINS: usize = 32;
const POWERS: [f64; 7] = [0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0];
/// How much deviance a free power and origin must save, for noise with Gaussian tails.
const EVIDENCE: f64 = 14.0;

/// v = scale · (f − origin)^power
#[derive(Clone, Copy)]
struct Law {
    scale: f64,
    origin: f64,
    power: f64,
    /// A fit cannot tell a mean within this of the origin from the origin, or from less.
    softness: f64,
}

/// The responses with one class of fitted means: their count, Σf, Σr² and Σr⁴.
type Bin = [f64; 4];

impl Law {
    /// f − origin, bent to stay positive, and its slope.
    fn excess(&self, mean: f64) -> (f64, f64) {
        let (x, soft) = (mean - self.origin, self.softness);
        let root = (x * x + 4.0 * soft * soft).sqrt();
        let excess = if x > 0.0 { (x + root) / 2.0 } else { 2.0 * soft * soft / (root - x) };
        (excess, excess / root)
    }

    fn variance(&self, mean: f64) -> f64 {
        self.scale * self.excess(mean).0.powf(self.power)
    }

    /// h(f) + h′(f)(y − f)
    fn stabilise(&self, mean: f64, response: f64) -> f64 {
        if self.power == 0.0 {
            return (response - self.origin) / self.scale.sqrt();
        }
        let (excess, slope) = self.excess(mean);
        let integral = if self.power == 2.0 { excess.ln() } else { 2.0 / (2.0 - self.power) };
        (excess * integral + slope * (response - mean)) / self.variance(mean).sqrt()
    }

    /// The law of some responses y with fitted means f. `leverage` is the variance of a half's fit,
    /// as a share of that of the noise.
    fn of(pairs: impl Iterator<Item = (f64, f64)> + Clone, leverage: f64) -> Option<Self> {
        let (mut least, mut low, mut high) = (f64::MAX, f64::MAX, f64::MIN);
        for (y, f) in pairs.clone() {
            (least, low, high) = (least.min(y), low.min(f), high.max(f));
        }
        let mut bins = vec![[0.0; 4]; BINS];
        for (y, f) in pairs {
            // Low means get narrow classes, since the variance changes fastest there.
            let bin = (((f - low) / (high - low)).sqrt() * BINS as f64) as usize;
            let terms = [1.0, f, (y - f).powi(2), (y - f).powi(4)];
            bins[bin.min(BINS - 1)].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        bins.retain(|bin| bin[0] > 0.0);
        let total = |term: &dyn Fn(&Bin) -> f64| bins.iter().map(term).sum::<f64>();
        let [count, sum, squares] = [0, 1, 2].map(|n| total(&|bin| bin[n]));
        let (mean, variance) = (sum / count, squares / count);
        // For counts this is the Fano factor, or the size of one event.
        let quantum = (variance > 0.0 && mean > least).then(|| variance / (mean - least))?;
        let softness = leverage * quantum / 4.0;
        let law = |origin, power| {
            let shape = Self { scale: 1.0, origin, power, softness };
            Self {
                scale: squares / total(&|bin| bin[0] * shape.variance(bin[1] / bin[0])),
                ..shape
            }
        };
        // No law should win by how small a variance it gives where a unit is silent.
        let floor = 4.0 * leverage * quantum * quantum;
        let expected = |law: &Self, bin: &Bin| law.variance(bin[1] / bin[0]) + floor;
        let best = |laws: &mut dyn Iterator<Item = Self>| {
            let scored = laws.map(|law| {
                let deviance = |bin: &Bin| {
                    let expected = expected(&law, bin);
                    bin[0] * expected.ln() + (bin[2] + bin[0] * floor) / expected
                };
                (total(&deviance), law)
            });
            scored.min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let plain =
            best(&mut [law(least, 0.0), law(least, 1.0), law(least.min(0.0), 1.0)].into_iter())?;
        let below = (-20..10).map(|n| low - (high - low) * SQRT_2.powi(n));
        let origins = below.chain([least, least.min(0.0)]);
        let free = best(&mut origins.flat_map(|origin| POWERS.map(|power| law(origin, power))))?;
        let tails = (total(&|bin| bin[3] / expected(&free.1, bin).powi(2)) / count - 1.0) / 2.0;
        Some(if plain.0 - free.0 > EVIDENCE * tails.max(1.0) { free.1 } else { plain.1 })
    }
}

/// The responses on the scale where their noise has variance 1. Units with no noise become zero.
pub(crate) fn stabilised(
    data: &Data,
    split: &Split,
    estimate: &Estimate,
    workers: &mut Workers,
) -> Result<Array2<f64>> {
    let shape = data.trials.responses.dim();
    ensure_memory((shape.0 * shape.1 * size_of::<f64>()) as f64, "whitening", |_| {
        "fit fewer units at a time".into()
    })?;
    let mut all = Array2::zeros(shape);
    let stabilise = |first: usize, count: usize, stop: &AtomicBool| -> Result<Array2<f64>> {
        // For each unit and row: the pooled fit, and that of the row's half.
        let mut fits = [(); 2].map(|()| Array2::zeros((count, shape.0)));
        for half in 0..2 {
            data.visit(&estimate.basis, &split.rows_of(half), stop, |rows, phi| {
                for (fits, table) in fits.iter_mut().zip([&estimate.pooled, &estimate.halves[half]])
                {
                    let values = table.slice(s![first..first + count, ..]).dot(&phi.t());
                    for (&row, values) in rows.iter().zip(values.columns()) {
                        fits.column_mut(row).assign(&values);
                    }
                }
            })?;
        }
        let [pooled, mut own] = fits;
        for (unit, (pooled, mut own)) in
            (first..).zip(pooled.outer_iter().zip(own.outer_iter_mut()))
        {
            let (responses, mean) = (data.trials.responses.column(unit).to_vec(), data.means[unit]);
            let pairs = data.design.rows.iter().map(|&row| (responses[row], pooled[row] + mean));
            let absorbed = (estimate.freedom(unit) / data.present(unit)).min(0.5);
            let law = Law::of(pairs.filter(|pair| !pair.0.is_nan()), 2.0 * absorbed)
                .map(|law| Law { scale: law.scale / (1.0 - absorbed), ..law });
            for (fit, y) in own.iter_mut().zip(responses) {
                *fit = law.map_or(0.0 * y, |law| law.stabilise(*fit + mean, y));
            }
        }
        Ok(own)
    };
    let parts = all.axis_chunks_iter_mut(Axis(1), UNITS_AT_A_TIME).enumerate();
    let operations = data.operations(&estimate.basis) + 500.0 * (shape.0 * shape.1) as f64;
    workers.run("whitening", operations, parts, |mut queue| {
        let stop = queue.stop;
        queue.try_for_each(|(n, mut part)| {
            stabilise(n * UNITS_AT_A_TIME, part.ncols(), stop).map(|own| part.assign(&own.t()))
        })
    })?;
    Ok(all)
}
