//! The CPU kernels. The planner sees only [`kernel_for`].
//!
//! A block of jets is stored as (stream, element, point). With many points to a block, they fill
//! the lanes of a vector and each kernel reads like scalar code. With one point to a block, as for
//! large activations, each stream is an ordinary row-major tensor whose last axis fills the lanes.
//! The kernels do not tell the two apart: the points are simply one more axis.

#![allow(unsafe_code, reason = "vector loads and stores, and buffers that serve both precisions")]

mod along_axis;
mod clear;
mod constant;
mod conv;
mod depthwise;
mod dispatch;
mod elementwise;
mod expand;
mod gathered;
mod jitter;
mod kernel;
mod lanes;
mod matmul;
mod memory;
mod operand;
mod panels;
mod pointwise;
mod product;
pub mod reverse;
mod sample;
mod sizes;
mod slabs;
mod span;
mod special;
mod take;
mod task;
mod vector;
mod walk;
mod winograd;

pub(crate) use clear::{Clear, clear};
pub(crate) use constant::{Constant, Matrices, Packed, Shelf};
pub use dispatch::InstructionSet;
pub(crate) use gathered::FEWEST_POINTS;
pub(crate) use jitter::Jitter;
pub(crate) use kernel::Kernel;
pub use lanes::{Lanes, Real};
pub(crate) use memory::{Arena, Buffer, LINE_BYTES, ROW_LINES};
pub use memory::{Zeroable, zeros};
pub(crate) use operand::Place;
pub use span::Span;
pub(crate) use task::{Argument, Task};
pub use vector::Vector;

use pullback_graph::{Op, Precision, Result};

/// The kernel that computes a primitive.
pub(crate) fn kernel_for(op: &Op, task: &Task, precision: Precision) -> Result<Box<dyn Kernel>> {
    match precision {
        Precision::Float32 => typed_kernel_for::<f32>(op, task),
        Precision::Float64 => typed_kernel_for::<f64>(op, task),
    }
}

fn typed_kernel_for<T: Real>(op: &Op, task: &Task) -> Result<Box<dyn Kernel>> {
    use elementwise::{Elementwise, Rule};
    let elementwise = |rule| Elementwise::<T>::broadcasting(rule, task);
    Ok(match op {
        Op::Input | Op::Constant(_) | Op::Reshape => Box::new(Vec::new()),
        Op::Narrow => Box::new(pointwise::Narrow::new(task)),
        Op::View { offset, strides } => Box::new(Elementwise::<T>::view(task, *offset, strides)?),
        Op::Concat { axis } => Box::new(Elementwise::<T>::concat(task, *axis)?),
        Op::Combine(coefficients) => Box::new(elementwise(Rule::Combine(coefficients.clone()))?),
        Op::Mix { axis, rows } => Box::new(along_axis::Mix::<T>::new(task, *axis, rows)?),
        Op::Map(function) => Box::new(pointwise::Pointwise::<T>::new(task, *function)?),
        Op::Sample { spline, mirrored } => {
            Box::new(sample::Sample::<T>::new(task, spline, *mirrored)?)
        }
        Op::Mul => Box::new(elementwise(Rule::Mul)?),
        Op::MatMul => match gathered::Gathered::<T>::new(task)? {
            Some(gathered) => Box::new(gathered),
            None => Box::new(matmul::MatMul::<T>::new(task)?),
        },
        Op::Conv(how) => conv::kernel::<T>(task, *how)?,
        Op::Compare(comparison) => Box::new(elementwise(Rule::Compare(*comparison))?),
        Op::Where { .. } => Box::new(elementwise(Rule::Where)?),
        Op::Max { axis, groups, seamless } => {
            Box::new(along_axis::Max::<T>::new(task, *axis, groups, *seamless)?)
        }
        Op::Take { axis } => Box::new(take::ByPlace::<T>::new(task, *axis, false)?),
        Op::Scatter { axis } => Box::new(take::ByPlace::<T>::new(task, *axis, true)?),
    })
}
