//! The planner: from a graph to a list of kernels over one reusable arena.

mod allocate;
mod block;
mod constants;
mod homes;
mod placement;
mod sharing;
mod strips;

use std::collections::HashSet;
use std::sync::Arc;

use block::{MOST_POINTS, block_size};
use homes::start_in_operand;
use placement::Placement;

use crate::kernels::{
    Argument, Clear, Constant, Jitter, Kernel, LINE_BYTES, Packed, Place, Shelf, Task, kernel_for,
};
use pullback_graph::{Error, Graph, NodeId, Op, Precision, Result, Streams};

/// A graph, ready to be run on blocks of points by any number of threads.
///
/// A point's results depend on neither the size of the block nor the other points in it. Programs
/// that are alive together share the weights that they have packed alike.
pub struct Program {
    pub(crate) steps: Vec<Step>,
    pub(crate) streams: Streams,
    pub(crate) input: Stored,
    pub(crate) block: usize,
    pub(crate) scratch_line: usize,
    pub(crate) arena_bytes: usize,
    _shared: Vec<Arc<Packed>>,
}

/// How a program will be used. That decides its speed and its memory, and none of its results.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    /// About how many points it is run on at a time.
    pub points: usize,
    /// Whether it is dropped after those.
    pub is_once: bool,
    /// The threads that may pack its weights.
    pub threads: usize,
}

pub(crate) enum Step {
    /// A kernel, and how to disturb its result in a jittered run.
    Run(Box<dyn Kernel>, Jitter),
    /// Writes out the second derivatives of a node that has none.
    Clear(Clear),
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
    /// Larger matrices of weights than this, in all, are not packed but read where they are stored.
    pub const MOST_PACKED_BYTES: usize = 1 << 30;

    /// Plans the jets of `taps`, for a caller with about `points` points at a time.
    ///
    /// If there are derivatives, they are along the elements of the graph's inputs.
    pub fn new(graph: &Graph, taps: &[NodeId], streams: Streams, points: usize) -> Result<Self> {
        Self::for_usage(graph, taps, streams, Usage { points, is_once: false, threads: 1 })
    }

    /// [`new`](Self::new), for a caller with no more than these points.
    pub fn once(graph: &Graph, taps: &[NodeId], streams: Streams, points: usize) -> Result<Self> {
        Self::for_usage(graph, taps, streams, Usage { points, is_once: true, threads: 1 })
    }

    /// [`new`](Self::new), for any usage.
    pub fn for_usage(
        graph: &Graph,
        taps: &[NodeId],
        streams: Streams,
        usage: Usage,
    ) -> Result<Self> {
        if graph.inputs().len() > 1 {
            let (graph, taps) = graph.with_inputs_joined(taps)?;
            return Self::for_usage(&graph, &taps, streams, usage);
        }
        let (k, inputs) = (streams.coordinates, graph[Graph::INPUT].size());
        if k != 0 && k != inputs {
            let message = format!("{k} coordinates cannot be an input of {inputs} numbers");
            return Err(Error::Shape(message));
        }
        if taps.iter().all(|&tap| graph[tap].varies) {
            let (graph, taps) = graph.tidied(taps)?;
            let block_for = |(graph, taps): &(Graph, Vec<_>)| {
                block_size(graph, taps, streams, Self::size_class(usage.points))
            };
            let shared = sharing::without_products_of_jets(&graph, &taps)?;
            let planned = shared.filter(|shared| block_for(shared) > 1).unwrap_or((graph, taps));
            let (block, (graph, taps)) = (block_for(&planned), planned);
            let (graph, taps) =
                if block == 1 { strips::in_strips(&graph, &taps, streams)? } else { (graph, taps) };
            let shelf = Shelf::new(block::matrices(&graph, &taps, usage, block), usage.threads);
            let computed = graph.varying_ancestors(&taps);
            return Self::assemble(&graph, &computed, &taps, streams, block, shelf);
        }
        // A constant layer becomes a jet by a selection that never takes the input.
        let mut graph = graph.clone();
        let flat = graph.reshape(Graph::INPUT, &[inputs])?;
        let (unused, always) = (graph.index(flat, 0, 0)?, graph.scalar(1.0)?);
        let mut lift = |&tap| {
            if graph[tap].varies { Ok(tap) } else { graph.select(always, tap, unused, true) }
        };
        let taps = taps.iter().map(&mut lift).collect::<Result<Vec<_>>>()?;
        Self::for_usage(&graph, &taps, streams, usage)
    }

    /// The number that stands for a caller's points in all: callers with the same get the same plan.
    pub fn size_class(points: usize) -> usize {
        points.min(2 * MOST_POINTS).next_power_of_two()
    }

    /// The number of points that are evaluated together.
    pub fn block(&self) -> usize {
        self.block
    }

    /// The derivatives that it carries.
    pub fn streams(&self) -> Streams {
        self.streams
    }

    /// The memory that each thread needs.
    pub fn workspace_bytes(&self) -> usize {
        self.arena_bytes
    }

    /// The kernels for the nodes in `computed`, which are in order and begin with the input.
    fn assemble(
        graph: &Graph,
        computed: &[NodeId],
        taps: &[NodeId],
        streams: Streams,
        block: usize,
        shelf: Shelf,
    ) -> Result<Self> {
        let mut placement = Placement::new(graph, computed, taps, streams, block);
        let (noise, jitter) = (graph.rounding_noise(), graph.jitter_sizes());
        let (is_affine, first_order) =
            (graph.piecewise_affine(), Streams { second_order: false, ..streams });
        let streams_of = |id: NodeId| if is_affine[id.index()] { first_order } else { streams };
        let curved = computed.iter().filter(|id| !is_affine[id.index()]);
        let read_whole =
            HashSet::<_>::from_iter(curved.flat_map(|&id| &graph[id].operands).chain(taps));
        let stored = |id: NodeId, place| Stored {
            place,
            units: graph[id].size(),
            precision: graph[id].precision,
            noise: noise[id.index()],
        };
        let input = stored(Graph::INPUT, placement.claim(Graph::INPUT));
        let mut taps: Vec<_> = taps.iter().copied().zip(0..).collect();
        taps.sort_by(|a, b| b.cmp(a));

        let (mut steps, mut scratch_bytes) = (Vec::new(), 0);
        for &id in computed {
            let (node, result) = (&graph[id], placement.claim(id));
            if node.size() > 0 && id != Graph::INPUT && start_in_operand(graph, id, block).is_none()
            {
                // A convolution's weights are packed, even if a constant's program computes them.
                let filters = matches!(node.op, Op::Conv(_)).then(|| node.operands[1]);
                let argument = |id: NodeId| match placement.find(id) {
                    Some(place) if Some(id) != filters => Argument::Jets(place),
                    _ => Argument::Constant(Constant { graph, id, shelf: &shelf }),
                };
                let operands =
                    node.operands.iter().map(|&x| (argument(x), graph.shape(x))).collect();
                let streams = streams_of(id);
                let task = Task { streams, points: block, operands, shape: &node.shape, result };
                let kernel = kernel_for(&node.op, &task, node.precision)?;
                scratch_bytes = kernel.scratch_bytes().max(scratch_bytes);
                let jitter = Jitter {
                    place: result,
                    precision: node.precision,
                    streams: if jitter[id.index()] > 0.0 { streams.count() } else { 0 },
                    len: node.size() * block,
                    size: jitter[id.index()],
                };
                steps.push(Step::Run(kernel, jitter));
            }
            let unwritten = streams_of(id).count()..streams.count();
            if !unwritten.is_empty() && read_whole.contains(&id) && id != Graph::INPUT {
                let (precision, len) = (node.precision, node.size() * block);
                steps.push(Step::Clear(Clear {
                    place: result,
                    precision,
                    streams: unwritten,
                    len,
                }));
            }
            node.operands.iter().for_each(|&operand| placement.release(operand));
            while let Some((_, tap)) = taps.pop_if(|tap| tap.0 == id) {
                steps.push(Step::Tap(tap, stored(id, result)));
                placement.release(id);
            }
        }
        let scratch_line = placement.lines();
        let arena_bytes = scratch_line * LINE_BYTES + scratch_bytes;
        Ok(Self {
            steps,
            streams,
            input,
            block,
            scratch_line,
            arena_bytes,
            _shared: shelf.into_packed(),
        })
    }
}
