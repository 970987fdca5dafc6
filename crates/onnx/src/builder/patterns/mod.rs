//! Recognises functions that exporters write out in parts.
//!
//! The single function is faster, keeps its digits in the tails, and has no false kink.

mod activation;
mod norm;
mod softmax;

use pullback_graph::{Comparison, Graph, NodeId, Op, Result};

pub(super) use softmax::{log_sum_exp, unshifted};

/// The node, or a better way to compute it.
pub(super) fn simplify(graph: &mut Graph, node: NodeId) -> Result<NodeId> {
    if !graph[node].varies {
        return Ok(node);
    }
    let better = match activation::recognise(graph, node) {
        Some(found) => found.build(graph)?,
        None if graph[node].operands.len() == 1 => norm::simplify(graph, node)?,
        None => softmax::simplify(graph, node)?,
    };
    Ok(if graph.shape(better) == graph.shape(node) { better } else { node })
}

/// Whether a mask is x = x or its negation. Such a guard never switches between finite values.
pub(super) fn is_nan_test(graph: &Graph, mut mask: NodeId) -> bool {
    loop {
        let node = &graph[graph.before_reshapes(mask)];
        let mut varying = node.operands.iter().filter(|&&operand| graph[operand].varies);
        match (&node.op, varying.next(), varying.next()) {
            (Op::Compare(Comparison::Equal), Some(a), Some(b)) => return a == b,
            (Op::Combine(_), Some(&operand), None) => mask = operand,
            _ => return false,
        }
    }
}
