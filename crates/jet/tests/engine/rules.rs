//! Seeded random graphs of every primitive, against the oracle.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pullback_jet::{
    Comparison, Convolution, Function, Graph, NodeId, Precision, Result, Streams, Tensor,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::oracle::{self, Number};

struct Builder {
    graph: Graph,
    rng: ChaCha8Rng,
}

impl Builder {
    fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound)
    }

    /// Lengths on both sides of every vector width and tile height.
    fn length(&mut self) -> usize {
        [1, 2, 3, 5, 7, 8, 17, 35][self.below(8)]
    }

    fn constant(&mut self, shape: &[usize]) -> Result<NodeId> {
        let values: Vec<f64> =
            (0..shape.iter().product()).map(|_| self.rng.random_range(-1.0..1.0)).collect();
        self.graph.constant(Tensor::new(shape, values)?)
    }

    /// A curved function of the input.
    fn jet(&mut self, shape: &[usize]) -> Result<NodeId> {
        let weights = self.constant(&[self.graph[Graph::INPUT].size(), shape.iter().product()])?;
        let angles = self.graph.matmul(Graph::INPUT, weights)?;
        let waves = self.graph.map(Function::Sin, angles)?;
        self.graph.reshape(waves, shape)
    }

    fn constant_or_jet(&mut self, shape: &[usize]) -> Result<NodeId> {
        match self.below(3) {
            0 => self.constant(shape),
            1 => self.jet(shape),
            _ => {
                let reversed = self.constant(&shape.iter().rev().copied().collect::<Vec<_>>())?;
                self.graph.transpose(reversed, &(0..shape.len()).rev().collect::<Vec<_>>())
            }
        }
    }

    /// Something that broadcasts to a shape.
    fn partner(&mut self, shape: &[usize]) -> Result<NodeId> {
        let first = self.below(shape.len() + 1);
        let own: Vec<_> = shape[first..].iter().map(|&len| [1, len, len][self.below(3)]).collect();
        self.constant_or_jet(&own)
    }

    fn group(&mut self, len: usize) -> Vec<usize> {
        (0..=self.below(6)).map(|_| self.below(len)).collect()
    }

    /// A random operation on a tensor of three axes.
    fn step(&mut self, x: NodeId) -> Result<NodeId> {
        let (shape, axis) = (self.graph.shape(x).to_vec(), self.below(3));
        let (partner, len, pick) = (self.partner(&shape)?, shape[axis], self.below(60));
        let (new_len, batch) = (self.length(), [1, shape[0]][pick % 2]);
        let groups: Vec<_> = (0..new_len.min(7)).map(|_| self.group(len)).collect();
        let mut other_shape = shape.clone();
        other_shape[axis] = new_len.min(3);
        let other = self.constant_or_jet(&other_shape)?;
        let right = self.constant_or_jet(&[batch, shape[2], new_len])?;
        let left = self.constant_or_jet(&[batch, new_len, shape[1]])?;
        let (operation, graph) = (self.below(17), &mut self.graph);
        match operation {
            0 => graph.transpose(x, &[[2, 0, 1], [0, 2, 1], [1, 0, 2]][pick % 3]),
            1 => graph.slice(x, axis, len - 1, -2, len.div_ceil(2)),
            2 => graph.concat(&[other, x, other], axis),
            3 => graph.combine(&[(0.5, partner), (1.0, x), (-1.5, partner)]),
            4 => graph.add(x, partner),
            5 => graph.mix(
                x,
                axis,
                groups
                    .iter()
                    .map(|group| group.iter().map(|&i| (i, 0.3 - i as f64 / 50.0)))
                    .collect(),
            ),
            6 => graph.map([Function::Tanh, Function::Gelu, Function::Cos][pick % 3], x),
            7 => graph.mul(partner, x),
            8 => graph.mul(x, x),
            9 => graph.matmul(x, right),
            10 => graph.matmul(left, x),
            11 => {
                let mask = graph.compare(
                    [Comparison::Greater, Comparison::GreaterOrEqual][pick % 2],
                    x,
                    partner,
                )?;
                graph.select(mask, partner, x, false)
            }
            12 => graph.max_of_groups(x, axis, groups),
            13 => graph.softmax(x, axis),
            14 => graph.standardise(x, axis, 0.1),
            15 => graph.scale(x, -0.7),
            _ => {
                let bent = graph.map(Function::Tanh, x)?;
                graph.add(x, bent)
            }
        }
    }
}

/// A graph of a few steps, with some points to try.
fn random_case(seed: u64, k: usize, precision: Precision) -> Result<(Graph, NodeId, Vec<f64>)> {
    let mut builder = Builder { graph: Graph::new(&[k])?, rng: ChaCha8Rng::seed_from_u64(seed) };
    let shape = [1 + builder.below(2), builder.length(), builder.length()];
    let mut x = builder.jet(&shape)?;
    x = builder.graph.round_to(precision, x)?;
    for _ in 0..3 {
        x = builder.step(x)?;
    }
    // A product of two jets makes the planner take one point at a time, so both layouts are tried.
    if builder.below(2) == 0 {
        let norm = builder.graph.matmul(Graph::INPUT, Graph::INPUT)?;
        x = builder.graph.add(x, norm)?;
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

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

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

#[test]
fn convolutions_match_the_oracle() {
    let plain = Convolution { strides: [1, 1], dilations: [1, 1], padding: [(1, 1); 2], groups: 1 };
    // (channels, outputs, kernel, how): Winograd, strided, dilated, grouped, depthwise, pointwise.
    let cases = [
        (17, 19, [3, 3], plain),
        (16, 16, [3, 3], Convolution { padding: [(0, 0), (2, 0)], ..plain }),
        (3, 70, [5, 4], Convolution { strides: [2, 3], padding: [(2, 1), (0, 3)], ..plain }),
        (33, 5, [2, 3], Convolution { dilations: [3, 2], ..plain }),
        (6, 9, [3, 3], Convolution { groups: 3, ..plain }),
        (21, 21, [3, 5], Convolution { groups: 21, strides: [1, 2], ..plain }),
        (8, 8, [1, 1], Convolution { padding: [(0, 0); 2], ..plain }),
    ];
    for (seed, (channels, outputs, [height, width], how)) in cases.into_iter().enumerate() {
        for precision in [Precision::Float32, Precision::Float64] {
            let build = || -> Result<_> {
                let mut builder = Builder {
                    graph: Graph::new(&[1])?,
                    rng: ChaCha8Rng::seed_from_u64(seed as u64),
                };
                let image = builder.jet(&[2, channels, 9, 11])?;
                let weights = builder.constant(&[outputs, channels / how.groups, height, width])?;
                let (gain, mut graph) = (builder.constant(&[outputs, 1, 1])?, builder.graph);
                let image = graph.round_to(precision, image)?;
                let convolved = graph.conv(image, weights, how)?;
                let scaled = graph.mul(convolved, gain)?;
                Ok((graph.mean(scaled, 0)?, graph))
            };
            let (output, graph) = build().unwrap();
            let error = disagreement(
                &graph,
                output,
                &[0.3, -0.8],
                Streams { coordinates: 1, second_order: true },
            );
            assert!(error < 50.0 * precision.epsilon(), "case {seed}: {error}");
        }
    }
}

#[test]
fn splines_match_the_oracle() {
    for (k, mirrored) in [(2, true), (3, false)] {
        let mut builder =
            Builder { graph: Graph::new(&[k]).unwrap(), rng: ChaCha8Rng::seed_from_u64(7) };
        let (positions, spline) =
            (builder.jet(&[2, 40]).unwrap(), builder.constant(&[5, 4, 6]).unwrap());
        let mut graph = builder.graph;
        let positions = graph.scale(positions, 12.0).unwrap();
        let output =
            graph.sample(positions, graph.constant_value(spline).unwrap(), mirrored).unwrap();
        let error = disagreement(
            &graph,
            output,
            &[0.3, -0.8, 0.9][..k],
            Streams { coordinates: k, second_order: true },
        );
        assert!(error < 1e-12, "{error}");
    }
}

#[test]
fn a_constant_layer_has_no_derivatives() {
    let mut graph = Graph::new(&[1]).unwrap();
    let constant = graph.constant(Tensor::new(&[2], vec![4.0, 9.0]).unwrap()).unwrap();
    let roots = graph.map(Function::Sqrt, constant).unwrap();
    assert_eq!(graph.jet(&[0.5], &[1.0], roots).unwrap(), [[2.0, 3.0], [0.0; 2], [0.0; 2]]);
}
