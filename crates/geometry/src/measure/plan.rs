//! A measurement that has been checked and planned, and has not yet run.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use pullback_cpu::Program;
use pullback_graph::Streams;

use super::compiled::{Compiled, Request};
use super::lines::Lines;
use super::resolution::default_width;
use super::{Assembly, Settings};
use crate::resources::ensure_memory;
use crate::{
    Coordinate, Field, Geometry, Layer, Manifold, Model, Pipeline, Result, Sampling, Workers,
    ensure, window,
};

/// The operations in one task: enough to hide the queue, few enough to balance the threads.
const TASK_OPERATIONS: f64 = 3e6;

/// A measurement whose model, manifold and settings are known to fit together.
pub struct Measurement {
    /// The fields that each layer stores, of those that follow from its derivatives.
    pub(super) fields: Vec<Field>,
    pub(super) streams: Streams,
    pub(super) compiled: Arc<Compiled>,
    /// The result, with no numbers in it yet.
    pub(super) outline: Geometry,
    /// The points in one task, the unit that threads take and that checkpoints keep.
    pub(super) task: usize,
    pub(super) lines: Lines,
    /// The width of the window for a layer with kinks, if curvature can be averaged.
    pub(super) default_scale: Option<Vec<f64>>,
    fingerprint: OnceLock<u64>,
}

impl Measurement {
    /// Checks and plans what [`measure`](crate::measure()) would do.
    pub fn plan(model: Option<&Model>, manifold: &Manifold, settings: &Settings) -> Result<Self> {
        Self::new(model, manifold, settings.clone())
    }

    /// [`plan`](Self::plan), taking the settings, so that their points are never copied.
    pub fn new(model: Option<&Model>, manifold: &Manifold, settings: Settings) -> Result<Self> {
        Self::planned_by(model, manifold, settings, &mut Workers::interruptible())
    }

    /// [`new`](Self::new), with a choice of threads and interruption while the model is tried.
    pub fn planned_by(
        model: Option<&Model>,
        manifold: &Manifold,
        settings: Settings,
        workers: &mut Workers,
    ) -> Result<Self> {
        let (k, coordinates) = (manifold.dimension(), &manifold.coordinates[..]);
        ensure!(
            settings.blur().is_none(),
            "a run with smoothing cannot be shared out or resumed, since each point needs its neighbours",
            "measure it in one piece"
        );
        let settings = settings.checked(k)?;
        manifold.ensure_sampled(&settings.sampling)?;
        let streams = Streams { coordinates: k, second_order: settings.curvature };
        let request = Request {
            layers: settings.layers.clone(),
            dtype: settings.dtype,
            ambient: settings.ambient,
            streams,
            points: Program::size_class(settings.sampling.count()),
            is_raw: false,
            has_norm: settings.fields.contains(&Field::Norm),
        };
        let compiled = Compiled::get(model, manifold, request, workers)?;
        let Compiled { ref pipeline, ref engine, operations_per_point, is_signed, .. } = *compiled;
        let Pipeline { taps, precision, .. } = pipeline;

        let default_scale = default_scale(&settings, coordinates);
        let scale =
            settings.scale.clone().filter(|scale| scale[0] > 0.0 && default_scale.is_some());
        let shape = settings.sampling.shape();
        let layer = |n| Layer { scale: scale.clone(), ..Layer::outline(pipeline, n, shape, k) };
        let layers = (0..taps.len()).map(layer).collect();
        let lines =
            settings.sampling.grid().filter(|_| !is_signed).map(Lines::new).unwrap_or_default();
        let fields = settings.stored_fields();
        let outline = Geometry {
            model: model.map(|model| model.name().into()),
            manifold: (**manifold).clone(),
            dtype: *precision,
            device: engine.device().map(String::from),
            requested_scale: settings.scale,
            smoothing: None,
            sampling: settings.sampling.into(),
            layers,
        };
        let task = ((TASK_OPERATIONS / operations_per_point) as usize)
            .max(1)
            .next_multiple_of(engine.block());
        Ok(Self {
            fields,
            streams,
            compiled,
            outline,
            task,
            lines,
            default_scale,
            fingerprint: OnceLock::new(),
        })
    }

    /// Measures every point.
    pub fn run(&self, workers: &mut Workers) -> Result<Geometry> {
        self.check_memory(workers)?;
        self.assembly()?.finish(workers)
    }

    /// An empty result, to be filled from [`run_share`](Self::run_share) or by its own `finish`.
    pub fn assembly(&self) -> Result<Assembly<'_>> {
        Assembly::new(self, 0..self.points())
    }

    pub(super) fn points(&self) -> usize {
        self.outline.sampling.count()
    }

    /// Checks that the result and the workers' own memory fit in this machine's.
    pub fn check_memory(&self, workers: &Workers) -> Result<()> {
        let (k, points, layers) =
            (self.streams.coordinates, self.points() as f64, &self.outline.layers);
        let numbers: usize = self.fields.iter().map(|field| field.width(k)).sum::<usize>()
            + usize::from(self.compiled.request.has_norm);
        let may_average =
            |layer: &Layer| layer.scale.is_some() || (layer.kinked && self.default_scale.is_some());
        let averaging = if layers.iter().any(may_average) { window::BYTES_PER_POINT } else { 0 };
        let result = points * ((numbers * size_of::<f64>() + 1) * layers.len() + averaging) as f64;
        let workspaces =
            self.compiled.engine.workspace_bytes() as f64 * points.min(workers.threads() as f64);
        ensure_memory(result + workspaces, "this measurement", |share| {
            let fitting = 0.8 * share * points;
            match self.outline.sampling.grid() {
                _ if result < workspaces => {
                    "use fewer threads or coordinates, float32, or the metric alone".into()
                }
                Some(_) => format!(
                    "measure fewer layers, or use a grid of at most {}",
                    fitting.powf(1.0 / k as f64) as usize
                ),
                None => format!("measure fewer layers, or at most {fitting:.0} points at a time"),
            }
        })
    }

    /// A hash of everything that the numbers at a point depend on, every weight included.
    pub(super) fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            let Geometry { manifold, sampling, requested_scale, .. } = &self.outline;
            let description = (
                env!("CARGO_PKG_VERSION"),
                &manifold.coordinates,
                sampling.grid(),
                requested_scale,
                &self.fields,
                self.compiled.request.has_norm,
                &self.outline.device,
            );
            (
                format!("{description:?}"),
                self.task,
                &self.compiled.pipeline.taps,
                &self.compiled.pipeline.graph,
            )
                .hash(&mut hasher);
            if let Sampling::Points(points) = &**sampling {
                points.iter().for_each(|coordinate| hasher.write_u64(coordinate.to_bits()));
            }
            hasher.finish()
        })
    }
}

/// The window for a layer with kinks, if the curvature of a surface is measured on a grid.
fn default_scale(settings: &Settings, coordinates: &[Coordinate]) -> Option<Vec<f64>> {
    let grid =
        settings.sampling.grid().filter(|_| settings.curvature && settings.is_surface_on_grid())?;
    Some(coordinates.iter().zip(grid).map(|(c, &cells)| default_width(c, cells)).collect())
}
