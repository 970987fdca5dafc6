//! Primitives that gather several positions along one axis into each result.

use std::sync::Arc;

use super::kernel::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::span::Span;
use super::task::Task;
use crate::with_lanes;
use pullback_graph::rules::ties::slope;
use pullback_graph::{Result, SparseRows, Streams};

/// An operand seen as (outer, axis, inner), and a result seen as (outer, row, inner).
struct Axis<T> {
    operand: Operand<T>,
    rows: Arc<SparseRows>,
    result: Place,
    streams: usize,
    outer: usize,
    len: usize,
    /// The later axes and the points together.
    inner: usize,
}

impl<T: Real> Axis<T> {
    fn new(task: &Task, axis: usize, rows: &Arc<SparseRows>) -> Result<Self> {
        let shape = task.operands[0].1;
        Ok(Self {
            operand: task.operand(0)?,
            rows: rows.clone(),
            result: task.result,
            streams: task.streams.count(),
            outer: shape[..axis].iter().product(),
            len: shape[axis],
            inner: shape[axis + 1..].iter().product::<usize>() * task.points,
        })
    }

    /// Where a row's results start within a stream.
    #[inline(always)]
    fn target(&self, outer: usize, row: usize) -> usize {
        (outer * self.rows.len() + row) * self.inner
    }
}

/// Independent partial sums, which hide the latency of addition.
const PARTIAL_SUMS: usize = 4;

/// For each row, whether it is a long run of neighbours with one weight.
fn uniform_runs(rows: &SparseRows) -> Vec<bool> {
    let is_run = |(indices, weights): (&[usize], &[f64])| {
        let follows = |n: usize| indices[n] == indices[0] + n && weights[n] == weights[0];
        indices.len() > PARTIAL_SUMS && (0..indices.len()).all(follows)
    };
    (0..rows.len()).map(|row| is_run(rows.row(row))).collect()
}

pub(super) struct Mix<T> {
    axis: Axis<T>,
    /// Whether each row is a run of neighbours with one weight, as in a sum or a mean.
    uniform: Vec<bool>,
}

impl<T: Real> Mix<T> {
    pub fn new(task: &Task, axis: usize, rows: &Arc<SparseRows>) -> Result<Self> {
        Ok(Self { axis: Axis::new(task, axis, rows)?, uniform: uniform_runs(rows) })
    }

    #[inline(always)]
    fn apply<V: Lanes<Scalar = T>>(&self, zero: V, arena: Arena) {
        let Axis { ref operand, ref rows, result, streams, len, inner, .. } = self.axis;
        for stream in 0..streams {
            let out = &result.cells::<T>(arena)[stream * result.stride..];
            for outer in 0..self.axis.outer {
                let x = operand.stream(arena, stream).skip(outer * len * inner);
                for row in 0..rows.len() {
                    let ((indices, weights), to) = (rows.row(row), self.axis.target(outer, row));
                    if inner > 1 {
                        for at in (0..inner).step_by(V::LEN) {
                            let sum = weighted_sum(zero, x.skip(at), inner, indices, weights);
                            sum.write_first(inner - at, out, to + at);
                        }
                    } else if self.uniform[row] {
                        let sum = run_sum(zero, x.skip(indices[0]), indices.len());
                        out[to].set(sum * T::from_f64(weights[0]));
                    } else {
                        let terms = indices.iter().zip(weights);
                        out[to].set(
                            terms.map(|(&index, &weight)| x.get(index) * T::from_f64(weight)).sum(),
                        );
                    }
                }
            }
        }
    }
}

/// Σ weight·(the vector at index·stride).
#[inline(always)]
fn weighted_sum<V: Lanes>(
    zero: V,
    x: Span<V::Scalar>,
    stride: usize,
    indices: &[usize],
    weights: &[f64],
) -> V {
    let mut sums = [zero; PARTIAL_SUMS];
    for (indices, weights) in indices.chunks(PARTIAL_SUMS).zip(weights.chunks(PARTIAL_SUMS)) {
        for n in 0..PARTIAL_SUMS {
            if n < indices.len() {
                sums[n] =
                    zero.read(x, indices[n] * stride).mul_add(zero.splat(weights[n]), sums[n]);
            }
        }
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// The sum of the first `len` numbers.
#[inline(always)]
fn run_sum<V: Lanes>(zero: V, x: Span<V::Scalar>, len: usize) -> V::Scalar {
    let whole = len / V::LEN * V::LEN;
    let mut sum = V::select(zero.first(len - whole), zero.read(x, whole), zero);
    for at in (0..whole).step_by(V::LEN) {
        sum = sum + zero.read(x, at);
    }
    sum.sum()
}

impl<T: Real> Kernel for Mix<T> {
    fn run(&self, arena: Arena) {
        with_lanes!(T, zero => self.apply(zero, arena))
    }
}

/// The value picks a winner in each group, and the derivatives follow it. A NaN wins.
pub(super) struct Max<T> {
    axis: Axis<T>,
    /// Whether each group is a run of neighbours.
    runs: Vec<bool>,
    /// The streams that decide a tie: none, if the choice cancels downstream.
    deciding: Streams,
}

/// Where the largest of the first `len` numbers is, or a NaN among them.
#[inline(always)]
fn place_of_max<V: Lanes>(zero: V, x: Span<V::Scalar>, len: usize) -> usize {
    let whole = len / V::LEN * V::LEN;
    let mut best =
        V::select(zero.first(len - whole), zero.read(x, whole), zero + f64::NEG_INFINITY);
    for at in (0..whole).step_by(V::LEN) {
        let value = zero.read(x, at);
        best = V::select(best.lt(value) | !value.equals(value), value, best);
    }
    let largest =
        best.lanes().iter().fold(f64::NEG_INFINITY, |largest, lane| largest.max(lane.to_f64()));
    let mut first = 0;
    while first < whole && !V::any(!zero.read(x, first).lt(zero + largest)) {
        first += V::LEN;
    }
    (first..len)
        .find(|&at| x.get(at).to_f64() >= largest || x.get(at).to_f64().is_nan())
        .unwrap_or(0)
}

impl<T: Real> Max<T> {
    pub fn new(task: &Task, axis: usize, groups: &Arc<SparseRows>, seamless: bool) -> Result<Self> {
        let deciding = if seamless { Streams::VALUE } else { task.streams };
        Ok(Self { axis: Axis::new(task, axis, groups)?, runs: uniform_runs(groups), deciding })
    }

    /// The slope that decides a tie, for the vector of `x` at an index.
    #[inline(always)]
    fn slope<V: Lanes<Scalar = T>>(&self, zero: V, x: Span<T>, at: usize) -> V {
        let stride = self.axis.operand.stride();
        slope(
            zero,
            self.deciding,
            #[inline(always)]
            |stream| zero.read(x, stream * stride + at),
        )
    }

    #[inline(always)]
    fn apply<V: Lanes<Scalar = T>>(&self, zero: V, arena: Arena) {
        let Axis { ref operand, ref rows, result, streams, len, inner, .. } = self.axis;
        let out = result.cells::<T>(arena);
        for outer in 0..self.axis.outer {
            let x = operand.stream(arena, 0).skip(outer * len * inner);
            for row in 0..rows.len() {
                let (group, to) = (rows.row(row).0, self.axis.target(outer, row));
                if let ([first, rest @ ..], 1) = (group, inner) {
                    let winner = if self.runs[row] && self.deciding == Streams::VALUE {
                        first + place_of_max(zero, x.skip(*first), group.len())
                    } else {
                        let mut best = *first;
                        for &index in rest {
                            let wins_tie = x.get(index) == x.get(best)
                                && self.slope(zero, x, index).lanes()[0]
                                    > self.slope(zero, x, best).lanes()[0];
                            if x.get(index) > x.get(best)
                                || x.get(index).to_f64().is_nan()
                                || wins_tie
                            {
                                best = index;
                            }
                        }
                        best
                    };
                    for stream in 0..streams {
                        out[stream * result.stride + to]
                            .set(x.get(stream * operand.stride() + winner));
                    }
                    continue;
                }
                for at in (0..inner).step_by(V::LEN) {
                    // A few streams at a time follow the value, which is quicker than keeping its choices.
                    const FOLLOWERS: usize = 2;
                    for first in (1..streams.max(2)).step_by(FOLLOWERS) {
                        let followers = [first, first + 1].map(|stream| stream.min(streams - 1));
                        let (mut best, mut chosen) = (zero + f64::NEG_INFINITY, [zero; FOLLOWERS]);
                        let mut steepest = zero;
                        for index in group {
                            let value = zero.read(x, index * inner + at);
                            let slope = self.slope(zero, x, index * inner + at);
                            let wins_tie = best.equals(value) & steepest.lt(slope);
                            let takes_lead = best.lt(value) | !value.equals(value) | wins_tie;
                            steepest = V::select(takes_lead, slope, steepest);
                            best = V::select(takes_lead, value, best);
                            for n in 0..FOLLOWERS {
                                let derivative = zero
                                    .read(x, followers[n] * operand.stride() + index * inner + at);
                                chosen[n] = V::select(takes_lead, derivative, chosen[n]);
                            }
                        }
                        for n in 0..FOLLOWERS {
                            chosen[n].write_first(
                                inner - at,
                                out,
                                followers[n] * result.stride + to + at,
                            );
                        }
                        best.write_first(inner - at, out, to + at);
                    }
                }
            }
        }
    }
}

impl<T: Real> Kernel for Max<T> {
    fn run(&self, arena: Arena) {
        with_lanes!(T, zero => self.apply(zero, arena))
    }
}
