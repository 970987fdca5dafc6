//! Graphs that are large enough for the planner to cut up.

use pullback_cpu::Evaluate;
use pullback_cpu::Program;
use pullback_graph::{Convolution, Function, Graph, NodeId, Result, Streams, Tensor};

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
