//! Parting the tangents of a linearized graph from the values that they read.

use std::collections::{BTreeSet, HashMap};

use crate::{Graph, NodeId, Result, Rewrite};

/// What depends on the last input of a graph, as a graph of its own.
pub struct LinearPart {
    /// The nodes of the old graph that it reads, and that depend on the other inputs alone.
    pub factors: Vec<NodeId>,
    /// Its inputs are the factors, and then the old last input.
    pub graph: Graph,
    /// The output, in that graph.
    pub output: NodeId,
}

impl Graph {
    /// The part of `output` that depends on the last input, such as a tangent that
    /// [`linearize`](Self::linearize) gives. One forward pass then serves any number of tangents.
    pub fn linear_part(&self, output: NodeId) -> Result<LinearPart> {
        let last = self.inputs()[self.inputs().len() - 1];
        let (mut tangents, mut factors) = (BTreeSet::from([last]), BTreeSet::new());
        for id in self.varying_ancestors(&[output]) {
            let operands = &self[id].operands;
            if operands.iter().any(|x| tangents.contains(x)) {
                factors
                    .extend(operands.iter().filter(|&&x| self[x].varies && !tangents.contains(&x)));
                tangents.insert(id);
            }
        }
        let factors = Vec::from_iter(factors);
        let given = [&factors[..], &[last]].concat();
        let mut graph = Self::new(self.shape(given[0]))?;
        given[1..].iter().try_for_each(|&id| graph.add_input(self.shape(id)).map(drop))?;
        let mut inputs = HashMap::new();
        for (id, input) in given.into_iter().zip(graph.inputs().to_vec()) {
            inputs.insert(id, graph.round_to(self[id].precision, input)?);
        }
        let own = self.inputs().iter().map(|id| inputs.get(id).copied());
        let outputs = Rewrite::new(self, &mut graph, own).run(&[output], |pass, id| {
            let operands: Option<Vec<_>> = pass.operands(id).into_iter().collect();
            match inputs.get(&id) {
                Some(&input) => Ok(Some(input)),
                None => operands.map(|operands| pass.again(id, &operands)).transpose(),
            }
        })?;
        let output = graph.or_zeros(outputs[0], self.shape(output))?;
        Ok(LinearPart { factors, graph, output })
    }
}
