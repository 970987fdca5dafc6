//! The values of the layers at any points, whatever computes them.

use pullback_graph::Precision;

use super::Subject;
use super::black_box::Caller;
use crate::linear::{finite_distance, finite_norm};
use crate::sampling::scattered;
use crate::spare::spared;
use crate::{Ambient, Evaluator, Layer, Manifold, Pipeline, Result, Settings, Workers, ensure};

/// The most numbers in one batch (32 MiB), and the most points.
const BATCH_NUMBERS: usize = 1 << 22;
const BATCH_POINTS: usize = 1 << 13;
/// A run has about this many batches at least, so that its progress shows, unless they get tiny.
const BATCHES: usize = 32;
const SMALL_BATCH: usize = 32;
/// How far a device may be from the kernels, as a share of a layer's length.
const DEVICE_TOLERANCE: f64 = 1e-2;

pub(super) struct Source<'a> {
    pub name: Option<String>,
    pub device: Option<String>,
    pub dtype: Precision,
    /// The layers, with no numbers in them.
    pub layers: Vec<Layer>,
    /// For each layer, whether it has one likeliest class.
    pub predicts: Vec<bool>,
    /// The most points to ask for at once, and the memory that those take on their way.
    pub batch: usize,
    pub bytes: usize,
    caller: Option<Caller<'a>>,
    evaluator: Evaluator,
}

impl<'a> Source<'a> {
    pub fn new(
        subject: Subject<'a>,
        manifold: &Manifold,
        settings: &Settings,
        workers: &mut Workers,
    ) -> Result<Self> {
        let (names, k) = (settings.layers.as_deref(), manifold.dimension());
        let (name, device, caller, mut pipeline) = match subject {
            Subject::Model(model) => {
                let mut pipeline =
                    Pipeline::new(model, manifold, names, settings.dtype, settings.ambient)?;
                let Pipeline { graph, taps, .. } = &pipeline;
                if let Some(spared) = spared(graph, taps, &manifold.coordinates)? {
                    (pipeline.graph, pipeline.taps) = spared;
                }
                let device = workers.device.as_ref().map(|device| device.name().into());
                (model.map(|model| model.name().into()), device, None, pipeline)
            }
            Subject::BlackBox(function) => {
                let (name, device) = (function.name.clone(), function.device.clone());
                let (caller, mut pipeline) =
                    Caller::new(function, manifold, names, settings.ambient, workers)?;
                pipeline.precision = settings.dtype.unwrap_or(Precision::Float64);
                (Some(name), device, Some(caller), pipeline)
            }
        };
        let shape = settings.sampling.shape();
        let layers = (0..pipeline.taps.len()).map(|n| Layer::outline(&pipeline, n, shape, k));
        let layers = Vec::from_iter(layers.map(|layer| Layer { kinked: false, ..layer }));
        for Layer { name, units, .. } in &layers {
            ensure!(*units > 0, "the layer {name:?} has no units", "name another");
        }
        // A class is known by its place.
        if !pipeline.predicts.contains(&true) {
            (pipeline.graph, pipeline.taps) = pipeline.graph.in_any_order(&pipeline.taps)?;
        }

        let numbers = layers.iter().map(|layer| layer.units).sum::<usize>()
            + caller.as_ref().map_or(0, Caller::numbers_per_point);
        let batch = (settings.sampling.count() / BATCHES).clamp(SMALL_BATCH, BATCH_POINTS);
        let batch = batch.min(BATCH_NUMBERS / numbers).max(workers.threads().min(batch)).max(2);
        let on = workers.device.clone().filter(|_| caller.is_none());
        let evaluator =
            Evaluator::new(&pipeline.graph, &pipeline.taps, workers.usage(batch), on.as_deref())?;
        if let Some(device) = on {
            check_device(&evaluator, device.name(), &pipeline, manifold, workers)?;
        }
        let bytes = 2 * batch * numbers * size_of::<f64>()
            + evaluator.workspace_bytes() * workers.threads().min(batch);
        let (dtype, predicts) = (pipeline.precision, pipeline.predicts);
        Ok(Self { name, device, dtype, layers, predicts, batch, bytes, caller, evaluator })
    }

    /// Each layer as (point, unit), at a batch of points. A layer under the Fisher metric gives
    /// its probabilities.
    pub fn batch_at(&mut self, points: &[f64], workers: &mut Workers) -> Result<Vec<Vec<f64>>> {
        let mut values = match &mut self.caller {
            Some(caller) => self.evaluator.run(&caller.values(points, workers)?, workers)?,
            None => self.evaluator.run(points, workers)?,
        };
        for (values, layer) in values.iter_mut().zip(&self.layers) {
            if layer.ambient != Ambient::Euclidean {
                values.iter_mut().for_each(|root| *root = root.powi(2) / 4.0);
            }
        }
        Ok(values)
    }

    /// The same at any number of points.
    pub fn values_at(&mut self, points: &[f64], workers: &mut Workers) -> Result<Vec<Vec<f64>>> {
        let (k, mut all) = (self.layers[0].dimension, vec![Vec::new(); self.layers.len()]);
        for points in points.chunks(self.even_batch(points.len() / k) * k) {
            let layers = all.iter_mut().zip(self.batch_at(points, workers)?);
            layers.for_each(|(all, values)| all.extend(values));
        }
        Ok(all)
    }

    /// The size of batches that share some points evenly.
    pub fn even_batch(&self, points: usize) -> usize {
        points.div_ceil(points.div_ceil(self.batch).max(1)).max(1)
    }
}

/// Holds a device to the kernels at two points, of which one may fall to the other side of a jump.
/// Lesser errors show as sampling error.
fn check_device(
    evaluator: &Evaluator,
    device: &str,
    Pipeline { graph, taps, names, .. }: &Pipeline,
    manifold: &Manifold,
    workers: &mut Workers,
) -> Result<()> {
    let mut points = scattered(&manifold.coordinates, 2);
    manifold.confine(&mut points);
    let ours = Evaluator::new(graph, taps, workers.usage(2), None)?.run(&points, workers)?;
    for ((ours, theirs), name) in ours.iter().zip(evaluator.run(&points, workers)?).zip(names) {
        let is_near = |(a, b): (&[f64], &[f64])| {
            finite_distance(a, b) <= DEVICE_TOLERANCE * finite_norm(a.iter().copied())
        };
        ensure!(
            ours.chunks(ours.len() / 2).zip(theirs.chunks(ours.len() / 2)).any(is_near),
            "the device {device} disagrees with the CPU on the values of the layer {name:?}",
            "measure on the CPU, or in float64; the device may be set to round its products"
        );
    }
    Ok(())
}
