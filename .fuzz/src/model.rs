//! Any bytes are an ONNX model that can be lowered, planned and run, or an error.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use prost::Message;
use pullback_graph::Precision;
use pullback_onnx::OnnxModel;
use pullback_onnx::proto::ModelProto;

/// A few bytes can rightly ask for large tensors. Such models are lowered, and not run.
const MOST_ELEMENTS: usize = 1 << 14;

fuzz_target!(|bytes: &[u8]| {
    run(bytes);
});

fn run(bytes: &[u8]) -> Option<()> {
    let model = OnnxModel::from_bytes(bytes).ok()?;
    OnnxModel::from_bytes(&model.to_bytes()).expect("a model's own bytes can be read");
    let model = if bytes.len() % 4 == 0 { model } else { model.unbatched() };
    let shape: Vec<_> = model.input_shape().into_iter().map(|axis| axis.unwrap_or(2)).collect();
    model.layer_shapes(&shape);
    let network = model.lower(&shape, &["output".into()]).ok()?;
    let (graph, output) = (network.graph, network.layers[0].1);
    if graph.nodes().map(|(_, node)| node.size()).sum::<usize>() > MOST_ELEMENTS {
        return None;
    }
    let x: Vec<_> = (0..shape.iter().product()).map(|n: usize| (n as f64).sin()).collect();
    graph.evaluate(&x, output, Precision::Float32).ok()?;
    graph.jet(&x, &x, output).ok().map(drop)
}

// Most changes are made within one part, so that the lengths around it stay right.
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    match mutate_part(&data[..size], seed as usize).filter(|bytes| bytes.len() <= most) {
        Some(bytes) => {
            data[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        }
        None => fuzzer_mutate(data, size, most),
    }
});

fn mutate_part(bytes: &[u8], seed: usize) -> Option<Vec<u8>> {
    const AWKWARD: [i64; 12] = [0, 1, 2, 3, 7, -1, -2, -3, 1 << 31, 1 << 40, i64::MAX, i64::MIN];
    let mut model = ModelProto::decode(bytes).ok()?;
    let graph = model.graph.as_mut()?;
    let [choice, first, second, third] = [0, 8, 16, 24].map(|shift| (seed >> shift) & 255);
    let number = AWKWARD[third % AWKWARD.len()];
    let node = pick(&mut graph.node, first)?;
    match choice % 9 {
        0 => mutate(node)?,
        1 => mutate(pick(&mut node.attribute, second)?)?,
        2 => mutate(pick(&mut graph.initializer, second)?)?,
        3 => mutate(pick(&mut graph.input, second)?)?,
        4 => pick(&mut node.attribute, second)?.i = number,
        5 => *pick(&mut pick(&mut node.attribute, second)?.ints, first)? = number,
        6 => *pick(&mut node.input, third)? = pick(&mut graph.initializer, second)?.name.clone(),
        7 => {
            let constant = pick(&mut graph.initializer, second)?;
            let mut raw = constant.raw_data.to_vec();
            *pick(raw.as_chunks_mut().0, first)? = number.to_le_bytes();
            constant.raw_data = raw.into();
        }
        _ => return None,
    }
    Some(model.encode_to_vec())
}

fn pick<T>(items: &mut [T], choice: usize) -> Option<&mut T> {
    items.get_mut(choice.checked_rem(items.len())?)
}

fn mutate<T: Message + Default>(part: &mut T) -> Option<()> {
    let mut bytes = part.encode_to_vec();
    let (size, most) = (bytes.len(), bytes.len() + 16);
    bytes.resize(most, 0);
    let size = fuzzer_mutate(&mut bytes, size, most);
    T::decode(&bytes[..size]).ok().map(|changed| *part = changed)
}
