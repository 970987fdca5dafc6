//! The chain rule, for a function of each element.

use std::cell::Cell;

use super::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::{Arena, Span};
use super::operand::{Argument, Operand, Place, Task};
use super::taylor::expand;
use super::walk::TILE;
use crate::{Function, Result, Streams, unrolled, with_lanes};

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
    fn apply<V: Lanes<Scalar = T>>(&self, zero: V, arena: Arena) {
        let (slopes, bends) = arena.scratch::<T>()[..2 * TILE].split_at(TILE);
        let (x, y) = (self.operand.stream(arena, 0), self.result.cells::<T>(arena));
        let (streams, stride, total) =
            (self.streams, self.result.stride, self.len.next_multiple_of(V::LEN));
        for start in (0..total).step_by(TILE) {
            let (x, y, len) = (x.skip(start), &y[start..], TILE.min(total - start));
            expand(zero, self.function, x, len, [y, slopes, bends]);
            let (slopes, bends) = (Span::from(slopes), Span::from(bends));
            unrolled!(streams for (0, false), (1, true), (2, false), (2, true), (3, true) => for at in (0..len).step_by(V::LEN) {
                let derivatives = (zero.read(slopes, at), zero.read(bends, at));
                chain(streams, stride, derivatives, x.skip(at), &y[at..]);
            });
        }
    }
}

/// ∂ᵢy = f′ ∂ᵢx and ∂ᵢⱼy = f′ ∂ᵢⱼx + f″ ∂ᵢx ∂ⱼx, for one vector. `y` may be `x`.
#[inline(always)]
fn chain<V: Lanes>(
    streams: Streams,
    stride: usize,
    (slope, bend): (V, V),
    x: Span<V::Scalar>,
    y: &[Cell<V::Scalar>],
) {
    for j in (0..streams.coordinates).rev() {
        let along_j = slope.read(x, streams.first(j) * stride);
        if streams.second_order {
            let bent = bend * along_j;
            for i in 0..=j {
                let (along_i, at) =
                    (slope.read(x, streams.first(i) * stride), streams.second(i, j) * stride);
                bent.mul_add(along_i, slope * slope.read(x, at)).write(y, at);
            }
        }
        (slope * along_j).write(y, streams.first(j) * stride);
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
