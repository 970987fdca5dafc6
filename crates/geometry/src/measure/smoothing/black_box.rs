//! A function as a model: calling it on batches, and holding it to its word.

use ndarray::{ArrayD, Axis};
use pullback_graph::{Graph, Network, NodeId, Precision};
use pullback_onnx::Selection;

use crate::fisher::Evidence;
use crate::linear::{finite_distance, finite_norm};
use crate::sampling::scattered;
use crate::{Ambient, Error, Evaluator, Manifold, Model, Pipeline, Result, Workers, ensure};

/// The points whose values show what a layer under the Fisher metric holds.
const FISHER_SAMPLES: usize = 16;
/// How far the rest of its batch may move a value, as a share of the distance to other points'.
const CROSSTALK: f64 = 0.05;

/// A function's layers by name, each with the batch along its first axis.
pub type Outputs = Vec<(String, ArrayD<f64>)>;

/// Any function of a batch of inputs, which [`scales`](crate::scales()) can measure. It is called on
/// the calling thread.
pub struct BlackBox<'a> {
    /// The name that results record.
    pub name: String,
    /// Where results say that it ran.
    pub device: Option<String>,
    function: Box<dyn FnMut(ArrayD<f64>) -> Result<Outputs> + 'a>,
}

impl<'a> BlackBox<'a> {
    /// The function takes inputs along the first axis.
    pub fn new(name: &str, function: impl FnMut(ArrayD<f64>) -> Result<Outputs> + 'a) -> Self {
        Self { name: name.into(), device: None, function: Box::new(function) }
    }
}

/// A function over a manifold. At each point it gives one vector, of all the layers that are read.
pub(super) struct Caller<'a> {
    black_box: BlackBox<'a>,
    embedding: Evaluator,
    input_shape: Vec<usize>,
    /// The name and the shape of each of the function's layers.
    shapes: Vec<(String, Vec<usize>)>,
    /// Those that are read, after the input if it is.
    read: Vec<(String, Vec<usize>)>,
}

impl<'a> Caller<'a> {
    /// Tries the function, and gives the pipeline from its vector to the named layers.
    pub fn new(
        black_box: BlackBox<'a>,
        manifold: &Manifold,
        layers: Option<&[String]>,
        ambient: Ambient,
        workers: &mut Workers,
    ) -> Result<(Self, Pipeline)> {
        let ((graph, input), k) = (manifold.graph(), manifold.dimension());
        let mut caller = Self {
            black_box,
            embedding: Evaluator::new(graph, &[input], workers.usage(64), None)?,
            input_shape: manifold.shape().to_vec(),
            shapes: Vec::new(),
            read: Vec::new(),
        };
        let points = scattered(&manifold.coordinates, FISHER_SAMPLES);
        let mut points = points.chunks(k).map(Vec::from).collect::<Vec<_>>();
        points.iter_mut().for_each(|point| manifold.confine(point));
        let pair = caller.layers_at(&points[..2].concat(), workers)?;
        caller.check_crosstalk(&pair, &points, workers)?;

        let own = || caller.shapes.iter().map(|layer| layer.0.clone());
        let names = layers.map_or_else(|| own().collect(), Vec::from);
        ensure!(!names.is_empty(), "the list of layers is empty", "name a layer, or leave it out");
        let (graph, layers) = caller.choose(&names)?;
        let size = graph[Graph::INPUT].size();
        let whole = Model::from_network("function", Network { graph, layers });
        let (network, last) = whole.lower_in_parts(&[size], &names)?;
        let (names, taps): (Vec<_>, Vec<_>) = network.layers.into_iter().unzip();
        let mut pipeline = Pipeline::euclidean(network.graph, names, taps, Precision::Float64);
        if ambient != Ambient::Euclidean {
            let samples = caller.values(&points.concat(), workers)?;
            pipeline.measure_from(last, ambient, Evidence::Outputs(&samples))?;
        }
        Ok((caller, pipeline))
    }

    /// Sets the layers to read, and gives the graph that takes their vector apart again.
    fn choose(&mut self, names: &[String]) -> Result<(Graph, Vec<(String, NodeId)>)> {
        let mut known = self.shapes.clone();
        if known.iter().all(|layer| layer.0 != "input") {
            known.insert(0, ("input".into(), self.input_shape.clone()));
        }
        let all = Vec::from_iter(known.iter().map(|layer| layer.0.clone()));
        let mut bases = Vec::new();
        for Selection { base, .. } in Selection::all(names, &all)? {
            let last = (base == "output").then_some(all.len() - 1);
            let position = all.iter().position(|name| *name == base).or(last);
            bases.push(
                position.ok_or_else(|| Error::unknown("the function", "layer", &base, &all))?,
            );
        }
        self.read =
            known.into_iter().enumerate().filter(|x| bases.contains(&x.0)).map(|x| x.1).collect();
        let (mut graph, mut layers, mut start) = (Graph::new(&[self.width()])?, Vec::new(), 0);
        for (name, shape) in &self.read {
            let size = shape.iter().product();
            let part = graph.slice(Graph::INPUT, 0, start, 1, size)?;
            layers.push((name.clone(), graph.reshape(part, shape)?));
            start += size;
        }
        Ok((graph, layers))
    }

    fn width(&self) -> usize {
        self.read.iter().map(|layer| layer.1.iter().product::<usize>()).sum()
    }

    /// The numbers that pass through one call for each point.
    pub fn numbers_per_point(&self) -> usize {
        let shapes = self.shapes.iter().map(|layer| &layer.1).chain([&self.input_shape]);
        shapes.map(|shape| shape.iter().product::<usize>()).sum::<usize>() + self.width()
    }

    /// The vector at each of some points.
    pub fn values(&mut self, points: &[f64], workers: &mut Workers) -> Result<Vec<f64>> {
        let mut layers = self.layers_at(points, workers)?;
        if self.shapes.iter().all(|layer| layer.0 != self.read[0].0) {
            layers.push(("input".into(), self.inputs(points, workers)?));
        }
        let count = layers[0].1.shape()[0];
        let (width, mut start) = (self.width(), 0);
        let mut vectors = pullback_cpu::zeros(count * width)?;
        for (name, _) in &self.read {
            for (_, values) in layers.iter().filter(|layer| layer.0 == *name) {
                let (size, values) = (values.len() / count, values.as_standard_layout());
                let rows = values.as_slice().expect("the layout is standard").chunks(size);
                for (vector, row) in vectors.chunks_mut(width).zip(rows) {
                    vector[start..][..size].copy_from_slice(row);
                }
                start += size;
            }
        }
        Ok(vectors)
    }

    fn inputs(&self, points: &[f64], workers: &mut Workers) -> Result<ArrayD<f64>> {
        let inputs = self.embedding.run(points, workers)?.remove(0);
        let count = inputs.len() / self.input_shape.iter().product::<usize>();
        let shape = [&[count], &self.input_shape[..]].concat();
        Ok(ArrayD::from_shape_vec(shape, inputs).expect("each point has one input"))
    }

    /// Calls the function. The first call fixes the names and the shapes of its layers.
    fn layers_at(&mut self, points: &[f64], workers: &mut Workers) -> Result<Outputs> {
        let inputs = self.inputs(points, workers)?;
        let count = inputs.shape()[0];
        let mut layers = (self.black_box.function)(inputs)?;
        ensure!(!layers.is_empty(), "the function returned no layer", "return one or more");
        for (name, values) in &layers {
            let shape = values.shape();
            ensure!(
                shape.first() == Some(&count) && !values.is_empty(),
                "for a batch of {count} inputs, the function gave {name:?} the shape {shape:?}",
                "return one row for each input, along the first axis"
            );
        }
        let shape_of =
            |(name, values): &(String, ArrayD<f64>)| (name.clone(), values.shape()[1..].to_vec());
        if self.shapes.is_empty() {
            self.shapes = layers.iter().map(shape_of).collect();
        }
        layers.sort_by_key(|layer| self.shapes.iter().position(|known| known.0 == layer.0));
        let describe = |shapes: &[(String, Vec<usize>)]| {
            Vec::from_iter(shapes.iter().map(|(name, shape)| format!("{name:?} of {shape:?}")))
                .join(", ")
        };
        let shapes = Vec::from_iter(layers.iter().map(shape_of));
        if shapes != self.shapes {
            let (first, now) = (describe(&self.shapes), describe(&shapes));
            return Err(Error::invalid(
                format!(
                    "the function's output changed its shape: for each input it was {first}, and is now {now}"
                ),
                "return the same layers with the same shapes, whatever the inputs and their number",
            ));
        }
        Ok(layers)
    }

    /// Refuses a function that mixes the inputs of a batch, as BatchNorm does in training. One
    /// that is merely noisy does not repeat itself either, and its noise counts as sampling error.
    fn check_crosstalk(
        &mut self,
        pair: &Outputs,
        points: &[Vec<f64>],
        workers: &mut Workers,
    ) -> Result<()> {
        let others = self.layers_at(&[&points[..1], &points[2..4]].concat().concat(), workers)?;
        let row = |layers: &Outputs, layer: usize, n: usize| {
            Vec::from_iter(layers[layer].1.index_axis(Axis(0), n).iter().copied())
        };
        for (layer, (name, _)) in pair.iter().enumerate() {
            let first = row(pair, layer, 0);
            let [moved, a, b] = [0, 1, 2].map(|n| finite_distance(&first, &row(&others, layer, n)));
            let rounding = 1e-3 * finite_norm(first.iter().copied());
            if moved > CROSSTALK * a.max(b) + rounding {
                let again = self.layers_at(&points[..2].concat(), workers)?;
                ensure!(
                    finite_distance(&first, &row(&again, layer, 0)) > 1e-3 * moved,
                    "the function's {name:?} for one input depends on the other inputs of the batch",
                    "treat each row by itself: put a network in evaluation mode, and check the axis of each sum and mean"
                );
            }
        }
        Ok(())
    }
}
