//! The graph that computes only what varies and is read, against the whole one.

use proptest::prelude::*;
use pullback_cpu::{Evaluate, Program};
use pullback_graph::{Function, Graph, NodeId, Result, Sparing, Streams, Tensor};

use crate::builder::Builder;
use crate::rules::seeded;

const STREAMS: Streams = Streams { coordinates: 2, second_order: true };

/// The smaller graph, once its jets have been found to be the whole one's at two other points.
fn spared(graph: &Graph, output: NodeId) -> Result<(Graph, NodeId)> {
    let outputs = [output];
    let sparing = Sparing::new(graph, &outputs, &|id| graph.computed(id))?;
    let value = |id| Tensor::new(graph.shape(id), graph.jets(&[0.9, 0.1], id, Streams::VALUE)?);
    let (small, taps) =
        sparing.apply(sparing.partly_fixed().into_iter().map(value).collect::<Result<_>>()?)?;
    let points = [0.3, -0.8, -0.5, 0.45];
    let (ours, whole) =
        (small.jets(&points, taps[0], STREAMS)?, graph.jets(&points, output, STREAMS)?);
    let size = whole.iter().fold(1.0, |size, x| x.abs().max(size));
    assert_eq!(small.shape(taps[0]), graph.shape(output));
    assert!(ours.iter().zip(whole).all(|(a, b)| (a - b).abs() < 1e-12 * size), "{graph:?}");
    Ok((small, taps[0]))
}

/// A tensor that varies only at some positions along an axis.
fn partly_varying(
    builder: &mut Builder,
    shape: [usize; 3],
    axis: usize,
    varied: [usize; 2],
) -> Result<NodeId> {
    let with =
        |len: usize| std::array::from_fn::<_, 3, _>(|n| if n == axis { len } else { shape[n] });
    let before = builder.constant(&with(varied[0]))?;
    let (middle, after) = (
        builder.jet(&with(varied[1] - varied[0]))?,
        builder.constant(&with(shape[axis] - varied[1]))?,
    );
    let parts = Vec::from_iter(
        [before, middle, after].into_iter().filter(|&x| builder.graph[x].size() > 0),
    );
    builder.graph.concat(&parts, axis)
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn nothing_that_varies_or_is_read_is_left_out(seed: u64) {
        let mut builder = Builder::new(2, seed).unwrap();
        let (shape, axis) = ([1 + builder.below(3), builder.length().min(8), builder.length().min(8)], builder.below(3));
        let start = builder.below(shape[axis]);
        let end = start + 1 + builder.below(shape[axis] - start);
        let mut x = partly_varying(&mut builder, shape, axis, [start, end]).unwrap();
        for _ in 0..4 {
            x = builder.step(x).unwrap();
        }
        let (axis, pick) = (builder.below(3), builder.below(100));
        let len = builder.graph.shape(x)[axis];
        let part = builder.graph.slice(x, axis, pick % len, 1, 1).unwrap();
        spared(&builder.graph, [x, part][pick % 2]).unwrap();
    }
}

const TOKENS: usize = 40;
const WIDTH: usize = 384;

/// Two blocks of attention in which the last three tokens vary. `hide` masks the scores.
fn decoder(hide: impl Fn(&mut Graph, NodeId) -> Result<NodeId>) -> Result<(Graph, NodeId)> {
    let mut builder = Builder::new(2, 0)?;
    let mut x = partly_varying(&mut builder, [1, TOKENS, WIDTH], 1, [TOKENS - 3, TOKENS])?;
    for _ in 0..2 {
        let (weights, graph) = (builder.constant(&[WIDTH, 3 * WIDTH])?, &mut builder.graph);
        let normal = graph.standardise(x, 2, 0.1)?;
        let all = graph.matmul(normal, weights)?;
        let all = graph.scale(all, 0.05)?;
        let all = graph.reshape(all, &[TOKENS, 3, 2, WIDTH / 2])?;
        let mut part =
            |n, axes: &[usize]| graph.index(all, 1, n).and_then(|x| graph.transpose(x, axes));
        let (q, k, v) = (part(0, &[1, 0, 2])?, part(1, &[1, 2, 0])?, part(2, &[1, 0, 2])?);
        let scores = graph.matmul(q, k)?;
        let scores = hide(graph, scores)?;
        let shares = graph.softmax(scores, 2)?;
        let mixed = graph.matmul(shares, v)?;
        let mixed = graph.transpose(mixed, &[1, 0, 2])?;
        let mixed = graph.reshape(mixed, &[1, TOKENS, WIDTH])?;
        let bent = graph.map(Function::Gelu, mixed)?;
        x = graph.add(x, bent)?;
    }
    let last = builder.graph.index(x, 1, TOKENS - 1)?;
    Ok((builder.graph, last))
}

fn triangle(graph: &mut Graph, seen: f64, hidden: f64) -> Result<NodeId> {
    let entry = |at: usize| if at % TOKENS <= at / TOKENS { seen } else { hidden };
    graph.constant(Tensor::new(&[TOKENS, TOKENS], Vec::from_iter((0..TOKENS * TOKENS).map(entry)))?)
}

#[test]
fn causal_masks_are_seen_through_however_they_are_spelt() -> Result<()> {
    for lowest in [f64::NEG_INFINITY, f32::MIN.into()] {
        let added = decoder(|graph, scores| {
            triangle(graph, 0.0, lowest).and_then(|mask| graph.add(scores, mask))
        })?;
        let chosen = decoder(|graph, scores| {
            let (mask, lowest) = (triangle(graph, 1.0, 0.0)?, graph.scalar(lowest)?);
            graph.select(mask, scores, lowest, false)
        })?;
        for (graph, last) in [added, chosen] {
            let (small, tap) = spared(&graph, last)?;
            assert!(
                small.multiply_adds(&[tap]) < 3.1 / TOKENS as f64 * graph.multiply_adds(&[last])
            );
            assert!(Program::new(&small, &[tap], STREAMS, 64)?.block() > 1);
        }
    }
    Ok(())
}

#[test]
fn a_mask_that_leaks_spares_no_token() -> Result<()> {
    let (graph, last) = decoder(|graph, scores| {
        triangle(graph, 0.0, -9.0).and_then(|mask| graph.add(scores, mask))
    })?;
    let (small, tap) = spared(&graph, last)?;
    assert!(small.multiply_adds(&[tap]) > 0.4 * graph.multiply_adds(&[last]));
    Ok(())
}
