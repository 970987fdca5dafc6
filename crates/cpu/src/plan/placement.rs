//! Giving each tensor its place in the arena, for as long as something has yet to read it.

use super::allocate::Allocator;
use super::homes::{Home, homes};
use crate::kernels::{LINE_BYTES, Place, ROW_LINES};
use pullback_graph::{Graph, NodeId, Op, Streams};

pub(super) struct Placement<'a> {
    graph: &'a Graph,
    streams: Streams,
    block: usize,
    homes: Vec<Home>,
    /// How many kernels and taps have yet to read each owner.
    readers: Vec<usize>,
    /// The place of each owner, once it has one.
    places: Vec<Option<Place>>,
    allocator: Allocator,
}

impl<'a> Placement<'a> {
    pub fn new(
        graph: &'a Graph,
        computed: &[NodeId],
        taps: &[NodeId],
        streams: Streams,
        block: usize,
    ) -> Self {
        let homes = homes(graph, computed, block);
        let (mut readers, places) = (vec![0; homes.len()], vec![None; homes.len()]);
        for id in computed.iter().flat_map(|&id| &graph[id].operands).chain(taps) {
            readers[homes[id.index()].owner.index()] += 1;
        }
        Self { graph, streams, block, homes, readers, places, allocator: Allocator::default() }
    }

    /// The size of the arena so far.
    pub fn lines(&self) -> usize {
        self.allocator.lines
    }

    /// Where a node lies, if it has been given a place.
    pub fn find(&self, id: NodeId) -> Option<Place> {
        let Home { owner, line } = self.homes[id.index()];
        self.places[owner.index()].map(|place| Place { line: place.line + line, ..place })
    }

    /// The place for a node that is about to be computed.
    pub fn claim(&mut self, id: NodeId) -> Place {
        let Home { owner, line } = self.homes[id.index()];
        let place =
            self.places[owner.index()].or_else(|| self.inherit(owner)).unwrap_or_else(|| {
                let lines = self.stream_lines(owner);
                let line = self.allocator.take(lines * self.streams.count());
                Place { line, stride: lines * LINE_BYTES / self.graph[owner].precision.bytes() }
            });
        self.places[owner.index()] = Some(place);
        Place { line: place.line + line, ..place }
    }

    /// Counts one reading of a node, and frees its memory after the last.
    pub fn release(&mut self, id: NodeId) {
        let owner = self.homes[id.index()].owner;
        self.readers[owner.index()] -= 1;
        if let (0, Some(place)) = (self.readers[owner.index()], self.places[owner.index()]) {
            self.allocator.give_back(place.line, self.stream_lines(owner) * self.streams.count());
        }
    }

    /// An elementwise result overwrites an operand of its own size that nothing else will read.
    fn inherit(&mut self, id: NodeId) -> Option<Place> {
        let (node, owner) = (&self.graph[id], |x: &NodeId| self.homes[x.index()].owner);
        let is_whole = |x: &NodeId| self.graph[*x].size() == node.size();
        let whole = || node.operands.iter().filter(|x| is_whole(x)).map(owner);
        let is_spent =
            |x: &NodeId| self.readers[x.index()] == whole().filter(|other| other == x).count();
        let overwrites = node.op.is_elementwise() && node.op != Op::Narrow;
        let spent = whole().find(|x| {
            overwrites && self.places[x.index()].is_some() && is_whole(x) && is_spent(x)
        })?;
        // The extra reader never comes, so the memory is freed through its new owner only.
        self.readers[spent.index()] += 1;
        self.places[spent.index()]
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
}
