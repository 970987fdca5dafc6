//! Running the part of a network that its fixed inputs decide, such as all before a varied layer.

use std::collections::{BTreeSet, HashMap, HashSet};

use pullback_cpu::{Evaluate, Program};
use pullback_graph::{Graph, Network, NodeId, Op, Rewrite, Tensor};

use crate::Result;
use crate::resources::ensure_memory;

/// A larger factor of a product is taken for a weight that the model computes, as an adapter does.
const LARGEST_FACTOR: usize = 1 << 18;

/// The network with the results of that part as constants. They are found in one pass, where the
/// planner would run the part anew for each of them.
pub(super) fn settled(network: Network) -> Result<Network> {
    let Network { mut graph, layers } = network;
    let (names, taps): (Vec<_>, Vec<_>) = layers.into_iter().unzip();
    let results = results(&graph, &taps);
    let mut values = HashMap::new();
    if !results.is_empty() {
        let weights = graph.ancestors(&results).into_iter().map(|id| &graph[id]);
        let weights = weights.filter(|node| matches!(node.op, Op::Constant(_)));
        let bytes = weights.map(|node| node.size() * size_of::<f64>()).sum::<usize>();
        ensure_memory(
            bytes.min(Program::MOST_PACKED_BYTES) as f64,
            "running the layers that do not vary",
            |_| "allow more memory, or vary an earlier layer".into(),
        )?;
        let flat = results.iter().map(|&id| graph.reshape(id, &[graph[id].size()]));
        let flat = flat.collect::<pullback_graph::Result<Vec<_>>>()?;
        let all = graph.concat(&flat, 0)?;
        let mut numbers = graph.computed(all)?.to_vec().into_iter();
        for id in results {
            let own = Vec::from_iter(numbers.by_ref().take(graph[id].size()));
            values.insert(id, Tensor::new(graph.shape(id), own)?);
        }
    }
    let (mut full, mut pruned) =
        (Graph::new(graph.shape(Graph::INPUT))?, Graph::new(graph.shape(Graph::INPUT))?);
    let rule = |pass: &mut Rewrite<_>, id| match values.remove(&id) {
        Some(value) => pass.new.constant(value),
        None => pass.copy(id),
    };
    let taps = Rewrite::new(&graph, &mut full, [Graph::INPUT]).run(&taps, rule)?;
    let taps = pruned.append(&full, Graph::INPUT, &taps)?;
    Ok(Network { graph: pruned, layers: names.into_iter().zip(taps).collect() })
}

/// The last constants behind a product.
fn results(graph: &Graph, taps: &[NodeId]) -> Vec<NodeId> {
    let (mut costly, mut found) = (HashSet::new(), BTreeSet::new());
    for id in graph.ancestors(taps) {
        let node = &graph[id];
        let is_product = matches!(node.op, Op::MatMul | Op::Conv(_));
        let operands = || node.operands.iter().copied();
        if node.varies {
            let is_weight = |x: NodeId| is_product && graph[x].size() > LARGEST_FACTOR;
            found.extend(operands().filter(|&x| costly.contains(&x) && !is_weight(x)));
        } else if is_product || operands().any(|x| costly.contains(&x)) {
            costly.insert(id);
        }
    }
    found.extend(taps.iter().filter(|tap| costly.contains(tap)));
    found.into_iter().collect()
}
