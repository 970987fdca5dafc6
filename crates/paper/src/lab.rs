//! The trained networks, and measurements of them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndarray::{Array2, ArrayD, ArrayView2, Ix2, Zip, s};
use pullback::{
    Field, Geometry, GeometryError, Job, Manifold, Model, Perceptron, Result, Run, Sampling,
    Settings, Task, Workers, measure_with, train_all,
};

use crate::cohort::Cohort;

/// The cells along each coordinate, for curvature and for all else.
const FINE_GRID: usize = 128;
const GRID: usize = 100;
/// Each choice of seed owns this many seeds of networks.
pub(crate) const SEEDS_APART: u64 = 1000;

/// A cohort after training.
pub(crate) struct Trained {
    cohort: Cohort,
    task: Task,
    runs: Vec<Run>,
}

pub(crate) fn train(
    wanted: impl Iterator<Item = Cohort>,
    seed: u32,
    workers: &mut Workers,
) -> Result<Vec<Trained>> {
    let mut trained: Vec<Trained> = Vec::new();
    for cohort in wanted {
        if trained.iter().all(|earlier| earlier.cohort != cohort) {
            trained.push(Trained { cohort, task: cohort.task()?, runs: Vec::new() });
        }
    }
    let recipes: Vec<_> = trained.iter().map(|each| each.cohort.recipe()).collect();
    let jobs = trained.iter().zip(&recipes).flat_map(|(Trained { cohort, task, .. }, recipe)| {
        (0..cohort.seeds).map(move |n| Job {
            task,
            recipe,
            seed: u64::from(seed) * SEEDS_APART + n,
        })
    });
    let mut runs = train_all(&jobs.collect::<Vec<_>>(), workers)?.into_iter();
    for each in &mut trained {
        each.runs = runs.by_ref().take(each.cohort.seeds as usize).collect();
    }
    Ok(trained)
}

/// What one thread's figures are made from.
pub(crate) struct Lab<'a> {
    pub trained: &'a [Trained],
    pub stop: &'a AtomicBool,
}

/// One trained network with its task.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub task: &'a Task,
    pub run: &'a Run,
    pub has_converged: bool,
}

impl<'a> Lab<'a> {
    /// Every network of a cohort that some figure has asked for.
    pub fn all(&self, cohort: Cohort) -> impl Iterator<Item = Subject<'a>> + use<'a> {
        let found = self.trained.iter().find(|each| each.cohort == cohort);
        let Trained { task, runs, .. } = found.expect("each figure lists its cohorts");
        runs.iter().map(move |run| Subject { task, run, has_converged: cohort.has_converged(run) })
    }

    /// The network to draw: always the first that converged, never a chosen one.
    pub fn example(&self, cohort: Cohort) -> Result<Subject<'a>> {
        let message = format!("no network converged for {cohort:?}");
        let first = self.all(cohort).find(|subject| subject.has_converged);
        Ok(first.ok_or_else(|| GeometryError::invalid(message, "try another seed"))?)
    }

    /// A measurement of each network that converged.
    pub fn each<T>(
        &self,
        cohort: Cohort,
        measure: impl Fn(Subject) -> Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.paired([cohort], measure)?.into_iter().map(|[only]| only).collect())
    }

    /// A measurement in several cohorts, for each seed that converged in all of them.
    pub fn paired<T, const N: usize>(
        &self,
        cohorts: [Cohort; N],
        measure: impl Fn(Subject) -> Result<T>,
    ) -> Result<Vec<[T; N]>> {
        let subjects = cohorts.map(|cohort| Vec::from_iter(self.all(cohort)));
        let mut trials = Vec::new();
        for seed in 0..subjects[0].len() {
            if self.stop.load(Relaxed) {
                return Err(GeometryError::Interrupted.into());
            }
            if subjects.iter().all(|cohort| cohort[seed].has_converged) {
                let trial = subjects.iter().map(|cohort| measure(cohort[seed]));
                trials.extend(<[T; N]>::try_from(trial.collect::<Result<Vec<_>>>()?).ok());
            }
        }
        Ok(trials)
    }
}

impl Subject<'_> {
    pub fn manifold(&self) -> &Manifold {
        self.task.manifold().expect("gates are set on manifolds")
    }

    pub fn model(&self) -> Result<Model> {
        Ok(self.run.network.model()?)
    }

    /// The metric of every layer on the grid.
    pub fn metrics(&self) -> Result<Geometry> {
        let settings = Settings { curvature: false, ..Settings::on_grid(GRID) };
        measure_alone(&self.run.network, self.manifold(), &settings)
    }

    /// g₁₁, g₂₁ and g₂₂ of a layer, as means over small cells. The output's metric is a ridge so
    /// thin that single points would mostly miss it.
    pub fn metric_maps(&self, layer: &str) -> Result<[Array2<f64>; 3]> {
        const CELLS: usize = 96;
        const SAMPLES: usize = 5;
        let settings = Settings {
            curvature: false,
            layers: Some(vec![layer.into()]),
            ..Settings::on_grid(CELLS * SAMPLES)
        };
        let geometry = measure_alone(&self.run.network, self.manifold(), &settings)?;
        let metric = geometry.layers()[0].field(Field::Metric)?;
        Ok([(0, 0), (1, 0), (1, 1)].map(|(i, j)| {
            let component: ArrayView2<f64> = metric.slice(s![.., .., i, j]);
            let cells = Zip::from(component.exact_chunks((SAMPLES, SAMPLES)));
            cells.map_collect(|cell| cell.sum() / cell.len() as f64)
        }))
    }

    /// The curvature of the first hidden layer on the fine grid, and that layer's area.
    pub fn curvature(&self) -> Result<(Array2<f64>, f64)> {
        self.curvature_on(FINE_GRID)
    }

    pub fn curvature_on(&self, grid: usize) -> Result<(Array2<f64>, f64)> {
        let settings = Settings { layers: Some(vec!["hidden0".into()]), ..Settings::on_grid(grid) };
        let geometry = measure_alone(&self.run.network, self.manifold(), &settings)?;
        let volume: f64 = self.manifold().coordinates.iter().map(|axis| axis.length()).product();
        let density = scalar_field(&geometry, "hidden0", Field::VolumeElement)?;
        let area = density.sum() / density.len() as f64 * volume;
        Ok((scalar_field(&geometry, "hidden0", Field::Curvature)?, area))
    }

    /// The output at some points, one to a row.
    pub fn output_at(&self, points: &Array2<f64>) -> Result<Vec<f64>> {
        let inputs = self.manifold().embed(&Vec::from_iter(points.iter().copied()))?;
        let shape = vec![points.nrows(), inputs.len() / points.nrows()];
        let inputs = ArrayD::from_shape_vec(shape, inputs).expect("each point has one input");
        Ok(self
            .model()?
            .run(inputs.view(), "output", None, &mut one_thread())?
            .into_iter()
            .collect())
    }

    /// The output on the grid.
    pub fn output(&self) -> Result<Array2<f64>> {
        Ok(on_grid(self.output_at(&grid_points(self.manifold()))?))
    }
}

/// The figures already share out the cores, so each works on its own thread.
pub(crate) fn one_thread() -> Workers<'static> {
    Workers::new(Some(1))
}

fn measure_alone(
    network: &Perceptron,
    manifold: &Manifold,
    settings: &Settings,
) -> Result<Geometry> {
    Ok(measure_with(Some(&network.model()?), manifold, settings, &mut one_thread())?)
}

/// A field of the first hidden layer at some points of the torus.
pub(crate) fn hidden_field_at(
    network: &Perceptron,
    points: &Array2<f64>,
    field: Field,
) -> Result<ArrayD<f64>> {
    let settings = Settings {
        sampling: Sampling::Points(points.clone()),
        fields: vec![field],
        layers: Some(vec!["hidden0".into()]),
        ..Settings::default()
    };
    let geometry = measure_alone(network, &Manifold::torus(), &settings)?;
    Ok(geometry.layers()[0].field(field)?.into_owned())
}

fn scalar_field(geometry: &Geometry, layer: &str, field: Field) -> Result<Array2<f64>> {
    let values = geometry.layer(layer)?.field(field)?.into_owned();
    Ok(values.into_dimensionality::<Ix2>().expect("the grid has two axes"))
}

/// The centres of the grid's cells, one to a row.
pub(crate) fn grid_points(manifold: &Manifold) -> Array2<f64> {
    Array2::from_shape_fn((GRID * GRID, 2), |(n, axis)| {
        manifold.coordinates[axis].cell_centre([n / GRID, n % GRID][axis], GRID)
    })
}

/// One value for each of the [`grid_points`], as a grid.
pub(crate) fn on_grid(values: Vec<f64>) -> Array2<f64> {
    Array2::from_shape_vec((GRID, GRID), values).expect("there is a value for each cell")
}

/// The points (θ₁, θ₂) for some values of θ₁.
pub(crate) fn along_first_angle(first: &[f64], second: f64) -> Array2<f64> {
    Array2::from_shape_fn((first.len(), 2), |(n, axis)| [first[n], second][axis])
}
