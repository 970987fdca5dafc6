//! 3×3 convolution by Winograd's F(4×4, 3×3), with a quarter of the multiplications.
//!
//! A tile of 4×4 results is Y = Aᵀ[(G w Gᵀ) ⊙ (Bᵀ d B)]A for a 6×6 patch d, and summing over the
//! channels makes each of the 36 products a matrix product. The matrices come from interpolation
//! at 0, ±a, ±b and ∞.

use std::cell::Cell;

use super::constant::{Constant, Layout};
use super::kernel::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::{Arena, LINE_BYTES};
use super::operand::{Operand, Place};
use super::panels::Panels;
use super::product::{Depth, Job, Product, Row, Tile};
use super::sizes::{Sizes, weight};
use super::span::Span;
use crate::with_lanes;
use pullback_graph::Result;

/// These round less than the usual 1 and 2, and are exact in binary.
const A: f64 = 0.625;
const B: f64 = 1.5;
const POSITIONS: usize = 36;
/// The tiles that are transformed and multiplied together.
const CHUNK: usize = 48;

/// Bᵀd
#[inline(always)]
fn transform_input<V: Lanes>(d: [V; 6]) -> [V; 6] {
    let plus = |x: V, factor: f64, y: V| y.mul_add(y.splat(factor), x);
    let (even_a, odd_a) = (plus(d[4], -B * B, d[2]), plus(d[3], -B * B, d[1]));
    let (even_b, odd_b) = (plus(d[4], -A * A, d[2]), plus(d[3], -A * A, d[1]));
    [
        plus(even_a, -A * A, plus(d[2], -B * B, d[0])),
        plus(even_a, A, odd_a),
        plus(even_a, -A, odd_a),
        plus(even_b, B, odd_b),
        plus(even_b, -B, odd_b),
        plus(plus(d[5], -B * B, d[3]), -A * A, odd_a),
    ]
}

/// Gw
fn transform_weights(w: [f64; 3]) -> [f64; 6] {
    let at = |p: f64, other: f64| {
        (w[0] + p * (w[1] + p * w[2])) * (0.5 / (p * p * (p * p - other * other)))
    };
    [w[0] * (1.0 / (A * A * B * B)), at(A, B), at(-A, B), at(B, A), at(-B, A), w[2]]
}

/// Aᵀm
#[inline(always)]
fn transform_output<V: Lanes>(m: [V; 6]) -> [V; 4] {
    let (sum_a, difference_a, sum_b, difference_b) =
        (m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]);
    [
        m[0] + sum_a + sum_b,
        difference_a.mul_add(m[0].splat(A), difference_b * B),
        sum_a.mul_add(m[0].splat(A * A), sum_b * (B * B)),
        difference_a
            .mul_add(m[0].splat(A * A * A), difference_b.mul_add(m[0].splat(B * B * B), m[5])),
    ]
}

pub(super) struct Winograd<T> {
    sizes: Sizes,
    operand: Operand<T>,
    weights: Operand<T>,
    result: Place,
    /// The products for a whole chunk, and for the last one.
    products: [Product; 2],
    /// The numbers from one position to the next, among the transformed patches and the products.
    strides: [usize; 2],
}

/// The tiles down and across an image.
fn tiles(sizes: &Sizes) -> [usize; 2] {
    sizes.output.map(|pixels| pixels.div_ceil(4))
}

fn tile_count(sizes: &Sizes) -> usize {
    sizes.images() * tiles(sizes)[0] * tiles(sizes)[1]
}

impl<T: Real> Winograd<T> {
    /// The transforms need many channels to pay for them, and the fourfold weights many tiles.
    pub fn pays_off(sizes: &Sizes) -> bool {
        let Sizes { how, kernel, channels, outputs, output, .. } = *sizes;
        let applies =
            kernel == [3, 3] && how.strides == [1, 1] && how.dilations == [1, 1] && how.groups == 1;
        applies
            && sizes.points == 1
            && channels.min(outputs) >= 16
            && output[0].min(output[1]) >= 4
            && tile_count(sizes) >= 24
    }

    pub fn new(
        sizes: Sizes,
        operand: Operand<T>,
        weights: &Constant,
        result: Place,
    ) -> Result<Self> {
        let (tile, Sizes { channels, outputs, .. }) = (Tile::active::<T>(), sizes);
        let panels = Panels::of_columns(outputs, channels, tile);
        let weights =
            weights.packed(Layout::Winograd, POSITIONS * panels.size(), |weights, to| {
                // One row of a panel at a time, so that each position is written in whole cache lines.
                let mut rows = vec![T::default(); POSITIONS * panels.width];
                for (first, channel) in (0..outputs)
                    .step_by(panels.width)
                    .flat_map(|first| (0..channels).map(move |c| (first, c)))
                {
                    let width = panels.width.min(outputs - first);
                    for line in 0..width {
                        let tap =
                            |y: usize, x: usize| weight(weights, first + line, channel, [y, x]);
                        let across =
                            [0, 1, 2].map(|y| transform_weights([tap(y, 0), tap(y, 1), tap(y, 2)]));
                        for x in 0..6 {
                            for (y, value) in
                                transform_weights(across.map(|row| row[x])).into_iter().enumerate()
                            {
                                rows[(y * 6 + x) * panels.width + line] = T::from_f64(value);
                            }
                        }
                    }
                    for (position, row) in rows.chunks(panels.width).enumerate() {
                        let matrix = &mut to[position * panels.size()..];
                        matrix[panels.start(first) + channel * panels.width..][..width]
                            .copy_from_slice(&row[..width]);
                    }
                }
            })?;
        // The spare line keeps the positions in different cache sets.
        let strides = [channels, outputs].map(|width| CHUNK * width + LINE_BYTES / size_of::<T>());
        let product = |tiles: usize| {
            let rows = (0..tiles).map(|n| Row { a: n * channels, c: n * outputs }).collect();
            let job = |position| {
                Job::new(
                    position * strides[1],
                    vec![(position * strides[0], position * panels.size())],
                )
            };
            let depth = Depth { len: channels, a: 1, b: panels.width };
            Product::new(
                tile,
                rows,
                panels.columns(tile.lanes),
                depth,
                (0..POSITIONS).map(job).collect(),
            )
        };
        let products = [product(CHUNK), product(tile_count(&sizes) % CHUNK)];
        Ok(Self { sizes, operand, weights, result, products, strides })
    }

    /// The image of a tile, and its first pixel.
    fn locate(&self, tile: usize) -> (usize, [usize; 2]) {
        let [down, across] = tiles(&self.sizes);
        (tile / (down * across), [tile / across % down * 4, tile % across * 4])
    }

    /// Writes the transformed patch of a tile. Each write may run over into the next tile's.
    #[inline(always)]
    fn read_patch<V: Lanes<Scalar = T>>(
        &self,
        zero: V,
        images: Span<T>,
        tile: usize,
        to: &[Cell<T>],
    ) {
        let (Sizes { how, input, channels, .. }, (image, corner)) = (self.sizes, self.locate(tile));
        let image = images.skip(self.sizes.input_start(image, self.operand.stride()));
        let [ys, xs] = [0, 1].map(|axis| {
            [0, 1, 2, 3, 4, 5].map(|n| (corner[axis] + n).wrapping_sub(how.padding[axis].0))
        });
        for channel in (0..channels).step_by(V::LEN) {
            let mut across = [[zero; 6]; 6];
            for y in (0..6).filter(|&y| ys[y] < input[0]) {
                let mut row = [zero; 6];
                for x in 0..6 {
                    if xs[x] < input[1] {
                        row[x] = zero.read(image, (ys[y] * input[1] + xs[x]) * channels + channel);
                    }
                }
                across[y] = transform_input(row);
            }
            for x in 0..6 {
                let column = transform_input([
                    across[0][x],
                    across[1][x],
                    across[2][x],
                    across[3][x],
                    across[4][x],
                    across[5][x],
                ]);
                for y in 0..6 {
                    column[y].write(to, (y * 6 + x) * self.strides[0] + channel);
                }
            }
        }
    }

    #[inline(always)]
    fn write_tile<V: Lanes<Scalar = T>>(
        &self,
        zero: V,
        products: Span<T>,
        tile: usize,
        out: &[Cell<T>],
    ) {
        let (Sizes { output, outputs, .. }, (image, [top, left])) = (self.sizes, self.locate(tile));
        let image = &out[self.sizes.output_start(image, self.result.stride)..];
        for channel in (0..outputs).step_by(V::LEN) {
            let mut down = [[zero; 4]; 6];
            for x in 0..6 {
                let mut column = [zero; 6];
                for y in 0..6 {
                    column[y] = zero.read(products, (y * 6 + x) * self.strides[1] + channel);
                }
                down[x] = transform_output(column);
            }
            for y in 0..4.min(output[0] - top) {
                let row = transform_output([
                    down[0][y], down[1][y], down[2][y], down[3][y], down[4][y], down[5][y],
                ]);
                for x in 0..4 {
                    if left + x < output[1] {
                        row[x].write_first(
                            outputs - channel,
                            image,
                            ((top + y) * output[1] + left + x) * outputs + channel,
                        );
                    }
                }
            }
        }
    }
}

impl<T: Real> Kernel for Winograd<T> {
    fn scratch_bytes(&self) -> usize {
        POSITIONS * (self.strides[0] + self.strides[1]) * size_of::<T>()
    }

    fn run(&self, arena: Arena) {
        let (images, out, patches) =
            (self.operand.stream(arena, 0), self.result.cells(arena), arena.scratch::<T>());
        let (products, count) = (&patches[POSITIONS * self.strides[0]..], tile_count(&self.sizes));
        let Sizes { channels, outputs, .. } = self.sizes;
        for first in (0..count).step_by(CHUNK) {
            let tiles = CHUNK.min(count - first);
            with_lanes!(T, zero => for n in 0..tiles {
                self.read_patch(zero, images, first + n, &patches[n * channels..]);
            });
            self.products[usize::from(tiles < CHUNK)].run(
                patches.into(),
                self.weights.stream(arena, 0),
                products,
            );
            with_lanes!(T, zero => for n in 0..tiles {
                self.write_tile(zero, products[n * outputs..].into(), first + n, out);
            });
        }
    }
}
