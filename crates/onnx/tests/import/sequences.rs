//! Recurrent layers and attention.

use crate::sketch::*;
use pullback_cpu::Evaluate;

const X: [f64; 3] = [0.5, -1., 2.];

fn sigmoid(x: f64) -> f64 {
    1. / (1. + (-x).exp())
}

/// One unit over three steps, time-major. Gate i has the input weight i + 1 and the recurrent
/// weight 0.5, and each half of its bias is 0.1.
fn recurrent(operator: &str, gates: i64) -> Sketch {
    let count = gates as usize;
    Sketch::new(&[3, 2, 1])
        .reals("w", &[1, gates, 1], &[1., 2., 3., 4.][..count])
        .reals("r", &[1, gates, 1], &vec![0.5; count])
        .reals("b", &[1, 2 * gates], &vec![0.1; 2 * count])
        .nodes(&format!("y = {operator} x w r b"))
}

#[test]
fn an_rnn_can_run_backwards() {
    let model = recurrent("RNN", 1).text("direction", "reverse");
    assert_eq!(model.load().unwrap().input_shape(), [Some(3), Some(1)]);
    let step = |x: f64, h: f64| (x + 0.5 * h + 0.2).tanh();
    let last = step(X[2], 0.);
    assert_close(&model.run(&X), &[step(X[0], step(X[1], last)), step(X[1], last), last]);
}

#[test]
fn a_gru_resets_before_or_after_its_product() {
    for after in [false, true] {
        let mut h = 0.;
        let expected = X.map(|x| {
            let (update, reset) = (sigmoid(x + 0.5 * h + 0.2), sigmoid(2. * x + 0.5 * h + 0.2));
            let recalled = reset * 0.5 * h + if after { reset * 0.1 } else { 0.1 };
            h = (1. - update) * (3. * x + 0.1 + recalled).tanh() + update * h;
            h
        });
        let model = recurrent("GRU", 3).int("linear_before_reset", after.into());
        assert_close(&model.run(&X), &expected);
    }
}

#[test]
fn an_lstm_has_its_gates_in_the_standard_order() {
    let (mut h, mut cell) = (0., 0.);
    let expected = X.map(|x| {
        let [input, output, forget, new] = [1., 2., 3., 4.].map(|w| w * x + 0.5 * h + 0.2);
        cell = sigmoid(forget) * cell + sigmoid(input) * new.tanh();
        h = sigmoid(output) * cell.tanh();
        h
    });
    assert_close(&recurrent("LSTM", 4).run(&X), &expected);
}

#[test]
fn causal_attention_is_smooth_and_finite() {
    let model = Sketch::new(&[2, 1, 2, 1]).opset(23).nodes("y = Attention x x x");
    let network = model.int("is_causal", 1).lower().unwrap();
    let node = network.layers[0].1;
    assert!(!network.graph[node].kinked);
    // With the tokens (t, 1), the second gives 1 + (t − 1)·sigmoid(t − 1).
    let jet = network.graph.along(&[1., 1.], &[1., 0.], node).unwrap();
    assert_close(&jet.concat(), &[1., 1., 1., 0.5, 0., 0.5]);
}
