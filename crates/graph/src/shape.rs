//! The arithmetic of shapes and strides.

use crate::error::{Error, Result, ensure_shape};

/// The most elements that one tensor may have.
const MAX_ELEMENTS: usize = 1 << 31;

/// The number of elements of a shape, if it is within the limit.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    // An empty axis must not hide the others, whose strides are still computed.
    let bound = shape.iter().try_fold(1_usize, |count, &axis| count.checked_mul(axis.max(1)));
    match bound {
        Some(..=MAX_ELEMENTS) => Ok(shape.iter().product()),
        _ => Err(Error::TooLarge(format!(
            "a tensor of shape {shape:?} is past the limit of {MAX_ELEMENTS} elements"
        ))),
    }
}

/// The strides of a row-major tensor.
pub fn row_major_strides(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product::<usize>() as isize).collect()
}

/// Whether these strides visit consecutive elements.
pub fn is_row_major(shape: &[usize], strides: &[isize]) -> bool {
    let dense = row_major_strides(shape);
    (0..shape.len()).all(|axis| shape[axis] == 1 || strides[axis] == dense[axis])
}

/// The shape to which NumPy would broadcast all of these.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let mut common = vec![1; rank];
    for shape in shapes {
        for (common, &axis) in common.iter_mut().rev().zip(shape.iter().rev()) {
            let fits = axis == *common || axis == 1 || *common == 1;
            ensure_shape!(fits, "the shapes {shapes:?} do not broadcast together");
            if *common == 1 {
                *common = axis;
            }
        }
    }
    Ok(common)
}

/// The strides that read a row-major tensor as if it were broadcast to `rank` axes.
pub fn broadcast_strides(shape: &[usize], rank: usize) -> Vec<isize> {
    let own = row_major_strides(shape).into_iter().zip(shape);
    let own = own.map(|(stride, &axis)| if axis == 1 { 0 } else { stride });
    std::iter::repeat_n(0, rank - shape.len()).chain(own).collect()
}

/// start + index·strides, for every index of a shape in row-major order.
pub fn offsets(shape: &[usize], strides: &[isize], start: usize) -> impl Iterator<Item = usize> {
    let (mut index, mut offset) = (vec![0; shape.len()], start);
    (0..shape.iter().product()).map(move |_| {
        let current = offset;
        for axis in (0..shape.len()).rev() {
            index[axis] += 1;
            offset = offset.wrapping_add_signed(strides[axis]);
            if index[axis] < shape[axis] {
                break;
            }
            index[axis] = 0;
            offset = offset.wrapping_add_signed(-strides[axis] * shape[axis] as isize);
        }
        current
    })
}

/// What a view reads along one axis of its operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slice {
    /// The first position.
    pub start: usize,
    /// The step to the next.
    pub step: isize,
    /// The number of positions.
    pub len: usize,
    /// The view's axis that runs along them, unless there is only one.
    pub axis: Option<usize>,
}

/// A view of a tensor of the shape `from`, as a slice of each of those axes, if it is no more.
pub fn slices(
    from: &[usize],
    shape: &[usize],
    offset: usize,
    strides: &[isize],
) -> Option<Vec<Slice>> {
    if shape.contains(&0) {
        return None;
    }
    let dense = row_major_strides(from);
    let point = |(&unit, &len): (&isize, &usize)| Slice {
        start: offset / unit as usize % len,
        step: 1,
        len: 1,
        axis: None,
    };
    let mut slices: Vec<_> = dense.iter().zip(from).map(point).collect();
    for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1 && strides[axis] != 0) {
        let own = dense.iter().position(|&unit| unit <= strides[axis].abs())?;
        let (Slice { start, axis: taken, .. }, step) = (slices[own], strides[axis] / dense[own]);
        let last = start.checked_add_signed(step * (shape[axis] as isize - 1))?;
        if taken.is_some() || strides[axis] % dense[own] != 0 || last >= from[own] {
            return None;
        }
        slices[own] = Slice { start, step, len: shape[axis], axis: Some(axis) };
    }
    Some(slices)
}
