//! Rewriting a graph into fewer passes over memory, without changing what it computes.

use crate::{Graph, NodeId, Op, Result};

/// A linear combination Σ cᵢxᵢ.
type Terms = Vec<(f64, NodeId)>;

/// The part of `graph` that `outputs` need, and where the outputs are in it.
///
/// Multiplications by a single number become coefficients of the sums that follow them, and every
/// sum has at most two terms, the constant one last.
pub(super) fn simplify(graph: &Graph, outputs: &[NodeId]) -> Result<(Graph, Vec<NodeId>)> {
    let needed = graph.ancestors(outputs);
    let mut uses = vec![0; graph.nodes().len()];
    for id in needed.iter().flat_map(|&id| &graph[id].operands).chain(outputs) {
        uses[id.0] += 1;
    }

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
            (1.0, simple.push(node.op.clone(), &operands, node.shape.clone())?)
        };
    }
    let outputs =
        outputs.iter().map(|x| sum_in_pairs(&mut simple, &[copies[x.0]])).collect::<Result<_>>()?;
    Ok((simple, outputs))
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
