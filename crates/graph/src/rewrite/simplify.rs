//! Rewriting a graph into fewer passes over memory, without changing what it computes.

use super::{Rewrite, views};
use crate::{Graph, Node, NodeId, Op, Result};

/// A linear combination Σ cᵢxᵢ.
type Terms = Vec<(f64, NodeId)>;

/// An old node as a multiple of a new one, so that a factor can wait for a sum to absorb it.
type Term = (f64, NodeId);

impl Graph {
    /// The part of the graph that `outputs` need, and where the outputs are in it.
    ///
    /// Multiplications by a single number become coefficients of the sums that follow them, and every
    /// sum has at most two terms, the constant one last. Views of views become one view.
    pub fn simplified(&self, outputs: &[NodeId]) -> Result<(Self, Vec<NodeId>)> {
        let (mut simple, uses) = (self.with_inputs_alone(), self.readers(outputs));
        let inputs = Vec::from_iter(simple.inputs().iter().map(|&input| (1.0, input)));
        let terms = Rewrite::new(self, &mut simple, inputs)
            .run(outputs, |pass, id| copy(pass, &uses, id))?;
        let outputs = terms.into_iter().map(|term| sum_in_pairs(&mut simple, &[term]));
        let outputs = outputs.collect::<Result<_>>()?;
        Ok((simple, outputs))
    }
}

fn copy(pass: &mut Rewrite<Term>, uses: &[usize], id: NodeId) -> Result<Term> {
    let (graph, node) = (pass.old, &pass.old[id]);
    if let Some(terms) = linear_terms(graph, id)? {
        let mut terms: Terms = terms.iter().map(|&(c, x)| (c * pass[x].0, pass[x].1)).collect();
        terms.sort_by_key(|&(_, x)| !pass.new[x].varies);
        return Ok(match terms[..] {
            [term] if uses[id.0] == 1 => term,
            _ => (1.0, sum_in_pairs(pass.new, &terms)?),
        });
    }
    let operands = pass.operands(id).into_iter().map(|term| sum_in_pairs(pass.new, &[term]));
    let operands = operands.collect::<Result<Vec<_>>>()?;
    let is_private = node.operands.first().is_some_and(|&x| is_read_once(graph, uses, x));
    let merged = if is_private { merge(pass.new, node, &operands)? } else { None };
    Ok((1.0, merged.map_or_else(|| pass.again(id, &operands), Ok)?))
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
            && !graph.reads_weights(factor)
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
