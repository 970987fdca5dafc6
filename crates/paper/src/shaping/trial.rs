//! Choosing each remedy's strength on some seeds, and testing it on others.

use std::ops::Range;

use pullback::analyses::{Noise, accuracy};
use pullback::{
    Job, Outcome, Recipe, Result, Run, Settings, Target, Task, Workers, measure_with, train_all,
};

use super::remedy::Remedy;
use crate::cohort::{Cohort, Design};
use crate::lab::SEEDS_APART;
use crate::statistics::{across, mean};

/// The seeds that are reported, that choose the strengths, and of the network to match.
pub(super) const TEST_SEEDS: Range<u64> = 0..10;
pub(super) const SEARCH_SEEDS: Range<u64> = 500..506;
const TARGET_SEED: Range<u64> = 900..901;
/// The strengths that span a remedy's range. Two more follow, half a step from the best.
const STRENGTHS: usize = 8;
/// The inputs that the torus is placed in, and the standard deviation of the test's noise on each.
pub(super) const INPUTS: usize = 16;
pub(super) const NOISE: f64 = 0.2;
/// The score of a network that diverged.
const CHANCE: f64 = 0.5;

/// What rich networks do well on XOR, and lazy ones do not.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    Generalise,
    ResistNoise,
}

/// One recipe's networks with their scores. None is left out for having failed.
pub(super) struct Tested {
    pub runs: Vec<Run>,
    pub scores: Vec<f64>,
}

pub(super) struct Search {
    pub remedy: Remedy,
    /// Each strength with its mean score, from weak to strong.
    pub curve: Vec<[f64; 2]>,
}

impl Search {
    /// The strength with the highest score, and that score.
    pub fn best(&self) -> (f64, f64) {
        let best = self.curve.iter().max_by(|a, b| a[1].total_cmp(&b[1]));
        best.map_or((f64::NAN, f64::NAN), |&point| point.into())
    }

    /// The strength that is some steps of the search above another, to two digits.
    fn step(&self, from: f64, steps: f64) -> f64 {
        let [low, high] = self.remedy.range();
        let strength = from * (high / low).powf(steps / (STRENGTHS - 1) as f64);
        format!("{strength:.1e}").parse().unwrap_or(strength)
    }
}

pub(super) struct Trial {
    pub task: Task,
    pub lazy: Tested,
    pub rich: Tested,
    pub remedies: Vec<(Search, Tested)>,
}

impl Trial {
    pub fn run(goal: Goal, seed: u32, workers: &mut Workers) -> Result<Self> {
        let xor = Cohort::new(Design::Lazy, "xor");
        let cohort = match goal {
            Goal::Generalise => Cohort { held_out: true, ..xor },
            Goal::ResistNoise => Cohort { dimension: Some(INPUTS), ..xor },
        };
        let bench = Bench { goal, task: cohort.task()?, first_seed: u64::from(seed) * SEEDS_APART };
        let target = bench.rich_target(workers)?;

        let mut searches = Remedy::ALL.map(|remedy| Search { remedy, curve: Vec::new() });
        bench.search(&mut searches, &target, workers, |search| {
            (0..STRENGTHS).map(|n| search.step(search.remedy.range()[0], n as f64)).collect()
        })?;
        bench.search(&mut searches, &target, workers, |search| {
            [-0.5, 0.5].map(|steps| search.step(search.best().0, steps)).into()
        })?;

        let mut recipes = across(&searches, |each| each.remedy.recipe(each.best().0, &target));
        recipes.extend(Design::REGIMES.map(Design::recipe));
        let mut tested = bench.test(&recipes, TEST_SEEDS, workers)?;
        let (rich, lazy) = (tested.remove(searches.len()), tested.remove(searches.len()));
        let remedies = searches.into_iter().zip(tested).collect();
        Ok(Self { task: bench.task, lazy, rich, remedies })
    }

    /// Of some remedies, the one that won the search.
    pub fn best(&self, is_among: impl Fn(Remedy) -> bool) -> &Tested {
        let among = self.remedies.iter().filter(|(search, _)| is_among(search.remedy));
        let best = among.max_by(|a, b| a.0.best().1.total_cmp(&b.0.best().1));
        &best.expect("every remedy has been tried").1
    }
}

struct Bench {
    goal: Goal,
    task: Task,
    first_seed: u64,
}

impl Bench {
    /// The hidden metric of a rich network that has seen no more labels than the lazy ones.
    fn rich_target(&self, workers: &mut Workers) -> Result<Target> {
        let rich = self.test(&[Design::Rich.recipe()], TARGET_SEED, workers)?;
        let manifold = self.task.manifold().expect("gates are set on manifolds");
        let settings = Settings { curvature: false, ..Settings::on_grid(128) };
        let model = rich[0].runs[0].network.model()?;
        Ok(measure_with(Some(&model), manifold, &settings, workers)?.into())
    }

    /// Adds some strengths to each search.
    fn search(
        &self,
        searches: &mut [Search],
        target: &Target,
        workers: &mut Workers,
        strengths: impl Fn(&Search) -> Vec<f64>,
    ) -> Result<()> {
        let mut tries = Vec::new();
        for (n, search) in searches.iter().enumerate() {
            tries.extend(strengths(search).into_iter().map(|strength| (n, strength)));
        }
        let recipes = across(&tries, |&(n, strength)| searches[n].remedy.recipe(strength, target));
        for (&(n, strength), tested) in
            tries.iter().zip(self.test(&recipes, SEARCH_SEEDS, workers)?)
        {
            searches[n].curve.push([strength, mean(&tested.scores)]);
            searches[n].curve.sort_by(|a, b| a[0].total_cmp(&b[0]));
        }
        Ok(())
    }

    fn test(
        &self,
        recipes: &[Recipe],
        seeds: Range<u64>,
        workers: &mut Workers,
    ) -> Result<Vec<Tested>> {
        let jobs = recipes.iter().flat_map(|recipe| {
            seeds.clone().map(move |n| Job { task: &self.task, recipe, seed: self.first_seed + n })
        });
        let mut runs = train_all(&Vec::from_iter(jobs), workers)?.into_iter();
        let tested = |_| {
            let runs = Vec::from_iter(runs.by_ref().take(seeds.clone().count()));
            Ok(Tested {
                scores: runs.iter().map(|run| self.score(run)).collect::<Result<_>>()?,
                runs,
            })
        };
        recipes.iter().map(tested).collect()
    }

    fn score(&self, run: &Run) -> Result<f64> {
        Ok(match self.goal {
            _ if run.outcome == Outcome::Diverged => CHANCE,
            Goal::Generalise => run.held_out_accuracy.unwrap_or(CHANCE),
            Goal::ResistNoise => {
                let noise = Noise { embedding: NOISE, seed: run.seed, ..Noise::default() };
                accuracy(&run.network.model()?, &self.task, noise, None)?
            }
        })
    }
}
