//! Adding each primitive to a graph, with its shapes checked.

use std::sync::Arc;

use super::{Comparison, Convolution, Graph, NodeId, Op, SparseRows};
use crate::error::{Error, Result, ensure_shape};
use crate::shape::{
    broadcast_shapes, broadcast_strides, element_count, is_row_major, row_major_strides,
};
use crate::{Function, Node, Precision, Tensor};

impl Graph {
    /// A constant.
    pub fn constant(&mut self, tensor: Tensor) -> Result<NodeId> {
        let shape = tensor.shape().to_vec();
        self.push(Op::Constant(tensor), &[], shape)
    }

    /// `x`, such that what depends on it is computed in no more than this precision.
    pub fn round_to(&mut self, precision: Precision, x: NodeId) -> Result<NodeId> {
        match (&self[x], precision) {
            (
                Node { varies: true, precision: Precision::Float64, shape, .. },
                Precision::Float32,
            ) => self.push(Op::Narrow, &[x], shape.clone()),
            _ => Ok(x),
        }
    }

    /// The elements of `x` in another shape.
    pub fn reshape(&mut self, x: NodeId, shape: &[usize]) -> Result<NodeId> {
        let old = self.shape(x);
        if old == shape {
            return Ok(x);
        }
        let fits = element_count(shape)? == self[x].size();
        ensure_shape!(fits, "a tensor of shape {old:?} cannot be reshaped to {shape:?}");
        self.push(Op::Reshape, &[x], shape.to_vec())
    }

    /// `x` with its axes reordered: axis i of the result is axis `axes[i]` of `x`.
    pub fn transpose(&mut self, x: NodeId, axes: &[usize]) -> Result<NodeId> {
        let old = self.shape(x);
        let complete = axes.len() == old.len() && (0..old.len()).all(|axis| axes.contains(&axis));
        ensure_shape!(complete, "{axes:?} is not an order of the axes of {old:?}");
        let strides = row_major_strides(old);
        let shape = axes.iter().map(|&axis| old[axis]).collect();
        self.view(x, shape, 0, axes.iter().map(|&axis| strides[axis]).collect())
    }

    /// `len` positions of `x` along an axis: `start`, `start + step`, and so on.
    pub fn slice(
        &mut self,
        x: NodeId,
        axis: usize,
        start: usize,
        step: isize,
        len: usize,
    ) -> Result<NodeId> {
        let available = self.axis_len(x, axis)?;
        let last = start as i128 + step as i128 * (len as i128 - 1);
        let inside = len == 0 || (start < available && (0..available as i128).contains(&last));
        ensure_shape!(
            inside,
            "a slice from {start} to {last} leaves an axis of length {available}"
        );
        let (mut shape, mut strides) = (self.shape(x).to_vec(), row_major_strides(self.shape(x)));
        let offset = if len == 0 { 0 } else { start * strides[axis] as usize };
        shape[axis] = len;
        strides[axis] *= if len > 1 { step } else { 1 };
        self.view(x, shape, offset, strides)
    }

    /// `x`, repeated to fill a shape.
    pub fn broadcast(&mut self, x: NodeId, shape: &[usize]) -> Result<NodeId> {
        let old = self.shape(x);
        let fits = broadcast_shapes(&[old, shape])? == shape;
        ensure_shape!(fits, "a tensor of shape {old:?} does not broadcast to {shape:?}");
        self.view(x, shape.to_vec(), 0, broadcast_strides(old, shape.len()))
    }

    pub(crate) fn view(
        &mut self,
        x: NodeId,
        shape: Vec<usize>,
        offset: usize,
        strides: Vec<isize>,
    ) -> Result<NodeId> {
        let whole = element_count(&shape)? == self[x].size();
        if whole && is_row_major(&shape, &strides) {
            return self.reshape(x, &shape);
        }
        self.push(Op::View { offset, strides }, &[x], shape)
    }

    /// The parts, joined along an axis.
    pub fn concat(&mut self, parts: &[NodeId], axis: usize) -> Result<NodeId> {
        let first = match parts {
            [] => return Err(Error::Shape("there is nothing to concatenate".into())),
            [first, ..] => *first,
        };
        let (mut shape, mut total) = (self.shape(first).to_vec(), 0);
        self.axis_len(first, axis)?;
        for &part in parts {
            shape[axis] = self.axis_len(part, axis)?;
            let (one, other) = (self.shape(first), self.shape(part));
            ensure_shape!(other == shape, "{one:?} and {other:?} do not join along axis {axis}");
            total += shape[axis];
        }
        shape[axis] = total;
        if parts.len() == 1 { Ok(first) } else { self.push(Op::Concat { axis }, parts, shape) }
    }

    /// The linear combination Σ cᵢxᵢ.
    pub fn combine(&mut self, terms: &[(f64, NodeId)]) -> Result<NodeId> {
        ensure_shape!(!terms.is_empty(), "there is nothing to add");
        let (coefficients, operands): (Vec<_>, Vec<_>) = terms.iter().copied().unzip();
        self.elementwise(Op::Combine(coefficients), &operands)
    }

    /// A sparse matrix applied along an axis. An empty row gives zero.
    pub fn mix(&mut self, x: NodeId, axis: usize, rows: SparseRows) -> Result<NodeId> {
        let shape = self.shape_after(x, axis, &rows)?;
        self.push(Op::Mix { axis, rows: Arc::new(rows) }, &[x], shape)
    }

    /// A function of each element.
    pub fn map(&mut self, function: Function, x: NodeId) -> Result<NodeId> {
        self.elementwise(Op::Map(function), &[x])
    }

    /// A cubic B-spline at some positions. See [`Op::Sample`].
    pub fn sample(&mut self, positions: NodeId, spline: Tensor, mirrored: bool) -> Result<NodeId> {
        match (self.shape(positions), spline.shape()) {
            (&[2, count], &[channels, _, _]) if !spline.is_empty() => {
                self.push(Op::Sample { spline, mirrored }, &[positions], vec![channels, count])
            }
            (at, shape) => {
                Err(Error::Shape(format!("a spline {shape:?} cannot be read at positions {at:?}")))
            }
        }
    }

    /// The elementwise product.
    pub fn mul(&mut self, a: NodeId, b: NodeId) -> Result<NodeId> {
        self.elementwise(Op::Mul, &[a, b])
    }

    /// The matrix product, with NumPy's rules for vectors and leading axes.
    pub fn matmul(&mut self, a: NodeId, b: NodeId) -> Result<NodeId> {
        let (left, right) = (self.shape(a).to_vec(), self.shape(b).to_vec());
        match (&left[..], &right[..]) {
            (&[k], [_, ..]) => {
                let row = self.reshape(a, &[1, k])?;
                let product = self.matmul(row, b)?;
                self.index(product, right.len().saturating_sub(2), 0)
            }
            ([_, ..], &[k]) => {
                let column = self.reshape(b, &[k, 1])?;
                let product = self.matmul(a, column)?;
                self.index(product, left.len() - 1, 0)
            }
            ([left_batch @ .., m, k], [right_batch @ .., depth, n]) if k == depth => {
                let batch = broadcast_shapes(&[left_batch, right_batch])?;
                let shape = [&batch[..], &[*m, *n]].concat();
                if *k == 0 {
                    let zero = self.scalar(0.0)?;
                    return self.broadcast(zero, &shape);
                }
                self.push(Op::MatMul, &[a, b], shape)
            }
            _ => Err(Error::Shape(format!("{left:?} and {right:?} have no matrix product"))),
        }
    }

    /// The correlation of images (batch, channels, height, width) with constant weights
    /// (outputs, channels / groups, height, width), as in PyTorch and ONNX.
    pub fn conv(&mut self, x: NodeId, weights: NodeId, how: Convolution) -> Result<NodeId> {
        if self[weights].varies {
            return Err(Error::NotConstant("a convolution's weights"));
        }
        let (image, kernel) = (self.shape(x), self.shape(weights));
        let misfit = || Error::Shape(format!("weights {kernel:?} do not fit an image {image:?}"));
        let (&[batch, channels, ..], &[outputs, per_group, ..], 4, 4) =
            (image, kernel, image.len(), kernel.len())
        else {
            return Err(misfit());
        };
        if channels == 0 || per_group.checked_mul(how.groups) != Some(channels) {
            return Err(misfit());
        }
        ensure_shape!(outputs % how.groups == 0, "{outputs} outputs make no {} groups", how.groups);
        let mut padded = [batch, channels, 0, 0];
        let mut extent = |axis: usize| {
            let (before, after) = how.padding[axis];
            let reach = kernel[2 + axis].checked_sub(1)?.checked_mul(how.dilations[axis])?;
            padded[2 + axis] = image[2 + axis].checked_add(before)?.checked_add(after)?;
            let room = padded[2 + axis].checked_sub(reach)?.checked_sub(1)?;
            Some(room.checked_div(how.strides[axis])? + 1)
        };
        let (height, width) = (extent(0).ok_or_else(misfit)?, extent(1).ok_or_else(misfit)?);
        element_count(&padded)?;
        let pixels = self.transpose(x, &[0, 2, 3, 1])?;
        let result =
            self.push(Op::Conv(how), &[pixels, weights], vec![batch, height, width, outputs])?;
        self.transpose(result, &[0, 3, 1, 2])
    }

    /// 1 where the comparison holds, and 0 elsewhere.
    pub fn compare(&mut self, comparison: Comparison, a: NodeId, b: NodeId) -> Result<NodeId> {
        self.elementwise(Op::Compare(comparison), &[a, b])
    }

    /// `yes` where `mask` is not zero, and `no` elsewhere. See [`Op::Where`] for `seamless`.
    pub fn select(
        &mut self,
        mask: NodeId,
        yes: NodeId,
        no: NodeId,
        seamless: bool,
    ) -> Result<NodeId> {
        self.elementwise(Op::Where { seamless }, &[mask, yes, no])
    }

    /// The largest of each group of positions along an axis. An empty group gives −∞.
    pub fn max_of_groups(
        &mut self,
        x: NodeId,
        axis: usize,
        groups: impl IntoIterator<Item: IntoIterator<Item = usize>>,
    ) -> Result<NodeId> {
        let groups = groups.into_iter().map(|group| group.into_iter().map(|index| (index, 1.0)));
        self.max_with(x, axis, groups.collect(), false)
    }

    pub(super) fn max_with(
        &mut self,
        x: NodeId,
        axis: usize,
        groups: SparseRows,
        seamless: bool,
    ) -> Result<NodeId> {
        let shape = self.shape_after(x, axis, &groups)?;
        self.push(Op::Max { axis, groups: Arc::new(groups), seamless }, &[x], shape)
    }

    /// `x` at the places along an axis that `places` holds, as NumPy's `take_along_axis`.
    pub fn take(&mut self, x: NodeId, places: NodeId, axis: usize) -> Result<NodeId> {
        let (mut lines, at) = (self.shape(x).to_vec(), self.shape(places));
        let fits = lines.len() == at.len() && self.axis_len(x, axis)? > 0;
        ensure_shape!(fits, "places {at:?} do not index a tensor {lines:?} along axis {axis}");
        lines[axis] = 1;
        let shape = broadcast_shapes(&[&lines, at])?;
        self.push(Op::Take { axis }, &[x, places], shape)
    }

    /// Zeros with `len` positions along an axis, to which each element of `x` is added at its place.
    pub fn scatter(
        &mut self,
        x: NodeId,
        places: NodeId,
        axis: usize,
        len: usize,
    ) -> Result<NodeId> {
        let mut shape = broadcast_shapes(&[self.shape(x), self.shape(places)])?;
        let operands = [self.broadcast(x, &shape)?, self.broadcast(places, &shape)?];
        self.axis_len(operands[0], axis)?;
        ensure_shape!(len > 0, "an empty axis has no places");
        shape[axis] = len;
        self.push(Op::Scatter { axis }, &operands, shape)
    }

    pub(crate) fn elementwise(&mut self, op: Op, operands: &[NodeId]) -> Result<NodeId> {
        let shapes: Vec<_> = operands.iter().map(|&id| self.shape(id)).collect();
        let shape = broadcast_shapes(&shapes)?;
        self.push(op, operands, shape)
    }

    /// The shape of `x` once `rows` have acted along an axis.
    fn shape_after(&self, x: NodeId, axis: usize, rows: &SparseRows) -> Result<Vec<usize>> {
        let len = self.axis_len(x, axis)?;
        if let Some(index) = rows.indices().iter().find(|&&index| index >= len) {
            return Err(Error::Shape(format!("index {index} is past an axis of length {len}")));
        }
        let mut shape = self.shape(x).to_vec();
        shape[axis] = rows.len();
        Ok(shape)
    }
}
