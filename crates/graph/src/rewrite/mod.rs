//! The one loop that every pass over a graph uses, and the passes that keep its meaning.

mod simplify;
mod sparing;
mod transposes;
mod views;

use std::ops::{Index, IndexMut};

pub use sparing::Sparing;

use crate::error::ensure_shape;
use crate::{Graph, NodeId, Op, Precision, Result};

/// A walk through one graph that writes another. It keeps a `T` for each old node, such as the new
/// node that stands for it, and is indexed by old nodes.
pub struct Rewrite<'a, T> {
    /// The graph that is read.
    pub old: &'a Graph,
    /// The graph that is written.
    pub new: &'a mut Graph,
    copies: Vec<Option<T>>,
}

impl<'a, T: Clone> Rewrite<'a, T> {
    /// Begins with what stands for each input of `old`.
    pub fn new(old: &'a Graph, new: &'a mut Graph, inputs: impl IntoIterator<Item = T>) -> Self {
        let mut copies = vec![None; old.nodes().len()];
        old.inputs().iter().zip(inputs).for_each(|(id, input)| copies[id.0] = Some(input));
        Self { old, new, copies }
    }

    /// Asks `rule` for each node that `outputs` need, in order, and gives the outputs' answers.
    pub fn run(
        &mut self,
        outputs: &[NodeId],
        mut rule: impl FnMut(&mut Self, NodeId) -> Result<T>,
    ) -> Result<Vec<T>> {
        for id in self.old.ancestors(outputs) {
            if self.copies[id.0].is_none() {
                ensure_shape!(self.old[id].op != Op::Input, "an input of the graph is not given");
                self.copies[id.0] = Some(rule(self, id)?);
            }
        }
        Ok(outputs.iter().map(|&id| self[id].clone()).collect())
    }

    /// What stands for each operand of an old node.
    pub fn operands(&self, id: NodeId) -> Vec<T> {
        self.old[id].operands.iter().map(|&x| self[x].clone()).collect()
    }

    /// An old node's primitive, applied to new nodes that have the shapes of its operands.
    pub fn again(&mut self, id: NodeId, operands: &[NodeId]) -> Result<NodeId> {
        let node = &self.old[id];
        match node.op {
            // Here its operand may be float32 already, or a constant.
            Op::Narrow => self.new.round_to(Precision::Float32, operands[0]),
            _ => self.new.push(node.op.clone(), operands, node.shape.clone()),
        }
    }
}

impl Rewrite<'_, NodeId> {
    /// The rule that changes nothing.
    pub fn copy(&mut self, id: NodeId) -> Result<NodeId> {
        self.again(id, &self.operands(id))
    }

    /// An old node on a strip of its operands, so that it has `len` positions along an axis.
    pub fn strip(
        &mut self,
        id: NodeId,
        operands: &[NodeId],
        axis: usize,
        len: usize,
    ) -> Result<NodeId> {
        let mut shape = self.old.shape(id).to_vec();
        shape[axis] = len;
        self.new.push(self.old[id].op.clone(), operands, shape)
    }
}

impl<T> Index<NodeId> for Rewrite<'_, T> {
    type Output = T;

    fn index(&self, id: NodeId) -> &T {
        self.copies[id.0].as_ref().expect("a node is rewritten before its readers")
    }
}

impl<T> IndexMut<NodeId> for Rewrite<'_, T> {
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        self.copies[id.0].as_mut().expect("a node is rewritten before its readers")
    }
}

impl Graph {
    /// Composes graphs: copies what `outputs` need of `other`, fed by this graph's node `input`,
    /// and returns where those outputs now are.
    pub fn append(
        &mut self,
        other: &Self,
        input: NodeId,
        outputs: &[NodeId],
    ) -> Result<Vec<NodeId>> {
        self.append_with(other, &[input], outputs)
    }

    /// [`append`](Self::append), with a node for each input of `other`.
    pub fn append_with(
        &mut self,
        other: &Self,
        inputs: &[NodeId],
        outputs: &[NodeId],
    ) -> Result<Vec<NodeId>> {
        let fed =
            inputs.iter().zip(other.inputs()).map(|(&x, &own)| self.reshape(x, other.shape(own)));
        let inputs = fed.collect::<Result<Vec<_>>>()?;
        Rewrite::new(other, self, inputs).run(outputs, Rewrite::copy)
    }

    /// The same function of one input, which holds the elements of all inputs one after another.
    pub fn with_inputs_joined(&self, outputs: &[NodeId]) -> Result<(Self, Vec<NodeId>)> {
        let sizes = || self.inputs().iter().map(|&input| self[input].size());
        let (mut joined, mut parts, mut start) = (Self::new(&[sizes().sum()])?, Vec::new(), 0);
        for size in sizes() {
            parts.push(joined.slice(Self::INPUT, 0, start, 1, size)?);
            start += size;
        }
        let outputs = joined.append_with(self, &parts, outputs)?;
        Ok((joined, outputs))
    }
}
