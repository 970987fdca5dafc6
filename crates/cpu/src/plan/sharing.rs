//! Letting several points share each weight of a network with short attention.
//!
//! A product of two jets takes one point at a time, and then all weights come from memory for each.
//! Where such products are a trifle beside the weights, they are written as elementwise products and
//! sums instead, which any number of points can take together.

use pullback_graph::{Graph, NodeId, Op, Result, Rewrite};

use super::block::waits_for_weights;

/// The share of all multiply-adds that may be done in that slower way.
const TRIFLE: f64 = 0.01;

/// The graph with no product of two jets, if it has some and they are a trifle beside large weights.
pub(super) fn without_products_of_jets(
    graph: &Graph,
    taps: &[NodeId],
) -> Result<Option<(Graph, Vec<NodeId>)>> {
    let is_of_jets = |id: NodeId| {
        graph[id].op == Op::MatMul && graph[id].operands.iter().all(|&x| graph[x].varies)
    };
    let products = graph.varying_ancestors(taps).into_iter().filter(|&id| is_of_jets(id));
    let work: f64 = products.map(|id| graph[id].size() as f64 * graph.fan_in(id) as f64).sum();
    if work == 0.0 || work > TRIFLE * graph.multiply_adds(taps) || !waits_for_weights(graph, taps) {
        return Ok(None);
    }
    let mut new = graph.with_inputs_alone();
    let inputs = new.inputs().to_vec();
    let taps = Rewrite::new(graph, &mut new, inputs).run(taps, |pass, id| {
        let (&[a, b], true) = (&pass.operands(id)[..], is_of_jets(id)) else {
            return pass.copy(id);
        };
        // As (…, m, k, 1) and (…, 1, k, n).
        let (left, mut right) = ([pass.new.shape(a), &[1]].concat(), pass.new.shape(b).to_vec());
        right.insert(right.len() - 2, 1);
        let (a, b) = (pass.new.reshape(a, &left)?, pass.new.reshape(b, &right)?);
        let terms = pass.new.mul(a, b)?;
        let sums = pass.new.sum(terms, graph.shape(id).len() - 1)?;
        pass.new.reshape(sums, graph.shape(id))
    })?;
    Ok(Some((new, taps)))
}
