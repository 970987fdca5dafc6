//! Damaged models give errors, and never a panic.

use prost::Message;
use pullback_onnx::OnnxModel;
use pullback_onnx::proto::{AttributeProto, GraphProto};
use rand::seq::{IndexedMutRandom, IndexedRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::sketch::*;

const ROUNDS: usize = 20_000;

const AWKWARD: [i64; 14] =
    [0, 1, 2, 3, 4, 5, -1, -2, -5, 1 << 28, 1 << 31, 1 << 40, i64::MAX, i64::MIN];

/// A valid use of each family of operators.
fn seeds() -> Vec<Sketch> {
    let base = |shape: &[i64]| {
        let sketch = Sketch::new(shape).reals("k", &[2; 4], &[0.5; 16]).reals("v", &[2], &[1., 2.]);
        sketch.integers("i", &[1]).integers("j", &[2]).integers("four", &[2, 2, 6, 6])
    };
    let image = |nodes| base(&[2, 2, 4, 4]).nodes(nodes);
    let whole = |nodes| base(&[1, 2, 2]).nodes(nodes);
    let sliding = |nodes| {
        let sketch = image(nodes).ints("kernel_shape", &[2, 2]).ints("pads", &[1; 4]);
        sketch.ints("strides", &[2, 1]).ints("dilations", &[1, 2])
    };
    let recurrent = |nodes, gates: i64| {
        let weights = vec![0.1; 4 * gates as usize];
        base(&[3, 2, 2]).reals("w", &[1, 2 * gates, 2], &weights).nodes(nodes).int("hidden_size", 2)
    };
    vec![
        sliding("y = Conv x k v").int("group", 1),
        sliding("y = ConvTranspose x k v").int("group", 1).ints("output_shape", &[7, 5]),
        sliding("y = MaxPool x").int("ceil_mode", 1),
        sliding("y = AveragePool x").int("count_include_pad", 1),
        image("y = Resize x _ _ four").text("mode", "cubic").int("antialias", 1),
        image("y = Pad x two _ j").integers("two", &[1, 2]).text("mode", "reflect"),
        image("n = BatchNormalization x v v v v; y = GroupNormalization n v v")
            .int("num_groups", 2),
        image("d = SpaceToDepth x")
            .int("blocksize", 2)
            .nodes("y = DepthToSpace d")
            .int("blocksize", 2),
        image("s = Shape x; r = Reshape x s; e = Expand r s; y = Tile e four"),
        image("s = Slice x i j j i; u = Unsqueeze s j; q = Squeeze u j; y = Flatten q")
            .int("axis", 1),
        image("a b = Split x").int("axis", 1).nodes("y = Concat b a").int("axis", 2),
        image("s = SplitToSequence x").int("axis", 2).nodes("y = SequenceAt s i"),
        image("m = ReduceMax x j; s = Sub x m; e = Exp s; t = ReduceSum e j; y = Div e t"),
        image("p = ReduceProd x j; c = CumSum p i; t = Trilu c i; y = Softmax t").int("axis", 1),
        image("m = Greater x 20; s = Softplus x; w = Where m x s; p = Pow w 2; y = Clip p 0 6"),
        image("y = Attention x x x").int("is_causal", 1).int("left_window_size", 1),
        image("t = Transpose x").ints("perm", &[0, 1, 3, 2]).nodes("y = MatMul x t"),
        whole("y = Einsum x x").text("equation", "...ij,...jk"),
        whole("y = RotaryEmbedding x c c").reals("c", &[1, 2, 1], &[1., 0.]).int("num_heads", 1),
        whole("s = ScatterND x at v; g = GatherND s at; y = Gather g i").integers("at", &[0, 1]),
        whole("f = Flatten x; n = LayerNormalization f 1; y = Gemm n n 1").int("transB", 1),
        base(&[1, 1, 4, 4]).nodes("y = Conv x x").ints("pads", &[1; 4]).int("group", 1),
        image("u = Unsqueeze x j; w = Unsqueeze k j; y = Conv u w v"),
        image("t p = TopK x j; g = GatherElements x p")
            .int("axis", 3)
            .nodes("y = ScatterElements x p g")
            .int("axis", 3),
        whole("a = ArgMax x; m = Mod a j; y = Gather x m").int("axis", 2),
        whole("y = ScatterND x at v").text("reduction", "mul").integers("at", &[0, 1]),
        whole("y = DFT x j").int("inverse", 1).int("onesided", 1),
        whole("w = HannWindow j; y = STFT x i w").int("onesided", 0),
        with_body(whole("e y = Loop j _ x"), &["n", "on", "h"], &["on", "next", "h"]),
        with_body(whole("e y = Scan v x").int("num_scan_inputs", 1), &["s", "h"], &["s", "next"]),
        recurrent("y h = GRU x w w", 3),
        recurrent("y h c = LSTM x w w", 4),
    ]
}

/// The last node with a body that computes "next" from "h".
fn with_body(mut sketch: Sketch, inputs: &[&str], outputs: &[&str]) -> Sketch {
    let mut body = Sketch::new(&[]).nodes("next = Mul h v").outputs(outputs).graph;
    body.input = Sketch::new(&[]).outputs(inputs).graph.output;
    let attribute = AttributeProto { name: "body".into(), g: Some(body), ..Default::default() };
    sketch.last().attribute.push(attribute);
    sketch
}

fn mutate(graph: &mut GraphProto, donor: &GraphProto, rng: &mut ChaCha8Rng) -> Option<()> {
    let number = *AWKWARD.choose(rng)?;
    let (node, constant) = (graph.node.choose_mut(rng)?, graph.initializer.choose_mut(rng)?);
    match rng.random_range(0..9) {
        0 => node.op_type = donor.node.choose(rng)?.op_type.clone(),
        1 => *node.input.choose_mut(rng)? = constant.name.clone(),
        2 => node.input.push(["x", "", &constant.name].choose(rng)?.to_string()),
        3 => node.input.truncate(rng.random_range(0..3)),
        4 | 5 => {
            let attribute = node.attribute.choose_mut(rng)?;
            attribute.i = number;
            *attribute.ints.choose_mut(rng)? = number;
        }
        6 => *constant.int64_data.choose_mut(rng)? = number,
        7 if number == 0 => {
            *constant.dims.choose_mut(rng)? = 0;
            (constant.int64_data, constant.double_data) = (Vec::new(), Vec::new());
        }
        7 => constant.dims.insert(0, 1),
        _ => {
            let axes =
                &mut graph.input[0].r#type.as_mut()?.tensor_type.as_mut()?.shape.as_mut()?.dim;
            axes.choose_mut(rng)?.dim_value = Some(number);
            axes.truncate(rng.random_range(0..12));
        }
    }
    Some(())
}

#[test]
fn mutated_models_never_panic() {
    let (seeds, mut rng) = (seeds(), ChaCha8Rng::seed_from_u64(1));
    seeds.iter().for_each(|seed| drop(seed.lower().unwrap()));
    let mut lowered = 0;
    for _ in 0..ROUNDS {
        let mut sketch = seeds.choose(&mut rng).unwrap().clone();
        for _ in 0..rng.random_range(1..5) {
            mutate(&mut sketch.graph, &seeds.choose(&mut rng).unwrap().graph, &mut rng);
        }
        let mut bytes = sketch.proto().encode_to_vec();
        if rng.random_bool(0.2) {
            *bytes.choose_mut(&mut rng).unwrap() = rng.random();
        }
        let network = OnnxModel::from_bytes(&bytes).and_then(|model| lower(&model, "output"));
        lowered += usize::from(network.is_ok());
    }
    assert!((ROUNDS / 10..ROUNDS * 9 / 10).contains(&lowered), "{lowered} models were lowered");
}
