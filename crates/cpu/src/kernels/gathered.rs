//! Jets times weights, where all streams, rows and points fill the lanes together.
//!
//! The jets are first gathered into one matrix (depth, column). That serves a block whose points
//! fill no vector, and weights that are read in place, which must meet all columns at one reading.

use std::cell::Cell;

use super::clear::clear;
use super::constant::{Constant, Layout};
use super::kernel::Kernel;
use super::lanes::Real;
use super::matmul::{Batches, pack};
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::panels::Panels;
use super::product::{Depth, Job, Product, Tile, columns};
use super::slabs::Slabs;
use super::span::Span;
use super::task::{Argument, Task};
use pullback_graph::Result;

/// The fewest points in a block of several. Every such block is a multiple of this.
pub(crate) const FEWEST_POINTS: usize = 8;

pub(super) struct Gathered<T> {
    x: Operand<T>,
    weights: Source<T>,
    result: Place,
    batches: Batches,
    streams: usize,
    points: usize,
    /// The columns, in whole vectors.
    width: usize,
    /// The lines and the depth that one run of the product covers.
    slab: [usize; 2],
    product: Product,
}

enum Source<T> {
    /// Each matrix is one slab, of so many numbers.
    Packed(Operand<T>, usize),
    InPlace(Slabs),
}

impl<T: Real> Gathered<T> {
    /// The kernel for a product, if it is one that needs this.
    pub fn new(task: &Task) -> Result<Option<Self>> {
        let (Argument::Constant(weights), shape) = &task.operands[1] else { return Ok(None) };
        let tile = Tile::active::<T>();
        let slabs = weights.in_place().and_then(|weights| Slabs::new(weights, shape, tile.rows));
        if slabs.is_none() && !(2..tile.lanes).contains(&task.points) {
            return Ok(None);
        }
        Self::reading(task, weights, slabs, tile).map(Some)
    }

    fn reading(task: &Task, weights: &Constant, slabs: Option<Slabs>, tile: Tile) -> Result<Self> {
        let (batches, streams, points) = (Batches::of(task), task.streams.count(), task.points);
        let width = (streams * batches.m * points).next_multiple_of(tile.lanes);
        let ((rows, step), slab, weights) = match slabs {
            Some(slabs) => (slabs.rows(width), slabs.size, Source::InPlace(slabs)),
            None => {
                let panels = Panels::of_rows(batches.n, batches.k, tile);
                let packed = pack(weights, task.operands[1].1, Layout::Columns(panels))?;
                let source = Source::Packed(packed, panels.size());
                ((panels.rows(width), panels.width), [batches.n, batches.k], source)
            }
        };
        let (columns, depth) =
            (columns(width, tile.lanes, 0, 0).collect(), Depth { len: slab[1], a: step, b: width });
        let product =
            Product::new(tile, rows, columns, depth, vec![Job::new(0, vec![(0, 0)])]).adding();
        let (x, result) = (task.operand(0)?, task.result);
        Ok(Self { x, weights, result, batches, streams, points, width, slab, product })
    }

    /// The numbers of scratch memory for the gathered jets, a slab's sums, and its weights.
    fn scratch(&self) -> [usize; 3] {
        let [lines, depth] = self.slab;
        let weights = if let Source::InPlace(slabs) = &self.weights { slabs.len() } else { 0 };
        [self.batches.k.next_multiple_of(depth) * self.width, lines * self.width, weights]
    }

    /// Each stream and row, with the first of its columns.
    fn rows(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let m = self.batches.m;
        (0..self.streams * m).map(move |n| (n / m, n % m, n * self.points))
    }

    fn gather(&self, arena: Arena, matrix: usize, to: &[Cell<T>]) {
        let (Batches { m, k, .. }, points) = (&self.batches, self.points);
        for (stream, row, column) in self.rows() {
            let from = self.x.stream(arena, stream).skip((matrix * m + row) * k * points);
            self.copy_points(*k, (from, points), (&to[column..], self.width));
        }
        for (d, row) in to.chunks(self.width).enumerate() {
            clear(&row[if d < *k { self.streams * m * points } else { 0 }..]);
        }
    }

    /// Puts the sums of the lines from `first` on into their matrix of the result.
    fn scatter(&self, arena: Arena, matrix: usize, first: usize, sums: &[Cell<T>]) {
        let (Batches { m, n, .. }, points) = (&self.batches, self.points);
        for (stream, row, column) in self.rows() {
            let start = stream * self.result.stride + ((matrix * m + row) * n + first) * points;
            let (from, to) = (sums[column..].into(), &self.result.cells(arena)[start..]);
            self.copy_points(self.slab[0].min(n - first), (from, self.width), (to, points));
        }
    }

    /// Copies the points of `count` elements, which lie a step apart on either side.
    fn copy_points(&self, count: usize, from: (Span<T>, usize), to: (&[Cell<T>], usize)) {
        if self.points == 1 {
            return copy_runs::<T, 1>(count, from, to);
        }
        for at in (0..self.points).step_by(FEWEST_POINTS) {
            copy_runs::<T, FEWEST_POINTS>(count, (from.0.skip(at), from.1), (&to.0[at..], to.1));
        }
    }
}

impl<T: Real> Kernel for Gathered<T> {
    fn scratch_bytes(&self) -> usize {
        self.scratch().iter().sum::<usize>() * size_of::<T>()
    }

    fn run(&self, arena: Arena) {
        let [jets, sums, _] = self.scratch();
        let (jets, rest) = arena.scratch::<T>().split_at(jets);
        let (sums, converted) = rest.split_at(sums);
        for (matrix, &(left, right)) in self.batches.pairs.iter().enumerate() {
            self.gather(arena, left, jets);
            for line in (0..self.batches.n).step_by(self.slab[0]) {
                clear(sums);
                for d in (0..self.batches.k).step_by(self.slab[1]) {
                    let weights = match &self.weights {
                        Source::Packed(all, size) => all.stream(arena, 0).skip(right * size),
                        Source::InPlace(slabs) => slabs.convert(right, [line, d], converted),
                    };
                    self.product.run(weights, jets[d * self.width..].into(), sums);
                }
                self.scatter(arena, matrix, line, sums);
            }
        }
    }
}

/// With a length that the compiler knows, each run is a few moves and no call.
fn copy_runs<T: Real, const N: usize>(
    count: usize,
    (from, from_step): (Span<T>, usize),
    (to, to_step): (&[Cell<T>], usize),
) {
    for n in 0..count {
        let from = from.part(n * from_step, N);
        let run: [T; N] = std::array::from_fn(|at| from.get(at));
        to[n * to_step..][..N].iter().zip(run).for_each(|(cell, x)| cell.set(x));
    }
}
