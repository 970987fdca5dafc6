//! Training many networks at once, one to a thread.

use std::sync::OnceLock;

use pullback_geometry::{Result, Workers, ensure, ensure_memory};
use rand::seq::SliceRandom;

use crate::learn::learn;
use crate::perceptron::widths;
use crate::random::{Purpose, generator};
use crate::recipe::MAX_RUNS;
use crate::{Recipe, Run, Task};

/// Up to this many runs for each thread, the last one decides how long they all take.
const FEW_EACH: usize = 16;

/// One network to train.
#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    /// What it learns.
    pub task: &'a Task,
    /// How.
    pub recipe: &'a Recipe,
    /// The seed of its initial weights, samples and noise.
    pub seed: u64,
}

impl Job<'_> {
    fn parameters(&self) -> f64 {
        let widths = widths(self.task, self.recipe);
        widths
            .array_windows()
            .map(|&[inputs, outputs]| (inputs as f64 + 1.0) * outputs as f64)
            .sum()
    }

    /// The streams that its penalties pass through the network, at most.
    fn penalised_streams(&self) -> f64 {
        (self.recipe.penalty.len() * (1 + self.task.dimension())) as f64
    }

    /// A rough count, in which drawing a sample and each activation are worth many multiply-adds.
    fn operations(&self) -> f64 {
        let samples = self.recipe.steps as f64 * self.recipe.batch.max(64) as f64;
        (samples + 2e4) * (6.0 * self.parameters() + 400.0) * (1.0 + self.penalised_streams())
    }

    /// The numbers in its result.
    fn kept(&self) -> f64 {
        let curves = if self.recipe.penalty.is_empty() { 1.0 } else { 2.0 };
        curves * self.recipe.steps as f64
            + (self.parameters() + 32.0) * (self.recipe.checkpoint_count() as f64 + 1.0)
    }

    /// The numbers that it works in: weights, gradients, moments and rows of samples.
    fn working(&self) -> f64 {
        let units: f64 = widths(self.task, self.recipe).iter().map(|&width| width as f64).sum();
        let rows = 256.0 * units + 512.0 * self.task.input_size() as f64;
        5.0 * self.parameters() + rows * (1.0 + self.penalised_streams())
    }
}

/// Trains one network for each seed.
pub fn train(
    task: &Task,
    recipe: &Recipe,
    seeds: &[u64],
    workers: &mut Workers,
) -> Result<Vec<Run>> {
    let jobs: Vec<_> = seeds.iter().map(|&seed| Job { task, recipe, seed }).collect();
    train_all(&jobs, workers)
}

/// Trains networks on any mixture of tasks and recipes. No run depends on the number of threads.
pub fn train_all(jobs: &[Job], workers: &mut Workers) -> Result<Vec<Run>> {
    let count = jobs.len();
    ensure!(
        (1..=MAX_RUNS).contains(&count),
        "there are {count} networks to train",
        "give at least one seed, and up to {MAX_RUNS} runs in all"
    );
    jobs.iter().try_for_each(|job| job.recipe.check(job.task))?;
    let working = jobs.iter().map(Job::working).fold(0.0, f64::max);
    let numbers =
        jobs.iter().map(Job::kept).sum::<f64>() + working * workers.threads().min(count) as f64;
    ensure_memory(numbers * size_of::<f64>() as f64, "this training", |_| {
        "use fewer units, steps, checkpoints or seeds".into()
    })?;

    let runs = vec![OnceLock::new(); count];
    // Of a few, the longest go first, so that the threads finish together. Many are mixed, so that
    // progress is even.
    let mut order: Vec<_> = jobs.iter().zip(&runs).collect();
    if count <= workers.threads().saturating_mul(FEW_EACH) {
        order.sort_by_cached_key(|(job, _)| std::cmp::Reverse(job.operations() as u64));
    } else {
        order.shuffle(&mut generator(0, Purpose::Schedule));
    }
    workers.run(
        "training",
        jobs.iter().map(Job::operations).sum(),
        order.into_iter(),
        |queue| {
            let stop = queue.stop;
            for (job, slot) in queue {
                let run = learn(job, stop)?;
                slot.get_or_init(|| run);
            }
            Ok(())
        },
    )?;
    Ok(runs.into_iter().filter_map(OnceLock::into_inner).collect())
}
