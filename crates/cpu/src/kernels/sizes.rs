//! What the three kernels for convolution have in common.

use pullback_graph::Convolution;

use super::constant::Weights;
use super::product::Row;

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
    /// The points in a block. They come after the channels.
    pub points: usize,
}

impl Sizes {
    pub fn images(&self) -> usize {
        self.streams * self.batch
    }

    /// The numbers in one pixel of the operand.
    pub fn pixel(&self) -> usize {
        self.channels * self.points
    }

    /// Where an image starts in the operand, given the stride between its streams.
    pub fn input_start(&self, image: usize, stride: usize) -> usize {
        image / self.batch * stride
            + image % self.batch * self.input[0] * self.input[1] * self.pixel()
    }

    /// Where an image starts in the result.
    pub fn output_start(&self, image: usize, stride: usize) -> usize {
        let len = self.output[0] * self.output[1] * self.outputs * self.points;
        image / self.batch * stride + image % self.batch * len
    }

    pub fn is_padded(&self) -> bool {
        self.how.padding != [(0, 0); 2]
    }

    pub fn padded(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.how.padding[axis].0 + self.input[axis] + self.how.padding[axis].1)
    }

    /// The numbers in one stream of the padded images.
    pub fn padded_len(&self) -> usize {
        self.batch * self.padded()[0] * self.padded()[1] * self.pixel()
    }

    /// For each pixel of one stream of the result: where its window starts among that stream's
    /// padded images, and where it lies itself.
    pub fn windows(&self) -> impl Iterator<Item = Row> {
        let ([height, width], [down, across]) = (self.padded(), self.how.strides);
        let pixels = self.output[0] * self.output[1];
        (0..self.batch * pixels).map(move |n| {
            let (image, y, x) = (n / pixels, n % pixels / self.output[1], n % self.output[1]);
            Row {
                a: ((image * height + y * down) * width + x * across) * self.pixel(),
                c: n * self.outputs * self.points,
            }
        })
    }

    /// The place in the kernel of one of its taps.
    pub fn tap(&self, tap: usize) -> [usize; 2] {
        [tap / self.kernel[1], tap % self.kernel[1]]
    }

    /// Where a tap lies within a window.
    pub fn tap_offset(&self, tap: usize) -> usize {
        let ([y, x], [down, across]) = (self.tap(tap), self.how.dilations);
        (y * down * self.padded()[1] + x * across) * self.pixel()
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
