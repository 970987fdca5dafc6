//! Reading a cubic B-spline at moving positions.

use pullback_graph::rules::spline;

use super::kernel::Kernel;
use super::lanes::{Lanes, MOST_LANES, Real};
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::task::Task;
use crate::with_lanes;
use pullback_graph::{Result, Streams, Tensor};

pub(super) struct Sample<T> {
    positions: Operand<T>,
    result: Place,
    streams: Streams,
    /// The positions in a block.
    len: usize,
    /// As (channel, y, x).
    coefficients: Vec<T>,
    /// Height and width.
    size: [usize; 2],
    mirrored: bool,
    noise: f64,
}

impl<T: Real> Sample<T> {
    pub fn new(task: &Task, table: &Tensor, mirrored: bool) -> Result<Self> {
        Ok(Self {
            noise: spline::noise(table, T::PRECISION),
            positions: task.operand(0)?,
            result: task.result,
            streams: task.streams,
            len: task.shape[1] * task.points,
            coefficients: (0..table.len()).map(|n| T::from_f64(table.get(n))).collect(),
            size: [table.shape()[1], table.shape()[2]],
            mirrored,
        })
    }

    /// The four coefficients along an axis that reach the positions in a cell.
    #[inline(always)]
    fn around(&self, cell: T, axis: usize) -> [usize; 4] {
        let (first, len) = (cell.to_f64() as i32 as isize - 1, self.size[axis] as isize);
        let mut indices = [first, first + 1, first + 2, first + 3];
        if first < 0 || first + 3 >= len {
            for at in &mut indices {
                *at = match *at {
                    at if !self.mirrored => at.clamp(0, len - 1),
                    at if (-len..2 * len).contains(&at) => at.max(-1 - at).min(2 * len - 1 - at),
                    at => at.rem_euclid(2 * len).min((-1 - at).rem_euclid(2 * len)),
                };
            }
        }
        indices.map(|at| at as usize)
    }

    /// One stream of y and x, at the vector of positions from `at` on.
    #[inline(always)]
    fn position<V: Lanes<Scalar = T>>(
        &self,
        zero: V,
        arena: Arena,
        stream: usize,
        at: usize,
    ) -> [V; 2] {
        let positions = self.positions.stream(arena, stream);
        [zero.read(positions, at), zero.read(positions, self.len + at)]
    }

    #[inline(always)]
    fn apply<V: Lanes<Scalar = T>>(&self, zero: V, arena: Arena) {
        let Self { streams, len, size: [height, width], .. } = *self;
        let out = self.result.cells::<T>(arena);
        let [mut rows, mut columns] = [[[0; 4]; MOST_LANES]; 2];
        let mut taps = [[[T::default(); MOST_LANES]; 4]; 4];
        for at in (0..len).step_by(V::LEN) {
            let [y, x] = self.position(zero, arena, 0, at);
            let (top, left) = (y.floor(), x.floor());
            let bases = [spline::basis(y - top), spline::basis(x - left)];
            for lane in 0..V::LEN {
                rows[lane] = self.around(top.lanes()[lane], 0).map(|row| row * width);
                columns[lane] = self.around(left.lanes()[lane], 1);
            }
            for (channel, plane) in self.coefficients.chunks_exact(height * width).enumerate() {
                for lane in 0..V::LEN {
                    for n in 0..16 {
                        taps[n / 4][n % 4][lane] = plane[rows[lane][n / 4] + columns[lane][n % 4]];
                    }
                }
                let to = |stream: usize| stream * self.result.stride + channel * len + at;
                spline::sample(
                    streams,
                    &bases,
                    self.noise,
                    #[inline(always)]
                    |n| {
                        let [a, b, c, d] = &taps[n];
                        [zero.load(a), zero.load(b), zero.load(c), zero.load(d)]
                    },
                    #[inline(always)]
                    |stream| self.position(zero, arena, stream, at),
                    #[inline(always)]
                    |stream, sum: V| sum.write_first(len - at, out, to(stream)),
                );
            }
        }
    }
}

impl<T: Real> Kernel for Sample<T> {
    fn run(&self, arena: Arena) {
        with_lanes!(T, zero => self.apply(zero, arena))
    }
}
