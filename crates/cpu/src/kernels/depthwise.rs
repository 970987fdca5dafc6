//! Convolution in which each channel has its own kernel, so that there is no matrix product to make.

use std::cell::Cell;

use super::constant::{Constant, Layout};
use super::kernel::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::panels::Panels;
use super::sizes::{Sizes, weight};
use super::span::Span;
use crate::{apart, with_lanes};
use pullback_graph::Result;

/// The pixels that are summed together, so that each vector of weights is read once for them.
const PIXELS: usize = 8;

pub(super) struct Depthwise<T> {
    sizes: Sizes,
    operand: Operand<T>,
    /// As (tap, channel).
    weights: Operand<T>,
    result: Place,
    /// Together they hold each pixel of a result's image.
    patches: Vec<Patch>,
}

/// Pixels of which the same taps fall inside the image. Nothing is padded: the others are left out.
struct Patch {
    /// Where each tap lies within a window, and among the weights.
    taps: Vec<(usize, usize)>,
    /// Where the first of those taps lies in the image, and where the pixel lies in the result.
    pixels: Vec<(usize, usize)>,
}

impl<T: Real> Depthwise<T> {
    pub fn applies(sizes: &Sizes) -> bool {
        sizes.points == 1 && [sizes.channels, sizes.outputs] == [sizes.how.groups; 2]
    }

    pub fn new(
        sizes: Sizes,
        operand: Operand<T>,
        weights: &Constant,
        result: Place,
    ) -> Result<Self> {
        let Sizes { how, input, kernel, output, channels, .. } = sizes;
        let panels = Panels { lines: channels, depth: kernel[0] * kernel[1], width: channels };
        let weights = weights.packed(Layout::Depthwise, panels.size(), |weights, to| {
            panels.pack(to, weights.threads, |_, channel, tap| {
                weight(weights, channel, 0, sizes.tap(tap))
            });
        })?;
        // For each position along an axis of the result: the taps inside, and where the first lies.
        let [ys, xs] = [0, 1].map(|axis| {
            let (before, step) = (how.padding[axis].0, how.dilations[axis]);
            let inside = |n: usize| {
                let start = n * how.strides[axis];
                let tap_at =
                    |edge: usize| edge.saturating_sub(start).div_ceil(step).min(kernel[axis]);
                let taps = tap_at(before)..tap_at(before + input[axis]);
                let first = (start + taps.start * step).saturating_sub(before).min(input[axis]);
                (taps, first, n)
            };
            (0..output[axis]).map(inside).collect::<Vec<_>>()
        });
        let mut patches = Vec::new();
        for ys in ys.chunk_by(|a, b| a.0 == b.0) {
            for xs in xs.chunk_by(|a, b| a.0 == b.0) {
                let (down, across) = (&ys[0].0, &xs[0].0);
                let tap = |(y, x): (usize, usize)| {
                    let moved = (y - down.start) * how.dilations[0] * input[1]
                        + (x - across.start) * how.dilations[1];
                    (moved * channels, (y * kernel[1] + x) * channels)
                };
                let taps = down.clone().flat_map(|y| across.clone().map(move |x| (y, x))).map(tap);
                let pixels = ys.iter().flat_map(|y| {
                    xs.iter().map(|x| {
                        ((y.1 * input[1] + x.1) * channels, (y.2 * output[1] + x.2) * channels)
                    })
                });
                patches.push(Patch { taps: taps.collect(), pixels: pixels.collect() });
            }
        }
        Ok(Self { sizes, operand, weights, result, patches })
    }
}

impl Patch {
    #[inline(always)]
    fn sum<V: Lanes, const N: usize>(
        &self,
        zero: V,
        (pixels, channels): (&[[(usize, usize); N]], usize),
        (image, weights): (Span<V::Scalar>, Span<V::Scalar>),
        out: &[Cell<V::Scalar>],
    ) {
        for pixels in pixels {
            for channel in (0..channels).step_by(V::LEN) {
                let mut sums = [zero; N];
                for &(in_window, in_weights) in &self.taps {
                    let weights = zero.read(weights, in_weights + channel);
                    let image = image.part(in_window + channel, pixels[N - 1].0 + V::LEN);
                    for n in 0..N {
                        // SAFETY: the pixels are in ascending order, and `part` checked the last.
                        let values = unsafe { zero.read_unchecked(image, pixels[n].0) };
                        sums[n] = values.mul_add(weights, sums[n]);
                    }
                }
                for n in 0..N {
                    sums[n].write_first(channels - channel, out, pixels[n].1 + channel);
                }
            }
        }
    }
}

impl<T: Real> Kernel for Depthwise<T> {
    fn run(&self, arena: Arena) {
        let (sizes, weights) = (&self.sizes, self.weights.stream(arena, 0));
        with_lanes!(T, zero => for image in 0..sizes.images() {
            let start = sizes.input_start(image, self.operand.stride());
            let operands = (self.operand.stream(arena, 0).skip(start), weights);
            let out = &self.result.cells::<T>(arena)[sizes.output_start(image, self.result.stride)..];
            for patch in &self.patches {
                let (many, rest) = patch.pixels.as_chunks::<PIXELS>();
                apart!(zero => patch.sum(zero, (many, sizes.channels), operands, out));
                apart!(zero => patch.sum(zero, (rest.as_chunks::<1>().0, sizes.channels), operands, out));
            }
        })
    }
}
