//! Running a model somewhere else than in our own kernels, such as on a GPU.
//!
//! A device is given the jet graph, which is an ordinary graph, and is asked for small summaries of
//! its nodes. It needs to know neither calculus nor geometry.

use std::sync::atomic::AtomicBool;

use pullback_graph::{Graph, NodeId};

use crate::Result;

/// Something that can run graphs. Give it to [`Workers::on`](crate::Workers::on).
pub trait Device: Send + Sync {
    /// The name that results record.
    fn name(&self) -> &str;

    /// The multiply-adds that are worth handing over at once: a fraction of a second's work.
    fn task_operations(&self) -> f64;

    /// Whether a model may keep its graph loaded for the next call. It may not if the weights are
    /// borrowed, or if it will not be used again.
    fn may_be_kept(&self) -> bool;

    /// Prepares a graph. In a jittered run, each number of the nodes in `jitter` is changed by a
    /// share of itself that has the given standard deviation, and is a hash of the number and the seed.
    fn load(&self, graph: Graph, jitter: Vec<(NodeId, f64)>) -> Result<Box<dyn Runner>>;
}

/// A graph that is ready on its device. Several threads may call it at once.
pub trait Runner: Send + Sync {
    /// The numbers of all reads as (number, point), for inputs given one point after another. With a
    /// seed the run is jittered. Once `stop` is set, it may fail with [`Error::Interrupted`](crate::Error).
    fn run(
        &self,
        inputs: &[f64],
        reads: &[Read],
        seed: Option<u64>,
        stop: &AtomicBool,
    ) -> Result<Vec<f64>>;
}

/// What is wanted of some nodes at each point, in float64.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Read {
    /// A node's elements.
    Values(NodeId),
    /// Its least and its greatest element.
    Extent(NodeId),
    /// The inner product of each pair of nodes, in the order 00, 01, 11, 02, …
    Products(Vec<NodeId>),
    /// The nodes' inner products with an orthonormal basis of their span, in the same order: the
    /// triangle R of their QR factorisation. It has the digits that their own products lose.
    Factor(Vec<NodeId>),
}
