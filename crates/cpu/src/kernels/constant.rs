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
use pullback_graph::{Graph, NodeId, Op, Precision, Result, Tensor};

/// The constants that a program has packed so far. All steps of a recurrent layer find the same
/// copy here, which therefore stays in cache.
#[derive(Default)]
pub(crate) struct Shelf(RefCell<HashMap<(Window, Layout, Precision), Arc<Buffer>>>);

/// Some elements of a node, in some order.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Window {
    source: NodeId,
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
}

impl Constant<'_> {
    /// The constant as `len` numbers in a layout, which `fill` writes unless they are on the shelf.
    pub(super) fn packed<T: Real>(
        &self,
        layout: Layout,
        len: usize,
        fill: impl FnOnce(&Weights, &[Cell<T>]),
    ) -> Result<Operand<T>> {
        let key = (self.window(), layout, T::PRECISION);
        let mut shelf = self.shelf.0.borrow_mut();
        if !shelf.contains_key(&key) {
            let Window { source, offset, strides, .. } = key.0.clone();
            let weights = Weights { tensor: self.graph.computed(source)?, offset, strides };
            shelf.insert(key.clone(), Arc::new(Buffer::filled(len, |to| fill(&weights, to))?));
        }
        Ok(Operand::Constant(shelf[&key].clone(), PhantomData))
    }

    fn window(&self) -> Window {
        let node = &self.graph[self.id];
        let (source, offset, strides) = match &node.op {
            Op::View { offset, strides } => (node.operands[0], *offset, strides.clone()),
            _ => (self.id, 0, row_major_strides(&node.shape)),
        };
        Window {
            source: self.graph.before_reshapes(source),
            offset,
            shape: node.shape.clone(),
            strides,
        }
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
}
