//! A file's graph, checked and indexed: each tensor has a number, a type and one source.

use std::collections::{BTreeSet, HashMap};

use pullback_graph::Tensor;

use crate::data::{Kind, decode, encode, known_type};
use crate::error::{OLDEST_OPSET, ensure};
use crate::external::DataFiles;
use crate::proto::{
    DataType, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, TensorProto, TensorTypeProto,
    ValueInfoProto,
};
use crate::{Error, Result, ops};

/// The most elements that a file's constants may have together.
const MAX_WEIGHTS: f64 = (1_u64 << 33) as f64;

/// A tensor's place in [`Program::slots`]. Slots are in network order.
pub(crate) type SlotId = usize;

#[derive(Debug, Clone)]
pub(crate) struct Slot {
    pub name: String,
    /// `None` for strings, complex numbers and quantised types.
    pub data_type: Option<DataType>,
    pub source: Source,
}

impl Slot {
    pub fn kind(&self) -> Kind {
        Kind::of(self.data_type)
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Source {
    Input,
    Constant(Tensor),
    /// A constant of [`Kind::Other`], with its ONNX type.
    Unreadable(i32),
    Step(usize),
    /// A tensor within a [`Body`].
    Inner,
}

/// A node, with its tensors resolved. `None` is an omitted one.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub node: NodeProto,
    /// The node's own inputs, and then what its bodies read from outside.
    pub inputs: Vec<Option<SlotId>>,
    pub outputs: Vec<Option<SlotId>>,
    pub bodies: Vec<Body>,
}

/// A subgraph: a branch of If, or one turn of a loop.
#[derive(Debug, Clone)]
pub(crate) struct Body {
    /// The attribute that holds it.
    pub name: String,
    pub inputs: Vec<SlotId>,
    pub steps: Vec<Step>,
    pub outputs: Vec<SlotId>,
}

impl Step {
    /// The operator's name, with its domain unless that is a standard one.
    pub fn operator(&self) -> String {
        match self.node.domain.as_str() {
            "" | "ai.onnx" | "ai.onnx.ml" => self.node.op_type.clone(),
            domain => format!("{domain}.{}", self.node.op_type),
        }
    }

    pub fn is(&self, operators: &[&str]) -> bool {
        operators.contains(&self.node.op_type.as_str())
    }

    pub fn is_control_flow(&self) -> bool {
        matches!(self.operator().as_str(), "If" | "Loop" | "Scan")
    }

    /// The inputs whose values the result depends on, and not only their shape or type.
    pub fn data_inputs(&self) -> impl Iterator<Item = SlotId> {
        let count = match self.node.op_type.as_str() {
            "Shape" | "Size" => 0,
            "CastLike" => 1,
            _ => self.inputs.len(),
        };
        self.inputs.iter().take(count).flatten().copied()
    }
}

/// A declared input or output.
#[derive(Debug, Clone)]
pub(crate) struct Port {
    pub slot: SlotId,
    pub info: ValueInfoProto,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Program {
    pub opset: i64,
    pub slots: Vec<Slot>,
    pub steps: Vec<Step>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    by_name: HashMap<String, SlotId>,
}

impl Program {
    /// Checks a [flat](crate::flatten) model and decodes its constants.
    pub fn new(model: ModelProto, mut files: DataFiles) -> Result<Self> {
        let graph = model.graph.ok_or_else(|| Error::Corrupt("it holds no graph".into()))?;
        let standard = model.opset_import.iter().filter(|set| set.is_standard());
        let opset = standard.map(|set| set.version).max().unwrap_or(OLDEST_OPSET);
        if opset < OLDEST_OPSET {
            return Err(Error::Opset(opset));
        }
        let constants = graph.initializer;
        let count = |proto: &TensorProto| proto.dims.iter().map(|&n| n as f64).product::<f64>();
        let weights: f64 = constants.iter().map(|proto| count(proto).abs()).sum();
        ensure!(weights <= MAX_WEIGHTS, "the model has more than {MAX_WEIGHTS} weights");

        let mut program = Self { opset, ..Self::default() };
        for proto in constants {
            let data_type = known_type(proto.data_type);
            let source = match data_type {
                Some(_) => Source::Constant(decode(&proto, &mut files)?),
                None => Source::Unreadable(proto.data_type),
            };
            program.define(&proto.name, data_type, source)?;
        }
        for info in graph.input {
            let data_type = tensor_type(&info).and_then(|tensor| known_type(tensor.elem_type));
            // A constant of the same name is the input's default.
            let slot = match program.by_name.get(&info.name) {
                Some(&slot) => slot,
                None => program.define(&info.name, data_type, Source::Input)?,
            };
            program.inputs.push(Port { slot, info });
        }
        for node in graph.node {
            let step = program.step(node, Source::Step(program.steps.len()))?;
            program.steps.push(step);
        }
        for info in graph.output {
            let slot = program.find(&info.name)?;
            // Behind an operator that is not supported, that a tensor is real was a guess.
            let declared = tensor_type(&info).map(|tensor| tensor.elem_type).filter(|&of| of != 0);
            if let Some(declared) = declared.map(known_type)
                && Kind::of(declared) != Kind::Real
                && program.slots[slot].kind() == Kind::Real
            {
                program.slots[slot].data_type = declared;
            }
            program.outputs.push(Port { slot, info });
        }
        Ok(program)
    }

    /// The model again, with all its constants inside it.
    pub fn to_proto(&self) -> ModelProto {
        let constant = |slot: &Slot| match slot.source {
            Source::Constant(ref tensor) => Some(encode(&slot.name, tensor, slot.data_type)),
            Source::Unreadable(data_type) => {
                Some(TensorProto { name: slot.name.clone(), data_type, ..Default::default() })
            }
            Source::Input | Source::Step(_) | Source::Inner => None,
        };
        let declared = |ports: &[Port]| ports.iter().map(|port| port.info.clone()).collect();
        let graph = GraphProto {
            node: self.steps.iter().map(|step| step.node.clone()).collect(),
            initializer: self.slots.iter().filter_map(constant).collect(),
            input: declared(&self.inputs),
            output: declared(&self.outputs),
            ..GraphProto::default()
        };
        let opset = OperatorSetIdProto { domain: String::new(), version: self.opset };
        ModelProto { graph: Some(graph), opset_import: vec![opset], ..ModelProto::default() }
    }

    /// The constant of some name, with what its elements are.
    pub fn weight_mut(&mut self, name: &str) -> Result<(&mut Tensor, Kind)> {
        match self.by_name.get(name).map(|&slot| &mut self.slots[slot]) {
            Some(Slot { source: Source::Constant(tensor), data_type, .. }) => {
                Ok((tensor, Kind::of(*data_type)))
            }
            _ => Err(Error::Invalid {
                message: format!("the model has no weight {name:?}"),
                help: "use the names of its ONNX initializers; an exporter's optimiser merges and \
                       renames weights, so export with `optimize=False`"
                    .into(),
            }),
        }
    }

    /// For each tensor, whether its values depend on those of this one.
    pub fn followers(&self, slot: SlotId) -> Vec<bool> {
        let mut follows = vec![false; self.slots.len()];
        follows[slot] = true;
        for step in &self.steps {
            if step.data_inputs().any(|input| follows[input]) {
                step.outputs.iter().flatten().for_each(|&output| follows[output] = true);
            }
        }
        follows
    }

    /// The step that makes a tensor.
    pub fn producer(&self, slot: SlotId) -> Option<&Step> {
        match self.slots[slot].source {
            Source::Step(index) => Some(&self.steps[index]),
            _ => None,
        }
    }

    fn define(
        &mut self,
        name: &str,
        data_type: Option<DataType>,
        source: Source,
    ) -> Result<SlotId> {
        if self.by_name.insert(name.into(), self.slots.len()).is_some() {
            return Err(Error::Corrupt(format!("the tensor {name:?} is defined twice")));
        }
        self.slots.push(Slot { name: name.into(), data_type, source });
        Ok(self.slots.len() - 1)
    }

    fn find(&self, name: &str) -> Result<SlotId> {
        let missing =
            || Error::Corrupt(format!("the tensor {name:?} is used before it is defined"));
        self.by_name.get(name).copied().ok_or_else(missing)
    }

    /// `given` are the tensors that its inputs begin as, the last for the last.
    fn body(&mut self, name: &str, graph: &GraphProto, given: &[Option<SlotId>]) -> Result<Body> {
        let mut body = Body { name: name.into(), inputs: vec![], steps: vec![], outputs: vec![] };
        for (index, info) in graph.input.iter().enumerate() {
            let declared = tensor_type(info).and_then(|tensor| known_type(tensor.elem_type));
            let like = (given.len() + index).checked_sub(graph.input.len()).and_then(|n| given[n]);
            let data_type = like.map_or(Some(DataType::Int64), |slot| self.slots[slot].data_type);
            body.inputs.push(self.define(&info.name, declared.or(data_type), Source::Inner)?);
        }
        for node in &graph.node {
            body.steps.push(self.step(node.clone(), Source::Inner)?);
        }
        body.outputs = graph.output.iter().map(|x| self.find(&x.name)).collect::<Result<_>>()?;
        Ok(body)
    }

    /// Resolves a node, and defines its outputs.
    fn step(&mut self, mut node: NodeProto, source: Source) -> Result<Step> {
        // A slice of the file's bytes would keep all of them in memory.
        for tensor in node.attribute.iter_mut().flat_map(|attribute| &mut attribute.t) {
            tensor.raw_data = tensor.raw_data.to_vec().into();
        }
        let inputs = node.input.iter().map(|name| (!name.is_empty()).then(|| self.find(name)));
        let mut inputs = inputs.map(Option::transpose).collect::<Result<Vec<_>>>()?;
        let (first_inner, mut bodies, mut outer) = (self.slots.len(), Vec::new(), BTreeSet::new());
        for attribute in &node.attribute {
            let Some(graph) = &attribute.g else { continue };
            let body = self.body(&attribute.name, graph, &inputs)?;
            let read = body.steps.iter().flat_map(|step| step.inputs.iter().flatten());
            outer.extend(read.chain(&body.outputs).copied().filter(|&slot| slot < first_inner));
            bodies.push(body);
        }
        let mut outputs = Vec::new();
        for (position, name) in node.output.iter().enumerate() {
            // A loop's body gives its condition first.
            let place = position + usize::from(node.op_type == "Loop");
            let data_type = match bodies.first().and_then(|body| body.outputs.get(place)) {
                Some(&slot) => self.slots[slot].data_type,
                None => self.output_type(&node, &inputs, position),
            };
            let slot = (!name.is_empty()).then(|| self.define(name, data_type, source.clone()));
            outputs.push(slot.transpose()?);
        }
        inputs.extend(outer.into_iter().map(Some));
        Ok(Step { node, inputs, outputs, bodies })
    }

    fn output_type(
        &self,
        node: &NodeProto,
        inputs: &[Option<SlotId>],
        position: usize,
    ) -> Option<DataType> {
        use DataType::{Bool, Float, Int64};
        let like = |input: usize| match inputs.get(input) {
            Some(&Some(slot)) => self.slots[slot].data_type,
            _ => Some(Float),
        };
        let attribute = |name: &str| node.attribute.iter().find(|found| found.name == name);
        match (node.op_type.as_str(), position) {
            ("Shape" | "Size" | "ArgMax" | "ArgMin" | "NonZero" | "SequenceLength", _) => {
                Some(Int64)
            }
            ("MaxPool" | "TopK", 1) => Some(Int64),
            ("LinearClassifier" | "SVMClassifier" | "TreeEnsembleClassifier", 0) => Some(Int64),
            ("Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" | "Equal", _) => Some(Bool),
            ("IsNaN" | "IsInf", _) | ("Dropout", 1) => Some(Bool),
            ("Scaler" | "DequantizeLinear", _) => Some(Float),
            ("HannWindow" | "HammingWindow" | "BlackmanWindow", _) => {
                attribute("output_datatype").map_or(Some(Float), |of| known_type(of.i as i32))
            }
            ("SequenceEmpty", _) => {
                attribute("dtype").map_or(Some(Float), |of| known_type(of.i as i32))
            }
            ("Cast", _) => known_type(attribute("to")?.i.try_into().ok()?),
            ("CastLike" | "Where", _) => like(1),
            ("ConstantOfShape", _) => match attribute("value").and_then(|value| value.t.as_ref()) {
                Some(value) => known_type(value.data_type),
                None => Some(Float),
            },
            // Taken for real numbers, such a result is refused when needed, and never passed over.
            (operator, _) if ops::find(operator).is_none() => Some(Float),
            _ => like(0),
        }
    }
}

/// The declared type of an input or output, if it is a tensor.
pub(crate) fn tensor_type(info: &ValueInfoProto) -> Option<&TensorTypeProto> {
    info.r#type.as_ref()?.tensor_type.as_ref()
}
