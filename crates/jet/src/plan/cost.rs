//! What a graph costs, in time and in digits.

use crate::{Graph, NodeId, Op};

impl Graph {
    /// The number of terms that are added up for each element of a node.
    pub(super) fn fan_in(&self, id: NodeId) -> usize {
        let node = &self[id];
        match &node.op {
            Op::MatMul => self.shape(node.operands[0]).last().copied().unwrap_or(1),
            Op::Conv(_) => self.shape(node.operands[1])[1..].iter().product(),
            Op::Sample { .. } => 16,
            Op::Mix { rows, .. } => rows.indices().len().div_ceil(rows.len().max(1)),
            Op::Input | Op::Constant(_) | Op::Reshape | Op::View { .. } | Op::Concat { .. } => 0,
            _ => 1,
        }
    }

    /// The multiply-adds that it takes to compute the values of `outputs` at one point.
    pub fn multiply_adds(&self, outputs: &[NodeId]) -> f64 {
        let needed = self.ancestors(outputs).into_iter().filter(|&id| self[id].varies);
        needed.map(|id| self[id].size() as f64 * self.fan_in(id) as f64).sum()
    }

    /// For each node, an estimate of the relative rounding error in its streams.
    ///
    /// Roundings add up like a random walk along the longest path. A sum of n terms contributes a
    /// variance of nε²/24, and a function some ε for itself and for the error of its argument.
    pub(super) fn rounding_noise(&self) -> Vec<f64> {
        let mut noise = Vec::<f64>::with_capacity(self.nodes().len());
        for (id, node) in self.nodes() {
            let own = match (&node.op, self.fan_in(id)) {
                (Op::Map(_), _) => 2.0,
                (Op::Input, _) => 1.0,
                (_, 0) => 0.0,
                (_, terms) => (0.25 + terms as f64 / 24.0).sqrt(),
            };
            let inherited = node.operands.iter().map(|x| noise[x.0]).fold(0.0, f64::max);
            noise.push(inherited.hypot(own * node.precision.epsilon()));
        }
        noise
    }
}
