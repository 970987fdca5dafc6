//! What the planner hands to a kernel.

use pullback_graph::shape::offsets;
use pullback_graph::{Result, Streams};

use super::constant::{Constant, Layout};
use super::lanes::Real;
use super::operand::{Operand, Place};

/// One operand of a task.
pub(crate) enum Argument<'a> {
    Jets(Place),
    Constant(Constant<'a>),
}

/// Everything that a kernel is built from.
pub(crate) struct Task<'a> {
    pub streams: Streams,
    /// The points in a block.
    pub points: usize,
    /// Each operand with its shape at one point.
    pub operands: Vec<(Argument<'a>, &'a [usize])>,
    pub shape: &'a [usize],
    pub result: Place,
}

impl Task<'_> {
    pub fn varies(&self, operand: usize) -> bool {
        matches!(self.operands[operand].0, Argument::Jets(_))
    }

    /// An operand in row-major order.
    pub fn operand<T: Real>(&self, operand: usize) -> Result<Operand<T>> {
        match &self.operands[operand] {
            (Argument::Jets(place), _) => Ok(Operand::Jets(*place)),
            (Argument::Constant(constant), shape) => {
                constant.packed(Layout::RowMajor, shape.iter().product(), |weights, to| {
                    let indices = offsets(shape, &weights.strides, weights.offset);
                    for (to, index) in to.iter_mut().zip(indices) {
                        *to = T::from_f64(weights.tensor.get(index));
                    }
                })
            }
        }
    }
}
