//! Choosing each unit's smoothness.
//!
//! Both halves are fitted at a ladder of cutoffs. The cutoff that predicts best leaves out detail
//! that is weaker than one unit's noise, though the metric sums it over all units. So the choice goes
//! on up the ladder for as long as the halves agree on the detail that each rung adds.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, Axis, s};

use super::basis::Basis;
use super::data::Data;
use super::probes::{Detail, Probes};
use super::regression::{Sums, gather, penalised};
use super::split::Split;
use crate::{Result, Workers};

/// Cutoffs are tried from the first up, each this much above the last.
const FIRST_CUTOFF: f64 = 0.5;
const STEP: f64 = 1.25;
const RUNGS: usize = 36;
/// For one to three coordinates, the rung that is always reached, since slow functions may explain
/// nothing of a fast signal.
const ALWAYS_TRIED: [usize; 3] = [20, 11, 8];
/// The smoothest fit. It still shows noise, so that its intervals have a width.
const LOWEST: usize = 2;
/// The standard errors at which one unit is taken to have a rung's detail. They are many, since units
/// that were picked for their noise would inflate the metric.
const ALONE: f64 = 8.0;
/// The same for a class of units: at any rung, and just past the last one that it has.
const ANYWHERE: f64 = 5.0;
const NEXT: f64 = 3.0;
/// A narrow band says little of its own noise, so that is taken from this many rungs.
const WINDOW: usize = 3;
/// Detail with less than this share of the metric is not worth a rougher fit.
const NEGLIGIBLE: f64 = 1e-5;
/// Detail with more than this share goes on into the next rung, even if it cannot be seen there.
const LARGE: f64 = 0.04;

pub(super) fn cutoff(rung: usize) -> f64 {
    FIRST_CUTOFF * STEP.powi(rung as i32)
}

/// The fits a and b of the two halves at one cutoff, with a row or an entry for each unit.
struct Rung {
    fits: [Array2<f64>; 2],
    /// The squared error of each half's fit on the other half.
    errors: Array1<f64>,
    /// Σw² and Σw⁴, where w is how much more of each function it lets through than the rung below.
    band: [f64; 2],
}

pub(super) struct Ladder<'a, 't> {
    pub sums: Sums<'a, 't>,
    rungs: Vec<Rung>,
    /// What each rung but the first adds.
    details: Vec<Detail>,
    /// How much noise that units share inflates the variance of a sum over units.
    sharing: f64,
}

/// The rung of each unit.
pub(super) struct Choice {
    pub rungs: Vec<usize>,
    /// Each unit's squared error on held-out trials, at the rung where its class predicts best.
    pub errors: Array1<f64>,
    /// The highest rung that is used, or that must be tried before the choice is final.
    pub highest: usize,
}

impl<'a, 't> Ladder<'a, 't> {
    pub fn new(data: &'a Data<'t>, split: &'a Split, workers: &mut Workers) -> Result<Self> {
        let top = ALWAYS_TRIED[data.design.coordinates.len() - 1];
        let sums = Sums::new(data, split, cutoff(top), workers)?;
        let mut ladder = Self { sums, rungs: Vec::new(), details: Vec::new(), sharing: 1.0 };
        ladder.extend(top, workers)?;
        // The halves differ by noise alone, and that is close to independent in distant functions.
        let ([a, b], [first, second]) = (&ladder.rungs[top].fits, &ladder.sums.grams);
        let (noise, apart) = ((a - b).dot(&(first + second)), a.ncols() / 2);
        let products = &noise.slice(s![.., ..apart]) * &noise.slice(s![.., apart..2 * apart]);
        ladder.sharing = (products.sum_axis(Axis(0)).pow2().sum() / products.pow2().sum()).max(1.0);
        Ok(ladder)
    }

    /// Climbs until the choice is final, or would take more than so many functions.
    pub fn climb(&mut self, most_functions: usize, workers: &mut Workers) -> Result<Choice> {
        loop {
            let choice = self.choose();
            let fits = |&top: &usize| {
                Basis::functions(self.sums.data.design, cutoff(top)).len() <= most_functions
            };
            match (self.rungs.len()..=choice.highest).take_while(fits).last() {
                Some(top) => self.extend(top, workers)?,
                None => return Ok(choice),
            }
        }
    }

    /// Whether a choice needs no rung that has not been tried.
    pub fn has_settled(&self, choice: &Choice) -> bool {
        choice.highest < self.rungs.len()
    }

    /// The coefficients of each half, with every unit at its rung, for a basis of this size.
    pub fn halves(&self, choice: &Choice, size: usize) -> [Array2<f64>; 2] {
        [0, 1].map(|half| {
            let mut table = Array2::zeros((choice.rungs.len(), size));
            for (unit, &rung) in choice.rungs.iter().enumerate() {
                let own = self.rungs[rung].fits[half].row(unit);
                table.slice_mut(s![unit, ..own.len()]).assign(&own);
            }
            table
        })
    }

    /// Fits the rungs up to the top one.
    fn extend(&mut self, top: usize, workers: &mut Workers) -> Result<()> {
        self.sums.grow(cutoff(top), workers)?;
        let (sums, first) = (&self.sums, self.rungs.len());
        let (basis, units) = (&sums.basis, sums.data.units());
        for rung in first..=top {
            let below = basis.gains(cutoff(rung) / STEP).into_iter().chain(std::iter::repeat(0.0));
            let added = basis.gains(cutoff(rung)).into_iter().zip(below).map(|(a, b)| a - b);
            self.rungs.push(Rung {
                fits: [(); 2].map(|()| Array2::zeros((units, basis.size(cutoff(rung))))),
                errors: sums.data.squares.clone(),
                band: added.fold([0.0; 2], |[a, b], w| [a + w.powi(2), b + w.powi(4)]),
            });
        }
        sums.for_each_pattern(
            "cross-validating",
            2 * (top + 1 - first),
            workers,
            |pattern, job, grams, stop| {
                let (penalties, half) = (basis.penalties(cutoff(top - job / 2)), job % 2);
                let size = penalties.len();
                let [own, other] = [half, 1 - half].map(|half| {
                    sums.crosses[half].slice(s![.., ..size]).select(Axis(0), &pattern.units)
                });
                let fit = penalised(grams[half].view(), &penalties, stop)?.solve(own.view(), stop);
                let predicted = fit.dot(&grams[1 - half].slice(s![..size, ..size]));
                // |y − Φc|² = y·y + c·(ΦᵀΦc − 2Φᵀy)
                let change = ((predicted - 2.0 * other) * &fit).sum_axis(Axis(1));
                Ok((fit, change))
            },
            |pattern, job, (fit, change)| {
                let rung = &mut self.rungs[top - job / 2];
                for (n, &unit) in pattern.units.iter().enumerate() {
                    rung.fits[job % 2].row_mut(unit).assign(&fit.row(n));
                    rung.errors[unit] += change[n];
                }
            },
        )?;
        let (probes, first) = (Probes::new(sums)?, first.max(1));
        let operations = 40.0 * (basis.len().pow(2) * (basis.len() + units)) as f64;
        let details =
            gather(workers, "cross-validating", operations, top + 1 - first, |n, stop| {
                let fits = [top - n - 1, top - n].map(|rung| &self.rungs[rung].fits);
                probes.detail(sums, cutoff(top - n), fits, stop)
            })?;
        self.details.extend(details.into_iter().rev());
        Ok(())
    }

    /// Sorts the units into classes by the finest detail that each shows alone, the smoothest first.
    fn classes(&self) -> Vec<Vec<usize>> {
        let mut by_detail = BTreeMap::<_, Vec<_>>::new();
        for unit in 0..self.sums.data.units() {
            let shows = |&(score, share): &(f64, f64)| share > NEGLIGIBLE && score > ALONE;
            let finest = self.evidence(&[unit]).iter().rposition(shows);
            by_detail.entry(finest.unwrap_or(0).div_ceil(2)).or_default().push(unit);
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

    /// Gives each class a rung.
    fn choose(&self) -> Choice {
        let (units, top) = (self.sums.data.units(), self.rungs.len() - 1);
        let mut choice =
            Choice { rungs: vec![0; units], errors: Array1::zeros(units), highest: LOWEST };
        for class in &self.classes() {
            let (mut finest, mut needed) = (0, 0);
            for (n, (score, share)) in self.evidence(class).into_iter().enumerate() {
                if score > if n <= finest + 2 { NEXT } else { ANYWHERE } {
                    finest = n;
                    if share > NEGLIGIBLE {
                        needed = n + usize::from(share > LARGE);
                    }
                }
            }
            // Far past the finest detail that is seen, a better prediction is luck.
            let (mut best, mut least) = (0, f64::INFINITY);
            for (n, rung) in self.rungs.iter().enumerate().take(finest + 1 + WINDOW) {
                let error = class.iter().map(|&unit| rung.errors[unit]).sum::<f64>();
                // Gains in the fourth digit are not worth a rougher fit.
                if error < least * (1.0 - 1e-4) {
                    (best, least) = (n, error);
                }
            }
            // The best predictor flattens its slopes. And no class is smoother than the one before.
            choice.highest = choice.highest.max(needed).max(best + 1).min(RUNGS);
            for &unit in class {
                choice.rungs[unit] = choice.highest.min(top);
                choice.errors[unit] = self.rungs[best].errors[unit];
            }
        }
        choice
    }

    /// For each rung, the agreement of some units' halves in standard errors, and as a share of
    /// their metric so far.
    fn evidence(&self, units: &[usize]) -> Vec<(f64, f64)> {
        // Noise that is independent and the same everywhere gives each coefficient of a half this
        // variance. No band has less.
        let least = |&unit: &usize| {
            let error = self.rungs.iter().map(|rung| rung.errors[unit]).fold(f64::MAX, f64::min);
            2.0 * error / self.sums.data.present(unit).powi(2)
        };
        let (least, mut metric) = (Vec::from_iter(units.iter().map(least)), 0.0);
        let verdict = |(n, detail): (usize, &Detail)| {
            let (window, [width, squares]) =
                (n..self.details.len().min(n + WINDOW), self.rungs[n + 1].band);
            let widths = window.clone().map(|n| self.rungs[n + 1].band[0].powi(2)).sum::<f64>();
            let (mut signal, mut variance) = (0.0, 0.0);
            for (&unit, least) in units.iter().zip(&least) {
                let noise = window.clone().map(|n| self.details[n].variance[unit]).sum::<f64>();
                signal += detail.agreement[unit];
                variance += (noise / widths).max((least * detail.weight).powi(2));
            }
            // The second term is the error of sampling the band at the probes.
            variance *= (squares + width * width / detail.probes as f64)
                * self.sharing.min(units.len() as f64);
            let part = signal * cutoff(n).powi(2);
            metric += part.max(0.0);
            (signal / variance.sqrt(), part / metric)
        };
        std::iter::once((0.0, 0.0)).chain(self.details.iter().enumerate().map(verdict)).collect()
    }
}
