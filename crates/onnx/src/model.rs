//! A loaded model.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;
use pullback_graph::{Network, Tensor};

use crate::data::{Kind, bytes_to_decode};
use crate::error::{demand, ensure};
use crate::external::DataFiles;
use crate::flatten::flatten;
use crate::inputs::Inputs;
use crate::layers::{LayerInfo, Layers};
use crate::lower::Lowering;
use crate::program::{Program, Slot, Source};
use crate::proto::ModelProto;
use crate::varied::Varied;
use crate::{Error, Result};

/// Protobuf's own limit. Larger models keep their weights in data files.
const MAX_FILE_BYTES: u64 = 1 << 31;

/// An ONNX model, with the choice of what varies. Clones share the weights.
#[derive(Debug, Clone)]
pub struct OnnxModel {
    program: Arc<Program>,
    inputs: Arc<Inputs>,
    varied: Varied,
    layers: Arc<Layers>,
}

impl OnnxModel {
    /// Reads a model, with any data files from its own folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_if(path.as_ref(), |_| Ok(()))
    }

    /// [`load`](Self::load), asking `admit` before it takes so many more bytes of memory.
    pub fn load_if<E: From<Error>>(
        path: &Path,
        admit: impl Fn(f64) -> std::result::Result<(), E>,
    ) -> std::result::Result<Self, E> {
        admit(file_size(path)? as f64)?;
        let bytes = std::fs::read(path).map_err(unreadable(path))?;
        let proto = parse(bytes.into())?;
        admit(proto.graph.as_ref().map_or(0.0, |graph| bytes_to_decode(&graph.initializer)))?;
        Ok(Self::decode(proto, DataFiles::beside(path))?)
    }

    /// Reads a model that has no data files.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_parts(bytes, HashMap::new())
    }

    /// Reads a model whose larger weights are given apart, by the names of their initializers.
    pub fn from_parts(bytes: &[u8], weights: HashMap<String, Tensor>) -> Result<Self> {
        Self::decode(parse(Bytes::copy_from_slice(bytes))?, DataFiles::in_memory(weights))
    }

    /// The memory that the weights take.
    pub fn weight_bytes(&self) -> f64 {
        let bytes = |slot: &Slot| match &slot.source {
            Source::Constant(tensor) => tensor.bytes(),
            _ => 0,
        };
        self.program.slots.iter().map(bytes).sum::<usize>() as f64
    }

    /// The model with its weights and its choice of inputs, for [`from_bytes`](Self::from_bytes).
    /// The bytes hold only what Pullback reads, and so are no file for other programs.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut proto = self.program.to_proto();
        self.inputs.store(&mut proto);
        proto.encode_to_vec()
    }

    fn decode(mut proto: ModelProto, files: DataFiles) -> Result<Self> {
        let inputs = Inputs::restore(&mut proto)?;
        Self::new(Arc::new(Program::new(proto, files)?), inputs)
    }

    fn new(program: Arc<Program>, inputs: Inputs) -> Result<Self> {
        inputs.check(&program)?;
        let (varied, layers) = Varied::with_layers(&program, &inputs)?;
        Ok(Self { program, inputs: Arc::new(inputs), varied, layers: Arc::new(layers) })
    }

    /// Chooses what varies, and gives values to other inputs. Earlier choices hold where these say
    /// nothing else. A value may leave out the batch axis, or be one number.
    ///
    /// What varies is an input, by default the first floating-point one that is not fixed, or a
    /// layer, or a part of one such as `blocks.5[-1]`.
    pub fn with_inputs(
        &self,
        varied: Option<&str>,
        fixed: impl IntoIterator<Item = (String, Tensor)>,
    ) -> Result<Self> {
        let mut inputs = Inputs::clone(&self.inputs);
        inputs.fixed.retain(|name, _| Some(name.as_str()) != varied);
        inputs.fixed.extend(fixed);
        let earlier = inputs.varied.take().filter(|name| !inputs.fixed.contains_key(name));
        inputs.varied = varied.map(String::from).or(earlier);
        inputs.is_at_rest &= varied.is_none();
        Self::new(self.program.clone(), inputs)
    }

    /// The model on its fixed inputs alone. Its graph has an input that nothing reads.
    pub fn at_rest(&self) -> Result<Self> {
        let inputs = Inputs { varied: None, is_at_rest: true, ..Inputs::clone(&self.inputs) };
        Self::new(self.program.clone(), inputs)
    }

    /// The names of the model's inputs.
    pub fn input_names(&self) -> Vec<String> {
        self.program.inputs.iter().map(|port| port.info.name.clone()).collect()
    }

    /// The name of the input that varies as a whole, if one does.
    pub fn varied_input(&self) -> Option<&str> {
        let Varied::Input(port) = self.varied else { return None };
        Some(&self.program.inputs[port].info.name)
    }

    /// Whether part of the model may run on inputs that do not vary.
    pub fn has_fixed_inputs(&self) -> bool {
        !self.inputs.fixed.is_empty()
    }

    /// The model with new values for some weights, by the names of their initializers.
    pub fn with_weights(&self, new: impl IntoIterator<Item = (String, Tensor)>) -> Result<Self> {
        let mut program = Program::clone(&self.program);
        for (name, value) in new {
            let (weight, kind) = program.weight_mut(&name)?;
            let (expected, given) = (weight.shape(), value.shape());
            demand!(
                expected == given,
                "the weight {name:?} has the shape {expected:?}, and was given {given:?}",
                "convert a model of another size anew"
            );
            ensure!(kind.holds(&value), "the weight {name:?} takes whole numbers");
            *weight = if weight.name().is_some() { value.named(&name) } else { value };
        }
        Ok(Self { program: Arc::new(program), ..self.clone() })
    }

    /// The model with some weights as named tensors of its graphs, for a runner that puts other
    /// values in their place. [`frozen_weights`](Self::frozen_weights) lists the exceptions.
    pub fn with_named_weights(&self, names: &[String]) -> Result<Self> {
        let mut program = Program::clone(&self.program);
        for name in names {
            if let (weight, Kind::Real) = program.weight_mut(name)? {
                *weight = weight.clone().named(name);
            }
        }
        Ok(Self { program: Arc::new(program), ..self.clone() })
    }

    /// The weights whose values are built into the graph of some layers: the named ones that decide
    /// a shape, an index or an exponent, and all that hold whole numbers.
    pub fn frozen_weights(&self, sample_shape: &[usize], layers: &[String]) -> Result<Vec<String>> {
        Ok(self.lowered(sample_shape, layers)?.1.into_iter().collect())
    }

    /// The model with its whole input as one sample, for a graph that has no batch axis.
    pub fn unbatched(&self) -> Self {
        let inputs = Inputs { unbatched: true, ..Inputs::clone(&self.inputs) };
        Self { inputs: Arc::new(inputs), ..self.clone() }
    }

    /// The shape of one sample. `None` is a symbolic axis.
    pub fn input_shape(&self) -> Vec<Option<usize>> {
        match &self.varied {
            Varied::Input(port) => {
                self.inputs.sample_shape(&self.program, &self.program.inputs[*port])
            }
            Varied::Part(slot, part) => {
                let lowering = Lowering::new(&self.program, &self.inputs, &Varied::Nothing, &[]);
                let shape = lowering.and_then(|lowering| lowering.part_shape(*slot, part));
                shape.map_or(vec![None], |shape| shape.into_iter().map(Some).collect())
            }
            Varied::Nothing => Vec::new(),
        }
    }

    /// The layers in network order, from `"input"` to `"output"`.
    pub fn layers(&self) -> &[LayerInfo] {
        self.layers.list()
    }

    /// Every name that [`lower`](Self::lower) takes, also those that are not listed.
    pub fn layer_names(&self) -> Vec<String> {
        self.layers.names()
    }

    /// The shape of each of [`layers`](Self::layers) for one sample, where it can be lowered.
    pub fn layer_shapes(&self, sample_shape: &[usize]) -> Vec<Option<Vec<usize>>> {
        let slots = self.layers.slots();
        match Lowering::new(&self.program, &self.inputs, &self.varied, sample_shape) {
            Ok(lowering) => lowering.shapes(slots),
            Err(_) => vec![None; slots.len()],
        }
    }

    /// The graph of some layers, for one sample. They keep the names given, in network order.
    pub fn lower(&self, sample_shape: &[usize], layers: &[String]) -> Result<Network> {
        Ok(self.lowered(sample_shape, layers)?.0)
    }

    fn lowered(&self, shape: &[usize], layers: &[String]) -> Result<(Network, BTreeSet<String>)> {
        if matches!(self.varied, Varied::Nothing) && !self.inputs.is_at_rest {
            return Err(Error::NoRealInput);
        }
        let wanted = layers.iter().map(|name| Ok((name.clone(), self.layers.find(name)?)));
        let mut wanted = wanted.collect::<Result<Vec<_>>>()?;
        wanted.sort_by_cached_key(|(name, slot)| self.layers.rank(name, *slot));
        Lowering::new(&self.program, &self.inputs, &self.varied, shape)?.network(wanted)
    }
}

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    |cause| Error::Read { path: path.into(), cause }
}

fn file_size(path: &Path) -> Result<u64> {
    let metadata = path.metadata().map_err(unreadable(path))?;
    ensure!(metadata.is_file(), "the model {path:?} is not a file");
    ensure!(metadata.len() <= MAX_FILE_BYTES, "{path:?} is past ONNX's limit of 2 GiB");
    Ok(metadata.len())
}

fn parse(bytes: Bytes) -> Result<ModelProto> {
    let mut model = ModelProto::decode(bytes).map_err(|cause| Error::Corrupt(cause.to_string()))?;
    model.graph = model.graph.map(|graph| flatten(graph, &model.functions)).transpose()?;
    let functions = std::mem::take(&mut model.functions);
    if !model.opset_import.iter().any(|set| set.is_standard()) {
        model.opset_import.extend(functions.into_iter().flat_map(|function| function.opset_import));
    }
    Ok(model)
}
