//! Computing a large tensor and using it up one strip at a time, so that it never exists whole.
//!
//! Attention and a feed-forward block each treat every token by itself, and are far wider inside
//! than at their ends. A **region** is a connected set of such nodes, of which only one, its root, is
//! read from outside. The root becomes a concatenation of strips.

use std::collections::{BTreeMap, HashMap};

use pullback_graph::{Graph, NodeId, Op, Result, Rewrite, Streams};

use crate::Evaluate;

/// A tensor above this size leaves the last cache. Smaller ones gain nothing from strips.
const LARGE_BYTES: usize = 4 << 20;
/// The size to aim at for a strip's largest tensor.
const STRIP_BYTES: usize = 1 << 20;
/// These bound the time and memory that planning takes.
const MOST_STRIPS: usize = 32;
const MOST_IN_REGION: usize = 128;
const MOST_ADDED_NODES: usize = 50_000;

/// An equivalent graph for blocks of one point, and where the taps are in it.
pub(super) fn in_strips(
    graph: &Graph,
    taps: &[NodeId],
    streams: Streams,
) -> Result<(Graph, Vec<NodeId>)> {
    // Attention is cut twice: into heads, and each head into tokens.
    let (graph, taps) = cut_regions(graph, taps, streams)?;
    cut_regions(&graph, &taps, streams)
}

/// For each operand of a node, the axis along which it is cut when the node is, or `None` if all of
/// it is needed. There is no answer if positions along the node's axis are not independent.
fn operand_axes(graph: &Graph, id: NodeId, axis: usize) -> Option<Vec<Option<usize>>> {
    let (node, shape) = (&graph[id], graph.shape(id));
    let broadcast = |&x: &NodeId| {
        let own = (axis + graph.shape(x).len()).checked_sub(shape.len());
        own.filter(|&own| graph.shape(x)[own] == shape[axis])
    };
    match &node.op {
        op if op.is_elementwise() => Some(node.operands.iter().map(broadcast).collect()),
        Op::MatMul if axis + 2 < shape.len() => Some(node.operands.iter().map(broadcast).collect()),
        Op::MatMul if axis + 2 == shape.len() => Some(vec![broadcast(&node.operands[0]), None]),
        Op::Mix { axis: own, .. } | Op::Max { axis: own, .. } if *own != axis => {
            Some(vec![Some(axis)])
        }
        Op::Reshape => {
            let (from, outer) =
                (graph.shape(node.operands[0]), shape[..axis].iter().product::<usize>());
            let same = |&own: &usize| {
                from[own] == shape[axis] && from[..own].iter().product::<usize>() == outer
            };
            Some(vec![Some((0..from.len()).find(same)?)])
        }
        _ => None,
    }
}

struct Region {
    /// Each node with the axis that it is cut along. The last is the root.
    nodes: BTreeMap<NodeId, usize>,
    /// The positions in a strip.
    width: usize,
    /// The memory traffic that it spares, in bytes.
    gain: usize,
}

/// What is needed to find regions.
struct Survey<'a> {
    graph: &'a Graph,
    streams: Streams,
    /// How many nodes and taps read each node.
    readers: Vec<usize>,
}

impl Survey<'_> {
    fn bytes(&self, id: NodeId) -> usize {
        let node = &self.graph[id];
        node.size() * node.precision.bytes() * if node.varies { self.streams.count() } else { 1 }
    }

    /// The largest region that ends in `root`, if cutting it along this axis pays.
    fn region(&self, root: NodeId, axis: usize) -> Option<Region> {
        let (graph, len) = (self.graph, self.graph.shape(root)[axis]);
        // For each operand of the region so far, the axis that each of its readers asks for.
        let (mut nodes, mut asked) = (BTreeMap::new(), BTreeMap::from([(root, vec![Some(axis)])]));
        // The largest tensor that is cut at the region's ends, and all that each strip reads whole.
        let (mut end, mut whole) = (self.bytes(root), 0);
        while let Some((id, axes)) = asked.pop_last() {
            let is_private = id == root || axes.len() == self.readers[id.index()];
            let may_join = is_private && graph[id].varies && nodes.len() < MOST_IN_REGION;
            let axis = axes[0].filter(|_| axes.iter().all(|&axis| axis == axes[0]));
            match axis.map(|axis| (axis, operand_axes(graph, id, axis).filter(|_| may_join))) {
                Some((axis, Some(operand_axes))) => {
                    nodes.insert(id, axis);
                    for (&x, axis) in graph[id].operands.iter().zip(operand_axes) {
                        asked.entry(x).or_default().push(axis);
                    }
                }
                Some((_, None)) if graph[id].varies => end = end.max(self.bytes(id)),
                Some((_, None)) => {}
                None => whole += self.bytes(id),
            }
        }
        let sizes = || nodes.keys().map(|&id| self.bytes(id));
        let largest = sizes().max().filter(|&largest| largest > LARGE_BYTES.max(2 * end))?;
        let spared = sizes().filter(|&bytes| bytes > LARGE_BYTES).sum::<usize>();
        // Reading the rest again for each strip must not cost more than the strips spare.
        let strips = largest.div_ceil(STRIP_BYTES).min(MOST_STRIPS).min(spared / whole.max(1));
        let width = len.div_ceil(strips.max(1));
        // Whole tiles of the matrix product have six rows.
        let width = if width > 4 { width.next_multiple_of(6) } else { width };
        let gain = spared.saturating_sub(whole * len.div_ceil(width));
        (width < len).then_some(Region { nodes, width, gain })
    }
}

fn cut_regions(graph: &Graph, taps: &[NodeId], streams: Streams) -> Result<(Graph, Vec<NodeId>)> {
    let (needed, survey) =
        (graph.ancestors(taps), Survey { graph, streams, readers: graph.readers(taps) });
    let (mut regions, mut is_in_region, mut added) =
        (HashMap::new(), vec![false; graph.nodes().len()], 0);
    for &id in needed.iter().rev().filter(|&&id| graph[id].varies && graph[id].size() > 0) {
        if is_in_region[id.index()]
            || graph[id].operands.iter().all(|&x| survey.bytes(x) <= LARGE_BYTES)
        {
            continue;
        }
        let found = (0..graph.shape(id).len()).filter_map(|axis| survey.region(id, axis));
        if let Some(region) = found.max_by_key(|region| region.gain) {
            added += region.nodes.len() * graph.shape(id)[region.nodes[&id]].div_ceil(region.width);
            if added > MOST_ADDED_NODES {
                break;
            }
            region.nodes.keys().for_each(|id| is_in_region[id.index()] = true);
            regions.insert(id, region);
        }
    }

    let mut new = graph.with_inputs_alone();
    let inputs = new.inputs().to_vec();
    let taps =
        Rewrite::new(graph, &mut new, inputs).run(taps, |pass, id| match regions.get(&id) {
            Some(region) => region.copy_in_strips(pass, id),
            // Only its region reads it, and that one strip at a time.
            None if is_in_region[id.index()] => Ok(Graph::INPUT),
            None => pass.copy(id),
        })?;
    Ok((new, taps))
}

impl Region {
    fn copy_in_strips(&self, pass: &mut Rewrite<NodeId>, root: NodeId) -> Result<NodeId> {
        let old = pass.old;
        let (len, mut strips) = (old.shape(root)[self.nodes[&root]], Vec::new());
        for start in (0..len).step_by(self.width) {
            let (width, mut parts) = (self.width.min(len - start), HashMap::new());
            for (&id, &axis) in &self.nodes {
                let mut operands = Vec::new();
                for (&x, axis) in
                    old[id].operands.iter().zip(operand_axes(old, id, axis).unwrap_or_default())
                {
                    if let Some(axis) = axis.filter(|&axis| !parts.contains_key(&(x, axis))) {
                        // A computed constant, such as a mask, is worked out once and not for each strip.
                        if !old[x].varies && !matches!(pass.new[pass[x]].op, Op::Constant(_)) {
                            pass[x] = pass.new.constant(old.computed(x)?)?;
                        }
                        let whole = pass[x];
                        parts.insert((x, axis), pass.new.slice(whole, axis, start, 1, width)?);
                    }
                    operands.push(axis.map_or(pass[x], |axis| parts[&(x, axis)]));
                }
                parts.insert((id, axis), pass.strip(id, &operands, axis, width)?);
            }
            strips.push(parts[&(root, self.nodes[&root])]);
        }
        pass.new.concat(&strips, self.nodes[&root])
    }
}
