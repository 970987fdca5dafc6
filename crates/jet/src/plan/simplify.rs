//! Rewriting a graph into fewer passes over memory, without changing what it computes.

use super::views;
use crate::{Graph, Node, NodeId, Op, Result};

/// A linear combination Σ cᵢxᵢ.
type Terms = Vec<(f64, NodeId)>;

/// The part of `graph` that `outputs` need, and where the outputs are in it.
///
/// Multiplications by a single number become coefficients of the sums that follow them, and every
/// sum has at most two terms, the constant one last. Views of views become one view.
pub(super) fn simplify(graph: &Graph, outputs: &[NodeId]) -> Result<(Graph, Vec<NodeId>)> {
    let (needed, uses) = (graph.ancestors(outputs), graph.readers(outputs));
    let mut simple = Graph::new(graph.shape(Graph::INPUT))?;
    // Each old node as a multiple of a new one, so that a factor can wait for a sum to absorb it.
    let mut copies = vec![(1.0, Graph::INPUT); uses.len()];
    for id in needed.into_iter().filter(|&id| id != Graph::INPUT) {
        let node = &graph[id];
        copies[id.0] = if let Some(terms) = linear_terms(graph, id)? {
            let mut terms: Terms =
                terms.iter().map(|&(c, x)| (c * copies[x.0].0, copies[x.0].1)).collect();
            terms.sort_by_key(|&(_, x)| !simple[x].varies);
            match terms[..] {
                [term] if uses[id.0] == 1 => term,
                _ => (1.0, sum_in_pairs(&mut simple, &terms)?),
            }
        } else {
            let operands = node.operands.iter().map(|x| sum_in_pairs(&mut simple, &[copies[x.0]]));
            let operands = operands.collect::<Result<Vec<_>>>()?;
            let is_private = node.operands.first().is_some_and(|&x| is_read_once(graph, &uses, x));
            let merged = if is_private { merge(&mut simple, node, &operands)? } else { None };
            let copy = || simple.push(node.op.clone(), &operands, node.shape.clone());
            (1.0, merged.map_or_else(copy, Ok)?)
        };
    }
    let outputs =
        outputs.iter().map(|x| sum_in_pairs(&mut simple, &[copies[x.0]])).collect::<Result<_>>()?;
    Ok((simple, outputs))
}

/// Whether a node, under all the shapes that it has had, is read in one place only.
fn is_read_once(graph: &Graph, uses: &[usize], mut id: NodeId) -> bool {
    while uses[id.0] == 1 && graph[id].op == Op::Reshape {
        id = graph[id].operands[0];
    }
    uses[id.0] == 1
}

/// One node in the place of `node` and its first operand, if there is one that does the work of both.
fn merge(graph: &mut Graph, node: &Node, operands: &[NodeId]) -> Result<Option<NodeId>> {
    let source = graph[graph.before_reshapes(operands[0])].clone();
    if let Some(view) = views::composed(node, &source) {
        return graph.push(view, &source.operands, node.shape.clone()).map(Some);
    }
    // A gain for each channel, as in batch normalisation, goes into a convolution's weights.
    let (Op::Mul, Op::Conv(_), &[image, weights]) = (&node.op, &source.op, &source.operands[..])
    else {
        return Ok(None);
    };
    let (gains, channels) = (&graph[operands[1]], source.shape[3]);
    let is_per_channel =
        !gains.varies && gains.size() == channels && gains.shape.last() == Some(&channels);
    // Where the weights far outnumber the results, scaling them takes longer than it saves.
    if !is_per_channel || source.shape != node.shape || graph[weights].size() > 8 * source.size() {
        return Ok(None);
    }
    let gains = graph.reshape(operands[1], &[channels, 1, 1, 1])?;
    let weights = graph.mul(weights, gains)?;
    graph.push(source.op, &[image, weights], source.shape).map(Some)
}

/// A node as a linear combination of its operands, if it is one.
fn linear_terms(graph: &Graph, id: NodeId) -> Result<Option<Terms>> {
    let node = &graph[id];
    let is_factor = |factor: NodeId, x: NodeId| {
        graph[x].varies
            && !graph[factor].varies
            && graph[factor].size() == 1
            && graph[x].shape == node.shape
    };
    Ok(match (&node.op, &node.operands[..]) {
        (Op::Combine(coefficients), operands) => {
            Some(coefficients.iter().copied().zip(operands.iter().copied()).collect())
        }
        (Op::Mul, &[factor, x] | &[x, factor]) if is_factor(factor, x) => {
            Some(vec![(graph.constant_value(factor)?.get(0), x)])
        }
        _ => None,
    })
}

fn sum_in_pairs(graph: &mut Graph, terms: &[(f64, NodeId)]) -> Result<NodeId> {
    let mut sum = terms[0];
    for &term in &terms[1..] {
        sum = (1.0, graph.combine(&[sum, term])?);
    }
    if sum.0 == 1.0 { Ok(sum.1) } else { graph.combine(&[sum]) }
}
