//! Writing and running small models.

use prost::Message;
use pullback_cpu::Evaluate;
use pullback_graph::{Network, Precision};
use pullback_onnx::proto::*;
use pullback_onnx::{OnnxModel, Result};

/// A model under construction, with an input "x".
#[derive(Clone)]
pub struct Sketch {
    pub graph: GraphProto,
    pub opset: i64,
}

pub fn declare(name: &str, data_type: DataType, shape: &[i64]) -> ValueInfoProto {
    let axis = |&len: &i64| match len {
        -1 => Dimension { dim_value: None, dim_param: Some("n".into()) },
        _ => Dimension { dim_value: Some(len), dim_param: None },
    };
    let shape = Some(TensorShapeProto { dim: shape.iter().map(axis).collect() });
    let tensor_type = Some(TensorTypeProto { elem_type: data_type.into(), shape });
    ValueInfoProto { name: name.into(), r#type: Some(TypeProto { tensor_type }) }
}

impl Sketch {
    /// An axis of −1 is symbolic.
    pub fn new(shape: &[i64]) -> Self {
        let input = vec![declare("x", DataType::Float, shape)];
        Self { graph: GraphProto { input, ..Default::default() }, opset: 20 }
    }

    pub fn opset(self, opset: i64) -> Self {
        Self { opset, ..self }
    }

    fn constant(mut self, name: &str, dims: &[i64], of: DataType, data: TensorProto) -> Self {
        let (name, dims) = (name.into(), dims.into());
        self.graph.initializer.push(TensorProto { name, dims, data_type: of.into(), ..data });
        self
    }

    pub fn reals(self, name: &str, dims: &[i64], values: &[f64]) -> Self {
        let data = TensorProto { double_data: values.into(), ..Default::default() };
        self.constant(name, dims, DataType::Double, data)
    }

    pub fn integers(self, name: &str, values: &[i64]) -> Self {
        let data = TensorProto { int64_data: values.into(), ..Default::default() };
        self.constant(name, &[values.len() as i64], DataType::Int64, data)
    }

    /// Nodes such as "y = Add x 0.5; z = Relu y". A number is a constant, and `_` is omitted.
    pub fn nodes(mut self, text: &str) -> Self {
        for line in text.split(';') {
            let (outputs, call) = line.split_once('=').unwrap();
            let words = |text: &str| -> Vec<String> {
                text.split_whitespace().map(|word| word.trim_start_matches('_').into()).collect()
            };
            let mut input = words(call);
            let op_type = input.remove(0);
            for name in &input {
                let is_new = self.graph.initializer.iter().all(|tensor| &tensor.name != name);
                if let (Ok(number), true) = (name.parse(), is_new) {
                    self = self.reals(name, &[], &[number]);
                }
            }
            let node = NodeProto { op_type, input, output: words(outputs), ..Default::default() };
            self.graph.node.push(node);
        }
        self
    }

    pub fn last(&mut self) -> &mut NodeProto {
        self.graph.node.last_mut().unwrap()
    }

    fn attribute(mut self, name: &str, of: AttributeType, value: AttributeProto) -> Self {
        self.last().attribute.push(AttributeProto {
            name: name.into(),
            r#type: of.into(),
            ..value
        });
        self
    }

    pub fn int(self, name: &str, i: i64) -> Self {
        self.attribute(name, AttributeType::Int, AttributeProto { i, ..Default::default() })
    }

    pub fn ints(self, name: &str, ints: &[i64]) -> Self {
        let value = AttributeProto { ints: ints.into(), ..Default::default() };
        self.attribute(name, AttributeType::Ints, value)
    }

    pub fn float(self, name: &str, f: f32) -> Self {
        self.attribute(name, AttributeType::Float, AttributeProto { f, ..Default::default() })
    }

    pub fn text(self, name: &str, text: &str) -> Self {
        let value = AttributeProto { s: text.into(), ..Default::default() };
        self.attribute(name, AttributeType::String, value)
    }

    pub fn outputs(mut self, names: &[&str]) -> Self {
        self.graph.output = names.iter().map(|name| declare(name, DataType::Float, &[])).collect();
        self
    }

    /// The model, whose output is by default that of the last node.
    pub fn proto(&self) -> ModelProto {
        let mut graph = self.graph.clone();
        if graph.output.is_empty() {
            graph.output.push(declare(&graph.node.last().unwrap().output[0], DataType::Float, &[]));
        }
        let opset = OperatorSetIdProto { domain: String::new(), version: self.opset };
        ModelProto { graph: Some(graph), opset_import: vec![opset], ..Default::default() }
    }

    pub fn load(&self) -> Result<OnnxModel> {
        OnnxModel::from_bytes(&self.proto().encode_to_vec())
    }

    pub fn lower(&self) -> Result<Network> {
        lower(&self.load()?, "output")
    }

    pub fn run(&self, x: &[f64]) -> Vec<f64> {
        run(&self.lower().unwrap(), x)
    }

    pub fn error(&self) -> String {
        self.lower().unwrap_err().to_string()
    }
}

pub fn lower(model: &OnnxModel, layer: &str) -> Result<Network> {
    let shape: Vec<_> = model.input_shape().into_iter().map(|axis| axis.unwrap_or(2)).collect();
    model.lower(&shape, &[layer.into()])
}

pub fn run(network: &Network, x: &[f64]) -> Vec<f64> {
    network.graph.evaluate(x, network.layers[0].1, Precision::Float64).unwrap()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-12 * b.abs().max(1e-3);
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(is_close);
    assert!(agree, "{found:?} is not {expected:?}");
}

#[track_caller]
pub fn assert_says(message: impl ToString, part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "{message:?} does not say {part:?}");
}
