//! Leaving out of a pipeline what does not vary over its manifold, and what is not read.

use pullback_cpu::{Evaluate, Program, zeros};
use pullback_graph::{Graph, NodeId, Op, Sparing, Streams, Tensor};

use crate::resources::ensure_memory;
use crate::sampling::scattered;
use crate::{Coordinate, Result};

/// A graph with fewer multiply-adds is quicker to run whole than to look into.
const WORTH_A_LOOK: f64 = 1e5;
/// The share of the work that must go, to pay for joining the parts.
const WORTH_CUTTING: f64 = 0.2;
/// The points that are tried for one at which the model does not fail.
const TRIES: usize = 4;

/// A graph of the coordinates that does far less work for the same taps, if there is one.
pub(crate) fn spared(
    graph: &Graph,
    taps: &[NodeId],
    coordinates: &[Coordinate],
) -> Result<Option<(Graph, Vec<NodeId>)>> {
    let work = graph.multiply_adds(taps);
    if work < WORTH_A_LOOK {
        return Ok(None);
    }
    let sparing = Sparing::new(graph, taps, &|constant| graph.computed(constant))?;
    if sparing.multiply_adds() > (1.0 - WORTH_CUTTING) * work || may_outgrow_a_mask(graph, taps)? {
        return Ok(None);
    }
    let fixed = sparing.partly_fixed();
    if fixed.is_empty() {
        return Ok(Some(sparing.apply(Vec::new())?));
    }
    let program = Program::once(graph, &fixed, Streams::VALUE, 1)?;
    let bytes = fixed.iter().map(|&id| graph[id].size() * size_of::<f64>()).sum::<usize>();
    ensure_memory(
        (bytes + program.workspace_bytes()) as f64,
        "the part that does not vary",
        |_| "allow more memory, or choose fewer layers".into(),
    )?;
    let values = fixed.iter().map(|&id| Ok(zeros(graph[id].size())?));
    let (mut values, mut workspace) =
        (values.collect::<Result<Vec<Vec<f64>>>>()?, program.workspace()?);
    for point in scattered(coordinates, TRIES).chunks(coordinates.len()) {
        workspace.fill(point, None, &mut Vec::from_iter(values.iter_mut().map(Vec::as_mut_slice)));
        // A NaN in what varies would spread through 0 × NaN, to what does not.
        if !values.iter().flatten().any(|value| value.is_nan()) {
            let tensors =
                fixed.iter().zip(values).map(|(&id, values)| Tensor::new(graph.shape(id), values));
            return Ok(Some(sparing.apply(tensors.collect::<pullback_graph::Result<_>>()?)?));
        }
    }
    Ok(None)
}

/// Whether something that varies is scaled so far that −10³⁰ might not swallow it, as in a mask
/// m·10³⁰ − 10³⁰ whose m varies.
fn may_outgrow_a_mask(graph: &Graph, taps: &[NodeId]) -> Result<bool> {
    const HUGE: f64 = 1e12;
    for node in graph.varying_ancestors(taps).into_iter().map(|id| &graph[id]) {
        let factors = match (&node.op, node.operands.iter().find(|&&x| !graph[x].varies)) {
            (Op::Combine(factors), _) => factors.clone(),
            (Op::Mul, Some(&constant)) => graph.computed(constant)?.to_vec(),
            _ => continue,
        };
        if factors.iter().any(|factor| factor.abs() >= HUGE) {
            return Ok(true);
        }
    }
    Ok(false)
}
