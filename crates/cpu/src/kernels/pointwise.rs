//! The chain rule, for a function of each element.

use super::expand::expand;
use super::kernel::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::reverse::{ROW_VECTORS, RowLanes, Wide};
use super::span::Span;
use super::task::{Argument, Task};
use crate::with_lanes;
use pullback_graph::rules::chain;
use pullback_graph::rules::ties::heading;
use pullback_graph::{Function, Result, Streams};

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
        let (zero, streams) = (Wide([zero; ROW_VECTORS]), self.streams);
        let (len, last) = (self.len.next_multiple_of(Wide::<V>::LEN), streams.count() - 1);
        let (from, to) = (self.operand.stride(), self.result.stride);
        let x = self.operand.stream(arena, 0).part(0, last * from + len);
        let y = &self.result.cells::<T>(arena)[..last * to + len];
        expand(
            zero,
            self.function,
            x,
            len,
            #[inline(always)]
            move |at| {
                heading(
                    zero,
                    streams,
                    #[inline(always)]
                    |s| zero.read(x, s * from + at),
                )
            },
            #[inline(always)]
            move |at, taylor| {
                // SAFETY: no stream is past the last, and `expand` stays within `len`, so every access
                // is within the lengths that were checked.
                unsafe {
                    chain(
                        streams,
                        taylor,
                        #[inline(always)]
                        |stream| zero.read_unchecked(x, stream * from + at),
                        #[inline(always)]
                        |stream, value: Wide<V>| value.write_unchecked(y, stream * to + at),
                    )
                }
            },
        );
    }
}

impl<T: Real> Kernel for Pointwise<T> {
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
