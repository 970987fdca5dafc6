//! Layer names and defaults.

use pullback_onnx::proto::StringStringEntryProto;

use crate::sketch::*;

fn defaults(sketch: &Sketch) -> Vec<String> {
    let model = sketch.load().unwrap();
    model.layers().iter().filter(|layer| layer.default).map(|layer| layer.name.clone()).collect()
}

fn base() -> Sketch {
    Sketch::new(&[-1, 2]).reals("w", &[2, 2], &[1., 2., 3., 4.])
}

/// A block, an activation that is called twice, and a head.
fn named(name: impl Fn(&mut Sketch, usize)) -> Sketch {
    let lines = ["a = MatMul x w", "b = Tanh a", "c = MatMul b w", "d = Tanh c", "e = MatMul d w"];
    let sketch = lines.iter().enumerate().fold(base(), |sketch, (index, line)| {
        let mut sketch = sketch.nodes(line);
        name(&mut sketch, index);
        sketch
    });
    sketch.nodes("y = Softmax e")
}

#[test]
fn both_pytorch_exporters_give_module_paths() {
    let older = named(|sketch, index| {
        let names = ["body/body.0/fc", "act", "body/body.1", "act_1", "head"];
        sketch.last().name = format!("/{}/Op", names[index]);
    });
    let newer = named(|sketch, index| {
        let scopes = ["body', 'body.0', 'body.0.fc", "act", "body', 'body.1", "act", "head"];
        let key = "pkg.torch.onnx.name_scopes".into();
        let value = format!("['', '{}', 'op']", scopes[index]);
        sketch.last().metadata_props.push(StringStringEntryProto { key, value });
    });
    for sketch in [older, newer] {
        assert_eq!(defaults(&sketch), ["input", "act", "act_1", "head", "output"]);
        let model = sketch.load().unwrap();
        for name in ["body.0.fc", "body.0", "a"] {
            assert_close(&run(&lower(&model, name).unwrap(), &[1., 1.]), &[4., 6.]);
        }
        let error = lower(&model, "body.0.fx").unwrap_err();
        assert_says(error.help().unwrap(), "did you mean \"body.0.fc\"?");
    }
}

#[test]
fn a_classifier_is_pruned_to_its_probabilities() {
    let nodes = "a = MatMul x w; s = Sigmoid a; h = Mul a s; z = MatMul h w; p = Sigmoid z; \
        q = Sub 1 p; both = Concat q p";
    let sketch = base().nodes(nodes).int("axis", 1).nodes("label = ArgMax both; y = ZipMap both");
    let sketch = sketch.outputs(&["label", "y"]);
    assert_eq!(defaults(&sketch), ["input", "hidden0", "logit", "output"]);
    assert_close(&sketch.run(&[0., 0.]), &[0.5; 4]);
    assert_eq!(
        sketch.load().unwrap().layers().iter().find(|l| l.tensor == "h").unwrap().name,
        "hidden0"
    );
}

#[test]
fn several_outputs_are_the_defaults_and_come_in_network_order() {
    let sketch = base().nodes("a = Tanh x; b = MatMul a w; c = Tanh b").outputs(&["c", "a"]);
    assert_eq!(defaults(&sketch), ["input", "a", "c"]);
    let wanted = ["output", "a", "input"].map(String::from);
    let network = sketch.load().unwrap().lower(&[2], &wanted).unwrap();
    let names: Vec<_> = network.layers.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["input", "a", "output"]);

    let mut unnamed = base().nodes("a = Tanh x; b = MatMul a w; c = MatMul a w");
    for (node, name) in unnamed.graph.node[1..].iter_mut().zip(["8", "9"]) {
        node.output = vec![name.into()];
    }
    assert_eq!(defaults(&unnamed.outputs(&["8", "9"])), ["input", "hidden0", "8", "9"]);
}

#[test]
fn a_deep_network_has_one_default_for_each_block() {
    let residual = |sketch: Sketch, block: usize| {
        let x = ["x", "y0", "y1"][block];
        let lines = [
            format!("a{block} = Conv {x} k"),
            format!("b{block} = Relu a{block}"),
            format!("c{block} = Conv b{block} k"),
            format!("d{block} = Add c{block} {x}"),
            format!("y{block} = Relu d{block}"),
        ];
        lines.iter().fold(sketch, |sketch, line| {
            let mut sketch = sketch.nodes(line);
            sketch.last().name = format!("/stage/stage.{block}/Op");
            sketch
        })
    };
    let mut sketch = (0..3).fold(Sketch::new(&[1, 1, 4]).reals("k", &[1, 1, 1], &[2.]), residual);
    assert_eq!(defaults(&sketch), ["input", "stage.0", "stage.1", "output"]);
    sketch.graph.node.iter_mut().for_each(|node| node.name.clear());
    let model = sketch.load().unwrap();
    let chosen = model.layers().iter().filter(|layer| layer.default).map(|layer| &layer.tensor);
    assert_eq!(chosen.collect::<Vec<_>>(), ["x", "y0", "y1", "y2"]);
}

#[test]
fn unsupported_operators_are_listed_together_and_only_if_needed() {
    let sketch = base().nodes("a = Tanh x; b = Det a; c = Hardmax b; y = Det c");
    assert_says(sketch.error(), "not supported: Det, Hardmax");
    let model = sketch.load().unwrap();
    assert!(lower(&model, "a").is_ok());
    assert_eq!(model.layer_shapes(&[2])[..3], [Some(vec![2]), Some(vec![2]), None]);
}
