//! Tensors that lie inside others, so that nothing is copied to make them or to join them.

use crate::kernels::{LINE_BYTES, ROW_LINES};
use pullback_graph::shape::is_row_major;
use pullback_graph::{Graph, NodeId, Op};

/// The node whose memory a tensor is in, and the cache line of each stream at which it starts.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub owner: NodeId,
    pub line: usize,
}

/// The home of each node, when those in `computed` are run on blocks of `block` points.
pub(super) fn homes(graph: &Graph, computed: &[NodeId], block: usize) -> Vec<Home> {
    let mut homes: Vec<_> = graph.nodes().map(|(owner, _)| Home { owner, line: 0 }).collect();
    // The parts of a concatenation are computed where it wants them.
    for &id in computed.iter().rev().filter(|&&id| graph[id].varies) {
        let (node, mut start) = (&graph[id], 0);
        if !matches!(node.op, Op::Concat { axis } if node.shape[..axis].iter().all(|&len| len == 1))
        {
            continue;
        }
        for &part in &node.operands {
            let is_free =
                graph[part].varies && part != Graph::INPUT && homes[part.index()].owner == part;
            let ends = [start, start + graph[part].size()];
            // Kernels write whole rows of lines, which must not reach into another part.
            let [first, last] =
                ends.map(|at| lines(graph, id, at * block).filter(|n| n % ROW_LINES == 0));
            let fits = last.is_some() || (ends[1] == node.size() && homes[id.index()].owner == id);
            if let Some(first) =
                first.filter(|_| is_free && fits && start_in_operand(graph, part, block).is_none())
            {
                homes[part.index()] =
                    Home { line: homes[id.index()].line + first, ..homes[id.index()] };
            }
            start = ends[1];
        }
    }
    for &id in computed {
        if let Some(start) = start_in_operand(graph, id, block) {
            let home = homes[graph[id].operands[0].index()];
            homes[id.index()] = Home { line: home.line + start, ..home };
        }
    }
    homes
}

/// The cache line of its operand at which a node's elements already lie in order, if there is one.
pub(super) fn start_in_operand(graph: &Graph, id: NodeId, block: usize) -> Option<usize> {
    let node = &graph[id];
    match &node.op {
        Op::Reshape => Some(0),
        // It must end with a line too, since a tap clears the rest of its last one.
        Op::View { offset, strides } if node.varies && is_row_major(&node.shape, strides) => {
            lines(graph, id, node.size() * block).and(lines(graph, id, offset * block))
        }
        _ => None,
    }
}

/// The cache lines that so many of a node's numbers fill, if they are whole.
fn lines(graph: &Graph, id: NodeId, numbers: usize) -> Option<usize> {
    let bytes = numbers * graph[id].precision.bytes();
    bytes.is_multiple_of(LINE_BYTES).then_some(bytes / LINE_BYTES)
}
