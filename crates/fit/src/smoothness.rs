//! Choosing each unit's smoothness.
//!
//! Both halves are fitted at a ladder of cutoffs. The cutoff that predicts best leaves out detail
//! that is weaker than one unit's noise, though the metric sums it over all units. So the choice goes
//! on up the ladder for as long as the halves agree on the detail that each rung adds.

use ndarray::{Array1, Array2, Axis, s};
use pullback_geometry::{Result, Workers};

use crate::basis::Basis;
use crate::data::Data;
use crate::evidence::Evidence;
use crate::probes::{Detail, Probes};
use crate::regression::{Sums, gather, penalised};
use crate::split::Split;

/// Cutoffs are tried from the first up, each this much above the last.
const FIRST_CUTOFF: f64 = 0.5;
const STEP: f64 = 1.25;
const RUNGS: usize = 36;
/// For one to three coordinates, the rung that is always reached, since slow functions may explain
/// nothing of a fast signal.
const ALWAYS_TRIED: [usize; 3] = [20, 11, 8];
/// The best predictor flattens its slopes, which would make the metric 5 to 30% too small. A fit is this
/// many rungs rougher, as far as any detail is seen, and the halves cancel the noise that this lets in.
const UNDERSMOOTHING: usize = 2;

pub(crate) fn cutoff(rung: usize) -> f64 {
    FIRST_CUTOFF * STEP.powi(rung as i32)
}

/// The fits a and b of the two halves at one cutoff, with a row or an entry for each unit.
struct Rung {
    fits: [Array2<f64>; 2],
    /// The squared error of each half's fit on the other half.
    errors: Array1<f64>,
}

pub(crate) struct Ladder<'a, 't> {
    pub sums: Sums<'a, 't>,
    rungs: Vec<Rung>,
    /// What each rung but the first adds.
    details: Vec<Detail>,
    /// How much noise that units share inflates the variance of a sum over units.
    sharing: f64,
}

/// The rung of each unit.
pub(crate) struct Choice {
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
            self.rungs.push(Rung {
                fits: [(); 2].map(|()| Array2::zeros((units, basis.size(cutoff(rung))))),
                errors: sums.data.squares.clone(),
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
                probes.detail(sums, [top - n - 1, top - n].map(cutoff), fits, stop)
            })?;
        self.details.extend(details.into_iter().rev());
        Ok(())
    }

    /// Gives each class of units a rung.
    fn choose(&self) -> Choice {
        let (data, top) = (self.sums.data, self.rungs.len() - 1);
        let white = Array1::from_shape_fn(data.units(), |unit| {
            let error = self.rungs.iter().map(|rung| rung.errors[unit]).fold(f64::MAX, f64::min);
            2.0 * error / data.present(unit).powi(2)
        });
        let evidence = Evidence::new(&self.details, &white, self.sharing);
        let (rungs, errors) = (vec![0; data.units()], Array1::zeros(data.units()));
        let mut choice = Choice { rungs, errors, highest: 0 };
        let (mut floor, mut largest) = (UNDERSMOOTHING, 0);
        for class in evidence.classes() {
            let (seen, needed) = evidence.reach(&class);
            let (mut best, mut least) = (0, f64::INFINITY);
            for (n, rung) in self.rungs.iter().enumerate().take(seen + 1) {
                let error = class.iter().map(|&unit| rung.errors[unit]).sum::<f64>();
                // Gains in the fourth digit are not worth a rougher fit.
                if error < least * (1.0 - 1e-4) {
                    (best, least) = (n, error);
                }
            }
            let rung = (best + UNDERSMOOTHING).min(seen + 1).max(needed).clamp(floor, RUNGS);
            choice.highest = choice.highest.max(rung);
            // A small class sees less of its detail, so it gets at least what a larger, smoother one has.
            if class.len() > largest {
                (floor, largest) = (rung, class.len());
            }
            for unit in class {
                choice.rungs[unit] = rung.min(top);
                choice.errors[unit] = self.rungs[best].errors[unit];
            }
        }
        choice
    }
}
