//! Reading a cubic B-spline at moving positions: the chain rule for a function of two variables.

use super::Kernel;
use super::lanes::{Lanes, MOST_LANES, Real};
use super::memory::Arena;
use super::operand::{Operand, Place, Task};
use crate::{Result, Streams, Tensor, with_lanes};

/// The rounding of a second difference of the coefficients, in units of the last place.
const NOISE: f64 = 64.0;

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
    /// A smaller derivative is the rounding of the coefficients, as all over a blank picture.
    noise: f64,
}

/// For the value and each derivative, the weights of the four coefficients around a position that
/// lies `t` past the second.
#[inline(always)]
fn basis<V: Lanes>(t: V) -> [[V; 4]; 3] {
    let s = -t + 1.0;
    let (tt, ss, sixth) = (t * t, s * s, 1.0 / 6.0);
    [
        [
            ss * s * sixth,
            tt * (t * 0.5 - 1.0) + 2.0 / 3.0,
            ss * (s * 0.5 - 1.0) + 2.0 / 3.0,
            tt * t * sixth,
        ],
        [ss * -0.5, t * (t * 1.5 - 2.0), s * (s * -1.5 + 2.0), tt * 0.5],
        [s, t * 3.0 - 2.0, s * 3.0 - 2.0, t],
    ]
}

/// Σ weight·term
#[inline(always)]
fn weigh<V: Lanes, const N: usize>(weights: [V; N], terms: [V; N]) -> V {
    let mut sum = weights[0] * terms[0];
    for n in 1..N {
        sum = weights[n].mul_add(terms[n], sum);
    }
    sum
}

impl<T: Real> Sample<T> {
    pub fn new(task: &Task, spline: &Tensor, mirrored: bool) -> Result<Self> {
        let largest = (0..spline.len()).map(|n| spline.get(n).abs()).fold(0.0, f64::max);
        Ok(Self {
            noise: NOISE * T::PRECISION.epsilon() * largest,
            positions: task.operand(0)?,
            result: task.result,
            streams: task.streams,
            len: task.shape[1] * task.points,
            coefficients: (0..spline.len()).map(|n| T::from_f64(spline.get(n))).collect(),
            size: [spline.shape()[1], spline.shape()[2]],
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
            let (down, across) = (basis(y - top), basis(x - left));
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
                // For each derivative along x, the four rows.
                let mut lines = [[zero; 4]; 3];
                for (n, [a, b, c, d]) in taps.iter().enumerate() {
                    let row = [zero.load(a), zero.load(b), zero.load(c), zero.load(d)];
                    for order in 0..3 {
                        lines[order][n] = weigh(across[order], row);
                    }
                }
                let mut derivatives = [zero; 5];
                for (n, (y, x)) in [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)].into_iter().enumerate()
                {
                    let sum = weigh(down[y], lines[x]);
                    derivatives[n] = V::select(sum.abs().lt(zero + self.noise), zero, sum);
                }
                let [f_y, f_x, ..] = derivatives;

                let to = |stream: usize| stream * self.result.stride + channel * len + at;
                weigh(down[0], lines[0]).write_first(len - at, out, to(0));
                for j in 0..streams.coordinates {
                    let [y_j, x_j] = self.position(zero, arena, streams.first(j), at);
                    weigh([y_j, x_j], [f_y, f_x]).write_first(len - at, out, to(streams.first(j)));
                    for i in 0..if streams.second_order { j + 1 } else { 0 } {
                        let [y_i, x_i] = self.position(zero, arena, streams.first(i), at);
                        let [y_ij, x_ij] = self.position(zero, arena, streams.second(i, j), at);
                        let weights = [y_ij, x_ij, y_i * y_j, y_i * x_j + x_i * y_j, x_i * x_j];
                        let bend = weigh(weights, derivatives);
                        bend.write_first(len - at, out, to(streams.second(i, j)));
                    }
                }
            }
        }
    }
}

impl<T: Real> Kernel for Sample<T> {
    fn run(&self, arena: Arena) {
        with_lanes!(T, zero => self.apply(zero, arena))
    }
}
