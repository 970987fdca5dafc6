//! The chain rule, for a function of each element.

use super::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::{Arena, Span};
use super::operand::{Argument, Operand, Place, Task};
use super::reverse::{ROW_VECTORS, RowLanes, Wide};
use super::taylor::expand;
use super::ties::heading;
use crate::{Function, Result, Streams, with_lanes};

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
        // ∂ᵢy = f′ ∂ᵢx and ∂ᵢⱼy = f′ ∂ᵢⱼx + f″ ∂ᵢx ∂ⱼx. `y` may be `x`, so later streams go first.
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
            move |at, [value, slope, bend]| {
                // SAFETY: no stream is past the last, and `expand` stays within `len`, so every access
                // is within the lengths that were checked.
                unsafe {
                    value.write_unchecked(y, at);
                    for j in (0..streams.coordinates).rev() {
                        let along_j = zero.read_unchecked(x, streams.first(j) * from + at);
                        let (bent, seconds) = (bend * along_j, streams.second(0, j));
                        for i in 0..if streams.second_order { j + 1 } else { 0 } {
                            let along_i = zero.read_unchecked(x, streams.first(i) * from + at);
                            let second = zero.read_unchecked(x, (seconds + i) * from + at);
                            bent.mul_add(along_i, slope * second)
                                .write_unchecked(y, (seconds + i) * to + at);
                        }
                        (slope * along_j).write_unchecked(y, streams.first(j) * to + at);
                    }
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
