//! A loaded model.

use std::path::Path;
use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;
use pullback_graph::{Network, Tensor};

use crate::data::{bytes_to_decode, decoded_width};
use crate::error::ensure;
use crate::external::DataFiles;
use crate::inputs::Inputs;
use crate::layers::{LayerInfo, Layers};
use crate::lower::Lowering;
use crate::program::{Program, Slot, Source};
use crate::proto::ModelProto;
use crate::{Error, Result};

/// Protobuf's own limit. Larger models keep their weights in data files.
const MAX_FILE_BYTES: u64 = 1 << 31;

/// An ONNX model, with the choice of the input that varies. Clones share the weights.
#[derive(Debug, Clone)]
pub struct OnnxModel {
    program: Arc<Program>,
    inputs: Arc<Inputs>,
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
        admit(bytes_to_decode(&proto))?;
        Ok(Self::decode(proto, DataFiles::beside(path))?)
    }

    /// Reads a model that has no data files.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(parse(Bytes::copy_from_slice(bytes))?, DataFiles::default())
    }

    /// The memory that the weights take.
    pub fn weight_bytes(&self) -> f64 {
        let bytes = |slot: &Slot| match &slot.source {
            Source::Constant(tensor) => tensor.len() * decoded_width(slot.data_type),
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
        let input = inputs.varied(&program)?.slot;
        let layers = match &inputs.layers {
            Some(list) => Layers::declared(&program, input, list)?,
            None => Layers::new(&program, input)?,
        };
        Ok(Self { program, inputs: Arc::new(inputs), layers: Arc::new(layers) })
    }

    /// Chooses the input that varies, by default the first floating-point one that is not fixed,
    /// and gives values to others. A value may leave out the batch axis, or be one number.
    pub fn with_inputs(
        &self,
        varied: Option<&str>,
        fixed: impl IntoIterator<Item = (String, Tensor)>,
    ) -> Result<Self> {
        let (varied, fixed) = (varied.map(String::from), fixed.into_iter().collect());
        Self::new(self.program.clone(), Inputs { varied, fixed, ..Inputs::clone(&self.inputs) })
    }

    /// The model with its whole input as one sample, for a graph that has no batch axis.
    pub fn unbatched(&self) -> Self {
        let inputs = Inputs { unbatched: true, ..Inputs::clone(&self.inputs) };
        Self { inputs: Arc::new(inputs), ..self.clone() }
    }

    /// The shape of one sample. `None` is a symbolic axis.
    pub fn input_shape(&self) -> Vec<Option<usize>> {
        self.inputs.sample_shape(&self.program)
    }

    /// The layers in network order, from `"input"` to `"output"`.
    pub fn layers(&self) -> &[LayerInfo] {
        self.layers.list()
    }

    /// The shape of each of [`layers`](Self::layers) for one sample, where it can be lowered.
    pub fn layer_shapes(&self, sample_shape: &[usize]) -> Vec<Option<Vec<usize>>> {
        let slots = self.layers.slots();
        match Lowering::new(&self.program, &self.inputs, sample_shape) {
            Ok(lowering) => lowering.shapes(slots),
            Err(_) => vec![None; slots.len()],
        }
    }

    /// The graph of some layers, for one sample. They keep the names given, in network order.
    pub fn lower(&self, sample_shape: &[usize], layers: &[String]) -> Result<Network> {
        let wanted = layers.iter().map(|name| Ok((name.clone(), self.layers.find(name)?)));
        let mut wanted = wanted.collect::<Result<Vec<_>>>()?;
        wanted.sort_by_cached_key(|&(_, slot)| self.layers.rank(slot));
        Lowering::new(&self.program, &self.inputs, sample_shape)?.network(wanted)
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
    ModelProto::decode(bytes).map_err(|cause| Error::Corrupt(cause.to_string()))
}
