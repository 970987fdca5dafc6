//! The graph that formulas, decoders, ONNX files and trained networks all become.
//!
//! A graph describes the work for **one** point: every shape is static, and the evaluator adds the
//! axes for derivatives and for a block of points. Nodes are in topological order.

mod composite;
mod op;
mod primitive;
mod switches;

use std::ops::Index;

pub use op::{Comparison, Convolution, Op, SparseRows};
pub use switches::{Breaks, Pole, Switch};

use crate::error::{Error, Result, ensure_shape};
use crate::tensor::{Precision, element_count};

/// The most nodes that a graph may have.
const MAX_NODES: usize = 1 << 20;

/// A node's place in its graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) usize);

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
    /// Whether it depends on the input. The planner evaluates all other nodes once.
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

/// A function of one input tensor.
#[derive(Debug, Clone, PartialEq)]
pub struct Graph {
    nodes: Vec<Node>,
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
    /// The input node of every graph.
    pub const INPUT: NodeId = NodeId(0);

    /// A graph that holds only its input.
    pub fn new(input_shape: &[usize]) -> Result<Self> {
        let mut graph = Self { nodes: Vec::new() };
        graph.push(Op::Input, &[], input_shape.to_vec())?;
        Ok(graph)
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

    /// The input and those [`ancestors`](Self::ancestors) that depend on it.
    pub(crate) fn varying_ancestors(&self, outputs: &[NodeId]) -> Vec<NodeId> {
        let mut found = self.ancestors(&[outputs, &[Self::INPUT]].concat());
        found.retain(|&id| self[id].varies);
        found
    }

    /// How often each node is read, by `outputs` and the nodes that they need.
    pub(crate) fn readers(&self, outputs: &[NodeId]) -> Vec<usize> {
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

    /// Composes graphs: copies what `outputs` need of `other`, fed by this graph's node `input`,
    /// and returns where those outputs now are.
    pub fn append(
        &mut self,
        other: &Self,
        input: NodeId,
        outputs: &[NodeId],
    ) -> Result<Vec<NodeId>> {
        let input = self.reshape(input, other.shape(Self::INPUT))?;
        self.copy_nodes(other, input, outputs)
    }

    pub(crate) fn copy_nodes(
        &mut self,
        other: &Self,
        input: NodeId,
        outputs: &[NodeId],
    ) -> Result<Vec<NodeId>> {
        let mut copies = vec![input; other.nodes.len()];
        for id in other.ancestors(outputs).into_iter().filter(|&id| id != Self::INPUT) {
            let node = &other[id];
            let operands: Vec<_> = node.operands.iter().map(|operand| copies[operand.0]).collect();
            copies[id.0] = match node.op {
                // Here its operand may be float32 already.
                Op::Narrow => self.round_to(Precision::Float32, operands[0])?,
                _ => self.push(node.op.clone(), &operands, node.shape.clone())?,
            };
        }
        Ok(outputs.iter().map(|output| copies[output.0]).collect())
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
