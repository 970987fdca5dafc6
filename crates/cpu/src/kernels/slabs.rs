//! Handing weights to the product kernel, a slab at a time.

use std::cell::Cell;

use half::slice::HalfFloatSliceExt;
use pullback_graph::{Tensor, Values};

use super::clear::clear;
use super::constant::Weights;
use super::lanes::Real;
use super::memory::LINE_BYTES;
use super::product::{Row, even_share};
use super::span::Span;
use crate::with_lanes;

/// The most lines and depth in a slab, where the weights lie side by side along the lines and along
/// the depth. Long runs are quick to read, and a slab must stay in cache with its sums.
const MOST: [[usize; 2]; 2] = [[192, 192], [72, LONGEST_RUN]];
const LONGEST_RUN: usize = 768;

/// A stack of matrices that stay as the graph stores them, in any type. Each slab is converted into
/// scratch memory just before it is used, so a large model needs no second copy of its weights.
pub(super) struct Slabs {
    tensor: Tensor,
    /// Where each matrix starts.
    starts: Vec<usize>,
    /// The axis along which the elements lie side by side: 0 for the lines, or 1 for the depth.
    inner: usize,
    /// The step along the other.
    stride: isize,
    /// The lines and the depth of a matrix.
    whole: [usize; 2],
    /// Those of a slab.
    pub size: [usize; 2],
}

impl Slabs {
    /// For matrices of this depth and these lines, if their elements lie side by side along either.
    pub fn new(weights: Weights, shape: &[usize], tile_rows: usize) -> Option<Self> {
        let (batch, &[depth, lines]) = shape.split_last_chunk()?;
        let (outer, &[depth_step, line_step]) = weights.strides.split_last_chunk()?;
        let (inner, stride) = match (line_step, depth_step) {
            (1, stride) => (0, stride),
            (stride, 1) => (1, stride),
            _ => return None,
        };
        let most = MOST[inner];
        let size =
            [even_share(lines, most[0]).next_multiple_of(tile_rows), even_share(depth, most[1])];
        let starts = pullback_graph::shape::offsets(batch, outer, weights.offset).collect();
        Some(Self { tensor: weights.tensor, starts, inner, stride, whole: [lines, depth], size })
    }

    /// The step from one run of a converted slab to the next. The spare line keeps them in
    /// different cache sets.
    fn pitch(&self) -> usize {
        self.size[self.inner] + LINE_BYTES / size_of::<f32>()
    }

    /// The numbers in a converted slab.
    pub fn len(&self) -> usize {
        self.size[1 - self.inner] * self.pitch()
    }

    /// Its lines as the product's rows, whose results lie `step` apart, and its step in depth.
    pub fn rows(&self, step: usize) -> (Vec<Row>, usize) {
        let [line_step, depth_step] =
            if self.inner == 0 { [1, self.pitch()] } else { [self.pitch(), 1] };
        let row = |line| Row { a: line * line_step, c: line * step };
        ((0..self.size[0]).map(row).collect(), depth_step)
    }

    /// The slab of a matrix that starts at some line and depth. It is zero past the matrix's edges.
    pub fn convert<'a, T: Real>(
        &self,
        matrix: usize,
        first: [usize; 2],
        to: &'a [Cell<T>],
    ) -> Span<'a, T> {
        let (inner, outer) = (self.inner, 1 - self.inner);
        let [runs, len] = [outer, inner].map(|n| self.size[n].min(self.whole[n] - first[n]));
        let start = |run: usize| {
            let moved = (first[outer] + run) as isize * self.stride;
            (self.starts[matrix] + first[inner]).wrapping_add_signed(moved)
        };
        let ahead = LONGEST_RUN.div_ceil(len);
        // The compiler vectorises the loops for whatever instructions it is given.
        with_lanes!(T, _zero => for (run, to) in to[..self.len()].chunks(self.pitch()).enumerate() {
            let (inside, outside) = to[..self.size[inner]].split_at(if run < runs { len } else { 0 });
            if run < runs {
                convert_run(self.tensor.values(), start(run), start(run + ahead), inside);
            }
            clear(outside);
        });
        to.into()
    }
}

/// Fills `to` with the elements from `start` on, and asks for those from `next` on.
#[inline(always)]
fn convert_run<T: Real>(values: &Values, start: usize, next: usize, to: &[Cell<T>]) {
    macro_rules! run {
        ($all:ident) => {{
            let line = LINE_BYTES / size_of_val(&$all[0]);
            for at in (0..to.len()).step_by(line) {
                Span::from(&$all[..]).prefetch(next.wrapping_add(at));
            }
            &$all[start..][..to.len()]
        }};
    }
    match values {
        Values::Float16(all) => {
            let singles = &mut [0.0; LONGEST_RUN][..to.len()];
            run!(all).convert_to_f32_slice(singles);
            copy(singles, to, f64::from);
        }
        Values::Bfloat16(all) => {
            copy(run!(all), to, |x| f32::from_bits(u32::from(x.to_bits()) << 16).into());
        }
        Values::Float32(all) => copy(run!(all), to, f64::from),
        Values::Float64(all) => copy(run!(all), to, f64::from),
    }
}

#[inline(always)]
fn copy<X: Copy, T: Real>(from: &[X], to: &[Cell<T>], widen: impl Fn(X) -> f64) {
    for (cell, &x) in to.iter().zip(from) {
        cell.set(T::from_f64(widen(x)));
    }
}
