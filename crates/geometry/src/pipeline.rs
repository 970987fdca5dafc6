//! A manifold and a model, composed into one graph.

use ndarray::ArrayViewD;
use pullback_graph::{Graph, Network, NodeId, Precision, Streams};

use crate::fisher::Evidence;
use crate::measure::{Compiled, Request};
use crate::model::default_precision;
use crate::resources::ensure_weights_fit;
use crate::spare::spared;
use crate::{Ambient, Coordinate, Error, Manifold, Model, Result, Workers, ensure, fisher};

/// The graph from a manifold's coordinates to some layers of a model.
#[derive(Debug, Clone)]
pub struct Pipeline {
    /// The embedding in float64, then the model in [`precision`](Self::precision).
    pub graph: Graph,
    /// The layers' names, in network order.
    pub names: Vec<String>,
    /// The layers' nodes.
    pub taps: Vec<NodeId>,
    /// The type that the model is computed in.
    pub precision: Precision,
    /// How each layer is measured. Its node is then an isometric embedding in Euclidean space.
    pub ambients: Vec<Ambient>,
    /// For each layer under the Fisher metric, what it was found to hold.
    pub readings: Vec<Option<String>>,
    /// For each layer, whether it is under the Fisher metric and has one likeliest class.
    pub predicts: Vec<bool>,
}

impl Pipeline {
    /// Composes a manifold with the named layers of a model, or else its default ones. With no
    /// model, the one layer is the embedding, which answers to `"input"` and to `"output"`.
    /// The ambient metric is that of the last layer.
    pub fn new(
        model: Option<&Model>,
        manifold: &Manifold,
        layers: Option<&[String]>,
        dtype: Option<Precision>,
        ambient: Ambient,
    ) -> Result<Self> {
        let (model, dtype) = match model {
            Some(model) => (model, dtype),
            None => {
                let identity = Network { graph: Graph::new(manifold.shape())?, layers: Vec::new() };
                (&Model::from_network("identity", identity), Some(Precision::Float64))
            }
        };
        let names = layers.map_or_else(|| model.default_layers(), Vec::from);
        ensure!(
            !names.is_empty(),
            "the list of layers is empty",
            "name a layer, or leave the list out"
        );
        let (embedding, input) = manifold.graph();
        let mut graph = embedding.clone();
        let input = match model.input_axes(manifold) {
            _ if model.takes_coordinates => Graph::INPUT,
            axes if axes.is_sorted() => input,
            axes => graph.transpose(input, &axes)?,
        };
        Self::composed(model, (graph, input), &manifold.coordinates, &names, dtype, ambient)
            .map_err(blaming_the_manifold)
    }

    /// The pipeline to a single layer near one input, whose elements are the coordinates.
    pub fn near(
        model: &Model,
        input: ArrayViewD<f64>,
        layer: &str,
        dtype: Option<Precision>,
        ambient: Ambient,
    ) -> Result<Self> {
        let reach = 1e-2 * input.fold(0.0_f64, |most, x| most.max(x.abs()));
        let reach = if reach > 0.0 { reach } else { 1e-2 };
        let around = |x: &f64| Coordinate::interval("", x - reach, x + reach);
        let coordinates = Vec::from_iter(input.iter().map(around));
        let start = (Graph::new(input.shape())?, Graph::INPUT);
        let mut near = Self::composed(model, start, &coordinates, &[layer.into()], dtype, ambient)?;
        ensure!(near.taps.len() == 1, "{layer:?} names several layers", "name one");
        if let Some(spared) = spared(&near.graph, &near.taps, &coordinates)? {
            (near.graph, near.taps) = spared;
        }
        Ok(near)
    }

    /// Appends some layers to a graph of the coordinates, one of whose nodes is the model's input.
    fn composed(
        model: &Model,
        (mut graph, input): (Graph, NodeId),
        coordinates: &[Coordinate],
        names: &[String],
        dtype: Option<Precision>,
        ambient: Ambient,
    ) -> Result<Self> {
        let (network, last) = model.lower_in_parts(graph.shape(input), names)?;
        let precision = dtype.unwrap_or_else(|| default_precision(&network));
        let (names, nodes): (Vec<_>, Vec<_>) = network.layers.into_iter().unzip();
        let rounded = graph.round_to(precision, input)?;
        let mut taps = graph.append(&network.graph, rounded, &nodes)?;
        // The input layer is the embedding itself, which has not been rounded.
        for tap in &mut taps {
            if graph.before_reshapes(*tap) == graph.before_reshapes(rounded) {
                let shape = graph.shape(*tap).to_vec();
                *tap = graph.reshape(input, &shape)?;
            }
        }
        ensure_weights_fit(&graph, &taps)?;
        let mut pipeline = Self::euclidean(graph, names, taps, precision);
        if ambient != Ambient::Euclidean {
            pipeline.measure_from(last, ambient, Evidence::Graph(coordinates))?;
        }
        Ok(pipeline)
    }

    pub(crate) fn euclidean(
        graph: Graph,
        names: Vec<String>,
        taps: Vec<NodeId>,
        precision: Precision,
    ) -> Self {
        let count = taps.len();
        let (ambients, readings) = (vec![Ambient::Euclidean; count], vec![None; count]);
        Self { graph, names, taps, precision, ambients, readings, predicts: vec![false; count] }
    }

    /// Gives the Fisher metric to the layers from one on.
    pub(crate) fn measure_from(
        &mut self,
        first: usize,
        ambient: Ambient,
        evidence: Evidence,
    ) -> Result<()> {
        let (names, layers) = (&self.names[first..], &mut self.taps[first..]);
        let found = fisher::embed(&mut self.graph, evidence, names, layers, ambient)?;
        for (n, (reading, predicts)) in (first..).zip(found) {
            (self.ambients[n], self.readings[n], self.predicts[n]) =
                (ambient, Some(reading), predicts);
        }
        Ok(())
    }

    /// The pipeline to a single layer. By default it is in float64 if its metric needs that.
    pub fn to_layer(
        model: Option<&Model>,
        manifold: &Manifold,
        layer: &str,
        dtype: Option<Precision>,
        ambient: Ambient,
    ) -> Result<Self> {
        let pipeline = Self::new(model, manifold, Some(&[layer.into()]), dtype, ambient)?;
        ensure!(pipeline.taps.len() == 1, "{layer:?} names several layers", "name one");
        if dtype.is_some() || pipeline.precision == Precision::Float64 {
            return Ok(pipeline);
        }
        let streams = Streams { coordinates: manifold.dimension(), second_order: false };
        let request = Request {
            layers: Some(pipeline.names),
            dtype,
            ambient,
            streams,
            points: 1,
            is_raw: true,
            has_norm: false,
        };
        // The model keeps this program, so the caller's own finds the weights packed.
        let compiled = Compiled::get(model, manifold, request, &mut Workers::interruptible())?;
        Ok(compiled.pipeline.clone())
    }
}

/// The importer knows nothing of manifolds, so it cannot say where a misshapen input came from.
fn blaming_the_manifold(error: Error) -> Error {
    match error {
        Error::Onnx(pullback_onnx::Error::InputShape { name, expected, given, .. }) => {
            Error::invalid(
                format!(
                    "the model's {name:?} takes the shape {expected}, and the manifold gives {given:?}"
                ),
                "use a manifold of this model's inputs: a span of some samples with their axes in the model's order, warps of an image, or one formula for each number",
            )
        }
        other => other,
    }
}
