//! Writing a multi-layer perceptron as ONNX.

use prost::Message;
use pullback_graph::{Function, Precision, Tensor};

use crate::Result;
use crate::data::encode;
use crate::error::refusal;
use crate::proto::*;

/// The first opset with `Gelu`, and the file version that came with it.
const OPSET: i64 = 20;
const IR_VERSION: i64 = 9;
/// onnxruntime has these in single precision only, so they go between casts. The importer does not
/// round at a cast, and so reads the network exactly.
const SINGLE_ONLY: [&str; 4] = ["Elu", "Gelu", "LeakyRelu", "Softplus"];

/// The ONNX file of a classifier, from each layer's weights (inputs, outputs) and bias.
///
/// Its tensors are `input`, `hidden0`, …, `logit` and `output`, which is the sigmoid of one logit
/// or the softmax of several. The first axis is a batch of any length.
pub fn write_perceptron(layers: &[(Tensor, Tensor)], activation: Function) -> Result<Vec<u8>> {
    let (Some((first, _)), Some((_, last_bias))) = (layers.first(), layers.last()) else {
        return Err(refusal!("a perceptron needs at least one layer"));
    };
    let precision = first.precision();
    let mut graph = GraphProto { name: "perceptron".into(), ..GraphProto::default() };
    let mut current = "input".to_owned();
    for (index, (weights, bias)) in layers.iter().enumerate() {
        let names = [format!("weights{index}"), format!("bias{index}")];
        graph.initializer.extend([encode(&names[0], weights, None), encode(&names[1], bias, None)]);
        let is_last = index + 1 == layers.len();
        let linear = if is_last { "logit".into() } else { format!("linear{index}") };
        graph.node.push(node("Gemm", &[&current, &names[0], &names[1]], &linear));
        if !is_last {
            current = format!("hidden{index}");
            graph.node.extend(activate(activation, precision, &linear, &current)?);
        }
    }
    let squashing = if last_bias.len() == 1 { "Sigmoid" } else { "Softmax" };
    graph.node.push(node(squashing, &["logit"], "output"));
    graph.input.push(batch_of("input", first.shape().first().copied().unwrap_or(1), precision));
    graph.output.push(batch_of("output", last_bias.len(), precision));
    let model = ModelProto {
        functions: Vec::new(),
        ir_version: IR_VERSION,
        producer_name: "pullback".into(),
        graph: Some(graph),
        opset_import: vec![OperatorSetIdProto { domain: String::new(), version: OPSET }],
        metadata_props: Vec::new(),
    };
    Ok(model.encode_to_vec())
}

fn activate(
    function: Function,
    precision: Precision,
    x: &str,
    result: &str,
) -> Result<Vec<NodeProto>> {
    let (operator, alpha) = match function {
        Function::Tanh => ("Tanh", None),
        Function::Sigmoid => ("Sigmoid", None),
        Function::Relu => ("Relu", None),
        Function::Softplus => ("Softplus", None),
        Function::Gelu => ("Gelu", None),
        Function::Sin => ("Sin", None),
        Function::Elu(alpha) => ("Elu", Some(alpha)),
        Function::LeakyRelu(slope) => ("LeakyRelu", Some(slope)),
        Function::Silu => {
            let gate = format!("{result}.gate");
            return Ok(vec![node("Sigmoid", &[x], &gate), node("Mul", &[x, &gate], result)]);
        }
        other => return Err(refusal!("the activation {other:?} cannot be written as ONNX")),
    };
    let alpha = alpha.map(|alpha| AttributeProto {
        name: "alpha".into(),
        f: alpha as f32,
        r#type: AttributeType::Float.into(),
        ..AttributeProto::default()
    });
    let apply = |x: &str, result: &str| NodeProto {
        attribute: alpha.into_iter().collect(),
        ..node(operator, &[x], result)
    };
    if precision == Precision::Float32 || !SINGLE_ONLY.contains(&operator) {
        return Ok(vec![apply(x, result)]);
    }
    let [before, after] = ["before", "after"].map(|stage| format!("{result}.{stage}"));
    Ok(vec![
        cast(x, &before, Precision::Float32),
        apply(&before, &after),
        cast(&after, result, precision),
    ])
}

fn cast(x: &str, result: &str, precision: Precision) -> NodeProto {
    let to = AttributeProto {
        name: "to".into(),
        i: element_type(precision).into(),
        r#type: AttributeType::Int.into(),
        ..AttributeProto::default()
    };
    NodeProto { attribute: vec![to], ..node("Cast", &[x], result) }
}

fn node(operator: &str, inputs: &[&str], output: &str) -> NodeProto {
    NodeProto {
        input: inputs.iter().map(|&name| name.into()).collect(),
        output: vec![output.into()],
        op_type: operator.into(),
        ..NodeProto::default()
    }
}

fn batch_of(name: &str, width: usize, precision: Precision) -> ValueInfoProto {
    let dim = vec![
        Dimension { dim_value: None, dim_param: Some("batch".into()) },
        Dimension { dim_value: Some(width as i64), dim_param: None },
    ];
    let tensor = TensorTypeProto {
        elem_type: element_type(precision),
        shape: Some(TensorShapeProto { dim }),
    };
    ValueInfoProto { name: name.into(), r#type: Some(TypeProto { tensor_type: Some(tensor) }) }
}

fn element_type(precision: Precision) -> i32 {
    match precision {
        Precision::Float32 => DataType::Float.into(),
        Precision::Float64 => DataType::Double.into(),
    }
}
