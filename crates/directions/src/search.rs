//! Growing a Krylov space until its directions have settled, and judging them.

use std::time::{Duration, Instant};

use pullback_geometry::{Progress, Result, Workers, ensure_memory};
use rand_chacha::ChaCha8Rng;

use crate::jacobian::Jacobian;
use crate::krylov::{Candidate, Krylov};
use crate::result::Direction;

/// The numbers that a space may hold, unless the directions themselves need more.
const MOST_NUMBERS: usize = 1 << 26;
/// The vectors that it may hold. Small stretches crowd together, and take far more to tell apart.
const MOST_VECTORS: [usize; 2] = [96, 1024];
/// A direction that rounding keeps from the tolerance has still converged at this residual.
const ROUGH: f64 = 1e-2;

pub(crate) struct Search<'a, 'p> {
    pub jacobian: &'a Jacobian<'p>,
    pub count: usize,
    pub least: bool,
    pub tolerance: f64,
    pub max_products: usize,
    /// What [`Jacobian::jitter`] gave.
    pub jitter: f64,
}

pub(crate) struct Found {
    pub vectors: Vec<Vec<f64>>,
    pub directions: Vec<Direction>,
    pub rounding: f64,
    pub products: usize,
}

impl Search<'_, '_> {
    pub fn run(&self, random: &mut ChaCha8Rng, workers: &mut Workers) -> Result<Found> {
        // Narrow blocks take the fewest products, and two vectors are the fewest that show a tie.
        let widest = self.count + 1;
        let free = self.jacobian.forward.map.evaluator.block().min(widest);
        let width = if self.nullity() > 0 { widest } else { (widest / 4).clamp(2, 8).max(free) };
        let (found, may_lack_copies) = self.with_width(width, random, workers)?;
        if !may_lack_copies {
            return Ok(found);
        }
        let (again, _) = self.with_width(widest, random, workers)?;
        Ok(Found { products: found.products + again.products, ..again })
    }

    /// How many of the directions that are sought have no stretch, since the layer has too few units.
    fn nullity(&self) -> usize {
        let map = self.jacobian.forward.map;
        if self.least { map.inputs.saturating_sub(map.outputs) } else { 0 }
    }

    /// Also tells whether a stretch may have more directions than a block of this width can find.
    fn with_width(
        &self,
        width: usize,
        random: &mut ChaCha8Rng,
        workers: &mut Workers,
    ) -> Result<(Found, bool)> {
        let (map, count) = (self.jacobian.forward.map, self.count);
        let (capacity, numbers) = (self.capacity(width, workers)?, map.inputs + map.outputs);
        let mut space = Krylov::new(self.jacobian, width, random);
        let (started, mut reported) = (Instant::now(), Duration::ZERO);
        let (mut products, mut unjudged_work, mut progress) = (0, 0.0, 0.0);
        loop {
            let taken = space.grow()?;
            products += taken;
            unjudged_work += taken as f64
                * (2.0 * map.evaluator.operations + (20 * numbers * space.len()) as f64);
            if started.elapsed() > reported + Duration::from_millis(50) {
                reported = started.elapsed();
                let share = f64::max(progress, products as f64 / self.max_products as f64);
                let done = (100.0 * share.min(1.0)) as usize;
                workers.report(Progress {
                    stage: "searching",
                    done,
                    total: 100,
                    elapsed: reported,
                })?;
            }
            let is_last = space.is_whole() || products >= self.max_products;
            let is_full = space.len() + width > capacity;
            // Judging takes a decomposition, which should not cost more than growing does.
            let is_due =
                space.len() > count && unjudged_work > 200.0 * (space.len() as f64).powi(3);
            if !(is_last || is_full || is_due) {
                continue;
            }
            unjudged_work = 0.0;
            let candidates = space.candidates(self.least)?;
            let judge = Judge {
                search: self,
                candidates: &candidates,
                largest: space.largest,
                rounding: 2.0
                    * self.jitter.max(self.jacobian.noise() * space.largest).max(space.asymmetry),
            };
            if is_last || judge.is_finished() {
                let may_lack_copies = !is_last && judge.has_run_of(width);
                let directions = (0..count).map(|n| judge.direction(n)).collect();
                let (rounding, vectors) =
                    (judge.rounding, space.into_vectors(&candidates[..count]));
                return Ok((Found { vectors, directions, rounding, products }, may_lack_copies));
            }
            progress = judge.progress().max(progress);
            if is_full {
                space.restart(&candidates[..count + 1 + (space.len() - count - 1) / 3]);
            }
        }
    }

    /// The most vectors in the space, if there is memory for them.
    fn capacity(&self, width: usize, workers: &Workers) -> Result<usize> {
        let Jacobian { forward, backward } = self.jacobian;
        let numbers = forward.map.inputs + forward.map.outputs;
        let capacity = (MOST_NUMBERS / numbers)
            .min(MOST_VECTORS[usize::from(self.least)])
            .max(2 * (self.count + 1 + width));
        let workspaces =
            forward.map.evaluator.workspace_bytes() + backward.map.evaluator.workspace_bytes();
        let vectors = (capacity + 2 * width).min(forward.map.inputs + width) as f64;
        let bytes =
            8.0 * vectors * numbers as f64 + (workspaces * workers.threads().min(width)) as f64;
        ensure_memory(bytes, "the search for directions", |_| {
            "ask for fewer directions, or choose a smaller layer or input".into()
        })?;
        // A space that can become whole is never cut back.
        Ok(if capacity >= forward.map.inputs { usize::MAX } else { capacity })
    }
}

/// What the candidates of a space show. They are numbered from the end that is sought.
struct Judge<'a, 'p> {
    search: &'a Search<'a, 'p>,
    candidates: &'a [Candidate],
    largest: f64,
    /// The error of any stretch.
    rounding: f64,
}

impl Judge<'_, '_> {
    fn is_zero(&self, n: usize) -> bool {
        n < self.search.nullity() || self.candidates[n].stretch <= self.rounding
    }

    /// How far a candidate is from being a direction, and what that is measured against.
    fn miss(&self, n: usize) -> (f64, f64) {
        let Candidate { stretch, residual, .. } = self.candidates[n];
        match self.is_zero(n) {
            false => (residual, stretch),
            true if self.search.least => (stretch, self.largest),
            // A large residual shows a larger stretch that the space has not yet reached.
            true => (stretch.max(residual), self.largest),
        }
    }

    fn is_settled(&self, n: usize) -> bool {
        let (miss, scale) = self.miss(n);
        let is_relative = !self.is_zero(n) || n < self.search.nullity();
        miss <= self.rounding || is_relative && miss <= self.search.tolerance * scale
    }

    /// Whether the stretches of a candidate and of the next may be equal.
    fn ties_with_next(&self, n: usize) -> bool {
        let Some(next) = self.candidates.get(n + 1) else { return n + 1 < self.search.nullity() };
        let gap = (self.candidates[n].stretch - next.stretch).abs();
        self.is_zero(n) && self.is_zero(n + 1)
            || gap <= self.miss(n).0 + self.miss(n + 1).0 + self.rounding
    }

    /// The candidate after the last is needed only to tell whether the last is unique.
    fn is_finished(&self) -> bool {
        let count = self.search.count;
        (0..count).all(|n| self.is_settled(n))
            && (self.is_settled(count)
                || !self.ties_with_next(count - 1)
                || self.is_zero(count - 1) && self.is_zero(count))
    }

    /// Whether so many candidates tie, and a direction with another stretch follows them.
    fn has_run_of(&self, len: usize) -> bool {
        let mut run = 1;
        (0..self.search.count - 1).any(|n| {
            let ended = std::mem::replace(&mut run, 1);
            if self.ties_with_next(n) {
                run += ended;
            }
            run == 1 && ended >= len
        })
    }

    fn residual(&self, n: usize) -> f64 {
        let (miss, scale) = self.miss(n);
        if scale > 0.0 { miss.max(self.rounding) / scale } else { 0.0 }
    }

    /// The share of the digits that the candidates have reached.
    fn progress(&self) -> f64 {
        let Search { count, tolerance, .. } = *self.search;
        let share = |n: usize| (self.residual(n).ln() / tolerance.ln()).clamp(0.0, 1.0);
        (0..count).map(share).sum::<f64>() / count as f64
    }

    fn direction(&self, n: usize) -> Direction {
        let (residual, is_zero) = (self.residual(n), self.is_zero(n));
        Direction {
            stretch: if is_zero { 0.0 } else { self.candidates[n].stretch },
            residual,
            converged: self.is_settled(n)
                && (is_zero || residual <= self.search.tolerance.max(ROUGH)),
            unique: !(self.ties_with_next(n) || n > 0 && self.ties_with_next(n - 1)),
            below_rounding: is_zero,
        }
    }
}
