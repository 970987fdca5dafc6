//! Choosing what fills the lanes of a vector, and how many points make a block.

use std::collections::HashMap;

use super::{Program, Usage};
use crate::kernels::{FEWEST_POINTS, LINE_BYTES, Matrices};
use pullback_graph::{Graph, NodeId, Op, Streams};

/// The most points in a block. With more, small networks would leave the first-level cache.
pub(super) const MOST_POINTS: usize = 64;
/// The size to aim at for a block's largest tensor.
const BLOCK_BYTES: usize = 160 << 10;
/// Above this many elements in one tensor, a vector of points no longer fits in cache.
const LARGEST_IN_CACHE: usize = 1 << 14;
/// A convolution with this many outputs fills the lanes with its channels.
const WIDE_CONVOLUTION: usize = 32;
/// With fewer uses for each weight that it reads, a product waits for memory.
const FEWEST_USES: usize = 48;
/// The most memory that a thread spends on a vector of points to avoid that wait.
const MOST_LIVE_BYTES: usize = 256 << 20;
/// More weights than this come from main memory for every block.
const CACHED_WEIGHT_BYTES: usize = 6 << 20;
/// The points, in all streams together, that each such weight should then be used for.
const POINTS_PER_WEIGHT: usize = 96;
/// Packing a weight takes about as long as converting it in place this many times.
const READS_PER_PACKING: f64 = 4.0;

/// The points in a block, for a caller with about `points` in all. Whether it is one does not depend
/// on `points`, which is why a point's results do not.
pub(super) fn block_size(graph: &Graph, taps: &[NodeId], streams: Streams, points: usize) -> usize {
    let computed = graph.varying_ancestors(taps);
    let (products, streams) = (Products::of(graph, &computed), streams.count());
    let nodes = || computed.iter().map(|&id| &graph[id]);
    let needs_single_points = nodes().any(|node| match node.op {
        Op::Conv(_) => node.shape[3] >= WIDE_CONVOLUTION,
        Op::MatMul => node.operands.iter().all(|&x| graph[x].varies),
        _ => false,
    });
    let fits_in_cache = nodes().all(|node| node.size() <= LARGEST_IN_CACHE);
    // The cache lines of points that there is memory for.
    let room =
        MOST_LIVE_BYTES / (most_live_elements(graph, &computed) * streams * LINE_BYTES).max(1);
    let gains_from_sharing = room > 0 && products.uses * (streams as f64) < FEWEST_USES as f64;
    if needs_single_points || !(fits_in_cache || gains_from_sharing) {
        return 1;
    }

    let largest = nodes().map(|node| node.size() * node.precision.bytes()).max().unwrap_or(0);
    let per_line = LINE_BYTES / nodes().map(|node| node.precision.bytes()).min().unwrap_or(1);
    let cached = BLOCK_BYTES / (largest.max(1) * streams);
    if products.weight_bytes <= CACHED_WEIGHT_BYTES {
        return 1 << cached.min(points).clamp(per_line, MOST_POINTS).ilog2();
    }
    let sharing = POINTS_PER_WEIGHT / (streams * (products.uses.round() as usize).max(1));
    let wanted = cached.max(sharing.min(per_line * room)).max(per_line);
    // A block of such a network takes long, so a small job is cut in two for a second thread.
    1 << wanted.min(points / 2).clamp(FEWEST_POINTS, MOST_POINTS).ilog2()
}

/// Whether to pack the large matrices. A copy must be small enough, and be read often enough.
pub(super) fn matrices(graph: &Graph, taps: &[NodeId], usage: Usage, block: usize) -> Matrices {
    let products = Products::of(graph, &graph.varying_ancestors(taps));
    let reads = products.reads * usage.points.div_ceil(block) as f64;
    let is_brief = usage.is_once && reads <= READS_PER_PACKING;
    let most = if is_brief { CACHED_WEIGHT_BYTES } else { Program::MOST_PACKED_BYTES };
    if products.weight_bytes > most { Matrices::InPlace } else { Matrices::Packed }
}

/// Whether the weights come from main memory for every block.
pub(super) fn waits_for_weights(graph: &Graph, taps: &[NodeId]) -> bool {
    Products::of(graph, &graph.varying_ancestors(taps)).weight_bytes > CACHED_WEIGHT_BYTES
}

/// The work on weights for one stream of one point.
struct Products {
    /// The size of the weights, each counted once.
    weight_bytes: usize,
    /// How often a weight is read.
    reads: f64,
    /// How often a weight is used for each time that it is read. It is infinite if there are none.
    uses: f64,
}

impl Products {
    fn of(graph: &Graph, computed: &[NodeId]) -> Self {
        let (mut weights, mut reads, mut multiply_adds) = (HashMap::new(), 0.0, 1.0);
        for &id in computed.iter().filter(|&&id| matches!(graph[id].op, Op::MatMul | Op::Conv(_))) {
            for &x in graph[id].operands.iter().filter(|&&x| !graph[x].varies) {
                weights.insert(x, (graph[x].size(), graph[id].precision.bytes()));
                reads += graph[x].size() as f64;
                multiply_adds += graph[id].size() as f64 * graph.fan_in(id) as f64;
            }
        }
        Self {
            weight_bytes: weights.values().map(|(count, bytes)| count * bytes).sum(),
            reads: reads / weights.values().map(|(count, _)| count).sum::<usize>() as f64,
            uses: multiply_adds / reads,
        }
    }
}

/// The most elements that are ever waiting to be read, when these nodes are computed in order.
fn most_live_elements(graph: &Graph, computed: &[NodeId]) -> usize {
    let reads = |&id: &NodeId| graph[id].operands.iter().map(move |&operand| (operand, id));
    let mut last_reader: HashMap<_, _> = computed.iter().flat_map(reads).collect();
    let (mut live, mut most) = (0, 0);
    for &id in computed {
        live += graph[id].size();
        most = most.max(live);
        for x in graph[id].operands.iter().filter(|&&x| graph[x].varies) {
            if last_reader.get(x) == Some(&id) {
                last_reader.remove(x);
                live -= graph[*x].size();
            }
        }
    }
    most
}
