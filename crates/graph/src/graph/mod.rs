//! The graph that formulas, decoders, ONNX files and trained networks all become.
//!
//! A graph describes the work for **one** point: every shape is static, and the evaluator adds the
//! axes for derivatives and for a block of points. Nodes are in topological order.

mod composite;
mod cost;
mod degree;
mod op;
mod primitive;
mod switches;

use std::ops::Index;

pub use op::{Comparison, Convolution, Op, SparseRows};
pub use switches::{Breaks, Pole, Switch};

use crate::Precision;
use crate::error::{Error, Result, ensure_shape};
use crate::shape::element_count;

/// The most nodes that a graph may have.
const MAX_NODES: usize = 1 << 20;

/// A node's place in its graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) usize);

impl NodeId {
    /// How many nodes come before it.
    #[inline]
    pub fn index(self) -> usize {
        self.0
    }
}

/// One tensor of a graph, and how it is made.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// The primitive that makes it.
    pub op: Op,
    /// The primitive's operands.
    pub operands: Vec<NodeId>,
    /// Its shape at one point.
    pub shape: Vec<usize>,
    /// Whether it depends on an input. All other nodes are evaluated once.
    pub varies: bool,
    /// Whether a first derivative can jump at this node or upstream of it.
    pub kinked: bool,
    /// The type that it is computed in: float64, unless it is downstream of [`Op::Narrow`].
    pub precision: Precision,
}

impl Node {
    /// The number of elements at one point.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }
}

/// A function of one or more input tensors.
#[derive(Debug, Clone, PartialEq)]
pub struct Graph {
    nodes: Vec<Node>,
    inputs: Vec<NodeId>,
}

/// A graph with names for the nodes that users can measure.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    /// The function.
    pub graph: Graph,
    /// The layers, in network order.
    pub layers: Vec<(String, NodeId)>,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

/// Graphs that differ in any bit of any weight hash differently.
impl std::hash::Hash for Graph {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        for node in &self.nodes {
            (&node.operands, &node.shape).hash(hasher);
            match &node.op {
                Op::Constant(tensor) => {
                    (0..tensor.len()).for_each(|n| hasher.write_u64(tensor.get(n).to_bits()))
                }
                op => format!("{op:?}").hash(hasher),
            }
        }
    }
}

impl Graph {
    /// The first input of every graph.
    pub const INPUT: NodeId = NodeId(0);

    /// A graph that holds only its first input.
    pub fn new(input_shape: &[usize]) -> Result<Self> {
        let mut graph = Self { nodes: Vec::new(), inputs: Vec::new() };
        graph.add_input(input_shape)?;
        Ok(graph)
    }

    /// One more input.
    pub fn add_input(&mut self, shape: &[usize]) -> Result<NodeId> {
        let input = self.push(Op::Input, &[], shape.to_vec())?;
        self.inputs.push(input);
        Ok(input)
    }

    /// The inputs, in the order in which they were added.
    pub fn inputs(&self) -> &[NodeId] {
        &self.inputs
    }

    /// A graph with inputs like these, and nothing else.
    pub fn with_inputs_alone(&self) -> Self {
        let nodes: Vec<_> = self.inputs.iter().map(|&input| self[input].clone()).collect();
        Self { inputs: (0..nodes.len()).map(NodeId).collect(), nodes }
    }

    /// Whether a node depends on a [named](crate::Tensor::named) weight.
    pub fn reads_weights(&self, id: NodeId) -> bool {
        let is_weight = |id: NodeId| matches!(&self[id].op, Op::Constant(x) if x.name().is_some());
        self.ancestors(&[id]).into_iter().any(is_weight)
    }

    /// All nodes, each after its operands.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + ExactSizeIterator {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    /// The shape of a node at one point.
    pub fn shape(&self, id: NodeId) -> &[usize] {
        &self[id].shape
    }

    /// The nodes that `outputs` need, themselves included, in order.
    pub fn ancestors(&self, outputs: &[NodeId]) -> Vec<NodeId> {
        let mut found = std::collections::BTreeSet::new();
        let mut pending = outputs.to_vec();
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(&self[id].operands);
            }
        }
        found.into_iter().collect()
    }

    /// The inputs and those [`ancestors`](Self::ancestors) that depend on them.
    pub fn varying_ancestors(&self, outputs: &[NodeId]) -> Vec<NodeId> {
        let mut found = self.ancestors(&[outputs, &self.inputs].concat());
        found.retain(|&id| self[id].varies);
        found
    }

    /// How often each node is read, by `outputs` and the nodes that they need.
    pub fn readers(&self, outputs: &[NodeId]) -> Vec<usize> {
        let mut readers = vec![0; self.nodes.len()];
        for id in self.ancestors(outputs).iter().flat_map(|&id| &self[id].operands).chain(outputs) {
            readers[id.0] += 1;
        }
        readers
    }

    /// The earliest node that has the same elements as this one, in the same order.
    pub fn before_reshapes(&self, mut id: NodeId) -> NodeId {
        while self[id].op == Op::Reshape {
            id = self[id].operands[0];
        }
        id
    }

    /// The primitive of a node, applied to other operands of the same shapes.
    pub fn again_with(&mut self, id: NodeId, operands: &[NodeId]) -> Result<NodeId> {
        let Node { op, operands: old, shape, .. } = self[id].clone();
        let fit = old.iter().map(|&x| self.shape(x)).eq(operands.iter().map(|&x| self.shape(x)));
        ensure_shape!(fit, "the operands have other shapes than those that they replace");
        self.push(op, operands, shape)
    }

    /// Adds a node whose shape the caller has checked.
    pub(crate) fn push(
        &mut self,
        op: Op,
        operands: &[NodeId],
        shape: Vec<usize>,
    ) -> Result<NodeId> {
        element_count(&shape)?;
        if self.nodes.len() == MAX_NODES {
            return Err(Error::TooLarge(format!("the graph has more than {MAX_NODES} nodes")));
        }
        let varies = matches!(op, Op::Input) || operands.iter().any(|&id| self[id].varies);
        let upstream = |id: NodeId| Breaks { kinks: self[id].kinked, jumps: false };
        let kinked = varies && self.breaks_at(&op, operands, false, upstream).any();
        let narrow = |&id: &NodeId| self[id].precision == Precision::Float32;
        let (precision, operands) = if op == Op::Narrow {
            (Precision::Float32, operands.to_vec())
        } else if operands.iter().any(narrow) {
            let rounded = operands.iter().map(|&id| self.round_to(Precision::Float32, id));
            (Precision::Float32, rounded.collect::<Result<_>>()?)
        } else {
            (Precision::Float64, operands.to_vec())
        };
        self.nodes.push(Node { op, operands, shape, varies, kinked, precision });
        Ok(NodeId(self.nodes.len() - 1))
    }

    /// The length of one axis of a node.
    fn axis_len(&self, x: NodeId, axis: usize) -> Result<usize> {
        let shape = self.shape(x);
        ensure_shape!(axis < shape.len(), "a tensor of shape {shape:?} has no axis {axis}");
        Ok(shape[axis])
    }
}
