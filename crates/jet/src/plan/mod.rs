//! The planner: from a graph to a list of kernels over one reusable arena.

mod allocate;
mod cost;
mod simplify;
mod transposes;

use allocate::Allocator;

use crate::error::ensure_shape;
use crate::kernels::{Argument, Kernel, LINE_BYTES, Place, ROW_LINES, Task, Weights, kernel_for};
use crate::{Graph, NodeId, Op, Precision, Result, Streams};

/// Above this many elements in one tensor, a vector of points no longer fits in cache.
const LARGEST_FOR_POINT_LANES: usize = 1 << 14;
/// The size to aim at for a block's largest tensor.
const BLOCK_BYTES: usize = 160 << 10;
/// The most points in a block. With more, small networks would leave the first-level cache.
const MOST_POINTS: usize = 64;

/// A graph, ready to be run on blocks of points by any number of threads.
///
/// A point's results depend on neither the size of the block nor the other points in it.
pub struct Program {
    pub(crate) steps: Vec<Step>,
    pub(crate) streams: Streams,
    pub(crate) input: Stored,
    pub(crate) block: usize,
    pub(crate) scratch_line: usize,
    pub(crate) arena_bytes: usize,
}

pub(crate) enum Step {
    Run(Box<dyn Kernel>),
    /// Hands the jets of a tap to the caller.
    Tap(usize, Stored),
}

/// A node's jets in the arena.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    pub place: Place,
    pub units: usize,
    pub precision: Precision,
    pub noise: f64,
}

impl Program {
    /// Plans the jets of `taps`, for a caller with about `points` points in all.
    ///
    /// If there are derivatives, they are along the elements of the graph's input.
    pub fn new(graph: &Graph, taps: &[NodeId], streams: Streams, points: usize) -> Result<Self> {
        let (k, inputs) = (streams.coordinates, graph[Graph::INPUT].size());
        ensure_shape!(
            k == 0 || k == inputs,
            "{k} coordinates cannot be an input of {inputs} numbers"
        );
        if taps.iter().all(|&tap| graph[tap].varies) {
            let (graph, taps) = transposes::sink_transposes(graph, taps)?;
            let (graph, taps) = simplify::simplify(&graph, &taps)?;
            return Planner::new(&graph, &taps, streams, points, false).plan();
        }
        // A constant layer becomes a jet by a selection that never takes the input.
        let mut graph = graph.clone();
        let flat = graph.reshape(Graph::INPUT, &[inputs])?;
        let (unused, always) = (graph.index(flat, 0, 0)?, graph.scalar(1.0)?);
        let mut lift = |&tap| {
            if graph[tap].varies { Ok(tap) } else { graph.select(always, tap, unused, true) }
        };
        let taps = taps.iter().map(&mut lift).collect::<Result<Vec<_>>>()?;
        Self::new(&graph, &taps, streams, points)
    }

    /// Plans the value of a node that does not depend on the input.
    pub(crate) fn for_constant(graph: &Graph, node: NodeId) -> Result<Self> {
        let (graph, taps) = simplify::simplify(graph, &[node])?;
        Planner::new(&graph, &taps, Streams::VALUE, 1, true).plan()
    }

    /// The number that stands for a caller's points in all: callers with the same get the same plan.
    pub fn size_class(points: usize) -> usize {
        points.min(MOST_POINTS).next_power_of_two()
    }

    /// The number of points that are evaluated together.
    pub fn block(&self) -> usize {
        self.block
    }

    /// The memory that each thread needs.
    pub fn workspace_bytes(&self) -> usize {
        self.arena_bytes
    }
}

struct Planner<'a> {
    graph: &'a Graph,
    taps: &'a [NodeId],
    streams: Streams,
    block: usize,
    /// The nodes that get a place in the arena, in order.
    computed: Vec<NodeId>,
    /// The node whose memory each node is in. It differs for reshapes.
    owners: Vec<NodeId>,
    /// How many kernels and taps have yet to read each owner.
    readers: Vec<usize>,
    places: Vec<Option<Place>>,
    allocator: Allocator,
}

impl<'a> Planner<'a> {
    fn new(
        graph: &'a Graph,
        taps: &'a [NodeId],
        streams: Streams,
        points: usize,
        constant: bool,
    ) -> Self {
        let mut computed = graph.ancestors(&[taps, &[Graph::INPUT]].concat());
        let mut owners: Vec<_> = graph.nodes().map(|(id, _)| id).collect();
        for &id in computed.iter().filter(|&&id| graph[id].op == Op::Reshape) {
            owners[id.0] = owners[graph[id].operands[0].0];
        }
        let is_literal = |id: NodeId| matches!(graph[owners[id.0]].op, Op::Constant(_));
        computed.retain(|&id| graph[id].varies || (constant && !is_literal(id)));
        let mut readers = vec![0; owners.len()];
        for id in computed.iter().flat_map(|&id| &graph[id].operands).chain(taps) {
            readers[owners[id.0].0] += 1;
        }
        let block = if constant { 1 } else { block_size(graph, &computed, streams, points) };
        let (places, allocator) = (vec![None; owners.len()], Allocator::default());
        Self { graph, taps, streams, block, computed, owners, readers, places, allocator }
    }

    fn plan(mut self) -> Result<Program> {
        let (graph, mut steps, mut scratch_bytes) = (self.graph, Vec::new(), 0);
        let noise = graph.rounding_noise();
        let stored = |id: NodeId, place| Stored {
            place,
            units: graph[id].size(),
            precision: graph[id].precision,
            noise: noise[id.0],
        };
        let input = stored(Graph::INPUT, self.place_for(Graph::INPUT));
        let mut taps: Vec<_> = self.taps.iter().copied().zip(0..).collect();
        taps.sort_by(|a, b| b.cmp(a));

        for id in std::mem::take(&mut self.computed) {
            let node = &graph[id];
            let operands = node.operands.iter().map(|&x| Ok((self.argument(x)?, graph.shape(x))));
            let operands = operands.collect::<Result<Vec<_>>>()?;
            let result = if id == Graph::INPUT { input.place } else { self.place_for(id) };
            self.places[id.0] = Some(result);
            if node.size() > 0 && !matches!(node.op, Op::Input | Op::Reshape) {
                let task = Task {
                    streams: self.streams,
                    points: self.block,
                    operands,
                    shape: &node.shape,
                    result,
                };
                let kernel = kernel_for(&node.op, &task, node.precision)?;
                scratch_bytes = kernel.scratch_bytes().max(scratch_bytes);
                steps.push(Step::Run(kernel));
            }
            node.operands.iter().for_each(|&operand| self.release(operand));
            while let Some((_, tap)) = taps.pop_if(|tap| tap.0 == id) {
                steps.push(Step::Tap(tap, stored(id, result)));
                self.release(id);
            }
        }

        let scratch_line = self.allocator.lines;
        let arena_bytes = scratch_line * LINE_BYTES + scratch_bytes;
        Ok(Program {
            steps,
            streams: self.streams,
            input,
            block: self.block,
            scratch_line,
            arena_bytes,
        })
    }

    fn argument(&self, id: NodeId) -> Result<Argument> {
        let node = &self.graph[id];
        Ok(match (self.places[id.0], &node.op) {
            (Some(place), _) => Argument::Jets(place),
            (None, Op::View { offset, strides }) => {
                let tensor = self.graph.constant_value(node.operands[0])?;
                Argument::Constant(Weights { tensor, offset: *offset, strides: strides.clone() })
            }
            (None, _) => Argument::Constant(self.graph.constant_value(id)?.into()),
        })
    }

    /// The cache lines of one stream of a node.
    fn stream_lines(&self, id: NodeId) -> usize {
        let node = &self.graph[id];
        let lines = (node.size() * self.block * node.precision.bytes())
            .div_ceil(LINE_BYTES)
            .next_multiple_of(ROW_LINES);
        // Streams that lie a multiple of 1 KiB apart would compete for the same cache sets.
        lines + if lines.is_multiple_of(16) { ROW_LINES } else { 0 }
    }

    /// A reshape stays where it is, and an elementwise result overwrites an operand that is spent.
    fn place_for(&mut self, id: NodeId) -> Place {
        let node = &self.graph[id];
        let elementwise = node.op.is_elementwise() && node.op != Op::Narrow;
        for &operand in &node.operands {
            let (Some(place), owner) = (self.places[operand.0], self.owners[operand.0]) else {
                continue;
            };
            if node.op == Op::Reshape {
                return place;
            }
            let reads = node.operands.iter().filter(|x| self.owners[x.0] == owner).count();
            if elementwise
                && self.readers[owner.0] == reads
                && self.graph[operand].size() == node.size()
            {
                // The extra reader never comes, so the memory is freed through its new owner only.
                self.readers[owner.0] += 1;
                return place;
            }
        }
        let lines = self.stream_lines(id);
        let line = self.allocator.take(lines * self.streams.count());
        Place { line, stride: lines * LINE_BYTES / node.precision.bytes() }
    }

    fn release(&mut self, id: NodeId) {
        let owner = self.owners[id.0];
        self.readers[owner.0] -= 1;
        if let (0, Some(place)) = (self.readers[owner.0], self.places[owner.0]) {
            self.allocator.give_back(place.line, self.stream_lines(owner) * self.streams.count());
        }
    }
}

/// The points in a block. Whether it is one depends on the graph alone.
fn block_size(graph: &Graph, computed: &[NodeId], streams: Streams, points: usize) -> usize {
    let nodes = || computed.iter().map(|&id| &graph[id]);
    let needs_single_points = nodes().any(|node| match node.op {
        Op::Conv(_) => true,
        Op::MatMul if node.operands.iter().all(|&x| graph[x].varies) => true,
        _ => node.size() > LARGEST_FOR_POINT_LANES,
    });
    if needs_single_points {
        return 1;
    }
    let largest = nodes().map(|node| node.size() * node.precision.bytes()).max().unwrap_or(0);
    let fitting = BLOCK_BYTES / (largest.max(1) * streams.count());
    let narrowest = nodes().map(|node| node.precision.bytes()).min().unwrap_or(1);
    let (fewest, most) = (LINE_BYTES / narrowest, MOST_POINTS);
    1 << fitting.min(Program::size_class(points)).clamp(fewest, most).ilog2()
}
