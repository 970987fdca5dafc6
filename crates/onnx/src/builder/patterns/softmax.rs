//! Softmax and its relatives, written out with a shift by the maximum that cancels.

use pullback_graph::{Function, Graph, NodeId, Op, Result, SparseRows};

/// The node, or the softmax, log-softmax or log-sum-exp that it completes.
pub(super) fn simplify(graph: &mut Graph, node: NodeId) -> Result<NodeId> {
    let &[a, b] = &graph[node].operands[..] else { return Ok(node) };
    match graph[node].op {
        // eˢ / Σeˢ
        Op::Mul => match argument(graph, b, Function::Reciprocal).and_then(|b| total(graph, b)) {
            Some(sum) if sum.powers == a && graph.shape(b) == graph.shape(sum.node) => {
                graph.softmax(sum.x, sum.axis)
            }
            _ => Ok(node),
        },
        // s − log Σeˢ
        Op::Combine(ref signs) if signs == &[1.0, -1.0] => match log_total(graph, b) {
            Some(sum) if sum.shifted == a && graph.shape(b) == graph.shape(sum.node) => {
                graph.log_softmax(sum.x, sum.axis)
            }
            _ => Ok(node),
        },
        // max x + log Σeˢ
        Op::Combine(ref signs) if signs == &[1.0, 1.0] && graph.shape(a) == graph.shape(b) => {
            let completes = |(max, log)| {
                log_total(graph, log).filter(|sum| maximum(graph, max) == Some((sum.x, sum.axis)))
            };
            let Some(sum) = completes((a, b)).or(completes((b, a))) else { return Ok(node) };
            let (result, shape) = (log_sum_exp(graph, sum.x, sum.axis)?, graph.shape(a).to_vec());
            graph.reshape(result, &shape)
        }
        _ => Ok(node),
    }
}

/// The x and the axis of x − max x.
pub(in crate::builder) fn unshifted(graph: &Graph, node: NodeId) -> Option<(NodeId, usize)> {
    let (Op::Combine(signs), &[x, max]) = (&graph[node].op, &graph[node].operands[..]) else {
        return None;
    };
    let keeps_axis = graph.shape(max) == graph.shape(graph.before_reshapes(max));
    maximum(graph, max).filter(|&(of, _)| of == x && keeps_axis && signs == &[1.0, -1.0])
}

/// log Σeˣ along an axis, from the parts of the graph's log-softmax, (x − max x) − log Σeˢ, whose
/// maximum is known to be no kink.
pub(in crate::builder) fn log_sum_exp(graph: &mut Graph, x: NodeId, axis: usize) -> Result<NodeId> {
    let log_softmax = graph.log_softmax(x, axis)?;
    let (shifted, log_total) = (graph[log_softmax].operands[0], graph[log_softmax].operands[1]);
    graph.add(graph[shifted].operands[1], log_total)
}

/// Σeˢ with s = x − max x, both along one axis.
struct Total {
    node: NodeId,
    powers: NodeId,
    shifted: NodeId,
    x: NodeId,
    axis: usize,
}

fn total(graph: &Graph, node: NodeId) -> Option<Total> {
    let node = graph.before_reshapes(node);
    let Op::Mix { axis, ref rows } = graph[node].op else { return None };
    let powers = graph[node].operands[0];
    let shifted = argument(graph, powers, Function::Exp)?;
    let (x, along) = unshifted(graph, shifted)?;
    let fits = along == axis && spans(rows, graph.shape(x)[axis]);
    fits.then_some(Total { node, powers, shifted, x, axis })
}

fn log_total(graph: &Graph, node: NodeId) -> Option<Total> {
    total(graph, argument(graph, graph.before_reshapes(node), Function::Log)?)
}

/// The x and the axis of max x.
fn maximum(graph: &Graph, node: NodeId) -> Option<(NodeId, usize)> {
    let node = &graph[graph.before_reshapes(node)];
    let Op::Max { axis, ref groups, .. } = node.op else { return None };
    spans(groups, graph.shape(node.operands[0])[axis]).then_some((node.operands[0], axis))
}

/// Whether there is one row, which takes each position once.
fn spans(rows: &SparseRows, len: usize) -> bool {
    rows.len() == 1 && {
        let (indices, weights) = rows.row(0);
        indices.iter().copied().eq(0..len) && weights.iter().all(|&weight| weight == 1.0)
    }
}

fn argument(graph: &Graph, node: NodeId, function: Function) -> Option<NodeId> {
    (graph[node].op == Op::Map(function)).then(|| graph[node].operands[0])
}
