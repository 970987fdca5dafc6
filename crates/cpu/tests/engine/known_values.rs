//! Derivatives that other tools get wrong.

use pullback_cpu::Evaluate;
use pullback_graph::Precision::{Float32, Float64};
use pullback_graph::{Comparison, Function, Graph, Tensor};

use crate::taylor;

#[test]
fn layer_norm_has_the_right_second_derivative() {
    let mut graph = Graph::new(&[2]).unwrap();
    let normalised = graph.standardise(Graph::INPUT, 0, 0.25).unwrap();
    let weights = graph.constant(Tensor::new(&[2], vec![1.0, 2.0]).unwrap()).unwrap();
    let sum = graph.matmul(normalised, weights).unwrap();
    let [_, _, second] = graph.along(&[0.7, 0.0], &[1.0, 0.0], sum).unwrap();
    assert!((second[0] - 0.774914207959094).abs() < 1e-14);
}

#[test]
fn softplus_is_exact_at_zero_and_finite_at_the_ends() {
    for precision in [Float32, Float64] {
        let jets = taylor(Function::Softplus, &[0.0, 800.0, -800.0], precision);
        assert_eq!(jets[0][1..], [0.5, 0.25]);
        assert_eq!(jets[1..], [[800.0, 1.0, 0.0], [0.0; 3]]);
    }
}

#[test]
fn saturated_tanh_keeps_its_slope() {
    let slope = taylor(Function::Tanh, &[25.0], Float64)[0][1];
    assert!((slope / 7.714999391855671e-22 - 1.0).abs() < 1e-14);
}

#[test]
fn whole_powers_are_exact_at_and_below_zero() {
    assert_eq!(
        taylor(Function::Power(3.0), &[-2.0, 0.0], Float64),
        [[-8.0, 12.0, -12.0], [0.0; 3]]
    );
    assert_eq!(
        taylor(Function::Power(2.0), &[-2.0, 0.0], Float64),
        [[4.0, -4.0, 2.0], [0.0, 0.0, 2.0]]
    );
}

#[test]
fn a_nan_in_the_branch_not_taken_stays_there() {
    let mut graph = Graph::new(&[1]).unwrap();
    let zero = graph.scalar(0.0).unwrap();
    let positive = graph.compare(Comparison::Greater, Graph::INPUT, zero).unwrap();
    let root = graph.map(Function::Sqrt, Graph::INPUT).unwrap();
    let chosen = graph.select(positive, root, Graph::INPUT, false).unwrap();
    assert_eq!(graph.along(&[-4.0], &[1.0], chosen).unwrap().concat(), [-4.0, 1.0, 0.0]);
    assert!(graph[chosen].kinked);
}

#[test]
fn a_masked_and_confident_softmax_keeps_its_tiny_derivatives() {
    let mut graph = Graph::new(&[3]).unwrap();
    let mask =
        graph.constant(Tensor::new(&[3], vec![0.0, 0.0, f64::NEG_INFINITY]).unwrap()).unwrap();
    let scores = graph.add(Graph::INPUT, mask).unwrap();
    let softmax = graph.softmax(scores, 0).unwrap();
    let [value, first, second] = graph.along(&[60.0, 0.0, 1.0], &[1.0, 0.0, 1.0], softmax).unwrap();
    assert_eq!([value[2], first[2], second[2]], [0.0; 3]);
    assert!((first[0] / (-60.0_f64).exp() - 1.0).abs() < 1e-14);
    assert!((second[0] / (-60.0_f64).exp() + 1.0).abs() < 1e-14);
    assert!(!graph[softmax].kinked);
}
