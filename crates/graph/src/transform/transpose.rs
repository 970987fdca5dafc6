//! Reverse mode: the transpose of a graph that is linear in one of its inputs.

use crate::shape::{offsets, slices};
use crate::{Convolution, Error, Graph, NodeId, Op, Result, Rewrite, SparseRows};

impl Graph {
    /// The transpose of the linear map from the last input to `outputs`, such as the tangents that
    /// [`linearize`](Self::linearize) gives. Its inputs are the earlier ones, and then a cotangent
    /// for each output. The node is the cotangent of the last input.
    pub fn transposed(&self, outputs: &[NodeId]) -> Result<(Self, NodeId)> {
        let (linear, others) = self.inputs().split_last().unwrap_or((&Self::INPUT, &[]));
        let mut shapes = others.iter().chain(outputs).map(|&id| self.shape(id));
        let mut new = Self::new(shapes.next().ok_or(Error::NotLinear)?)?;
        shapes.try_for_each(|shape| new.add_input(shape).map(drop))?;
        let given = new.inputs()[others.len()..].to_vec();

        // All that does not depend on the last input is computed forwards, as before.
        let inputs =
            Vec::from_iter(new.inputs()[..others.len()].iter().copied().map(Some).chain([None]));
        let mut pass = Rewrite::new(self, &mut new, inputs);
        pass.run(outputs, |pass, id| {
            let known: Option<Vec<_>> = pass.operands(id).into_iter().collect();
            known.map(|operands| pass.again(id, &operands)).transpose()
        })?;

        let mut arriving = vec![Vec::new(); self.nodes().len()];
        for (&output, cotangent) in outputs.iter().zip(given) {
            arriving[output.0].push((1.0, pass.new.round_to(self[output].precision, cotangent)?));
        }
        for id in self.ancestors(outputs).into_iter().rev().filter(|id| id != linear) {
            if pass[id].is_none() && !arriving[id.0].is_empty() {
                let (cotangent, known) = (pass.new.combine(&arriving[id.0])?, pass.operands(id));
                for n in (0..known.len()).filter(|&n| known[n].is_none()) {
                    let share = pull_back(self, id, n, &known, cotangent, pass.new)?;
                    arriving[self[id].operands[n].0].push((1.0, share));
                }
            }
        }
        let terms = &arriving[linear.0];
        let sum = (!terms.is_empty()).then(|| new.combine(terms)).transpose()?;
        let sum = new.or_zeros(sum, self.shape(*linear))?;
        Ok((new, sum))
    }

    /// The transpose of broadcasting from a shape.
    fn sum_to(&mut self, mut x: NodeId, shape: &[usize]) -> Result<NodeId> {
        let added = self.shape(x).len() - shape.len();
        for axis in 0..added + shape.len() {
            if self.shape(x)[axis] != axis.checked_sub(added).map_or(1, |own| shape[own]) {
                x = self.sum(x, axis)?;
            }
        }
        self.reshape(x, shape)
    }

    /// The transpose of reading some places, in order, of an axis of this length.
    fn spread(
        &mut self,
        x: NodeId,
        axis: usize,
        places: impl Iterator<Item = usize>,
        len: usize,
    ) -> Result<NodeId> {
        let read: SparseRows = places.map(|place| [(place, 1.0)]).collect();
        if read.indices().iter().copied().eq(0..len) {
            Ok(x)
        } else {
            self.mix(x, axis, read.transposed(len))
        }
    }

    fn swap_last_axes(&mut self, x: NodeId) -> Result<NodeId> {
        let rank = self.shape(x).len();
        self.transpose(x, &Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2])))
    }
}

/// What the cotangent `y` of an old node adds to that of its operand `n`. `known` holds the
/// operands that are not linear.
fn pull_back(
    old: &Graph,
    id: NodeId,
    n: usize,
    known: &[Option<NodeId>],
    y: NodeId,
    new: &mut Graph,
) -> Result<NodeId> {
    let (node, shape) = (&old[id], old.shape(old[id].operands[n]));
    let share = match (&node.op, known) {
        (Op::Narrow | Op::Reshape, _) => new.reshape(y, shape)?,
        (Op::View { offset, strides }, _) => unview(new, y, *offset, strides, shape)?,
        (&Op::Concat { axis }, _) => {
            let start = node.operands[..n].iter().map(|&part| old.shape(part)[axis]).sum();
            new.slice(y, axis, start, 1, shape[axis])?
        }
        (Op::Combine(factors), _) => new.scale(y, factors[n])?,
        (Op::Mix { axis, rows }, _) => new.mix(y, *axis, rows.transposed(shape[*axis]))?,
        (Op::Mul, &[Some(other), None] | &[None, Some(other)]) => new.mul(y, other)?,
        (Op::MatMul, &[Some(other), None] | &[None, Some(other)]) => {
            let other = new.swap_last_axes(other)?;
            if n == 0 { new.matmul(y, other)? } else { new.matmul(other, y)? }
        }
        (Op::Conv(how), &[None, Some(weights)]) => unconvolve(new, y, weights, *how, shape)?,
        (&Op::Where { seamless }, &[Some(mask), ..]) => {
            let zero = new.scalar(0.0)?;
            let [yes, no] = if n == 1 { [y, zero] } else { [zero, y] };
            new.select(mask, yes, no, seamless)?
        }
        (&Op::Take { axis }, &[None, Some(places)]) => new.scatter(y, places, axis, shape[axis])?,
        (&Op::Scatter { axis }, &[None, Some(places)]) => new.take(y, places, axis)?,
        _ => return Err(Error::NotLinear),
    };
    new.sum_to(share, shape)
}

/// The transpose of a view of a tensor of the shape `from`.
fn unview(
    new: &mut Graph,
    y: NodeId,
    offset: usize,
    strides: &[isize],
    from: &[usize],
) -> Result<NodeId> {
    let shape = new
        .shape(y)
        .iter()
        .zip(strides)
        .map(|(&len, &step)| if step == 0 { len.min(1) } else { len });
    let shape = shape.collect::<Vec<_>>();
    let y = new.sum_to(y, &shape)?;
    let Some(slices) = slices(from, &shape, offset, strides) else {
        let flat = new.reshape(y, &[new[y].size()])?;
        let flat = new.spread(flat, 0, offsets(&shape, strides, offset), from.iter().product())?;
        return new.reshape(flat, from);
    };
    let mut order = Vec::from_iter(slices.iter().filter_map(|slice| slice.axis));
    order.extend((0..shape.len()).filter(|&axis| shape[axis] == 1));
    let y = new.transpose(y, &order)?;
    let mut y = new.reshape(y, &Vec::from_iter(slices.iter().map(|slice| slice.len)))?;
    for (axis, slice) in slices.iter().enumerate() {
        let places =
            (0..slice.len as isize).map(|n| slice.start.wrapping_add_signed(n * slice.step));
        y = new.spread(y, axis, places, from[axis])?;
    }
    Ok(y)
}

/// The transpose of a convolution of an image of the shape `from`: one with the kernel turned round,
/// of the result with zeros between its pixels.
fn unconvolve(
    new: &mut Graph,
    mut y: NodeId,
    weights: NodeId,
    how: Convolution,
    from: &[usize],
) -> Result<NodeId> {
    let (kernel, groups) = (new.shape(weights).to_vec(), how.groups);
    if groups == 1 && how.strides != [1, 1] {
        return stamp(new, y, weights, how, from);
    }
    let mut back = Convolution { strides: [1; 2], padding: [(0, 0); 2], ..how };
    for axis in 0..2 {
        let (reach, stride) = ((kernel[2 + axis] - 1) * how.dilations[axis], how.strides[axis]);
        let (before, after) = how.padding[axis];
        if stride == 1 && before.max(after) <= reach {
            back.padding[axis] = (reach - before, reach - after);
            continue;
        }
        let len = new.shape(y)[1 + axis];
        let source = |at: usize| {
            let at =
                (at + before).checked_sub(reach).filter(|at| at % stride == 0 && at / stride < len);
            at.map(|at| (at / stride, 1.0))
        };
        y = new.mix(y, 1 + axis, (0..from[1 + axis] + reach).map(source).collect())?;
    }
    // With one group this is a single view, which is packed with no copy.
    let (taps, outputs) = (kernel[2] * kernel[3], kernel[0] / groups);
    let (shape, steps) = (
        [groups, kernel[1], outputs, kernel[2], kernel[3]],
        [outputs * kernel[1] * taps, taps, kernel[1] * taps].map(|step| step as isize),
    );
    let (steps, first) =
        ([&steps[..], &[-(kernel[3] as isize), -1]].concat(), usize::from(groups == 1));
    let weights = new.view(weights, shape[first..].into(), taps - 1, steps[first..].into())?;
    let weights = new.reshape(weights, &[from[3], outputs, kernel[2], kernel[3]])?;
    new.push(Op::Conv(back), &[y, weights], from.to_vec())
}

/// The same with no work on zeros, which a stride would multiply by its square: each pixel of the
/// result gives a patch, and the patches are added up where they overlap.
fn stamp(
    new: &mut Graph,
    y: NodeId,
    weights: NodeId,
    how: Convolution,
    from: &[usize],
) -> Result<NodeId> {
    let (kernel, image) = (new.shape(weights).to_vec(), new.shape(y).to_vec());
    let ([batch, rows, columns], [down, across]) =
        ([image[0], image[1], image[2]], [kernel[2], kernel[3]]);
    // The patches lie as (batch, tap down, row, column, tap across, channel).
    let weights = new.transpose(weights, &[2, 0, 3, 1])?;
    let weights = new.reshape(weights, &[down, kernel[0], across * from[3]])?;
    let pixels = new.reshape(y, &[batch, 1, rows * columns, kernel[0]])?;
    let patches = new.matmul(pixels, weights)?;
    // Where a tap of a pixel of the result falls on the image.
    let target = |axis: usize, pixel: usize, tap: usize| {
        let padded = pixel * how.strides[axis] + tap * how.dilations[axis];
        let at = padded.checked_sub(how.padding[axis].0).filter(|&at| at < from[1 + axis]);
        at.map(|at| (at, 1.0))
    };
    let reads: SparseRows = (0..down * rows).map(|n| target(0, n % rows, n / rows)).collect();
    let patches = new.reshape(patches, &[batch, down * rows, columns * across, from[3]])?;
    let strips = new.mix(patches, 1, reads.transposed(from[1]))?;
    let reads: SparseRows =
        (0..columns * across).map(|n| target(1, n / across, n % across)).collect();
    new.mix(strips, 2, reads.transposed(from[2]))
}
