//! Jets times weights, where all streams, rows and points fill the lanes together.
//!
//! The jets are first gathered into the panels of one matrix. That serves a block whose points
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
use super::product::{Depth, Job, Product, Tile};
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
    /// How the gathered jets lie. Their lines are the product's columns, in whole vectors.
    jets: Panels,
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
        let mut jets = Panels::of_columns(width, batches.k.next_multiple_of(slab[1]), tile);
        jets.width = jets.width.next_multiple_of(FEWEST_POINTS);
        let (depth, job) =
            (Depth { len: slab[1], a: step, b: jets.width }, Job::new(0, vec![(0, 0)]));
        let product = Product::new(tile, rows, jets.columns(tile.lanes), depth, vec![job]).adding();
        let (x, result) = (task.operand(0)?, task.result);
        Ok(Self { x, weights, result, batches, streams, points, jets, slab, product })
    }

    /// The numbers of scratch memory for the gathered jets, a slab's sums, and its weights.
    fn scratch(&self) -> [usize; 3] {
        let weights = if let Source::InPlace(slabs) = &self.weights { slabs.len() } else { 0 };
        [self.jets.size(), self.slab[0] * self.jets.lines, weights]
    }

    /// Each run of points that is copied together, as (stream, row, first point, first column).
    fn runs(&self) -> impl Iterator<Item = [usize; 4]> {
        let (m, points) = (self.batches.m, self.points);
        let columns = (0..self.streams * m * points).step_by(points.min(FEWEST_POINTS));
        columns
            .map(move |column| [column / points / m, column / points % m, column % points, column])
    }

    fn gather(&self, arena: Arena, matrix: usize, to: &[Cell<T>]) {
        let (&Batches { m, k, .. }, Self { points, jets, .. }) = (&self.batches, self);
        for (n, panel) in to.chunks(jets.width * jets.depth).enumerate() {
            let is_full = (n + 1) * jets.width <= self.streams * m * points;
            clear(&panel[if is_full { k * jets.width } else { 0 }..]);
        }
        for [stream, row, point, column] in self.runs() {
            let from = self.x.stream(arena, stream).skip((matrix * m + row) * k * points + point);
            self.copy(k, (from, *points), (&to[jets.start(column)..], jets.width));
        }
    }

    /// Puts the sums of the lines from `first` on into their matrix of the result.
    fn scatter(&self, arena: Arena, matrix: usize, first: usize, sums: &[Cell<T>]) {
        let (&Batches { m, n, .. }, points) = (&self.batches, self.points);
        for [stream, row, point, column] in self.runs() {
            let start = ((matrix * m + row) * n + first) * points + point;
            let to = &self.result.cells(arena)[stream * self.result.stride + start..];
            let from = (sums[column..].into(), self.jets.lines);
            self.copy(self.slab[0].min(n - first), from, (to, points));
        }
    }

    /// Copies one run of points of `count` elements, which lie a step apart on either side.
    fn copy(&self, count: usize, from: (Span<T>, usize), to: (&[Cell<T>], usize)) {
        match self.points {
            1 => copy_runs::<T, 1>(count, from, to),
            _ => copy_runs::<T, FEWEST_POINTS>(count, from, to),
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
                    self.product.run(weights, jets[d * self.jets.width..].into(), sums);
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
