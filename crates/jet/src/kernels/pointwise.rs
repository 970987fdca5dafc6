//! The chain rule, for a function of each element.

use std::cell::Cell;

use super::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::{Arena, Span};
use super::operand::{Argument, Operand, Place, Task};
use super::reverse::{ROW_VECTORS, RowLanes, Wide};
use super::taylor::expand;
use crate::{Function, Result, Streams, unrolled, with_lanes};

/// The numbers of one stream that are expanded together, while in the first-level cache.
const TILE: usize = 512;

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
        let (slopes, bends) = arena.scratch::<T>()[..2 * TILE].split_at(TILE);
        let (x, y) = (self.operand.stream(arena, 0), self.result.cells::<T>(arena));
        let (streams, total) = (self.streams, self.len.next_multiple_of(Wide::<V>::LEN));
        let strides = [self.operand.stride(), self.result.stride];
        for start in (0..total).step_by(TILE) {
            let (x, y, len) = (x.skip(start), &y[start..], TILE.min(total - start));
            expand(Wide([zero; ROW_VECTORS]), self.function, x, len, [y, slopes, bends]);
            let derivatives = [slopes, bends].map(Span::from);
            unrolled!(streams for (0, false), (1, true), (2, false), (2, true), (3, true) => {
                chain(zero, streams, strides, len, derivatives, x, y)
            });
        }
    }
}

/// ∂ᵢy = f′ ∂ᵢx and ∂ᵢⱼy = f′ ∂ᵢⱼx + f″ ∂ᵢx ∂ⱼx, for `len` numbers of each stream. `y` may be `x`.
#[inline(always)]
fn chain<V: Lanes>(
    zero: V,
    streams: Streams,
    [from, to]: [usize; 2],
    len: usize,
    [slopes, bends]: [Span<V::Scalar>; 2],
    x: Span<V::Scalar>,
    y: &[Cell<V::Scalar>],
) {
    let last = streams.count() - 1;
    let (x, y) = (x.part(0, last * from + len), &y[..last * to + len]);
    for at in (0..len / V::LEN).map(|vector| vector * V::LEN) {
        let (slope, bend) = (zero.read(slopes, at), zero.read(bends, at));
        for j in (0..streams.coordinates).rev() {
            // SAFETY: each stream is below `count` and `at + LEN` is at most `len`, so every
            // access is within the lengths that were checked.
            unsafe {
                let along_j = zero.read_unchecked(x, streams.first(j) * from + at);
                let bent = bend * along_j;
                for i in 0..if streams.second_order { j + 1 } else { 0 } {
                    let along_i = zero.read_unchecked(x, streams.first(i) * from + at);
                    let second = streams.second(i, j);
                    bent.mul_add(along_i, slope * zero.read_unchecked(x, second * from + at))
                        .write_unchecked(y, second * to + at);
                }
                (slope * along_j).write_unchecked(y, streams.first(j) * to + at);
            }
        }
    }
}

impl<T: Real> Kernel for Pointwise<T> {
    /// f′ and f″ for one tile.
    fn scratch_bytes(&self) -> usize {
        2 * TILE * size_of::<T>()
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
