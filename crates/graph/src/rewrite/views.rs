//! Two strided copies in a row, as one.

use crate::shape::row_major_strides;
use crate::{Node, Op};

/// The view that reads from `inner`'s operand what `outer` reads from the elements of `inner`.
/// There is none if a step of `outer` would carry from one axis of `inner` into the next.
pub(super) fn composed(outer: &Node, inner: &Node) -> Option<Op> {
    let (Op::View { offset, strides }, Op::View { offset: inner_offset, strides: inner_strides }) =
        (&outer.op, &inner.op)
    else {
        return None;
    };
    if outer.size() == 0 {
        return None;
    }
    let dense = row_major_strides(&inner.shape);
    let first: Vec<_> = dense
        .iter()
        .zip(&inner.shape)
        .map(|(unit, &len)| *offset as isize / unit % len as isize)
        .collect();
    // The lowest and the highest position that is read along each axis of `inner`.
    let (mut reach, mut steps): (Vec<_>, _) =
        (first.iter().map(|&at| [at, at]).collect(), Vec::new());
    for (&stride, &len) in strides.iter().zip(&outer.shape) {
        let Some(axis) = dense.iter().position(|&unit| len > 1 && unit <= stride.abs()) else {
            steps.push(0);
            continue;
        };
        let step = (stride % dense[axis] == 0).then_some(stride / dense[axis])?;
        reach[axis][usize::from(step > 0)] += step * (len as isize - 1);
        steps.push(step * inner_strides[axis]);
    }
    let inside =
        reach.iter().zip(&inner.shape).all(|(&[low, high], &len)| low >= 0 && high < len as isize);
    let moved = first.iter().zip(inner_strides).map(|(at, stride)| at * stride).sum();
    inside.then(|| Op::View { offset: inner_offset.wrapping_add_signed(moved), strides: steps })
}
