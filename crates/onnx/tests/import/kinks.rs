//! Functions that are written out in parts, and which switches are kinks.

use pullback_cpu::Evaluate;
use pullback_graph::{Function, Op};

use crate::sketch::*;

fn sketch(nodes: &str) -> Sketch {
    Sketch::new(&[1, 2]).integers("last", &[-1]).reals("mask", &[2], &[1., 0.]).nodes(nodes)
}

fn is_kinked(nodes: &str) -> bool {
    let network = sketch(nodes).lower().unwrap();
    network.graph[network.layers[0].1].kinked
}

fn functions(nodes: &str) -> Vec<Function> {
    let graph = sketch(nodes).lower().unwrap().graph;
    let function = |op: &Op| if let Op::Map(function) = op { Some(*function) } else { None };
    graph.nodes().filter(|(_, node)| node.varies).filter_map(|(_, n)| function(&n.op)).collect()
}

const SOFTPLUS: &str =
    "a = Mul x 5; s = Softplus a; d = Div s 5; m = Greater a 20; y = Where m x d";
const ELU: &str = "e = Exp x; d = Sub e 1; m = Less x 0; y = Where m d x";
const SHIFTED: &str = "m = ReduceMax x last; s = Sub x m; e = Exp s; t = ReduceSum e last";

#[test]
fn written_out_activations_become_one_function() {
    let gelu = "a = Div x 1.4142135381; e = Erf a; p = Add e 1; h = Mul x p; y = Mul h 0.5";
    let gelu_tanh = "h = Mul 0.5 x; c = Pow x 3; d = Mul c 0.044715; s = Add x d; \
        a = Mul s 0.79788458347; t = Tanh a; p = Add t 1; y = Mul h p";
    type Exact = fn(f64) -> f64;
    let cases: [(&str, Function, Exact); 5] = [
        (gelu, Function::Gelu, |x| 0.5 * x * libm::erfc(-x / 2_f64.sqrt())),
        (gelu_tanh, Function::GeluTanh, |x| {
            x / (1. + (-(8. / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).exp())
        }),
        ("a = Mul x 2; s = Sigmoid a; y = Mul s x", Function::Silu, |x| x / (1. + (-2. * x).exp())),
        (SOFTPLUS, Function::Softplus, |x| (5. * x).exp().ln_1p() / 5.),
        (ELU, Function::Elu(1.), |x| if x < 0. { x.exp_m1() } else { x }),
    ];
    for (nodes, function, exact) in cases {
        assert_eq!(functions(nodes), [function]);
        assert_close(&sketch(nodes).run(&[-1.3, 0.8]), &[exact(-1.3), exact(0.8)]);
    }
}

#[test]
fn near_misses_are_left_as_written() {
    let nodes = "a = Div x 1.41; e = Erf a; p = Add e 1; y = Mul x p";
    assert_eq!(functions(nodes), [Function::Erf]);
    assert!(is_kinked(&SOFTPLUS.replace("20", "2")));
    assert!(is_kinked(&ELU.replace("Less x 0", "Less x 1")));
}

#[test]
fn seamless_switches_are_no_kinks() {
    for nodes in [SOFTPLUS, ELU, "y = Where mask x -inf", "n = IsNaN x; y = Where n 0 x"] {
        assert!(!is_kinked(nodes), "{nodes}");
    }
    let unit =
        "a = Abs x; q = Pow a 2; s = ReduceSum q last; n = Sqrt s; g = Clip n 1e-12; y = Div x g";
    assert!(!is_kinked(unit) && is_kinked(&unit.replace("1e-12", "0.5")));
    assert_close(&sketch(unit).run(&[-3., 4.]), &[-0.6, 0.8]);
    let x = [1_f64.ln(), 3_f64.ln()];
    let endings: [(&str, &[f64]); 4] = [
        ("y = Div e t", &[0.25, 0.75]),
        ("y = Softmax s", &[0.25, 0.75]),
        ("l = Log t; y = Sub s l", &[0.25_f64.ln(), 0.75_f64.ln()]),
        ("l = Log t; y = Add l m", &[4_f64.ln()]),
    ];
    for (ending, expected) in endings {
        let nodes = format!("{SHIFTED}; {ending}");
        assert!(!is_kinked(&nodes), "{ending}");
        assert_close(&sketch(&nodes).run(&x), expected);
    }
}

#[test]
fn real_switches_are_kinks() {
    let real = ["y = Max x 0", "y = Min x mask", "y = Clip x 0 6", "y = PRelu x mask", SHIFTED];
    let written = ["m = Greater x 0; y = Where m x 0", &ELU.replace("d = Sub e 1", "d = Sub 1 e")];
    for nodes in real.iter().chain(&written) {
        assert!(is_kinked(nodes), "{nodes}");
    }
}

#[test]
fn a_nan_in_the_other_branch_stays_out() {
    let network = sketch("r = Sqrt x; n = IsNaN r; y = Where n 0 r").lower().unwrap();
    let jet = network.graph.along(&[-1., 4.], &[1., 1.], network.layers[0].1).unwrap();
    assert_close(&jet.concat(), &[0., 2., 0., 0.25, 0., -1. / 32.]);
}
