//! Seeded random graphs of every primitive, against the oracle.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pullback_cpu::Evaluate;
use pullback_graph::{Convolution, Function, Graph, NodeId, Precision, Result, Streams, Tensor};
use rand::RngExt;

use crate::builder::Builder;
use crate::oracle::{self, Number};

/// A graph of a few steps, with some points to try.
pub fn random_case(seed: u64, k: usize, precision: Precision) -> Result<(Graph, NodeId, Vec<f64>)> {
    let mut builder = Builder::new(k, seed)?;
    let shape = [1 + builder.below(2), builder.length(), builder.length()];
    let mut x = builder.jet(&shape)?;
    x = builder.graph.round_to(precision, x)?;
    for _ in 0..3 {
        x = builder.step(x)?;
    }
    if builder.below(2) == 0 {
        x = builder.with_single_points(x)?;
    }
    let mut graph = Graph::new(&[k])?;
    let output = graph.append(&builder.graph, Graph::INPUT, &[x])?[0];
    Ok((graph, output, (0..19 * k).map(|_| builder.rng.random_range(-1.0..1.0)).collect()))
}

/// Compares every stream at the last point with the oracle, relative to the largest number.
pub fn disagreement(graph: &Graph, output: NodeId, points: &[f64], streams: Streams) -> f64 {
    let (k, units) = (streams.coordinates, graph[output].size());
    let jets = graph.jets(points, output, streams).unwrap();
    let (point, jets) =
        (&points[points.len() - k..], &jets[jets.len() - units * streams.count()..]);
    let (mut error, mut size) = (0.0_f64, 1.0_f64);
    for (i, j) in (0..k).flat_map(|j| (0..=j).map(move |i| (i, j))) {
        let seed = |n: usize| Number::new(point[n], f64::from(n == i), f64::from(n == j), 0.0);
        let exact = oracle::evaluate(graph, &(0..k).map(seed).collect::<Vec<_>>(), output);
        for (ours, exact) in jets.chunks(streams.count()).zip(exact) {
            let second = streams.second_order.then(|| (streams.second(i, j), exact.eps1eps2));
            for (stream, exact) in
                [(0, exact.re), (streams.first(i), exact.eps1)].into_iter().chain(second)
            {
                assert!(ours[stream].is_finite());
                (error, size) = (error.max((ours[stream] - exact).abs()), size.max(exact.abs()));
            }
        }
    }
    error / size
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn random_graphs_match_the_oracle(seed: u64, k in 1_usize..=4, second_order: bool, single: bool) {
        let precision = if single { Precision::Float32 } else { Precision::Float64 };
        let (graph, output, points) = random_case(seed, k, precision).unwrap();
        let error = disagreement(&graph, output, &points, Streams { coordinates: k, second_order });
        prop_assert!(error < 200.0 * precision.epsilon(), "error {error} in {graph:?}");
    }

    #[test]
    fn a_point_does_not_depend_on_its_block(seed: u64) {
        let (graph, output, points) = random_case(seed, 2, Precision::Float64).unwrap();
        let streams = Streams { coordinates: 2, second_order: true };
        let together = graph.jets(&points, output, streams).unwrap();
        let alone = graph.jets(&points[points.len() - 2..], output, streams).unwrap();
        prop_assert!(together.ends_with(&alone));
    }
}

pub fn convolution_cases(precision: Precision, single_points: bool) -> Vec<(Graph, NodeId)> {
    let plain = Convolution { strides: [1, 1], dilations: [1, 1], padding: [(1, 1); 2], groups: 1 };
    // (channels, outputs, kernel, how): Winograd, strided, dilated, grouped, depthwise, pointwise.
    let cases = [
        (17, 19, [3, 3], plain),
        (16, 16, [3, 3], Convolution { padding: [(0, 0), (2, 0)], ..plain }),
        (3, 70, [5, 4], Convolution { strides: [2, 3], padding: [(2, 1), (0, 3)], ..plain }),
        (33, 5, [2, 3], Convolution { dilations: [3, 2], ..plain }),
        (6, 9, [3, 3], Convolution { groups: 3, ..plain }),
        (21, 21, [3, 5], Convolution { groups: 21, strides: [1, 2], ..plain }),
        (
            40,
            40,
            [3, 3],
            Convolution { groups: 40, dilations: [2, 7], padding: [(5, 0), (2, 3)], ..plain },
        ),
        (8, 8, [1, 1], Convolution { padding: [(0, 0); 2], ..plain }),
        (2, 3, [2, 2], Convolution { padding: [(0, 0); 2], ..plain }),
    ];
    let build =
        |(seed, (channels, outputs, [height, width], how)): (u64, (_, _, [_; 2], Convolution))| {
            let mut builder = Builder::new(1, seed)?;
            let image = builder.jet(&[2, channels, 9, 11])?;
            let weights = builder.constant(&[outputs, channels / how.groups, height, width])?;
            let image = if single_points { builder.with_single_points(image)? } else { image };
            let (gain, mut graph) = (builder.constant(&[outputs, 1, 1])?, builder.graph);
            let image = graph.round_to(precision, image)?;
            let convolved = graph.conv(image, weights, how)?;
            let scaled = graph.mul(convolved, gain)?;
            let output = graph.mean(scaled, 0)?;
            Ok((graph, output))
        };
    (0..).zip(cases).map(build).collect::<Result<_>>().unwrap()
}

#[test]
fn convolutions_match_the_oracle() {
    for precision in [Precision::Float32, Precision::Float64] {
        let cases = [false, true].map(|single_points| convolution_cases(precision, single_points));
        for (case, (graph, output)) in cases.concat().into_iter().enumerate() {
            let streams = Streams { coordinates: 1, second_order: true };
            let error = disagreement(&graph, output, &[0.3, -0.8], streams);
            assert!(error < 50.0 * precision.epsilon(), "case {case}: {error}");
        }
    }
}

pub fn spline_case(k: usize, mirrored: bool) -> (Graph, NodeId) {
    let mut builder = Builder::new(k, 7).unwrap();
    let (positions, spline) =
        (builder.jet(&[2, 40]).unwrap(), builder.constant(&[5, 4, 6]).unwrap());
    let mut graph = builder.graph;
    let positions = graph.scale(positions, 12.0).unwrap();
    let output = graph.sample(positions, graph.constant_value(spline).unwrap(), mirrored).unwrap();
    (graph, output)
}

#[test]
fn splines_match_the_oracle() {
    for (k, mirrored) in [(2, true), (3, false)] {
        let (graph, output) = spline_case(k, mirrored);
        let streams = Streams { coordinates: k, second_order: true };
        let error = disagreement(&graph, output, &[0.3, -0.8, 0.9][..k], streams);
        assert!(error < 1e-12, "{error}");
    }
}

#[test]
fn a_constant_layer_has_no_derivatives() {
    let mut graph = Graph::new(&[1]).unwrap();
    let constant = graph.constant(Tensor::new(&[2], vec![4.0, 9.0]).unwrap()).unwrap();
    let roots = graph.map(Function::Sqrt, constant).unwrap();
    assert_eq!(graph.along(&[0.5], &[1.0], roots).unwrap(), [[2.0, 3.0], [0.0; 2], [0.0; 2]]);
}

#[test]
fn a_tensor_may_be_joined_to_itself() -> Result<()> {
    for units in [3, 32, 64, 256] {
        let mut builder = Builder::new(2, 0)?;
        let part = builder.jet(&[units])?;
        let twice = builder.graph.concat(&[part, part], 0)?;
        let streams = Streams { coordinates: 2, second_order: true };
        assert!(disagreement(&builder.graph, twice, &[0.3, -0.8], streams) < 1e-14, "{units}");
    }
    Ok(())
}
