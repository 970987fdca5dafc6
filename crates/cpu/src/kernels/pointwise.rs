//! The chain rule, for a function of each element.

use super::expand::expand;
use super::kernel::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::{Arena, LINE_BYTES, ROW_LINES};
use super::operand::{Operand, Place};
use super::reverse::{ROW_VECTORS, RowLanes, Wide};
use super::span::Span;
use super::task::{Argument, Task};
use crate::{apart, with_lanes};
use pullback_graph::rules::chain;
use pullback_graph::rules::ties::heading;
use pullback_graph::{Function, Result, Streams, unrolled};

/// The rows whose f′ and f″ wait in the first-level cache for the chain rule.
const ROWS_AT_ONCE: usize = 16;

pub(super) struct Pointwise<T> {
    function: Function,
    operand: Operand<T>,
    result: Place,
    streams: Streams,
    len: usize,
}

impl<T: Real> Pointwise<T> {
    pub fn new(task: &Task, function: Function) -> Result<Self> {
        let len = task.shape.iter().product::<usize>() * task.points;
        Ok(Self {
            function,
            operand: task.operand(0)?,
            result: task.result,
            streams: task.streams,
            len,
        })
    }

    #[inline(always)]
    fn apply<V: RowLanes<Scalar = T>>(&self, zero: V, arena: Arena) {
        let (zero, streams, row) = (Wide([zero; ROW_VECTORS]), self.streams, Wide::<V>::LEN);
        let (len, last) = (self.len.next_multiple_of(row), streams.count() - 1);
        let (from, to) = (self.operand.stride(), self.result.stride);
        let (x, y) = (self.operand.stream(arena, 0), self.result.cells::<T>(arena));
        let (slopes, bends) = arena.scratch::<T>().split_at(ROWS_AT_ONCE * row);
        for start in (0..len).step_by(ROWS_AT_ONCE * row) {
            let len = (len - start).min(ROWS_AT_ONCE * row);
            let (x, y) = (x.part(start, last * from + len), &y[start..][..last * to + len]);
            let (slopes, bends) = (&slopes[..len], &bends[..len]);
            let side = |at: usize, side: &mut [T]| {
                apart!(zero => heading(
                    zero,
                    streams,
                    #[inline(always)]
                    |stream| zero.read(x, stream * from + at),
                ).store(side))
            };
            expand(self.function, x, &side, [&y[..len], slopes, bends]);
            unrolled!(streams for (2, true) => for at in (0..len).step_by(row) {
                // SAFETY: no stream is past the last, and `at` is a whole row before `len`, so every
                // access is within the lengths that were checked.
                unsafe {
                    chain(
                        streams,
                        zero.read_unchecked(slopes.into(), at),
                        zero.read_unchecked(bends.into(), at),
                        #[inline(always)]
                        |stream| zero.read_unchecked(x, stream * from + at),
                        #[inline(always)]
                        |stream, value: Wide<V>| value.write_unchecked(y, stream * to + at),
                    )
                }
            });
        }
    }
}

impl<T: Real> Kernel for Pointwise<T> {
    fn scratch_bytes(&self) -> usize {
        2 * ROWS_AT_ONCE * ROW_LINES * LINE_BYTES
    }

    fn run(&self, arena: Arena) {
        with_lanes!(T, zero => self.apply(zero, arena))
    }
}

/// Rounds jets from double to single precision.
pub(super) struct Narrow {
    from: Place,
    to: Place,
    streams: usize,
    len: usize,
}

impl Narrow {
    pub fn new(task: &Task) -> Self {
        let Argument::Jets(from) = task.operands[0].0 else {
            unreachable!("only nodes that vary are narrowed")
        };
        let len = task.shape.iter().product::<usize>() * task.points;
        Self { from, to: task.result, streams: task.streams.count(), len }
    }
}

impl Kernel for Narrow {
    fn run(&self, arena: Arena) {
        with_lanes!(f32, zero => for stream in 0..self.streams {
            let from = Span::<f64>::from(self.from.cells::<f64>(arena)).skip(stream * self.from.stride);
            let to = &self.to.cells::<f32>(arena)[stream * self.to.stride..];
            for at in (0..self.len).step_by(zero.lanes().len()) {
                zero.read_converted(from, at).write(to, at);
            }
        })
    }
}
