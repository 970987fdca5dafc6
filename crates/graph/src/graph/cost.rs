//! What a graph costs, in time and in digits.

use crate::{Function, Graph, Node, NodeId, Op};

impl Graph {
    /// The number of terms that are added up for each element of a node.
    pub fn fan_in(&self, id: NodeId) -> usize {
        let node = &self[id];
        match &node.op {
            Op::MatMul => self.shape(node.operands[0]).last().copied().unwrap_or(1),
            Op::Conv(_) => self.shape(node.operands[1])[1..].iter().product(),
            Op::Sample { .. } => 16,
            Op::Mix { rows, .. } => rows.indices().len().div_ceil(rows.len().max(1)),
            Op::Input | Op::Constant(_) | Op::Reshape | Op::View { .. } => 0,
            Op::Concat { .. } | Op::Take { .. } => 0,
            _ => 1,
        }
    }

    /// The multiply-adds that it takes to compute the values of `outputs` at one point.
    pub fn multiply_adds(&self, outputs: &[NodeId]) -> f64 {
        let needed = self.ancestors(outputs).into_iter().filter(|&id| self[id].varies);
        needed.map(|id| self[id].size() as f64 * self.fan_in(id) as f64).sum()
    }

    /// The relative error that computing a node adds. A sum of n terms has a variance of nε²/24,
    /// and a function some ε for itself and for the error of its argument.
    fn own_rounding(&self, id: NodeId) -> f64 {
        let in_last_places = match (&self[id].op, self.fan_in(id)) {
            (Op::Map(_), _) => 2.0,
            (Op::Input, _) => 1.0,
            (_, 0) => 0.0,
            (_, terms) => (0.25 + terms as f64 / 24.0).sqrt(),
        };
        in_last_places * self[id].precision.epsilon()
    }

    /// For each node, the relative error in its streams if nothing cancels or is amplified.
    /// Roundings then add up like a random walk along the longest path.
    pub fn rounding_noise(&self) -> Vec<f64> {
        let mut noise = Vec::<f64>::with_capacity(self.nodes().len());
        for (id, node) in self.nodes() {
            let inherited = node.operands.iter().map(|x| noise[x.0]).fold(0.0, f64::max);
            noise.push(inherited.hypot(self.own_rounding(id)));
        }
        noise
    }

    /// For each node, the relative size of a disturbance that stands for its rounding, with a
    /// margin. It is 0 where the node is exact: a choice among its operands, or a whole number.
    pub fn jitter_sizes(&self) -> Vec<f64> {
        const MARGIN: f64 = 4.0;
        let mut is_whole = Vec::<bool>::with_capacity(self.nodes().len());
        let size = |(id, node): (NodeId, &Node)| {
            is_whole.push(match node.op {
                Op::Input => false,
                Op::Compare(_) => true,
                Op::Map(function) if function.jumps() => true,
                _ => node.operands.iter().all(|x| is_whole[x.0]),
            });
            match node.op {
                _ if is_whole[id.0] => 0.0,
                Op::Map(Function::Relu | Function::Abs | Function::Clip(..)) => 0.0,
                Op::Where { .. } | Op::Max { .. } => 0.0,
                _ => MARGIN * self.own_rounding(id),
            }
        };
        self.nodes().map(size).collect()
    }
}
