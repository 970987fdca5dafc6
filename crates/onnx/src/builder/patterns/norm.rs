//! The Euclidean norm as PyTorch writes it, max(√Σ|x|², ε), whose switches are no kinks.

use pullback_graph::{Comparison, Function, Graph, NodeId, Op, Result};

/// A floor under a norm up to this size only guards a division at the origin.
const LARGEST_GUARD: f64 = 1.1e-8;

pub(super) fn simplify(graph: &mut Graph, node: NodeId) -> Result<NodeId> {
    let x = graph[node].operands[0];
    match (&graph[node].op, &graph[graph.before_reshapes(x)].op) {
        (&Op::Map(square @ Function::Power(2.0)), _) if graph[x].op == Op::Map(Function::Abs) => {
            graph.map(square, graph[x].operands[0])
        }
        (
            &Op::Map(Function::Clip(floor @ 0.0..=LARGEST_GUARD, f64::INFINITY)),
            Op::Map(Function::Sqrt | Function::Power(0.5)),
        ) => {
            let floor = graph.scalar(floor)?;
            let is_below = graph.compare(Comparison::Greater, floor, x)?;
            graph.select(is_below, floor, x, true)
        }
        _ => Ok(node),
    }
}
