//! The transformed graphs against the fused kernels, which the oracle has checked.

use proptest::prelude::*;
use pullback_cpu::Evaluate;
use pullback_graph::{Comparison, Error, Function, Graph, NodeId, Precision, Result, Streams};
use rand::RngExt;

use crate::builder::Builder;
use crate::rules::{convolution_cases, random_case, seeded, spline_case};

/// The largest difference, relative to the largest number.
fn difference(ours: &[f64], theirs: &[f64]) -> f64 {
    assert!(ours.len() == theirs.len() && ours.iter().all(|x| x.is_finite()));
    let size = theirs.iter().fold(1.0, |size, x| x.abs().max(size));
    ours.iter().zip(theirs).fold(0.0, |most, (a, b)| (a - b).abs().max(most)) / size
}

/// How far the values of the jet graph are from the kernels' jets.
fn jet_error(graph: &Graph, output: NodeId, points: &[f64], streams: Streams) -> Result<f64> {
    let (mut derived, jets) = graph.jet(&[output], streams)?;
    let mut columns = Vec::new();
    for &stream in &jets[0] {
        let stream = derived.or_zeros(stream, graph.shape(output))?;
        assert_eq!(derived.shape(stream), graph.shape(output));
        columns.push(derived.reshape(stream, &[graph[output].size(), 1])?);
    }
    let all = derived.concat(&columns, 1)?;
    let ours = derived.jets(points, all, Streams::VALUE)?;
    Ok(difference(&ours, &graph.jets(points, output, streams)?))
}

/// How far J·v and Jᵀ·w are from what the kernels' J gives.
fn linear_error(graph: &Graph, output: NodeId, point: &[f64]) -> Result<f64> {
    let (k, mut rng) = (point.len(), Builder::new(1, 0)?.rng);
    let [v, w] = [k, graph[output].size()].map(|len| {
        Vec::from_iter((0..len).map(|_| rng.random_range(-1.0..1.0) / (len as f64).sqrt()))
    });
    let jets = graph.jets(point, output, Streams { coordinates: k, second_order: false })?;
    let rows = || jets.chunks(1 + k).map(|jet| &jet[1..]);
    let forwards = Vec::from_iter(rows().map(|row| row.iter().zip(&v).map(|(j, v)| j * v).sum()));
    let backwards = Vec::from_iter((0..k).map(|i| rows().zip(&w).map(|(row, w)| row[i] * w).sum()));

    let (linear, pairs) = graph.linearize(&[output])?;
    let (reverse, cotangent) = linear.transposed(&[pairs[0][1]])?;
    let pushed = linear.jets(&[point, &v].concat(), pairs[0][1], Streams::VALUE)?;
    let pulled = reverse.jets(&[point, &w].concat(), cotangent, Streams::VALUE)?;
    Ok(difference(&pushed, &forwards).max(difference(&pulled, &backwards)))
}

/// How far a graph, folded as a constant, is from what the kernels compute.
fn folding_error(graph: &Graph, output: NodeId, point: &[f64]) -> Result<f64> {
    let mut fixed = Graph::new(&[1])?;
    let input = fixed.constant(pullback_graph::Tensor::new(&[point.len()], point.to_vec())?)?;
    let node = fixed.append(graph, input, &[output])?[0];
    let computed = graph.jets(point, output, Streams::VALUE)?;
    Ok(difference(&fixed.constant_value(node)?.to_vec(), &computed))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_jet_graph_is_the_kernels(seed: u64, k in 1_usize..=4, second_order: bool, single: bool) {
        let precision = if single { Precision::Float32 } else { Precision::Float64 };
        let (graph, output, points) = random_case(seed, k, precision).unwrap();
        let streams = Streams { coordinates: k, second_order };
        let error = jet_error(&graph, output, &points[..2 * k], streams).unwrap();
        prop_assert!(error < 200.0 * precision.epsilon(), "error {error} in {graph:?}");
    }

    #[test]
    fn tangents_and_cotangents_follow_the_jacobian(seed: u64, k in 1_usize..=4) {
        let (graph, output, points) = random_case(seed, k, Precision::Float64).unwrap();
        let error = linear_error(&graph, output, &points[..k]).unwrap();
        prop_assert!(error < 1e-13, "error {error} in {graph:?}");
    }

    #[test]
    fn a_folded_constant_is_what_the_kernels_compute(seed: u64) {
        let (graph, output, points) = random_case(seed, 2, Precision::Float64).unwrap();
        prop_assert!(folding_error(&graph, output, &points[..2]).unwrap() < 1e-13);
    }
}

#[test]
fn convolutions_and_splines_are_transformed() -> Result<()> {
    let convolutions = convolution_cases(Precision::Float64, false).into_iter();
    let splines = [true, false].map(|mirrored| spline_case(2, mirrored));
    for (graph, output) in convolutions.chain(splines) {
        let k = graph[Graph::INPUT].size();
        let (point, streams) = (&[0.3, -0.8][..k], Streams { coordinates: k, second_order: true });
        assert!(jet_error(&graph, output, point, streams)? < 1e-12);
        assert!(linear_error(&graph, output, point)? < 1e-12);
        assert!(folding_error(&graph, output, point)? < 1e-12);
    }
    Ok(())
}

#[test]
fn every_function_is_transformed() -> Result<()> {
    let streams = Streams { coordinates: 1, second_order: true };
    for (function, ..) in crate::functions::with_domains() {
        let mut graph = Graph::new(&[1])?;
        let y = graph.map(function, Graph::INPUT)?;
        for x in [-7.0, -3.0, -0.6, 0.0, 0.3, 1.0, 2.5, 30.0] {
            if graph.jets(&[x], y, streams)?.iter().all(|number| number.is_finite()) {
                assert!(jet_error(&graph, y, &[x], streams)? < 1e-14, "{function:?} at {x}");
                assert!(folding_error(&graph, y, &[x])? < 1e-14, "{function:?} at {x}");
            }
        }
    }
    Ok(())
}

#[test]
fn ties_are_broken_as_the_kernels_break_them() -> Result<()> {
    let mut graph = Graph::new(&[2])?;
    let [x, y] = [graph.slice(Graph::INPUT, 0, 0, 1, 1)?, graph.slice(Graph::INPUT, 0, 1, 1, 1)?];
    let (gap, zero) = (graph.sub(y, x)?, graph.scalar(0.0)?);
    let square = graph.mul(gap, gap)?;
    let all = graph.concat(&[y, x, y], 0)?;
    let mut outputs = vec![graph.max(all, 0)?];
    for switch in [gap, graph.scale(gap, -1.0)?, square] {
        for function in [Function::Relu, Function::Abs, Function::Sign, Function::Clip(0.0, 1.0)] {
            outputs.push(graph.map(function, switch)?);
        }
        for comparison in [Comparison::Greater, Comparison::GreaterOrEqual, Comparison::Equal] {
            let mask = graph.compare(comparison, switch, zero)?;
            outputs.push(graph.select(mask, x, y, false)?);
        }
    }
    let output = graph.concat(&outputs, 0)?;
    let streams = Streams { coordinates: 2, second_order: true };
    assert_eq!(jet_error(&graph, output, &[0.5, 0.5], streams)?, 0.0);
    Ok(())
}

#[test]
fn a_graph_that_is_not_linear_has_no_transpose() -> Result<()> {
    let mut graph = Graph::new(&[2])?;
    let square = graph.mul(Graph::INPUT, Graph::INPUT)?;
    assert_eq!(graph.transposed(&[square]), Err(Error::NotLinear));
    Ok(())
}
