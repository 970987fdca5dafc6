//! Constant operands, each packed once however many kernels and programs read it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, Weak};

use super::lanes::Real;
use super::memory::Buffer;
use super::operand::Operand;
use super::panels::Panels;
use crate::Evaluate;
use pullback_graph::shape::row_major_strides;
use pullback_graph::{Graph, NodeId, Op, Precision, Result, Tensor};

/// A constant with fewer numbers is quicker to pack again than to look for, or to read in place.
const LARGE: usize = 1 << 14;

/// The large constants of all programs that are alive. The lock is never waited for: in a forked
/// child, its holder may be gone.
static IN_USE: Mutex<Vec<Weak<Packed>>> = Mutex::new(Vec::new());

/// What a program does with its large matrices of weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Matrices {
    Packed,
    /// They are read where the graph stores them.
    InPlace,
}

/// The constants that a program has packed so far. All steps of a recurrent layer find the same
/// copy here, which therefore stays in cache.
pub(crate) struct Shelf {
    matrices: Matrices,
    threads: usize,
    buffers: RefCell<HashMap<(NodeId, Form), Arc<Buffer>>>,
    large: RefCell<Vec<Arc<Packed>>>,
}

impl Shelf {
    pub fn new(matrices: Matrices, threads: usize) -> Self {
        Self { matrices, threads, buffers: RefCell::default(), large: RefCell::default() }
    }

    /// What other programs can share, for as long as it is held.
    pub fn into_packed(self) -> Vec<Arc<Packed>> {
        self.large.into_inner()
    }
}

/// A large constant as a kernel reads it, with the graph that it is the last node of.
pub(crate) struct Packed {
    recipe: Graph,
    form: Form,
    buffer: Arc<Buffer>,
}

impl Packed {
    /// The one that some program holds already, or else a new one.
    fn shared(
        recipe: Graph,
        form: Form,
        pack: impl FnOnce() -> Result<Arc<Buffer>>,
    ) -> Result<Arc<Self>> {
        let is_wanted = |other: &Arc<Self>| other.form == form && is_same(&other.recipe, &recipe);
        let found = IN_USE.try_lock().ok().and_then(|mut all| {
            all.retain(|packed| packed.strong_count() > 0);
            all.iter().filter_map(Weak::upgrade).find(is_wanted)
        });
        if let Some(found) = found {
            return Ok(found);
        }
        let packed = Arc::new(Self { buffer: pack()?, recipe, form });
        if let Ok(mut all) = IN_USE.try_lock() {
            all.push(Arc::downgrade(&packed));
        }
        Ok(packed)
    }
}

/// Whether two graphs do the same to the very same weights.
fn is_same(a: &Graph, b: &Graph) -> bool {
    a.nodes().len() == b.nodes().len()
        && a.nodes().zip(b.nodes()).all(|((_, a), (_, b))| match (&a.op, &b.op) {
            (Op::Constant(x), Op::Constant(y)) if x.len() >= LARGE => {
                a.shape == b.shape && x.shares_elements(y)
            }
            _ => a == b,
        })
}

/// Some elements of a node, in some order, and how they are packed.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Form {
    layout: Layout,
    precision: Precision,
    len: usize,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
}

/// How a kernel wants a constant arranged.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Layout {
    RowMajor,
    Rows(Panels),
    Columns(Panels),
    Filters(Panels),
    Depthwise,
    Winograd,
}

/// An operand that does not depend on the input.
pub(crate) struct Constant<'a> {
    pub graph: &'a Graph,
    pub id: NodeId,
    pub shelf: &'a Shelf,
}

/// A constant's elements, read through strides so that transposed weights are not copied twice.
pub(super) struct Weights {
    pub tensor: Tensor,
    pub offset: usize,
    pub strides: Vec<isize>,
    /// The threads that may pack them.
    pub threads: usize,
}

impl Constant<'_> {
    /// The stored matrices that the constant is, if they are not to be packed.
    pub(super) fn in_place(&self) -> Option<Weights> {
        let (source, offset, strides) = self.source();
        let is_large = self.graph[self.id].shape.iter().rev().take(2).product::<usize>() >= LARGE;
        let is_wanted = self.shelf.matrices == Matrices::InPlace && is_large;
        let tensor = self.graph.stored_value(source).filter(|_| is_wanted)?;
        Some(Weights { tensor, offset, strides, threads: 1 })
    }

    /// The constant as `len` numbers in a layout, which `fill` writes unless they are on the shelf.
    pub(super) fn packed<T: Real>(
        &self,
        layout: Layout,
        len: usize,
        fill: impl FnOnce(&Weights, &mut [T]),
    ) -> Result<Operand<T>> {
        let ((source, offset, strides), shape) = (self.source(), self.graph[self.id].shape.clone());
        let form = Form { layout, precision: T::PRECISION, len, offset, shape, strides };
        let key = (source, form);
        if let Some(buffer) = self.shelf.buffers.borrow().get(&key) {
            return Ok(Operand::Constant(buffer.clone(), PhantomData));
        }
        let pack = || {
            let (tensor, strides) = (self.graph.computed(source)?, key.1.strides.clone());
            let weights = Weights { tensor, offset, strides, threads: self.shelf.threads };
            Ok(Arc::new(Buffer::filled(len, |to| fill(&weights, to))?))
        };
        let buffer = if len < LARGE {
            pack()?
        } else {
            let mut recipe = Graph::new(&[1])?;
            recipe.append_with(self.graph, &[], &[source])?;
            let packed = Packed::shared(recipe, key.1.clone(), pack)?;
            self.shelf.large.borrow_mut().push(packed.clone());
            packed.buffer.clone()
        };
        self.shelf.buffers.borrow_mut().insert(key, buffer.clone());
        Ok(Operand::Constant(buffer, PhantomData))
    }

    /// The node that holds the elements, where the first lies in it, and the strides to the others.
    fn source(&self) -> (NodeId, usize, Vec<isize>) {
        let node = &self.graph[self.id];
        let (source, offset, strides) = match &node.op {
            Op::View { offset, strides } => (node.operands[0], *offset, strides.clone()),
            _ => (self.id, 0, row_major_strides(&node.shape)),
        };
        (self.graph.before_reshapes(source), offset, strides)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_elements_are_packed_once() -> Result<()> {
        let (mut graph, shelf) = (Graph::new(&[1])?, Shelf::new(Matrices::Packed, 1));
        let weights = graph.constant(Tensor::new(&[2, 2], vec![1.0, 2.0, 3.0, 4.0])?)?;
        let turned = [graph.transpose(weights, &[1, 0])?, graph.transpose(weights, &[1, 0])?];
        let mut packed = Vec::new();
        for id in [weights, turned[0], weights, turned[1]] {
            let constant = Constant { graph: &graph, id, shelf: &shelf };
            constant.packed::<f64>(Layout::RowMajor, 4, |_, _| packed.push(id))?;
        }
        assert_eq!(packed, [weights, turned[0]]);
        Ok(())
    }

    #[test]
    fn a_later_program_packs_only_what_differs() -> Result<()> {
        let [ones, twos] = [1.0, 2.0].map(|x| Tensor::new(&[LARGE], vec![x; LARGE]));
        let (ones, mut earlier, mut packs) = (ones?, Vec::new(), Vec::new());
        for (weights, factor) in [(&ones, 3.0), (&ones, 3.0), (&ones, 4.0), (&twos?, 4.0)] {
            let (mut graph, shelf) = (Graph::new(&[1])?, Shelf::new(Matrices::Packed, 1));
            let weights = graph.constant(weights.clone())?;
            let id = graph.scale(weights, factor)?;
            let constant = Constant { graph: &graph, id, shelf: &shelf };
            constant.packed::<f64>(Layout::RowMajor, LARGE, |x, _| packs.push(x.tensor.get(0)))?;
            earlier.push(shelf.into_packed());
        }
        assert_eq!(packs, [3.0, 4.0, 8.0]);
        Ok(())
    }
}
