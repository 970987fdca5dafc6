//! Ties, and what a graph knows of its switches.

use pullback_cpu::Evaluate;
use pullback_graph::{Breaks, Comparison, Function, Graph, NodeId, Precision, Result, Streams};

const SURFACE: Streams = Streams { coordinates: 2, second_order: true };

type Spelling = fn(&mut Graph, NodeId, NodeId) -> Result<NodeId>;

/// max(a, b), in four ways.
const MAXIMA: [Spelling; 4] = [
    |graph, a, b| {
        let is_larger = graph.compare(Comparison::Greater, a, b)?;
        graph.select(is_larger, a, b, false)
    },
    |graph, a, b| {
        let both = graph.concat(&[b, a], 0)?;
        graph.max(both, 0)
    },
    |graph, a, b| {
        let gap = graph.sub(b, a)?;
        let excess = graph.map(Function::Relu, gap)?;
        graph.add(a, excess)
    },
    |graph, a, b| {
        let gap = graph.sub(a, b)?;
        let size = graph.map(Function::Abs, gap)?;
        graph.combine(&[(0.5, a), (0.5, b), (0.5, size)])
    },
];

fn coordinates() -> Result<(Graph, NodeId, NodeId)> {
    let mut graph = Graph::new(&[2])?;
    let (x, y) = (graph.slice(Graph::INPUT, 0, 0, 1, 1)?, graph.slice(Graph::INPUT, 0, 1, 1, 1)?);
    Ok((graph, x, y))
}

#[test]
fn all_switches_take_one_side_of_a_tie() -> Result<()> {
    // max(a, b) + min(a, b) = a + b, however each is spelt.
    for (largest, smallest) in MAXIMA.iter().flat_map(|a| MAXIMA.iter().map(move |b| (a, b))) {
        let (mut graph, x, y) = coordinates()?;
        let (a, b) = (graph.mul(x, x)?, y);
        let negated = [graph.scale(a, -1.0)?, graph.scale(b, -1.0)?];
        let (high, low) =
            (largest(&mut graph, a, b)?, smallest(&mut graph, negated[0], negated[1])?);
        let sum = graph.sub(high, low)?;
        assert_eq!(graph.jets(&[2.0, 4.0], sum, SURFACE)?, [8.0, 4.0, 1.0, 2.0, 0.0, 0.0]);
    }
    Ok(())
}

#[test]
fn a_tie_with_no_slope_is_decided_by_the_bend() -> Result<()> {
    let (mut graph, x, _) = coordinates()?;
    let square = graph.mul(x, x)?;
    let size = graph.map(Function::Abs, square)?;
    assert_eq!(graph.jets(&[0.0, 0.0], size, SURFACE)?, [0.0, 0.0, 0.0, 2.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn branches_that_plainly_meet_make_no_jump() -> Result<()> {
    let (mut graph, x, y) = coordinates()?;
    let (zero, leak) = (graph.scalar(0.0)?, graph.scale(x, 0.1)?);
    let mask = graph.compare(Comparison::Greater, x, zero)?;
    let kinked =
        [MAXIMA[0](&mut graph, x, y)?, graph.select(mask, x, leak, false)?, graph.mul(mask, x)?];
    let jumpy =
        [graph.select(mask, x, y, false)?, graph.mul(mask, y)?, graph.map(Function::Round, x)?];
    assert_eq!(graph.breaks(&kinked, &[]), [Breaks { kinks: true, jumps: false }; 3]);
    assert_eq!(graph.breaks(&jumpy, &[]), [Breaks { kinks: false, jumps: true }; 3]);
    assert_eq!(graph.breaks(&jumpy[..2], &[mask]), [Breaks::default(); 2]);
    Ok(())
}

#[test]
fn a_float32_graph_can_be_appended_to_another() -> Result<()> {
    let mut graph = Graph::new(&[1])?;
    let x = graph.round_to(Precision::Float32, Graph::INPUT)?;
    let square = graph.mul(x, x)?;
    let fourth = graph.append(&graph.clone(), square, &[square])?[0];
    assert_eq!(graph.jets(&[3.0], fourth, Streams::VALUE)?, [81.0]);
    Ok(())
}
