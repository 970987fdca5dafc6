//! Computing a node that does not depend on the input, without copying whole tables of weights.

use super::Program;
use crate::kernels::{Matrices, Shelf};
use pullback_graph::{Graph, NodeId, Op, Result, Rewrite, Streams, Tensor};

/// A lookup that reads less than one part in this many of a table is done element by element.
const SPARSE: usize = 16;

impl Program {
    /// The value of a node that does not depend on the input.
    pub(crate) fn constant(graph: &Graph, id: NodeId) -> Result<Tensor> {
        let mut alone = Graph::new(&[1])?;
        let taps = alone.append_with(graph, &[], &[id])?;
        let (alone, taps) = alone.simplified(&taps)?;
        let (alone, tap) = with_lookups_done(&alone, taps[0])?;
        if let Some(tensor) = alone.stored_value(tap) {
            return Ok(tensor);
        }
        let (computed, shelf) = (to_compute(&alone, tap), Shelf::new(Matrices::InPlace, 1));
        let program = Self::assemble(&alone, &computed, &[tap], Streams::VALUE, 1, shelf)?;
        Tensor::new(graph.shape(id), program.collect(&[0.0], graph[id].size())?)
    }
}

/// The graph with each small lookup in a stored table, such as a prompt's embedding, as a constant.
fn with_lookups_done(graph: &Graph, node: NodeId) -> Result<(Graph, NodeId)> {
    let is_small_lookup = |id: NodeId| {
        let (node, terms) = (&graph[id], graph.fan_in(id).max(1));
        matches!(node.op, Op::Mix { .. } | Op::View { .. })
            && is_stored(graph, node.operands[0])
            && node.size() * terms * SPARSE < graph[node.operands[0]].size()
    };
    let mut new = graph.with_inputs_alone();
    let rule = |pass: &mut Rewrite<_>, id| match is_small_lookup(id) {
        true => pass.new.constant(graph.constant_value(id)?),
        false => pass.copy(id),
    };
    let node = Rewrite::new(graph, &mut new, [Graph::INPUT]).run(&[node], rule)?[0];
    Ok((new, node))
}

/// The nodes that need a kernel, in order, from the input to `tap`. Stored tensors need none, and
/// nor do their transposes, where only products read them as weights.
fn to_compute(graph: &Graph, tap: NodeId) -> Vec<NodeId> {
    let (mut computed, mut readers) =
        (graph.ancestors(&[tap, Graph::INPUT]), graph.readers(&[tap]));
    for &id in computed.iter().filter(|&&id| graph[id].op == Op::MatMul) {
        readers[graph[id].operands[1].index()] -= 1;
    }
    computed.retain(|&id| match graph[id].op {
        Op::View { .. } => readers[id.index()] > 0 || !is_stored(graph, graph[id].operands[0]),
        _ => !is_stored(graph, id),
    });
    computed
}

fn is_stored(graph: &Graph, id: NodeId) -> bool {
    matches!(graph[graph.before_reshapes(id)].op, Op::Constant(_))
}
