//! A run of positions along one axis of a node, and what it takes of the node's operands.

use std::ops::Range;

use super::pattern::{Kind, Pattern, with};
use crate::shape::{row_major_strides, slices};
use crate::{Graph, NodeId, Op, SparseRows};

/// Some elements of a node.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Slab {
    Nothing,
    /// Some of the positions along an axis, and all along the others.
    Part(usize, Range<usize>),
    All,
}

use Slab::*;

impl Slab {
    pub fn new(shape: &[usize], axis: usize, range: Range<usize>) -> Self {
        match range.len() {
            0 => Nothing,
            len if len == shape[axis] => All,
            _ => Part(axis, range),
        }
    }

    /// The smallest that holds all elements that vary.
    pub fn varying(pattern: &Pattern, shape: &[usize]) -> Self {
        let places = || (0..pattern.kinds.len()).filter(|&at| pattern.kinds[at] == Kind::Varies);
        let along = |(axis, stride): (usize, isize)| {
            let positions = || places().map(|at| at / stride as usize % pattern.shape[axis]);
            Some(Self::new(&pattern.shape, axis, positions().min()?..positions().max()? + 1))
        };
        let slabs = row_major_strides(&pattern.shape).into_iter().enumerate().filter_map(along);
        slabs.fold(places().next().map_or(Nothing, |_| All), |a, b| a.meet(&b, shape))
    }

    /// The shape of its elements, if it has any.
    pub fn shape(&self, whole: &[usize]) -> Vec<usize> {
        if let Part(axis, range) = self { with(whole, *axis, range.len()) } else { whole.to_vec() }
    }

    /// Its positions along an axis.
    pub fn range(&self, whole: &[usize], axis: usize) -> Range<usize> {
        match self {
            Nothing => 0..0,
            Part(own, range) if *own == axis => range.clone(),
            _ => 0..whole[axis],
        }
    }

    /// One that holds both.
    pub fn join(&self, other: &Self, shape: &[usize]) -> Self {
        match (self, other) {
            (Nothing, slab) | (slab, Nothing) => slab.clone(),
            (Part(a, x), Part(b, y)) if a == b => {
                Self::new(shape, *a, x.start.min(y.start)..x.end.max(y.end))
            }
            _ => All,
        }
    }

    /// One that holds what they have in common.
    pub fn meet(&self, other: &Self, shape: &[usize]) -> Self {
        match (self, other) {
            (Nothing, _) | (_, Nothing) => Nothing,
            (All, slab) | (slab, All) => slab.clone(),
            (Part(a, x), Part(b, y)) if a == b => {
                Self::new(shape, *a, x.start.max(y.start)..x.end.min(y.end))
            }
            (Part(a, x), Part(b, y)) => {
                if x.len() * shape[*b] <= y.len() * shape[*a] { self } else { other }.clone()
            }
        }
    }

    /// What this slab of a node reads of each operand, if it can be computed by itself.
    pub fn sources(&self, graph: &Graph, id: NodeId) -> Option<Vec<Self>> {
        let (node, shape) = (&graph[id], graph.shape(id));
        let from = |n: usize| graph.shape(node.operands[n]);
        let each =
            |slab: &dyn Fn(usize) -> Self| Some((0..node.operands.len()).map(slab).collect());
        match (&node.op, self) {
            (Op::View { offset, strides }, _) => {
                let Some(slices) = slices(from(0), shape, *offset, strides) else {
                    return (*self == All).then_some(vec![All]);
                };
                let read = slices.iter().enumerate().map(|(axis, slice)| {
                    let own = slice.axis.map_or(0..1, |own| self.range(shape, own));
                    let ends = [own.start, own.end - 1]
                        .map(|n| slice.start.wrapping_add_signed(n as isize * slice.step));
                    let slab =
                        Self::new(from(0), axis, ends[0].min(ends[1])..ends[0].max(ends[1]) + 1);
                    // The axis that this slab is cut along goes first, so that all readers agree on one.
                    (
                        !matches!(self, Part(cut, _) if slice.axis == Some(*cut)),
                        slab.shape(from(0)).iter().product::<usize>(),
                        slab,
                    )
                });
                Some(vec![read.min_by_key(|read| (read.0, read.1)).map_or(All, |read| read.2)])
            }
            (Op::Mix { axis, rows } | Op::Max { axis, groups: rows, .. }, _)
                if !self.is_across(*axis) =>
            {
                Some(vec![Self::new(from(0), *axis, columns(rows, self.range(shape, *axis)))])
            }
            (_, All) => each(&|_| All),
            (Op::Concat { axis }, Part(own, range)) if own == axis => each(&|n| {
                let start: usize = (0..n).map(|part| from(part)[*axis]).sum();
                let within = |at: usize| at.saturating_sub(start).min(from(n)[*axis]);
                Self::new(from(n), *axis, within(range.start)..within(range.end))
            }),
            (Op::Concat { .. } | Op::Mix { .. } | Op::Max { .. }, _) => each(&|_| self.clone()),
            (Op::Reshape, Part(axis, range)) => {
                let (outer, inner): (usize, usize) =
                    (shape[..*axis].iter().product(), shape[axis + 1..].iter().product());
                let own = (0..from(0).len()).find(|&own| {
                    from(0)[own] > 1 && from(0)[..own].iter().product::<usize>() == outer
                })?;
                let unit: usize = from(0)[own + 1..].iter().product();
                let [start, end] = [range.start, range.end]
                    .map(|at| (at * inner % unit == 0).then_some(at * inner / unit));
                Some(vec![Self::new(from(0), own, start?..end?)])
            }
            (op, Part(axis, range)) if op.is_elementwise() || *op == Op::MatMul => each(&|n| {
                let is_summed = *op == Op::MatMul && axis + 1 + n == shape.len();
                let own = (axis + from(n).len()).checked_sub(shape.len());
                let own = own.filter(|&own| !is_summed && from(n)[own] == shape[*axis]);
                own.map_or(All, |own| Part(own, range.clone()))
            }),
            _ => None,
        }
    }

    /// Whether it is cut along another axis than this one.
    pub fn is_across(&self, axis: usize) -> bool {
        matches!(self, Part(own, _) if *own != axis)
    }
}

/// The columns that some rows of a matrix reach over. There is at least one.
fn columns(matrix: &SparseRows, rows: Range<usize>) -> Range<usize> {
    let indices = || rows.clone().flat_map(|row| matrix.row(row).0).copied();
    indices().min().unwrap_or(0)..indices().max().unwrap_or(0) + 1
}
