//! Which nodes have second derivatives that are zero everywhere, as behind ReLU over a span.

use crate::Function::{Abs, Clip, LeakyRelu, Relu};
use crate::{Graph, Node, Op};

/// The degree that stands for all that are higher than 1.
const CURVED: u8 = 2;

impl Graph {
    /// For each node, whether it and all before it are affine in the input between their switches.
    pub fn piecewise_affine(&self) -> Vec<bool> {
        // The degree of the polynomial that each node is, on one piece.
        let mut degrees = Vec::<u8>::with_capacity(self.nodes().len());
        for (_, node) in self.nodes() {
            degrees.push(degree(node, node.operands.iter().map(|x| degrees[x.0])));
        }
        degrees.into_iter().map(|degree| degree < CURVED).collect()
    }
}

fn degree(node: &Node, operands: impl Iterator<Item = u8> + Clone) -> u8 {
    let highest = operands.clone().max().unwrap_or(0);
    match node.op {
        Op::Input => 1,
        // A tie among curved operands is broken by their second derivatives.
        _ if !node.varies || highest == CURVED => highest,
        Op::Compare(_) => 0,
        Op::Map(function) if function.jumps() => 0,
        Op::Map(Relu | LeakyRelu(_) | Abs | Clip(..)) => highest,
        Op::Map(_) | Op::Sample { .. } => CURVED,
        Op::Mul | Op::MatMul | Op::Conv(_) => operands.sum(),
        Op::Constant(_) | Op::Narrow | Op::Reshape | Op::View { .. } | Op::Concat { .. } => highest,
        Op::Combine(_) | Op::Mix { .. } => highest,
        Op::Where { .. } | Op::Max { .. } | Op::Take { .. } | Op::Scatter { .. } => highest,
    }
}
