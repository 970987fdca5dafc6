//! Convolution of jets with constant weights, on images whose channels come last.

use std::cell::Cell;

use super::constant::{Constant, Layout};
use super::depthwise::Depthwise;
use super::kernel::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::panels::Panels;
use super::product::{Depth, Job, Product, Row, Tile, columns};
use super::sizes::{Sizes, weight};
use super::span::Span;
use super::task::{Argument, Task};
use super::winograd::Winograd;
use crate::with_lanes;
use pullback_graph::{Convolution, Result};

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
        points: task.points,
    };
    let (operand, result) = (task.operand(0)?, task.result);
    Ok(if Winograd::<T>::pays_off(&sizes) {
        Box::new(Winograd::<T>::new(sizes, operand, weights, result)?)
    } else if Depthwise::<T>::applies(&sizes) {
        Box::new(Depthwise::<T>::new(sizes, operand, weights, result)?)
    } else {
        Box::new(Direct::<T>::new(sizes, operand, weights, result)?)
    })
}

/// Pads one stream of the images after another, and multiplies its windows by the weights.
struct Direct<T> {
    sizes: Sizes,
    operand: Operand<T>,
    weights: Operand<T>,
    product: Product,
    /// The streams that one run of the product covers.
    streams: usize,
    result: Place,
}

impl<T: Real> Direct<T> {
    fn new(sizes: Sizes, operand: Operand<T>, weights: &Constant, result: Place) -> Result<Self> {
        let Sizes { how: Convolution { groups, dilations, .. }, kernel, points, .. } = sizes;
        let (tile, taps) = (Tile::active::<T>(), kernel[0] * kernel[1]);
        let (channels, outputs) = (sizes.channels / groups, sizes.outputs / groups);
        let panels = if points > 1 { Panels::of_rows } else { Panels::of_columns };
        let panels = panels(outputs, taps * channels, tile);
        let weights =
            weights.packed(Layout::Filters(panels), groups * panels.size(), |weights, to| {
                let places: Vec<_> =
                    (0..panels.depth).map(|d| (d % channels, sizes.tap(d / channels))).collect();
                panels.pack(to, weights.threads, |group, output, d| {
                    weight(weights, group * outputs + output, places[d].0, places[d].1)
                });
            })?;

        // Where the taps of a row lie side by side in memory, they make one term.
        let run = if groups == 1 && dilations[1] == 1 { kernel[1] } else { 1 };
        let job = |group: usize| {
            let term = |tap| {
                let in_image = sizes.tap_offset(tap) + group * channels * points;
                let in_weights = group * panels.size() + tap * channels * panels.width;
                if points > 1 { (in_weights, in_image) } else { (in_image, in_weights) }
            };
            Job::new(group * outputs * points, (0..taps).step_by(run).map(term).collect())
        };
        let (jobs, len) = ((0..groups).map(job).collect(), run * channels);
        // Streams share the reading of the weights, unless those are the smaller part.
        let together = groups * panels.size() > sizes.padded_len() / 4;
        let streams = if together { sizes.streams } else { 1 };
        let stride = if sizes.is_padded() { sizes.padded_len() } else { operand.stride() };
        let windows = (0..streams).flat_map(|s| {
            sizes
                .windows()
                .map(move |Row { a, c }| Row { a: s * stride + a, c: s * result.stride + c })
        });
        let product = if points > 1 {
            let columns =
                windows.flat_map(|window| columns(points, tile.lanes, window.a, window.c));
            let depth = Depth { len, a: panels.width, b: points };
            Product::new(tile, panels.rows(points), columns.collect(), depth, jobs)
        } else {
            let depth = Depth { len, a: 1, b: panels.width };
            Product::new(tile, windows.collect(), panels.columns(tile.lanes), depth, jobs)
        };
        Ok(Self { sizes, operand, weights, product, streams, result })
    }

    #[inline(always)]
    fn pad<V: Lanes<Scalar = T>>(&self, zero: V, images: Span<T>, padded: &[Cell<T>]) {
        let (sizes, [height, width]) = (&self.sizes, self.sizes.padded());
        let [(above, _), (left, _)] = sizes.how.padding;
        let (len, before) = (sizes.input[1] * sizes.pixel(), left * sizes.pixel());
        // Each write may run over, into what is written next.
        for row in 0..self.streams * sizes.batch * height {
            let (to, mut done) = (row * width * sizes.pixel(), 0);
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
            for at in (done..width * sizes.pixel()).step_by(V::LEN) {
                zero.write(padded, to + at);
            }
        }
    }
}

impl<T: Real> Kernel for Direct<T> {
    fn scratch_bytes(&self) -> usize {
        usize::from(self.sizes.is_padded())
            * self.streams
            * self.sizes.padded_len()
            * size_of::<T>()
    }

    fn run(&self, arena: Arena) {
        for stream in (0..self.sizes.streams).step_by(self.streams) {
            let mut images = self.operand.stream(arena, stream);
            if self.sizes.is_padded() {
                with_lanes!(T, zero => self.pad(zero, images, arena.scratch()));
                images = arena.scratch::<T>().into();
            }
            let weights = self.weights.stream(arena, 0);
            let (a, b) = if self.sizes.points > 1 { (weights, images) } else { (images, weights) };
            self.product.run(a, b, &self.result.cells(arena)[stream * self.result.stride..]);
        }
    }
}
