//! Constant operands, each packed once however many kernels read it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

use super::lanes::Real;
use super::memory::Buffer;
use super::operand::Operand;
use super::panels::Panels;
use crate::Evaluate;
use pullback_graph::shape::row_major_strides;
use pullback_graph::{Graph, NodeId, Op, Precision, Result, Tensor, Values};

/// The constants that a program has packed so far. All steps of a recurrent layer find the same
/// copy here, which therefore stays in cache.
#[derive(Default)]
pub(crate) struct Shelf<'a> {
    buffers: RefCell<HashMap<(NodeId, Form), Arc<Buffer>>>,
    large: RefCell<Vec<Packed>>,
    /// What another program has packed, which is taken over where it is the same.
    earlier: &'a [Packed],
}

/// A constant with fewer numbers is quicker to pack again than to look for.
const LARGE: usize = 1 << 14;

/// A large constant as a kernel reads it, with the graph that it is the last node of.
pub(crate) struct Packed {
    recipe: Graph,
    form: Form,
    buffer: Arc<Buffer>,
}

impl<'a> Shelf<'a> {
    pub fn after(earlier: &'a [Packed]) -> Self {
        Self { earlier, ..Self::default() }
    }

    /// What a later program may take over.
    pub fn into_packed(self) -> Vec<Packed> {
        self.large.into_inner()
    }
}

/// Whether two graphs do the same to the very same weights, which are not read to find that out.
fn is_same(a: &Graph, b: &Graph) -> bool {
    let is_shared = |x: &Tensor, y: &Tensor| match (x.values(), y.values()) {
        (Values::Float32(x), Values::Float32(y)) => Arc::ptr_eq(x, y),
        (Values::Float64(x), Values::Float64(y)) => Arc::ptr_eq(x, y),
        _ => false,
    };
    a.nodes().len() == b.nodes().len()
        && a.nodes().zip(b.nodes()).all(|((_, a), (_, b))| match (&a.op, &b.op) {
            (Op::Constant(x), Op::Constant(y)) if x.len() >= LARGE => {
                a.shape == b.shape && is_shared(x, y)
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
    pub shelf: &'a Shelf<'a>,
}

/// A constant's elements, read through strides so that transposed weights are not copied twice.
pub(super) struct Weights {
    pub tensor: Tensor,
    pub offset: usize,
    pub strides: Vec<isize>,
}

impl Constant<'_> {
    /// The constant as `len` numbers in a layout, which `fill` writes unless they are on the shelf.
    pub(super) fn packed<T: Real>(
        &self,
        layout: Layout,
        len: usize,
        fill: impl FnOnce(&Weights, &[Cell<T>]),
    ) -> Result<Operand<T>> {
        let key = self.key(layout, T::PRECISION, len);
        if let Some(buffer) = self.shelf.buffers.borrow().get(&key) {
            return Ok(Operand::Constant(buffer.clone(), PhantomData));
        }
        let (source, form) = key.clone();
        let pack = |Form { offset, strides, .. }: Form| -> Result<_> {
            let weights = Weights { tensor: self.graph.computed(source)?, offset, strides };
            Ok(Arc::new(Buffer::filled(len, |to| fill(&weights, to))?))
        };
        let buffer = if len < LARGE {
            pack(form)?
        } else {
            let mut recipe = Graph::new(&[1])?;
            recipe.append_with(self.graph, &[], &[source])?;
            let mut earlier = self.shelf.earlier.iter();
            let found = earlier.find(|other| other.form == form && is_same(&other.recipe, &recipe));
            let buffer =
                found.map_or_else(|| pack(form.clone()), |found| Ok(found.buffer.clone()))?;
            self.shelf.large.borrow_mut().push(Packed { recipe, form, buffer: buffer.clone() });
            buffer
        };
        self.shelf.buffers.borrow_mut().insert(key, buffer.clone());
        Ok(Operand::Constant(buffer, PhantomData))
    }

    fn key(&self, layout: Layout, precision: Precision, len: usize) -> (NodeId, Form) {
        let node = &self.graph[self.id];
        let (source, offset, strides) = match &node.op {
            Op::View { offset, strides } => (node.operands[0], *offset, strides.clone()),
            _ => (self.id, 0, row_major_strides(&node.shape)),
        };
        let form = Form { layout, precision, len, offset, shape: node.shape.clone(), strides };
        (self.graph.before_reshapes(source), form)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_elements_are_packed_once() -> Result<()> {
        let (mut graph, shelf) = (Graph::new(&[1])?, Shelf::default());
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
            let (mut graph, shelf) = (Graph::new(&[1])?, Shelf::after(&earlier));
            let weights = graph.constant(weights.clone())?;
            let id = graph.scale(weights, factor)?;
            let constant = Constant { graph: &graph, id, shelf: &shelf };
            constant.packed::<f64>(Layout::RowMajor, LARGE, |x, _| packs.push(x.tensor.get(0)))?;
            earlier = shelf.into_packed();
        }
        assert_eq!(packs, [3.0, 4.0, 8.0]);
        Ok(())
    }
}
