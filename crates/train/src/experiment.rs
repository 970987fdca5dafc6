//! An experiment as a TOML file: a task, a recipe, and the seeds and settings to sweep.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ndarray::{Ix1, Ix2};
use pullback_geometry::{
    Error, Manifold, Result, Workers, ensure, evaluate_constant, read_numbers,
};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::recipe::MAX_RUNS;
use crate::{Job, Recipe, Run, Target, Task, Variation, product_manifold, train_all};

const EXAMPLE: &str = "an experiment looks like this:

    seeds = 10

    [task]
    gate = \"xor\"
    manifold = \"torus\"

    [training]
    hidden = [100]

    [sweep]
    weight_std = [0.03, 5]";

/// Every combination of some settings and seeds, on one task.
#[derive(Debug, Clone)]
pub struct Experiment {
    /// What the networks learn.
    pub task: Task,
    /// The recipes.
    pub variations: Vec<Variation>,
    /// The seeds that each recipe is run with.
    pub seeds: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    seeds: Option<Seeds>,
    task: TaskTable,
    #[serde(default)]
    training: toml::Table,
    #[serde(default)]
    sweep: toml::Table,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a count, or a list of seeds")]
enum Seeds {
    Count(u64),
    List(Vec<u64>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskTable {
    gate: Option<String>,
    formula: Option<String>,
    points: Option<PathBuf>,
    labels: Option<PathBuf>,
    manifold: Option<String>,
    circles: Option<usize>,
    intervals: Option<usize>,
    alpha: Option<Each<Number>>,
    held_out: Option<Each<[Number; 2]>>,
    dimension: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected one value, or a list with one for each coordinate")]
enum Each<T> {
    Own(Vec<T>),
    Same(T),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Number {
    Plain(f64),
    Formula(String),
}

impl<T> Each<T> {
    fn try_map<U>(&self, convert: impl Fn(&T) -> Result<U>) -> Result<Vec<U>> {
        match self {
            Self::Own(values) => values.iter().map(convert).collect(),
            Self::Same(value) => Ok(vec![convert(value)?]),
        }
    }
}

impl Number {
    fn value(&self) -> Result<f64> {
        match self {
            Self::Plain(value) => Ok(*value),
            Self::Formula(text) => evaluate_constant(text),
        }
    }
}

impl TaskTable {
    fn manifold(&self, folder: &Path) -> Result<Option<Manifold>> {
        match (&self.manifold, self.circles, self.intervals) {
            (None, None, None) => Ok(None),
            (None, circles, intervals) => {
                product_manifold(circles.unwrap_or(0), intervals.unwrap_or(0)).map(Some)
            }
            (Some(path), None, None) if path.contains(['.', '/']) => {
                Manifold::load(folder.join(path)).map(Some)
            }
            (Some(name), None, None) => Manifold::named(name).map(Some),
            _ => Err(Error::invalid(
                "[task] has both a manifold and circles or intervals",
                "keep one",
            )),
        }
    }

    fn task(&self, folder: &Path) -> Result<Task> {
        let manifold = self.manifold(folder)?;
        let mut task = match (&self.gate, &self.formula, &self.points, &self.labels, &manifold) {
            (Some(gate), None, None, None, Some(manifold)) => Task::gate(gate, manifold)?,
            (None, Some(formula), None, None, Some(manifold)) => Task::formula(formula, manifold)?,
            (None, None, Some(points), Some(labels), manifold) => {
                let points = read_numbers(&folder.join(points))?;
                let labels = read_numbers(&folder.join(labels))?;
                let misshapen = |_| {
                    let (points, labels) = (points.shape(), labels.shape());
                    Error::invalid(
                        format!("the points have shape {points:?}, and the labels {labels:?}"),
                        "give one point to a row, and one label for each",
                    )
                };
                Task::data(
                    points.view().into_dimensionality::<Ix2>().map_err(misshapen)?,
                    labels.view().into_dimensionality::<Ix1>().map_err(misshapen)?,
                    manifold.as_ref(),
                )?
            }
            _ => {
                let message =
                    "[task] needs a gate or a formula with a manifold, or points with labels";
                return Err(Error::invalid(message, EXAMPLE));
            }
        };
        if let Some(alpha) = &self.alpha {
            task = task.with_boundaries(&alpha.try_map(Number::value)?)?;
        }
        if let Some(region) = &self.held_out {
            task = task
                .holding_out(&region.try_map(|[low, high]| Ok([low.value()?, high.value()?]))?)?;
        }
        self.dimension.into_iter().try_fold(task, |task, dimension| task.embedded_in(dimension, 0))
    }
}

/// A setting's value. JSON would turn NaN and infinity into null, which asks for the default.
fn setting(name: &str, value: &toml::Value) -> Result<Value> {
    let converted = serde_json::json!(value);
    ensure!(!converted.is_null(), "{name} is {value}", "give a finite number");
    Ok(converted)
}

impl Experiment {
    /// Reads a TOML file. Paths in it are relative to its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref())
    }

    fn read(path: &Path) -> Result<Self> {
        let file: File = pullback_geometry::read_toml(path, EXAMPLE)?;
        let seeds = match file.seeds.unwrap_or(Seeds::Count(1)) {
            Seeds::List(seeds) => seeds,
            Seeds::Count(count) => {
                ensure!(
                    count <= MAX_RUNS as u64,
                    "there are {count} seeds",
                    "use up to {MAX_RUNS}"
                );
                (0..count).collect()
            }
        };
        let fixed =
            file.training.iter().map(|(name, value)| Ok((name.clone(), setting(name, value)?)));
        let recipe = Recipe::default().with(&fixed.collect::<Result<Map<_, _>>>()?)?;
        let lists = file.sweep.iter().map(|(name, values)| {
            let values = values.as_array().ok_or_else(|| {
                Error::invalid(format!("{name} in [sweep] is not a list"), "move it to [training]")
            })?;
            Ok((
                name.clone(),
                values.iter().map(|value| setting(name, value)).collect::<Result<_>>()?,
            ))
        });
        let variations = recipe.variations(&lists.collect::<Result<Vec<_>>>()?)?;
        let folder = path.parent().unwrap_or(path);
        let experiment = Self { task: file.task.task(folder)?, variations, seeds };
        experiment.with_targets(|name| Target::load(folder.join(name)))
    }

    /// Replaces the target of each penalty with the one that its name stands for.
    pub fn with_targets(mut self, find: impl Fn(&str) -> Result<Target>) -> Result<Self> {
        let mut found = HashMap::new();
        let penalties = self.variations.iter_mut().flat_map(|each| &mut each.recipe.penalty);
        for target in penalties.filter_map(|penalty| penalty.target.as_mut()) {
            let name = target.name().to_owned();
            if !found.contains_key(&name) {
                found.insert(name.clone(), find(&name)?);
            }
            *target = found[&name].clone();
        }
        Ok(self)
    }

    /// Trains them all. The runs of one variation are next to each other, in the order of the seeds.
    pub fn run(&self, workers: &mut Workers) -> Result<Vec<Run>> {
        let count = self.variations.len().saturating_mul(self.seeds.len());
        ensure!(count <= MAX_RUNS, "there are {count} networks to train", "train up to {MAX_RUNS}");
        let jobs = self.variations.iter().flat_map(|Variation { recipe, .. }| {
            self.seeds.iter().map(move |&seed| Job { task: &self.task, recipe, seed })
        });
        train_all(&jobs.collect::<Vec<_>>(), workers)
    }
}
