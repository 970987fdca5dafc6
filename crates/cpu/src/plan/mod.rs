//! The planner: from a graph to a list of kernels over one reusable arena.

mod allocate;
mod block;
mod homes;
mod placement;
mod sharing;
mod strips;

use block::{MOST_POINTS, block_size};
use homes::start_in_operand;
use placement::Placement;

use crate::kernels::{
    Argument, Constant, Jitter, Kernel, LINE_BYTES, Packed, Place, Shelf, Task, kernel_for,
};
use pullback_graph::{Error, Graph, NodeId, Op, Precision, Result, Streams};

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
    packed: Vec<Packed>,
}

pub(crate) enum Step {
    /// A kernel, and how to disturb its result in a jittered run.
    Run(Box<dyn Kernel>, Jitter),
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
    /// If there are derivatives, they are along the elements of the graph's inputs.
    pub fn new(graph: &Graph, taps: &[NodeId], streams: Streams, points: usize) -> Result<Self> {
        Self::after(None, graph, taps, streams, points)
    }

    /// [`new`](Self::new), sharing the packed weights that it has in common with an earlier program.
    pub fn after(
        earlier: Option<&Self>,
        graph: &Graph,
        taps: &[NodeId],
        streams: Streams,
        points: usize,
    ) -> Result<Self> {
        if graph.inputs().len() > 1 {
            let (graph, taps) = graph.with_inputs_joined(taps)?;
            return Self::after(earlier, &graph, &taps, streams, points);
        }
        let (k, inputs) = (streams.coordinates, graph[Graph::INPUT].size());
        if k != 0 && k != inputs {
            let message = format!("{k} coordinates cannot be an input of {inputs} numbers");
            return Err(Error::Shape(message));
        }
        if taps.iter().all(|&tap| graph[tap].varies) {
            let (graph, taps) = graph.with_transposes_sunk(taps)?;
            let (graph, taps) = graph.simplified(&taps)?;
            let block_for = |(graph, taps): &(Graph, Vec<_>)| {
                block_size(graph, taps, streams, Self::size_class(points))
            };
            let shared = sharing::without_products_of_jets(&graph, &taps)?;
            let planned = shared.filter(|shared| block_for(shared) > 1).unwrap_or((graph, taps));
            let (block, (graph, taps)) = (block_for(&planned), planned);
            let (graph, taps) =
                if block == 1 { strips::in_strips(&graph, &taps, streams)? } else { (graph, taps) };
            return Self::assemble(
                &graph,
                &graph.varying_ancestors(&taps),
                &taps,
                streams,
                block,
                earlier,
            );
        }
        // A constant layer becomes a jet by a selection that never takes the input.
        let mut graph = graph.clone();
        let flat = graph.reshape(Graph::INPUT, &[inputs])?;
        let (unused, always) = (graph.index(flat, 0, 0)?, graph.scalar(1.0)?);
        let mut lift = |&tap| {
            if graph[tap].varies { Ok(tap) } else { graph.select(always, tap, unused, true) }
        };
        let taps = taps.iter().map(&mut lift).collect::<Result<Vec<_>>>()?;
        Self::after(earlier, &graph, &taps, streams, points)
    }

    /// Plans the value of a node that does not depend on the input.
    pub(crate) fn for_constant(graph: &Graph, node: NodeId) -> Result<Self> {
        let (graph, taps) = graph.simplified(&[node])?;
        let mut computed = graph.ancestors(&[taps[0], Graph::INPUT]);
        computed.retain(|&id| !matches!(graph[graph.before_reshapes(id)].op, Op::Constant(_)));
        Self::assemble(&graph, &computed, &taps, Streams::VALUE, 1, None)
    }

    /// The number that stands for a caller's points in all: callers with the same get the same plan.
    pub fn size_class(points: usize) -> usize {
        points.min(MOST_POINTS).next_power_of_two()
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
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let mut placement = Placement::new(graph, computed, taps, streams, block);
        let (noise, jitter) = (graph.rounding_noise(), graph.jitter_sizes());
        let shelf = Shelf::after(earlier.map_or(&[], |earlier| &earlier.packed));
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
            packed: shelf.into_packed(),
        })
    }
}
