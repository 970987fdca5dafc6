//! A network with named layers, wherever it came from.

mod ambient;
mod lower;
mod run;
mod settle;
mod weights;

use std::path::Path;
use std::sync::Arc;

pub use ambient::Ambient;
pub(crate) use lower::default_precision;
use ndarray::ArrayD;
use pullback_graph::{Graph, Network, Tensor};
use pullback_onnx::{OnnxModel, is_plain_reshape};

use crate::measure::LastCompiled;
use crate::resources::ensure_memory;
use crate::{Embedding, Error, Manifold, Result};

/// A network. Clones share the weights.
#[derive(Clone)]
pub struct Model {
    name: String,
    source: Source,
    /// Whether its input is a manifold's coordinates, and not their embedding.
    pub(crate) takes_coordinates: bool,
    /// Whether the second half of each layer's units counts negatively in inner products.
    pub(crate) is_signed: bool,
    pub(crate) last_compiled: LastCompiled,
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
        Self::read(path.as_ref())
    }

    fn read(path: &Path) -> Result<Self> {
        let admit = |bytes| {
            ensure_memory(bytes, &format!("reading {}", path.display()), |_| {
                "allow more memory; weights in a data file take half as much to read".into()
            })
        };
        let model = OnnxModel::load_if(path, admit).map_err(|error| match &error {
            Error::Onnx(pullback_onnx::Error::Corrupt(cause)) => Error::invalid(
                format!("{} is not a valid ONNX model: {cause}", path.display()),
                error.help().unwrap_or_default(),
            ),
            _ => error,
        })?;
        Ok(Self::from_onnx(path.file_name().unwrap_or_default().to_string_lossy(), model))
    }

    /// A model from one that the importer has read.
    pub fn from_onnx(name: impl Into<String>, model: OnnxModel) -> Self {
        Self::new(name.into(), Source::Onnx(model))
    }

    fn new(name: String, source: Source) -> Self {
        Self {
            name,
            source,
            takes_coordinates: false,
            is_signed: false,
            last_compiled: LastCompiled::default(),
        }
    }

    /// The model as a function of the coordinates, which are then no layer to measure by default.
    pub fn of_coordinates(self) -> Self {
        Self { takes_coordinates: true, ..self }
    }

    /// The model with the second half of each layer's units counting negatively in inner products.
    pub fn signed(self) -> Self {
        Self { is_signed: true, ..self }
    }

    /// A model from a graph. Its input is the layer `"input"`, and its last layer is also `"output"`.
    pub fn from_network(name: impl Into<String>, mut network: Network) -> Self {
        if network.layers.iter().all(|(name, _)| name != "input") {
            network.layers.insert(0, ("input".into(), Graph::INPUT));
        }
        Self::new(name.into(), Source::Network(Arc::new(network)))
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
            Source::Network(network) => network
                .layers
                .iter()
                .map(|(name, _)| listing(name, "", name != "input" || !self.takes_coordinates))
                .collect(),
        }
    }

    /// The shape of each of the [`layers`](Self::layers) for one input, where it can be worked out.
    pub fn layer_shapes(&self, input_shape: &[usize]) -> Vec<Option<Vec<usize>>> {
        match &self.source {
            Source::Onnx(model) => model.layer_shapes(input_shape),
            Source::Network(network) => {
                let Network { graph, layers } = &**network;
                let fits = is_plain_reshape(input_shape, graph.shape(Graph::INPUT));
                layers.iter().map(|&(_, node)| fits.then(|| graph.shape(node).to_vec())).collect()
            }
        }
    }

    /// The axes of a manifold's inputs in the order that the model takes them. Only a picture's
    /// are known by name, and its channels go last if more of the model fits them there.
    pub fn input_axes(&self, manifold: &Manifold) -> Vec<usize> {
        let reach = |shape: &[usize]| self.layer_shapes(shape).iter().flatten().count();
        match (&manifold.embedding, manifold.shape()) {
            (Embedding::Image { .. }, first @ &[channels, height, width])
                if self.input_shape().first() != Some(&Some(channels))
                    && reach(&[height, width, channels]) > reach(first) =>
            {
                vec![1, 2, 0]
            }
            (_, shape) => (0..shape.len()).collect(),
        }
    }

    /// The shape in which a manifold's inputs reach the model.
    pub fn shape_from(&self, manifold: &Manifold) -> Vec<usize> {
        self.input_axes(manifold).into_iter().map(|axis| manifold.shape()[axis]).collect()
    }

    /// The layers that are measured when none are named.
    pub fn default_layers(&self) -> Vec<String> {
        self.layers().into_iter().filter(|layer| layer.default).map(|layer| layer.name).collect()
    }

    /// The same model under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Chooses what the manifold varies, and fixes other inputs, such as masks or token ids. Earlier
    /// choices hold where these say nothing else. A value may leave out the batch axis, or be a
    /// single number.
    ///
    /// What varies is an input, by default the first floating-point one that is not fixed, or a
    /// layer, or a part of one such as `blocks.5[-1]`. It is then the layer `"input"`.
    pub fn with_inputs(
        &self,
        vary: Option<&str>,
        fixed: Vec<(String, ArrayD<f64>)>,
    ) -> Result<Self> {
        if vary.is_none() && fixed.is_empty() {
            return Ok(self.clone());
        }
        let model = self.imported("inputs")?;
        let tensor = |(name, value): (String, ArrayD<f64>)| {
            Ok((name, Tensor::new(value.shape(), value.iter().copied().collect::<Vec<_>>())?))
        };
        let fixed = fixed.into_iter().map(tensor).collect::<Result<Vec<_>>>()?;
        let model = Self::from_onnx(&self.name, model.with_inputs(vary, fixed)?);
        Ok(Self { last_compiled: self.last_compiled.shared(), ..model })
    }

    /// The model on its fixed inputs alone. Its graph takes an input of any shape, and ignores it.
    pub fn at_rest(&self) -> Result<Self> {
        Ok(Self::from_onnx(&self.name, self.imported("inputs")?.at_rest()?))
    }

    fn imported(&self, what: &str) -> Result<&OnnxModel> {
        self.onnx().ok_or_else(|| {
            Error::invalid(
                format!("{} was built as a graph, and its {what} have no names", self.name),
                "save it as an ONNX file, and load that",
            )
        })
    }

    /// The model with its whole input as one sample, for a graph that has no batch axis.
    pub fn unbatched(&self) -> Self {
        self.onnx()
            .map_or_else(|| self.clone(), |model| Self::from_onnx(&self.name, model.unbatched()))
    }

    /// The model as the bytes of one ONNX file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let refused = || {
            Error::invalid(
                format!("{} was built as a graph, and has no ONNX form", self.name),
                "use it in this process",
            )
        };
        let model = self.onnx().ok_or_else(refused)?;
        // The weights are encoded one by one, and then copied into the whole.
        ensure_memory(2.0 * model.weight_bytes(), "copying the model", |_| {
            "allow more memory, or pass on the path of its file".into()
        })?;
        Ok(model.to_bytes())
    }
}
