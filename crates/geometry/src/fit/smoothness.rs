//! Choosing the smoothness by cross-validation.

use ndarray::{Array1, Array2, s};

use super::basis::Basis;
use super::regression::{Data, Pattern, Sums, solve};
use super::trials::GROUPS;
use crate::{Result, Workers};

const FOLDS: usize = 4;
/// Cutoffs are tried from the first up, each this much above the last.
const FIRST_CUTOFF: f64 = 0.5;
const STEP: f64 = 1.25;
const STEPS: i32 = 32;
/// Bases up to this size are always tried, since slow functions may explain nothing of a fast signal.
const ALWAYS_TRIED: usize = 200;
/// The patterns of missing responses that take part in the choice.
const DECIDING_PATTERNS: usize = 24;
/// The best predictor shrinks its slopes, which biases the metric by 5 to 30%. A thirtieth of its
/// penalty, 30^(1/8) times its cutoff, trades that for noise, which the two halves then cancel.
const UNDERSMOOTHING: f64 = 1.53;

pub(super) struct Choice {
    /// The cutoff to fit with.
    pub cutoff: f64,
    /// The held-out variance explained at that cutoff, in all and for each unit.
    pub explained: f64,
    pub unit_explained: Vec<f64>,
    /// The basis for that cutoff, and its sums over each half of the trials.
    pub basis: Basis,
    pub halves: [Sums; 2],
}

/// The sums over each fold, for a basis that grows as the cutoff does.
struct Folds<'a> {
    data: &'a Data<'a>,
    basis: Basis,
    /// For the first half of the trials and then the second, the share of each fold.
    parts: Vec<Sums>,
    sums: Vec<Sums>,
}

pub(super) fn cross_validate<'a>(data: &'a Data<'a>, workers: &mut Workers) -> Result<Choice> {
    let mut folds = Folds::new(data, [20.0, 5.5, 2.5][data.design.coordinates.len() - 1], workers)?;
    let deciding = &data.patterns[..data.patterns.len().min(DECIDING_PATTERNS)];
    let (mut best, mut least, mut last_size) = (0, f64::INFINITY, 0);
    for step in 0..STEPS {
        let cutoff = FIRST_CUTOFF * STEP.powi(step);
        let size = Basis::functions(data.design, cutoff).len();
        let has_ended = size > ALWAYS_TRIED
            || (size == last_size && cutoff > 2.0 * folds.basis.highest_frequency());
        if step > best + 2 && has_ended {
            break;
        }
        let error = folds.errors(cutoff, deciding, workers)?.sum();
        // Gains in the fourth digit are not worth a rougher fit.
        if error < least * (1.0 - 1e-4) {
            (best, least) = (step, error);
        }
        last_size = size;
    }

    let cutoff = FIRST_CUTOFF * STEP.powi(best) * UNDERSMOOTHING;
    let errors = folds.errors(cutoff, &data.patterns, workers)?;
    let variances =
        folds.sums.iter().fold(Array1::<f64>::zeros(data.units()), |sum, fold| sum + &fold.squares);
    let basis = Basis::new(data.design, cutoff)?;
    let half = |half: usize| {
        let parts: [_; FOLDS] = std::array::from_fn(|fold| &folds.parts[half * FOLDS + fold]);
        Sums::merged(parts, basis.len())
    };
    Ok(Choice {
        cutoff,
        halves: [0, 1].map(half),
        basis,
        explained: 1.0 - errors.sum() / variances.sum(),
        unit_explained: (1.0 - errors / variances).to_vec(),
    })
}

impl<'a> Folds<'a> {
    fn new(data: &'a Data<'a>, cutoff: f64, workers: &mut Workers) -> Result<Self> {
        let groups = |n: usize| {
            (n % FOLDS..GROUPS).step_by(FOLDS).map(move |group| n / FOLDS * GROUPS + group)
        };
        let parts = (0..2 * FOLDS).map(|n| Sums::new(groups(n).collect(), data.units())).collect();
        let mut folds =
            Self { data, basis: Basis::new(data.design, cutoff)?, parts, sums: Vec::new() };
        folds.catch_up(workers)?;
        Ok(folds)
    }

    /// Brings the sums up to the basis.
    fn catch_up(&mut self, workers: &mut Workers) -> Result<()> {
        self.sums.clear();
        self.data.extend(&self.basis, &mut self.parts, workers)?;
        let fold =
            |n: usize| Sums::merged([&self.parts[n], &self.parts[FOLDS + n]], self.basis.len());
        self.sums = (0..FOLDS).map(fold).collect();
        Ok(())
    }

    /// Each unit's squared error on held-out trials, and zero for those of other patterns.
    fn errors(
        &mut self,
        cutoff: f64,
        patterns: &[Pattern],
        workers: &mut Workers,
    ) -> Result<Array1<f64>> {
        if Basis::functions(self.data.design, cutoff).len() > self.basis.len() {
            self.basis = Basis::new(self.data.design, cutoff)?;
            self.catch_up(workers)?;
        }
        let Self { data, basis, sums, .. } = &*self;
        let penalties = basis.penalties(cutoff);
        let (size, mut errors) = (penalties.len(), Array1::zeros(data.units()));
        // A few patterns at a time, since each has a matrix for each fold.
        for patterns in patterns.chunks(4) {
            let grams = |pattern| {
                sums.iter().map(|fold| data.gram(basis, fold, pattern)).collect::<Result<Vec<_>>>()
            };
            let grams = patterns.iter().map(grams).collect::<Result<Vec<_>>>()?;
            let mut held_out = vec![Array1::zeros(0); patterns.len() * FOLDS];
            let operations = 10.0 * (size * size * (size + data.units()) * held_out.len()) as f64;
            workers.run(
                "cross-validating",
                operations,
                held_out.iter_mut().enumerate(),
                |queue| {
                    for (n, out) in queue {
                        let (pattern, grams, fold) =
                            (&patterns[n / FOLDS], &grams[n / FOLDS], n % FOLDS);
                        let gram = |fold: usize| grams[fold].slice(s![..size, ..size]);
                        let cross = |fold: usize| {
                            pattern.rows(&sums[fold].cross).slice_move(s![.., ..size])
                        };
                        let (mut training_gram, mut training_cross) = (
                            Array2::zeros((size, size)),
                            Array2::zeros((pattern.units.len(), size)),
                        );
                        for other in (0..FOLDS).filter(|&other| other != fold) {
                            training_gram += &gram(other);
                            training_cross += &cross(other);
                        }
                        // |y − Φc|² = y·y + c·(ΦᵀΦc − 2Φᵀy)
                        let c = solve(training_gram.view(), &penalties, training_cross.view())?;
                        *out = ((c.dot(&gram(fold)) - 2.0 * cross(fold)) * c)
                            .sum_axis(ndarray::Axis(1));
                    }
                    Ok(())
                },
            )?;
            for (n, changes) in held_out.iter().enumerate() {
                for (&unit, change) in patterns[n / FOLDS].units.iter().zip(changes) {
                    errors[unit] += sums[n % FOLDS].squares[unit] + change;
                }
            }
        }
        Ok(errors)
    }
}
