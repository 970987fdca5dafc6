//! Working out a constant, such as a shape or a mask, one element at a time.

use crate::rules::{spline, ties};
use crate::shape::{broadcast_strides, offsets};
use crate::{Convolution, Error, Graph, NodeId, Number, Op, Result, Rewrite, Streams, Tensor};

impl Graph {
    /// The tensor that a node holds, if that is a constant under another shape or times one.
    pub fn stored_value(&self, id: NodeId) -> Option<Tensor> {
        let mut source = &self[id];
        while source.op == Op::Reshape || matches!(&source.op, Op::Combine(c) if c == &[1.0]) {
            source = &self[source.operands[0]];
        }
        let Op::Constant(tensor) = &source.op else { return None };
        Tensor::new(self.shape(id), tensor.values().clone()).ok()
    }

    /// The value of a node that does not depend on the input. This is simple, and not fast.
    pub fn constant_value(&self, id: NodeId) -> Result<Tensor> {
        if self[id].varies {
            return Err(Error::NotConstant("a constant"));
        }
        let mut readers = self.readers(&[id]);
        let mut values =
            Rewrite::new(self, &mut self.with_inputs_alone(), []).run(&[id], |pass, id| {
                let operands: Vec<Tensor> = pass.operands(id);
                for &x in &self[id].operands {
                    readers[x.0] -= 1;
                    if readers[x.0] == 0 {
                        pass[x] = Tensor::scalar(0.0);
                    }
                }
                let (op, shape) = (&self[id].op, self.shape(id));
                self.stored_value(id)
                    .map_or_else(|| Tensor::new(shape, elements(op, &operands, shape)), Ok)
            })?;
        Ok(values.remove(0))
    }
}

fn elements(op: &Op, x: &[Tensor], shape: &[usize]) -> Vec<f64> {
    let size = shape.iter().product();
    let read = |n: usize, offset, strides: &[isize]| {
        Vec::from_iter(offsets(shape, strides, offset).map(|at| x[n].get(at)))
    };
    let whole = |n: usize| read(n, 0, &broadcast_strides(x[n].shape(), shape.len()));
    let each = |element: &dyn Fn(usize) -> f64| Vec::from_iter((0..size).map(element));
    // The first operand along an axis, through the element `at` of the result.
    let line = |axis: usize, at: usize| {
        let inner: usize = shape[axis + 1..].iter().product();
        let start = at / (inner * shape[axis]) * x[0].shape()[axis] * inner + at % inner;
        (at / inner % shape[axis], move |index: usize| start + index * inner)
    };
    match op {
        _ if size == 0 => Vec::new(),
        Op::Input | Op::Constant(_) | Op::Narrow | Op::Reshape => x[0].to_vec(),
        Op::View { offset, strides } => read(0, *offset, strides),
        Op::Concat { axis } => {
            let outer: usize = shape[..*axis].iter().product();
            let run = |part: &Tensor, n: usize| {
                let len = part.len() / outer;
                Vec::from_iter((n * len..(n + 1) * len).map(|at| part.get(at)))
            };
            (0..outer).flat_map(|n| x.iter().flat_map(move |part| run(part, n))).collect()
        }
        Op::Combine(factors) => {
            let terms = Vec::from_iter((0..x.len()).map(whole));
            each(&|at| factors.iter().zip(&terms).map(|(factor, term)| factor * term[at]).sum())
        }
        Op::Mix { axis, rows } => each(&|at| {
            let (row, place) = line(*axis, at);
            let (indices, weights) = rows.row(row);
            indices
                .iter()
                .zip(weights)
                .fold(0.0, |sum, (&n, weight)| sum + weight * x[0].get(place(n)))
        }),
        Op::Max { axis, groups, .. } => each(&|at| {
            let (row, place) = line(*axis, at);
            let members = groups.row(row).0.iter().map(|&n| x[0].get(place(n)));
            members.fold(f64::NEG_INFINITY, Number::max)
        }),
        Op::Take { axis } => {
            let mut strides = broadcast_strides(x[0].shape(), shape.len());
            let (step, len) = (std::mem::take(&mut strides[*axis]) as usize, x[0].shape()[*axis]);
            let starts = offsets(shape, &strides, 0).zip(whole(1));
            starts.map(|(start, index)| x[0].get(start + step * Op::place(index, len))).collect()
        }
        Op::Scatter { axis } => each(&|at| {
            let (target, place) = line(*axis, at);
            let sources = (0..x[0].shape()[*axis]).map(place);
            let arriving = sources.filter(|&n| Op::place(x[1].get(n), shape[*axis]) == target);
            arriving.fold(0.0, |sum, n| sum + x[0].get(n))
        }),
        Op::Map(function) => each(&|at| x[0].get(at).apply(*function)),
        Op::Sample { spline, mirrored } => each(&|at| {
            let position = [0, 1].map(|axis| x[0].get(axis * shape[1] + at % shape[1]));
            spline_at(spline, at / shape[1], position, *mirrored)
        }),
        Op::Mul => whole(0).into_iter().zip(whole(1)).map(|(a, b)| a * b).collect(),
        Op::MatMul => {
            let (rank, depth) = (shape.len(), x[1].shape()[x[1].shape().len() - 2]);
            let [mut left, mut right] = [0, 1].map(|n| broadcast_strides(x[n].shape(), rank));
            (left[rank - 1], right[rank - 2]) = (0, 0);
            let dot = |(a, b): (usize, usize)| {
                (0..depth).map(|n| x[0].get(a + n) * x[1].get(b + n * shape[rank - 1])).sum()
            };
            offsets(shape, &left, 0).zip(offsets(shape, &right, 0)).map(dot).collect()
        }
        Op::Conv(how) => each(&|at| correlation(&x[0], &x[1], how, shape, at)),
        Op::Compare(comparison) => {
            let holds = |(a, b)| f64::from(ties::holds(*comparison, a, b, || 0.0));
            whole(0).into_iter().zip(whole(1)).map(holds).collect()
        }
        Op::Where { .. } => {
            let [mask, yes, no] = [0, 1, 2].map(whole);
            each(&|at| if mask[at] != 0.0 { yes[at] } else { no[at] })
        }
    }
}

fn spline_at(coefficients: &Tensor, channel: usize, position: [f64; 2], mirrored: bool) -> f64 {
    let (size, mut value) = (&coefficients.shape()[1..], 0.0);
    let [rows, columns] = [0, 1].map(|n| spline::around(position[n].floor(), size[n], mirrored));
    let start = |row: f64| (channel * size[0] + row as usize) * size[1];
    let row = |n: usize| columns.map(|column| coefficients.get(start(rows[n]) + column as usize));
    let bases = position.map(|at| spline::basis(at - at.floor()));
    spline::sample(Streams::VALUE, &bases, 0.0, row, |_| position, |_, sum| value = sum);
    value
}

/// One element of a convolution's result, which has this shape.
fn correlation(
    image: &Tensor,
    weights: &Tensor,
    how: &Convolution,
    shape: &[usize],
    at: usize,
) -> f64 {
    let (from, kernel) = (image.shape(), weights.shape());
    let (output, pixel) = (at % shape[3], at / shape[3]);
    let (sample, place) =
        (pixel / shape[2] / shape[1], [pixel / shape[2] % shape[1], pixel % shape[2]]);
    let (first_channel, taps) =
        (output / (shape[3] / how.groups) * kernel[1], kernel[2] * kernel[3]);
    let term = |n: usize| {
        let reach = |axis: usize, tap: usize| {
            let padded = place[axis] * how.strides[axis] + tap * how.dilations[axis];
            padded.checked_sub(how.padding[axis].0).filter(|&at| at < from[1 + axis])
        };
        let (y, x) = (reach(0, n % taps / kernel[3])?, reach(1, n % kernel[3])?);
        let pixel =
            image.get(((sample * from[1] + y) * from[2] + x) * from[3] + first_channel + n / taps);
        Some(pixel * weights.get(output * kernel[1] * taps + n))
    };
    (0..kernel[1] * taps).filter_map(term).sum()
}
