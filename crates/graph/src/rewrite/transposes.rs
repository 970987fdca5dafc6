//! Letting transposes sink through the graph until they cancel.
//!
//! A convolution works with the channels last, between two transposes. Once those have sunk past
//! the activations, sums and pools between convolutions, none is left to run.

use std::collections::HashMap;

use super::Rewrite;
use crate::shape::row_major_strides;
use crate::{Graph, NodeId, Op, Result};

/// A node that is still to be transposed: axis i of what it stands for is its axis `axes[i]`.
#[derive(Clone)]
struct Pending {
    node: NodeId,
    axes: Option<Vec<usize>>,
}

struct Sinker<'a, 'p> {
    pass: &'a mut Rewrite<'p, Pending>,
    made: &'a mut Made,
}

/// The transposes that have been made, so that none is made twice.
type Made = HashMap<(NodeId, Vec<usize>), NodeId>;

impl Graph {
    /// An equivalent graph for a caller to whom the order of each output's elements does not
    /// matter, as it does not to inner products.
    pub fn in_any_order(&self, outputs: &[NodeId]) -> Result<(Self, Vec<NodeId>)> {
        self.sink(outputs, |sinker, output| Ok(sinker.pass[output].node))
    }

    /// An equivalent graph with as few transposes as sinking them leaves, [simplified](Self::simplified).
    pub fn tidied(&self, outputs: &[NodeId]) -> Result<(Self, Vec<NodeId>)> {
        let (graph, outputs) =
            self.sink(outputs, |sinker, output| sinker.in_layout(output, None))?;
        graph.simplified(&outputs)
    }

    fn sink(
        &self,
        outputs: &[NodeId],
        finish: impl Fn(&mut Sinker, NodeId) -> Result<NodeId>,
    ) -> Result<(Self, Vec<NodeId>)> {
        let (mut new, made) = (self.with_inputs_alone(), &mut Made::new());
        let inputs = Vec::from_iter(new.inputs().iter().map(|&node| Pending { node, axes: None }));
        let pass = &mut Rewrite::new(self, &mut new, inputs);
        pass.run(outputs, |pass, id| Sinker { pass, made }.copy(id))?;
        let outputs = outputs.iter().map(|&output| finish(&mut Sinker { pass, made }, output));
        let outputs = outputs.collect::<Result<_>>()?;
        Ok((new, outputs))
    }
}

impl Sinker<'_, '_> {
    fn copy(&mut self, id: NodeId) -> Result<Pending> {
        let (old, node) = (self.pass.old, &self.pass.old[id]);
        if let Some(axes) = transposed_axes(old, id).filter(|_| node.varies) {
            let Pending { node, axes: earlier } = &self.pass[node.operands[0]];
            let axes: Vec<_> = axes
                .iter()
                .map(|&axis| earlier.as_ref().map_or(axis, |earlier| earlier[axis]))
                .collect();
            return Ok(Pending { node: *node, axes: (!axes.is_sorted()).then_some(axes) });
        }
        let commutes = node.op.is_elementwise()
            || matches!(node.op, Op::Mix { .. } | Op::Max { .. } | Op::Concat { .. });
        let leaders =
            node.operands.iter().filter(|&&x| commutes && old.shape(x).len() == node.shape.len());
        let pending = leaders.filter_map(|x| Some((old[*x].size(), self.pass[*x].axes.clone()?)));
        let axes = pending.max_by_key(|(size, _)| *size).map(|(_, axes)| axes);

        let operands = node.operands.iter().map(|&x| self.in_layout(x, axes.as_deref()));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let (mut op, mut shape) = (node.op.clone(), node.shape.clone());
        if let Some(axes) = &axes {
            axes.iter().zip(&node.shape).for_each(|(&axis, &len)| shape[axis] = len);
            if let Op::Mix { axis, .. } | Op::Max { axis, .. } | Op::Concat { axis } = &mut op {
                *axis = axes[*axis];
            }
        }
        Ok(Pending { node: self.pass.new.push(op, &operands, shape)?, axes })
    }

    /// An old node, arranged so that `wanted` is pending on it.
    fn in_layout(&mut self, id: NodeId, wanted: Option<&[usize]>) -> Result<NodeId> {
        let Pending { node, axes } = self.pass[id].clone();
        if axes.as_deref() == wanted {
            return Ok(node);
        }
        // Broadcasting may have to add axes in front.
        let shape = self.pass.new.shape(node).to_vec();
        let added = wanted.map_or(0, |wanted| wanted.len() - shape.len());
        let mut order = vec![0; added + shape.len()];
        for axis in 0..order.len() {
            let own = axes
                .as_ref()
                .filter(|_| axis >= added)
                .map_or(axis, |axes| added + axes[axis - added]);
            order[wanted.map_or(axis, |wanted| wanted[axis])] = own;
        }
        if let Some(&made) = self.made.get(&(node, order.clone())) {
            return Ok(made);
        }
        let widened = self.pass.new.reshape(node, &[vec![1; added], shape].concat())?;
        let made = self.pass.new.transpose(widened, &order)?;
        self.made.insert((node, order), made);
        Ok(made)
    }
}

/// The order of the axes, if a node is a transpose of its operand.
fn transposed_axes(graph: &Graph, id: NodeId) -> Option<Vec<usize>> {
    let node = &graph[id];
    let Op::View { offset: 0, strides } = &node.op else { return None };
    let from = graph.shape(node.operands[0]);
    let mut left: Vec<_> = row_major_strides(from).into_iter().zip(from).enumerate().collect();
    let mut axes = Vec::new();
    for found in strides.iter().copied().zip(&node.shape) {
        axes.push(left.remove(left.iter().position(|(_, axis)| *axis == found)?).0);
    }
    left.is_empty().then_some(axes)
}
