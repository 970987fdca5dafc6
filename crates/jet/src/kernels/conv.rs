//! Convolution of jets with constant weights, one point at a time, with the channels in the lanes.

use std::cell::Cell;

use super::Kernel;
use super::lanes::{Lanes, Real};
use super::matmul::Panels;
use super::memory::{Arena, Span};
use super::operand::{Argument, Operand, Place, Task, Weights};
use super::product::{Depth, Job, Product, Row, Tile};
use super::winograd::Winograd;
use crate::{Convolution, Result, with_lanes};

/// The sizes of a convolution. Each stream of each image in the batch is one more image.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub how: Convolution,
    pub streams: usize,
    pub batch: usize,
    /// Height and width.
    pub input: [usize; 2],
    pub kernel: [usize; 2],
    pub output: [usize; 2],
    pub channels: usize,
    pub outputs: usize,
}

impl Sizes {
    pub fn images(&self) -> usize {
        self.streams * self.batch
    }

    /// Where an image starts in the operand, given the stride between its streams.
    pub fn input_start(&self, image: usize, stride: usize) -> usize {
        image / self.batch * stride
            + image % self.batch * self.input[0] * self.input[1] * self.channels
    }

    /// Where an image starts in the result.
    pub fn output_start(&self, image: usize, stride: usize) -> usize {
        image / self.batch * stride
            + image % self.batch * self.output[0] * self.output[1] * self.outputs
    }

    fn padded(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.how.padding[axis].0 + self.input[axis] + self.how.padding[axis].1)
    }

    fn padded_len(&self) -> usize {
        self.images() * self.padded()[0] * self.padded()[1] * self.channels
    }

    /// For each pixel of the result: where its window starts among the padded images.
    fn rows(&self, result: Place) -> Vec<Row> {
        let ([height, width], [down, across]) = (self.padded(), self.how.strides);
        let pixels = self.output[0] * self.output[1];
        let row = |n: usize| {
            let (image, y, x) = (n / pixels, n % pixels / self.output[1], n % self.output[1]);
            Row {
                a: ((image * height + y * down) * width + x * across) * self.channels,
                c: self.output_start(image, result.stride) + n % pixels * self.outputs,
            }
        };
        (0..self.images() * pixels).map(row).collect()
    }

    /// The place in the kernel of one of its taps.
    fn tap(&self, tap: usize) -> [usize; 2] {
        [tap / self.kernel[1], tap % self.kernel[1]]
    }

    /// Where a tap lies within a window.
    fn tap_offset(&self, tap: usize) -> usize {
        let ([y, x], [down, across]) = (self.tap(tap), self.how.dilations);
        (y * down * self.padded()[1] + x * across) * self.channels
    }
}

/// The weight for an output, a channel of its group and a place in the kernel.
#[inline]
pub(super) fn weight(weights: &Weights, output: usize, channel: usize, [y, x]: [usize; 2]) -> f64 {
    let index = [output, channel, y, x];
    let moved: isize =
        index.iter().zip(&weights.strides).map(|(&at, stride)| at as isize * stride).sum();
    weights.tensor.get(weights.offset.wrapping_add_signed(moved))
}

pub(super) fn kernel<T: Real>(task: &Task, how: Convolution) -> Result<Box<dyn Kernel>> {
    let ((_, image), (Argument::Constant(weights), kernel)) =
        (&task.operands[0], &task.operands[1])
    else {
        unreachable!("the graph takes only constant weights")
    };
    let sizes = Sizes {
        how,
        streams: task.streams.count(),
        batch: image[0],
        input: [image[1], image[2]],
        kernel: [kernel[2], kernel[3]],
        output: [task.shape[1], task.shape[2]],
        channels: image[3],
        outputs: kernel[0],
    };
    let (operand, result) = (task.operand(0)?, task.result);
    if Winograd::<T>::pays_off(&sizes) {
        return Ok(Box::new(Winograd::<T>::new(sizes, operand, weights, result)?));
    }
    let depthwise = how.groups == sizes.channels && how.groups == sizes.outputs;
    let (weights, method) = if depthwise {
        Method::depthwise(&sizes, weights, result)?
    } else {
        Method::product(&sizes, weights, result)?
    };
    Ok(Box::new(Direct { sizes, operand, weights, method, result }))
}

/// Pads the images, and sums over each window.
struct Direct<T> {
    sizes: Sizes,
    operand: Operand<T>,
    weights: Operand<T>,
    method: Method,
    result: Place,
}

enum Method {
    Product(Product),
    /// Each channel has its own kernel, so there is no matrix product to make.
    Depthwise {
        rows: Vec<Row>,
        taps: Vec<usize>,
    },
}

impl Method {
    fn product<T: Real>(
        sizes: &Sizes,
        weights: &Weights,
        result: Place,
    ) -> Result<(Operand<T>, Self)> {
        let (tile, groups, taps) =
            (Tile::active::<T>(), sizes.how.groups, sizes.kernel[0] * sizes.kernel[1]);
        let channels = sizes.channels / groups;
        let panels = Panels::of_columns(sizes.outputs / groups, taps * channels, tile);
        let places: Vec<_> =
            (0..panels.depth).map(|d| (d % channels, sizes.tap(d / channels))).collect();
        let packed = panels.pack(groups, |group, output, d| {
            weight(weights, group * panels.lines + output, places[d].0, places[d].1)
        })?;
        // Where the taps of a row lie side by side in memory, they make one term.
        let run = if groups == 1 && sizes.how.dilations[1] == 1 && channels < 32 {
            sizes.kernel[1]
        } else {
            1
        };
        let job = |group: usize| {
            let term = |tap| {
                (
                    sizes.tap_offset(tap) + group * channels,
                    group * panels.size() + tap * channels * panels.width,
                )
            };
            Job { c: group * panels.lines, terms: (0..taps).step_by(run).map(term).collect() }
        };
        let depth = Depth { len: run * channels, a: 1, b: panels.width };
        let product = Product::new(
            sizes.rows(result),
            panels.columns(tile.lanes),
            depth,
            (0..groups).map(job).collect(),
        );
        Ok((packed, Self::Product(product)))
    }

    fn depthwise<T: Real>(
        sizes: &Sizes,
        weights: &Weights,
        result: Place,
    ) -> Result<(Operand<T>, Self)> {
        let taps = sizes.kernel[0] * sizes.kernel[1];
        let panels = Panels { lines: sizes.channels, depth: taps, width: sizes.channels };
        let packed =
            panels.pack(1, |_, channel, tap| weight(weights, channel, 0, sizes.tap(tap)))?;
        let taps = (0..taps).map(|tap| sizes.tap_offset(tap)).collect();
        Ok((packed, Self::Depthwise { rows: sizes.rows(result), taps }))
    }
}

impl<T: Real> Direct<T> {
    #[inline(always)]
    fn pad<V: Lanes<Scalar = T>>(&self, zero: V, images: Span<T>, padded: &[Cell<T>]) {
        let (sizes, [height, width]) = (&self.sizes, self.sizes.padded());
        let [(above, _), (left, _)] = sizes.how.padding;
        let (len, before) = (sizes.input[1] * sizes.channels, left * sizes.channels);
        // Each write may run over, into what is written next.
        for row in 0..sizes.images() * height {
            let (to, mut done) = (row * width * sizes.channels, 0);
            if let Some(y) = (row % height).checked_sub(above).filter(|&y| y < sizes.input[0]) {
                let from = sizes.input_start(row / height, self.operand.stride()) + y * len;
                for at in (0..before).step_by(V::LEN) {
                    zero.write(padded, to + at);
                }
                for at in (0..len).step_by(V::LEN) {
                    zero.read(images, from + at).write(padded, to + before + at);
                }
                done = before + len;
            }
            for at in (done..width * sizes.channels).step_by(V::LEN) {
                zero.write(padded, to + at);
            }
        }
    }
}

/// Sums the windows of a few pixels at a time, so that each vector of weights is read once for them.
#[inline(always)]
fn depthwise<V: Lanes>(
    zero: V,
    channels: usize,
    (rows, taps): (&[Row], &[usize]),
    (images, weights): (Span<V::Scalar>, Span<V::Scalar>),
    out: &[Cell<V::Scalar>],
) {
    const PIXELS: usize = 8;
    for rows in rows.chunks(PIXELS) {
        let rows: [Row; PIXELS] = std::array::from_fn(|n| rows[n.min(rows.len() - 1)]);
        for channel in (0..channels).step_by(V::LEN) {
            let mut sums = [zero; PIXELS];
            for (tap, offset) in taps.iter().enumerate() {
                let (weights, images) =
                    (zero.read(weights, tap * channels + channel), images.skip(offset + channel));
                for n in 0..PIXELS {
                    sums[n] = zero.read(images, rows[n].a).mul_add(weights, sums[n]);
                }
            }
            for n in 0..PIXELS {
                sums[n].write_first(channels - channel, out, rows[n].c + channel);
            }
        }
    }
}

impl<T: Real> Kernel for Direct<T> {
    fn scratch_bytes(&self) -> usize {
        self.sizes.padded_len() * size_of::<T>()
    }

    fn run(&self, arena: Arena) {
        let (padded, out) = (arena.scratch::<T>(), self.result.cells(arena));
        with_lanes!(T, zero => self.pad(zero, self.operand.stream(arena, 0), padded));
        let operands = (padded.into(), self.weights.stream(arena, 0));
        match &self.method {
            Method::Product(product) => product.run(operands.0, operands.1, out),
            Method::Depthwise { rows, taps } => {
                with_lanes!(T, zero => depthwise(zero, self.sizes.channels, (rows, taps), operands, out));
            }
        }
    }
}
