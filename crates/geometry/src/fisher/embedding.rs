//! 2√p, from the logits wherever the graph has them: they keep the digits that p loses near 0 and 1.

use pullback_graph::{Comparison, Function, Graph, NodeId, Op, Result};

use super::origin::{argument, averages, is_gather, is_one};
use super::reading::{Form, Reading};

/// The embedding of a layer. A label has two units: those of 1 − p and of p.
pub(super) fn of(graph: &mut Graph, layer: NodeId, reading: &Reading) -> Result<NodeId> {
    let p = match (reading.form, &reading.classes) {
        (Form::Probabilities, _) => layer,
        (Form::LogProbabilities, _) => graph.map(Function::Exp, layer)?,
        (Form::Logits, None) => graph.map(Function::Sigmoid, layer)?,
        (Form::Logits, Some(axes)) => {
            let log_p = graph.log_softmax(layer, axes.start)?;
            graph.map(Function::Exp, log_p)?
        }
    };
    let mut roots = root(graph, p)?;
    if reading.classes.is_none() {
        let (q, shape) = (complement(graph, p)?, [graph.shape(p), &[1]].concat());
        let other = root(graph, q)?;
        let both = [graph.reshape(other, &shape)?, graph.reshape(roots, &shape)?];
        roots = graph.concat(&both, shape.len() - 1)?;
    }
    graph.scale(roots, 2.0)
}

/// √p
fn root(graph: &mut Graph, p: NodeId) -> Result<NodeId> {
    let node = graph[p].clone();
    match (&node.op, &node.operands[..]) {
        (Op::Map(Function::Exp), &[log_p]) => {
            let half = graph.scale(log_p, 0.5)?;
            graph.map(Function::Exp, half)
        }
        // log sigmoid x = −softplus(−x)
        (Op::Map(Function::Sigmoid), &[x]) => {
            let negated = graph.scale(x, -1.0)?;
            let surprise = graph.map(Function::Softplus, negated)?;
            let half = graph.scale(surprise, -0.5)?;
            graph.map(Function::Exp, half)
        }
        (Op::Map(Function::Reciprocal), &[total]) => graph.map(Function::Power(-0.5), total),
        (Op::Combine(signs), &[one, q])
            if signs == &[1.0, -1.0]
                && is_one(graph, one)
                && argument(graph, Function::Sigmoid, q).is_some() =>
        {
            let p = complement(graph, q)?;
            let p = graph.broadcast(p, &node.shape)?;
            root(graph, p)
        }
        (Op::Reshape | Op::View { .. } | Op::Concat { .. }, _) => inside(graph, p, root),
        (Op::Mix { rows, .. }, _) if is_gather(rows) => inside(graph, p, root),
        (Op::Mul, &[powers, _]) if argument(graph, Function::Exp, powers).is_some() => {
            inside(graph, p, root)
        }
        _ => {
            // Below this the root's second derivative overflows, and the class adds nothing.
            let (least, zero) =
                (graph.scalar(node.precision.smallest_normal().powf(0.6))?, graph.scalar(0.0)?);
            let is_absent = graph.compare(Comparison::Greater, least, p)?;
            let root = graph.map(Function::Sqrt, p)?;
            graph.select(is_absent, zero, root, true)
        }
    }
}

/// 1 − p
fn complement(graph: &mut Graph, p: NodeId) -> Result<NodeId> {
    match &graph[p].op {
        Op::Map(Function::Sigmoid) => {
            let negated = graph.scale(graph[p].operands[0], -1.0)?;
            graph.map(Function::Sigmoid, negated)
        }
        Op::Reshape | Op::View { .. } | Op::Concat { .. } => inside(graph, p, complement),
        Op::Mix { rows, .. } if averages(rows) => inside(graph, p, complement),
        _ => {
            let one = graph.scalar(1.0)?;
            graph.sub(one, p)
        }
    }
}

/// A function of a node that commutes with its primitive, applied to the operands instead.
fn inside(
    graph: &mut Graph,
    id: NodeId,
    function: fn(&mut Graph, NodeId) -> Result<NodeId>,
) -> Result<NodeId> {
    let operands = graph[id].operands.clone().into_iter().map(|x| function(graph, x));
    let operands = operands.collect::<Result<Vec<_>>>()?;
    graph.again_with(id, &operands)
}
