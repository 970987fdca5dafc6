//! Making constants, and reading those that shapes and indices depend on.

use pullback_graph::{Graph, Node, NodeId, Op, Tensor};

use super::{Builder, Id, MAX_WORK};
use crate::Result;
use crate::error::ensure;

/// The longest chain of operations that is followed to see whether it gives a known number.
const MAX_SCALAR_DEPTH: usize = 6;

impl Builder {
    pub fn constant(&mut self, tensor: Tensor) -> Result<Id> {
        let node = self.graph.constant(tensor)?;
        self.push(node, None)
    }

    pub fn tensor(&mut self, shape: &[usize], values: Vec<f64>) -> Result<Id> {
        self.constant(Tensor::new(shape, values)?)
    }

    pub fn scalar(&mut self, value: f64) -> Result<Id> {
        self.constant(Tensor::scalar(value))
    }

    pub fn vector(&mut self, values: impl IntoIterator<Item = f64>) -> Result<Id> {
        let values: Vec<_> = values.into_iter().collect();
        self.tensor(&[values.len()], values)
    }

    pub fn filled(&mut self, shape: &[usize], value: f64) -> Result<Id> {
        let value = self.scalar(value)?;
        self.broadcast(value, shape)
    }

    /// A constant matrix with the given element at each row and column.
    pub fn matrix(
        &mut self,
        [rows, columns]: [usize; 2],
        element: impl Fn(i64, i64) -> f64,
    ) -> Result<Id> {
        self.spend(rows.saturating_mul(columns))?;
        let at = |index: usize| element((index / columns) as i64, (index % columns) as i64);
        self.tensor(&[rows, columns], (0..rows * columns).map(at).collect())
    }

    /// Whether a term is a constant that lowering is free to compute. One that follows from a named
    /// weight is not, since that may change. Nor is one behind a product, which may be a whole
    /// network that runs on fixed inputs.
    pub fn is_known(&self, x: Id) -> bool {
        !self.varies(x) && !self.opaque.0.contains(&self.node(x))
    }

    pub(super) fn note_opaque(&mut self) {
        let (opaque, seen) = &mut self.opaque;
        let new = Vec::from_iter(self.graph.nodes().rev().take(self.graph.nodes().len() - *seen));
        *seen += new.len();
        for (id, node) in new.into_iter().rev().filter(|(_, node)| !node.varies) {
            let is_source =
                weight_name(node).is_some() || matches!(node.op, Op::MatMul | Op::Conv(_));
            if is_source || node.operands.iter().any(|operand| opaque.contains(operand)) {
                opaque.insert(id);
            }
        }
    }

    /// The elements of a term that must not depend on the input.
    pub fn values(&mut self, x: Id) -> Result<Vec<f64>> {
        ensure!(!self.varies(x), "a shape, an index or a setting depends on the input");
        let node = self.node(x);
        if self.size(x) == 0 {
            return Ok(Vec::new());
        }
        self.spend(self.size(x))?;
        if !self.is_known(x) {
            let ancestors = self.graph.ancestors(&[node]);
            let names = ancestors.into_iter().filter_map(|id| weight_name(&self.graph[id]));
            self.read_weights.extend(names.map(String::from));
        }
        if let Op::Constant(tensor) = &self.graph[self.graph.before_reshapes(node)].op {
            return Ok(tensor.to_vec());
        }
        // A step costs about as much as 64 elements, however small it is, and 16 terms as much as one.
        let cost = |id| 64 + self.graph[id].size() * self.graph.fan_in(id).div_ceil(16).max(1);
        self.spend(
            self.graph.ancestors(&[node]).into_iter().map(cost).fold(0, usize::saturating_add),
        )?;
        let value = self.graph.constant_value(node)?;
        let values = value.to_vec();
        if self.is_known(x) {
            self.terms[x.0].node = self.graph.constant(value)?;
        }
        Ok(values)
    }

    /// The elements as integers. The largest int64, which ends an open slice, comes back as it was.
    pub fn integers(&mut self, x: Id) -> Result<Vec<i64>> {
        let values = self.values(x)?;
        ensure!(values.iter().all(|value| value.is_finite()), "an integer is undefined");
        Ok(values.into_iter().map(|value| value as i64).collect())
    }

    /// The one element of a constant.
    pub fn number(&mut self, x: Id) -> Result<f64> {
        ensure!(self.size(x) == 1, "one number is needed, not the shape {:?}", self.shape(x));
        Ok(self.values(x)?[0])
    }

    /// The value of a term that is known to be one constant number.
    pub fn as_number(&self, x: Id) -> Option<f64> {
        as_number(&self.graph, self.node(x))
    }

    /// Constants are computed before a job's memory is checked, so each must be in proportion to
    /// the file's weights or to the tensors that vary.
    pub(super) fn check_constants(&self, graph: &Graph) -> Result<()> {
        let nodes = || graph.nodes().map(|(_, node)| node);
        let weights = nodes().filter(|node| matches!(node.op, Op::Constant(_))).map(Node::size);
        let varying = nodes().filter(|node| node.varies).map(Node::size).max().unwrap_or(0);
        let limit = varying.saturating_mul(self.batch).max(weights.sum()).max(MAX_WORK);
        let largest = nodes().map(Node::size).max().unwrap_or(0);
        ensure!(largest <= limit, "the model computes a constant of more than {limit} elements");
        Ok(())
    }

    /// A function of two constants, computed element by element.
    pub fn fold(&mut self, a: Id, b: Id, function: impl Fn(f64, f64) -> f64) -> Result<Id> {
        let shape = self.common_shape(a, b)?;
        let (a, b) = (self.broadcast(a, &shape)?, self.broadcast(b, &shape)?);
        let pairs = self.values(a)?.into_iter().zip(self.values(b)?);
        self.tensor(&shape, pairs.map(|(a, b)| function(a, b)).collect())
    }
}

fn weight_name(node: &Node) -> Option<&str> {
    match &node.op {
        Op::Constant(tensor) => tensor.name(),
        _ => None,
    }
}

/// The value of a node that is one constant number, and plain to compute.
pub(super) fn as_number(graph: &Graph, node: NodeId) -> Option<f64> {
    fn is_plain(graph: &Graph, node: NodeId, depth: usize) -> bool {
        let node = &graph[node];
        let operands_are = || node.operands.iter().all(|&id| is_plain(graph, id, depth - 1));
        let is_small = node.size() <= 16 && node.operands.len() <= 3;
        depth > 0 && is_small && weight_name(node).is_none() && operands_are()
    }
    if graph[node].varies || graph[node].size() != 1 || !is_plain(graph, node, MAX_SCALAR_DEPTH) {
        return None;
    }
    match &graph[graph.before_reshapes(node)].op {
        Op::Constant(tensor) => Some(tensor.get(0)),
        _ => Some(graph.constant_value(node).ok()?.get(0)),
    }
}
