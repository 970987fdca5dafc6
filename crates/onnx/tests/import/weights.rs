//! Named weights stay nodes of the graph, whatever their values.

use pullback_graph::{Graph, Network, Op, Rewrite, Tensor};

use crate::sketch::{Sketch, assert_close, assert_says, lower, run};

/// The network with other values in its named tensors, as a runner would have it.
fn rebound(network: &Network, values: &[(String, Tensor)]) -> Network {
    let mut graph = Graph::new(network.graph.shape(Graph::INPUT)).unwrap();
    let rule = |pass: &mut Rewrite<_>, id| match &network.graph[id].op {
        Op::Constant(old) => match values.iter().find(|new| Some(&*new.0) == old.name()) {
            Some(new) => pass.new.constant(new.1.clone()),
            None => pass.copy(id),
        },
        _ => pass.copy(id),
    };
    let output = network.layers[0].1;
    let output = Rewrite::new(&network.graph, &mut graph, [Graph::INPUT]).run(&[output], rule);
    Network { layers: vec![("output".into(), output.unwrap()[0])], graph }
}

#[test]
fn a_value_that_fits_a_pattern_is_not_built_in() {
    for (nodes, value) in [
        ("s = Mul x 0.7071067811865476; e = Erf s; g = Add e w; y = Mul x g", 1.0),
        ("y = PRelu x w", 1.0),
        ("y = Max x w", 0.0),
        ("y = Clip x w", 0.0),
        ("q = Div w 2; y = Mul x q", 2.0),
        ("q = Pow w 2; y = Mul x q", 2.0),
        ("y = BatchNormalization x w w w w", 1.0),
    ] {
        let sketch = |w| Sketch::new(&[1, 1, 2]).reals("w", &[1], &[w]).nodes(nodes);
        let (model, names) = (sketch(value).load().unwrap(), ["w".to_string()]);
        let named = model.with_named_weights(&names).unwrap();
        assert!(named.frozen_weights(&[1, 2], &["output".into()]).unwrap().is_empty());

        let new = [("w".to_string(), Tensor::new(&[1], vec![0.3]).unwrap())];
        let (x, network) = ([-0.8, 0.6], lower(&named, "output").unwrap());
        assert_close(&run(&rebound(&network, &new), &x), &sketch(0.3).run(&x));
        let replaced = model.with_weights(new).unwrap();
        assert_close(&run(&lower(&replaced, "output").unwrap(), &x), &sketch(0.3).run(&x));
    }
}

#[test]
fn an_exponent_and_an_index_are_frozen() {
    let sketch = Sketch::new(&[1, 2]).reals("p", &[], &[2.0]).integers("order", &[1, 0]);
    let model = sketch.nodes("h = Pow x p; y = Gather h order").int("axis", 1).load().unwrap();
    let names = ["order".to_string(), "p".to_string()];
    let named = model.with_named_weights(&names).unwrap();
    assert_eq!(named.frozen_weights(&[2], &["output".into()]).unwrap(), names);
    assert_says(model.with_named_weights(&["x".into()]).unwrap_err(), "no weight \"x\"");
}
