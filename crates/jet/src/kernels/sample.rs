//! Reading a cubic B-spline at moving positions: the chain rule for a function of two variables.

use super::Kernel;
use super::lanes::Real;
use super::memory::Arena;
use super::operand::{Operand, Place, Task};
use crate::{Result, Streams, Tensor, unrolled, with_lanes};

/// The channels that are worked on together.
const GROUP: usize = 4;
type Channels = [f64; GROUP];

pub(super) struct Sample<T> {
    positions: Operand<T>,
    result: Place,
    streams: Streams,
    /// The positions in a block.
    len: usize,
    /// As (group, y, x).
    coefficients: Vec<Channels>,
    /// Channels, height and width.
    shape: [usize; 3],
    mirrored: bool,
}

/// The four coefficients along an axis that reach a position, and for each derivative their weights.
#[inline(always)]
fn basis(position: f64, len: usize, mirrored: bool) -> ([usize; 4], [[f64; 4]; 3]) {
    let (cell, len) = (position.floor(), len as isize);
    let (t, first) = (position - cell, cell as i32 as isize - 1);
    let mut indices = [first, first + 1, first + 2, first + 3];
    if first < 0 || first + 3 >= len {
        for at in &mut indices {
            *at = if mirrored {
                at.rem_euclid(2 * len).min((-1 - *at).rem_euclid(2 * len))
            } else {
                (*at).clamp(0, len - 1)
            };
        }
    }
    let (s, sixth) = (1.0 - t, 1.0 / 6.0);
    let weights = [
        [
            s * s * s * sixth,
            2.0 / 3.0 - t * t * (1.0 - 0.5 * t),
            2.0 / 3.0 - s * s * (1.0 - 0.5 * s),
            t * t * t * sixth,
        ],
        [-0.5 * s * s, t * (1.5 * t - 2.0), s * (2.0 - 1.5 * s), 0.5 * t * t],
        [s, 3.0 * t - 2.0, 3.0 * s - 2.0, t],
    ];
    (indices.map(|at| at as usize), weights)
}

/// Σ weight·term
#[inline(always)]
fn weigh<const N: usize>(weights: [f64; N], terms: [Channels; N]) -> Channels {
    let mut sum = [0.0; GROUP];
    for n in 0..N {
        for c in 0..GROUP {
            sum[c] += weights[n] * terms[n][c];
        }
    }
    sum
}

impl<T: Real> Sample<T> {
    pub fn new(task: &Task, spline: &Tensor, mirrored: bool) -> Result<Self> {
        let shape = [0, 1, 2].map(|axis| spline.shape()[axis]);
        let pixels = shape[1] * shape[2];
        let channels = |n: usize| {
            std::array::from_fn(|c| {
                spline.get((n / pixels * GROUP + c).min(shape[0] - 1) * pixels + n % pixels)
            })
        };
        Ok(Self {
            positions: task.operand(0)?,
            result: task.result,
            streams: task.streams,
            len: task.shape[1] * task.points,
            coefficients: (0..shape[0].div_ceil(GROUP) * pixels).map(channels).collect(),
            shape,
            mirrored,
        })
    }

    #[inline(always)]
    fn apply(&self, streams: Streams, arena: Arena) {
        let ([channels, height, width], len) = (self.shape, self.len);
        let (positions, stride, out) = (
            self.positions.stream(arena, 0),
            self.positions.stride(),
            self.result.cells::<T>(arena),
        );
        for first in (0..channels).step_by(GROUP) {
            let plane = &self.coefficients[first / GROUP * height * width..];
            for at in 0..len {
                let position = |stream: usize| {
                    [0, len].map(|axis| positions.get(stream * stride + axis + at).to_f64())
                };
                let write = |stream: usize, values: Channels| {
                    for c in 0..GROUP.min(channels - first) {
                        out[stream * self.result.stride + (first + c) * len + at]
                            .set(T::from_f64(values[c]));
                    }
                };
                let [y, x] = position(0);
                let ((rows, down), (columns, across)) =
                    (basis(y, height, self.mirrored), basis(x, width, self.mirrored));
                // For each derivative along x, the four rows.
                let mut lines = [[[0.0; GROUP]; 4]; 3];
                for n in 0..4 {
                    let row = &plane[rows[n] * width..];
                    let taps = [row[columns[0]], row[columns[1]], row[columns[2]], row[columns[3]]];
                    for order in 0..3 {
                        lines[order][n] = weigh(across[order], taps);
                    }
                }
                let (f_y, f_x) = (weigh(down[1], lines[0]), weigh(down[0], lines[1]));
                let (f_yy, f_xy, f_xx) =
                    (weigh(down[2], lines[0]), weigh(down[1], lines[1]), weigh(down[0], lines[2]));
                write(0, weigh(down[0], lines[0]));
                for j in 0..streams.coordinates {
                    let [y_j, x_j] = position(streams.first(j));
                    write(streams.first(j), weigh([y_j, x_j], [f_y, f_x]));
                    for i in 0..if streams.second_order { j + 1 } else { 0 } {
                        let ([y_i, x_i], [y_ij, x_ij]) =
                            (position(streams.first(i)), position(streams.second(i, j)));
                        let weights = [y_ij, x_ij, y_i * y_j, y_i * x_j + x_i * y_j, x_i * x_j];
                        write(streams.second(i, j), weigh(weights, [f_y, f_x, f_yy, f_xy, f_xx]));
                    }
                }
            }
        }
    }
}

impl<T: Real> Kernel for Sample<T> {
    fn run(&self, arena: Arena) {
        let streams = self.streams;
        with_lanes!(f64, _zero => unrolled!(streams for (2, true) => self.apply(streams, arena)))
    }
}
