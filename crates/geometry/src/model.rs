//! A network with named layers, wherever it came from.

use std::path::Path;
use std::sync::Arc;

use ndarray::{ArrayD, ArrayViewD};
use pullback_jet::{Graph, Network, Precision};
use pullback_onnx::OnnxModel;

use crate::{Error, Result, ensure};

/// Networks with up to this many multiply-adds for one input run in float64 by default.
const SMALL_NETWORK: f64 = 1e7;

/// A network. Clones share the weights.
#[derive(Clone)]
pub struct Model {
    name: String,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Onnx(OnnxModel),
    Network(Arc<Network>),
}

/// One layer of a [`Model`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LayerListing {
    /// What to call it when measuring.
    pub name: String,
    /// The ONNX operator that makes it, if the model has any.
    pub operator: String,
    /// Whether it is measured when no layers are named.
    pub default: bool,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Model({:?})", self.name)
    }
}

impl Model {
    /// Reads an ONNX file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
        Ok(Self::from_onnx(name, OnnxModel::load(&path)?))
    }

    /// A model from one that the importer has read.
    pub fn from_onnx(name: impl Into<String>, model: OnnxModel) -> Self {
        Self { name: name.into(), source: Source::Onnx(model) }
    }

    /// A model from a graph. Its input is the layer `"input"`, and its last layer is also `"output"`.
    pub fn from_network(name: impl Into<String>, mut network: Network) -> Self {
        if network.layers.iter().all(|(name, _)| name != "input") {
            network.layers.insert(0, ("input".into(), Graph::INPUT));
        }
        Self { name: name.into(), source: Source::Network(Arc::new(network)) }
    }

    /// The name that results record, such as that of its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The imported model, if that is what this is.
    pub fn onnx(&self) -> Option<&OnnxModel> {
        match &self.source {
            Source::Onnx(model) => Some(model),
            Source::Network(_) => None,
        }
    }

    /// The shape of one input, without the batch axis. `None` is an axis of any length.
    pub fn input_shape(&self) -> Vec<Option<usize>> {
        match &self.source {
            Source::Onnx(model) => model.input_shape(),
            Source::Network(network) => {
                network.graph.shape(Graph::INPUT).iter().copied().map(Some).collect()
            }
        }
    }

    /// All layers, in network order.
    pub fn layers(&self) -> Vec<LayerListing> {
        let listing = |name: &str, operator: &str, default| LayerListing {
            name: name.into(),
            operator: operator.into(),
            default,
        };
        match &self.source {
            Source::Onnx(model) => model
                .layers()
                .iter()
                .map(|layer| listing(&layer.name, &layer.operator, layer.default))
                .collect(),
            Source::Network(network) => {
                network.layers.iter().map(|(name, _)| listing(name, "", true)).collect()
            }
        }
    }

    /// The shape of each of the [`layers`](Self::layers) for one input, where it can be worked out.
    pub fn layer_shapes(&self, input_shape: &[usize]) -> Vec<Option<Vec<usize>>> {
        match &self.source {
            Source::Onnx(model) => model.layer_shapes(input_shape),
            Source::Network(network) => network
                .layers
                .iter()
                .map(|&(_, node)| Some(network.graph.shape(node).to_vec()))
                .collect(),
        }
    }

    /// The layers that are measured when none are named.
    pub fn default_layers(&self) -> Vec<String> {
        self.layers().into_iter().filter(|layer| layer.default).map(|layer| layer.name).collect()
    }

    /// The graph of some layers for one input of a given shape. They come in network order.
    pub fn lower(&self, input_shape: &[usize], layers: &[String]) -> Result<Network> {
        match &self.source {
            Source::Onnx(model) => Ok(model.lower(input_shape, layers)?),
            Source::Network(network) => select_layers(network, input_shape, layers),
        }
    }

    /// The values of a layer for a batch of inputs along the first axis.
    pub fn run(
        &self,
        batch: ArrayViewD<f64>,
        layer: &str,
        dtype: Option<Precision>,
    ) -> Result<ArrayD<f64>> {
        ensure!(
            batch.ndim() > 0,
            "the batch is a single number",
            "give an array with one input to a row"
        );
        let network = self.lower(&batch.shape()[1..], &[layer.into()])?;
        ensure!(network.layers.len() == 1, "{layer:?} names several layers", "name one");
        let (_, node) = network.layers[0];
        let inputs: Vec<_> = batch.iter().copied().collect();
        let values = network.graph.evaluate(
            &inputs,
            node,
            dtype.unwrap_or_else(|| default_precision(&network)),
        )?;
        let shape = [&batch.shape()[..1], network.graph.shape(node)].concat();
        Ok(ArrayD::from_shape_vec(shape, values).expect("the engine returns one value per unit"))
    }
}

fn select_layers(network: &Network, input_shape: &[usize], names: &[String]) -> Result<Network> {
    let expected = network.graph.shape(Graph::INPUT);
    ensure!(
        input_shape.iter().product::<usize>() == network.graph[Graph::INPUT].size(),
        "the model takes inputs of shape {expected:?}, and was given {input_shape:?}",
        "use a manifold or a batch whose inputs have the model's shape"
    );
    let mut layers = Vec::new();
    for name in names {
        let named = network.layers.iter().position(|layer| layer.0 == *name);
        let position = named.or((name == "output").then_some(network.layers.len() - 1));
        let unknown = || {
            Error::unknown("the model", "layer", name, network.layers.iter().map(|layer| &layer.0))
        };
        layers.push((position.ok_or_else(unknown)?, name));
    }
    layers.sort_by_key(|layer| layer.0);
    let layers =
        layers.into_iter().map(|(position, name)| (name.clone(), network.layers[position].1));
    Ok(Network { graph: network.graph.clone(), layers: layers.collect() })
}

/// float64 for small networks, whatever their weights; for large ones, the type of the weights.
pub(crate) fn default_precision(network: &Network) -> Precision {
    let layers: Vec<_> = network.layers.iter().map(|layer| layer.1).collect();
    if network.graph.multiply_adds(&layers) <= SMALL_NETWORK {
        return Precision::Float64;
    }
    let weights = network.graph.nodes().filter_map(|(_, node)| match &node.op {
        pullback_jet::Op::Constant(tensor) => Some(tensor),
        _ => None,
    });
    let (single, double): (Vec<_>, Vec<_>) =
        weights.partition(|tensor| tensor.precision() == Precision::Float32);
    let size = |tensors: Vec<&pullback_jet::Tensor>| {
        tensors.iter().map(|tensor| tensor.len()).sum::<usize>()
    };
    // The importer makes some float64 constants of its own, so a few do not decide.
    if 4 * size(single) >= size(double) { Precision::Float32 } else { Precision::Float64 }
}
