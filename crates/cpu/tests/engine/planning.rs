//! Graphs that are large enough for the planner to cut up.

use half::{bf16, f16};
use pullback_cpu::{Evaluate, Program};
use pullback_graph::{
    Convolution, Function, Graph, NodeId, Precision, Result, Streams, Tensor, Values,
};

use crate::builder::Builder;
use crate::rules::disagreement;

const SURFACE: Streams = Streams { coordinates: 2, second_order: true };

#[test]
fn deep_products_match_the_oracle_in_any_block() -> Result<()> {
    let mut builder = Builder::new(2, 1)?;
    let (x, weights) = (builder.jet(&[2001])?, builder.constant(&[2001, 403])?);
    let (y, graph) = (builder.graph.matmul(x, weights)?, &builder.graph);
    let points: Vec<_> = (0..80).map(|n| f64::from(n).sin()).collect();
    assert!(disagreement(graph, y, &points, SURFACE) < 1e-13);

    let block = |points| Program::new(graph, &[y], SURFACE, points).map(|program| program.block());
    assert!(block(1)? < block(40)?);
    assert!(graph.jets(&points, y, SURFACE)?.ends_with(&graph.jets(&points[78..], y, SURFACE)?));
    Ok(())
}

/// Two stacks of three rows of jets, each times its own matrix of large weights.
fn stacked_product(weights: Values, is_turned: bool, of: Precision) -> Result<(Graph, NodeId)> {
    let mut builder = Builder::new(2, 4)?;
    let (x, mut graph) = (builder.jet(&[2, 3, 1001])?, builder.graph);
    let (shape, order) =
        if is_turned { ([2, 803, 1001], [0, 2, 1]) } else { ([2, 1001, 803], [0, 1, 2]) };
    let weights = graph.constant(Tensor::new(&shape, weights)?)?;
    let (x, weights) = (graph.round_to(of, x)?, graph.transpose(weights, &order)?);
    let y = graph.matmul(x, weights)?;
    Ok((graph, y))
}

#[test]
fn weights_of_any_type_give_the_same_bits_in_place_as_packed() -> Result<()> {
    let numbers = || (0..2 * 1001 * 803).map(|n| (n as f32).sin());
    let cases: [(Values, _, _); 4] = [
        (Vec::from_iter(numbers().map(bf16::from_f32)).into(), true, Precision::Float32),
        (Vec::from_iter(numbers().map(f16::from_f32)).into(), false, Precision::Float32),
        (Vec::from_iter(numbers()).into(), true, Precision::Float64),
        (Vec::from_iter(numbers().map(f64::from)).into(), false, Precision::Float64),
    ];
    let points = [0.3, -0.6, 0.1, 0.9, -0.2, 0.5];
    for (weights, is_turned, precision) in cases {
        let (graph, y) = stacked_product(weights, is_turned, precision)?;
        let jets = |program: Program| program.collect(&points, graph[y].size());
        let in_place = Program::once(&graph, &[y], SURFACE, 3)?;
        let small = Program::new(&graph, &[y], SURFACE, 3)?;
        // Only the first needs room to convert weights in.
        assert_ne!(in_place.workspace_bytes(), small.workspace_bytes());
        let packed = jets(Program::new(&graph, &[y], SURFACE, 1000)?)?;
        assert!(jets(in_place)? == packed && jets(small)? == packed);
    }
    Ok(())
}

#[test]
fn second_derivatives_behind_relu_are_zero_for_whatever_reads_them() -> Result<()> {
    let mut builder = Builder::new(2, 5)?;
    let [first, second] = [builder.constant(&[2, 37])?, builder.constant(&[37, 37])?];
    // Memory that held second derivatives is then handed to nodes that have none.
    let (bent, mut graph) = (builder.jet(&[1, 37])?, builder.graph);
    let (bent, x) = (graph.sum(bent, 1)?, graph.reshape(Graph::INPUT, &[1, 2])?);
    let hidden = graph.matmul(x, first)?;
    let hidden = graph.map(Function::Relu, hidden)?;
    let flat = graph.matmul(hidden, second)?;
    let (square, joined) = (graph.mul(flat, flat)?, graph.concat(&[flat, bent], 1)?);
    assert_eq!(
        [flat, square, joined].map(|x| graph.piecewise_affine()[x.index()]),
        [true, false, false]
    );
    for node in [flat, square, joined] {
        assert!(disagreement(&graph, node, &[0.3, -0.6, 0.8, 0.1], SURFACE) < 1e-13);
    }
    Ok(())
}

#[test]
fn deep_products_of_two_jets_match_the_oracle() -> Result<()> {
    let mut builder = Builder::new(2, 2)?;
    let (a, b) = (builder.jet(&[3, 2500])?, builder.jet(&[2500, 101])?);
    let product = builder.graph.matmul(a, b)?;
    assert!(disagreement(&builder.graph, product, &[0.3, -0.6], SURFACE) < 1e-13);
    Ok(())
}

#[test]
fn a_convolution_of_computed_constants_is_folded() -> Result<()> {
    let mut graph = Graph::new(&[1])?;
    let squares = graph.constant(Tensor::new(&[1, 1, 1, 2], vec![4.0, 9.0])?)?;
    let roots = graph.map(Function::Sqrt, squares)?;
    let how = Convolution { strides: [1, 1], dilations: [1, 1], padding: [(0, 0); 2], groups: 1 };
    let (mixed, own) = (graph.conv(squares, roots, how)?, graph.conv(roots, roots, how)?);
    assert_eq!(graph.constant_value(mixed)?.to_vec(), [35.0]);
    assert_eq!(graph.constant_value(own)?.to_vec(), [13.0]);
    Ok(())
}

#[test]
fn a_lookup_in_a_table_and_a_product_with_it_are_folded() -> Result<()> {
    let mut graph = Graph::new(&[1])?;
    let numbers = Vec::from_iter((0..200 * 100).map(|n| f16::from_f32((n % 7) as f32)));
    let table = graph.constant(Tensor::new(&[200, 100], numbers)?)?;
    let (rows, turned) = (graph.slice(table, 0, 3, 50, 2)?, graph.transpose(table, &[1, 0])?);
    for node in [rows, graph.matmul(rows, turned)?] {
        assert_eq!(graph.computed(node)?.to_vec(), graph.constant_value(node)?.to_vec());
    }
    Ok(())
}

/// Masked attention with two heads, and the weights that it gives the tokens.
fn attention(tokens: usize) -> Result<(Graph, NodeId, NodeId)> {
    let (mut builder, shape) = (Builder::new(2, 3)?, [1, 2, tokens, 4]);
    let (queries, keys, values) =
        (builder.jet(&shape)?, builder.jet(&shape)?, builder.jet(&shape)?);
    let (bias, mut graph) = (builder.constant(&[tokens, tokens])?, builder.graph);
    let (bias, keys) = (graph.map(Function::Tanh, bias)?, graph.transpose(keys, &[0, 1, 3, 2])?);
    let scores = graph.matmul(queries, keys)?;
    let scores = graph.add(scores, bias)?;
    let weights = graph.softmax(scores, 3)?;
    let by_head = graph.reshape(weights, &[2, tokens, tokens])?;
    let mixed = graph.matmul(by_head, values)?;
    Ok((graph, mixed, weights))
}

#[test]
fn long_attention_matches_the_oracle_and_never_holds_all_scores() -> Result<()> {
    let (graph, mixed, weights) = attention(401)?;
    assert!(disagreement(&graph, mixed, &[0.3, -0.6], SURFACE) < 1e-13);

    let scores = graph[weights].size() * SURFACE.count() * size_of::<f64>();
    let memory = |taps| Program::new(&graph, taps, SURFACE, 1).map(|plan| plan.workspace_bytes());
    let (alone, both) = ([mixed], [weights, mixed]);
    assert!(memory(&alone)? < scores / 4);
    assert!(memory(&both)? >= scores);
    Ok(())
}
