//! Matrix products of jets with weights and with other jets, described to the product kernel.

use super::constant::{Constant, Layout};
use super::kernel::Kernel;
use super::lanes::Real;
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::panels::Panels;
use super::product::{Depth, Job, Product, Row, Tile, columns};
use super::task::{Argument, Task};
use pullback_graph::Result;
use pullback_graph::rules::leibniz;
use pullback_graph::shape::{broadcast_strides, offsets};

pub(super) struct MatMul<T> {
    /// The operand whose elements are broadcast.
    a: Operand<T>,
    /// The operand that is read in vectors.
    b: Operand<T>,
    result: Place,
    product: Product,
}

/// The product of (…, m, k) and (…, k, n), as a list of plain matrix products.
pub(super) struct Batches {
    pub m: usize,
    pub k: usize,
    pub n: usize,
    /// The matrix of the left and of the right operand for each matrix of the result.
    pub pairs: Vec<(usize, usize)>,
}

impl Batches {
    pub fn of(task: &Task) -> Self {
        let (left, right) = (task.operands[0].1, task.operands[1].1);
        let batch = &task.shape[..task.shape.len() - 2];
        let matrices = |shape: &[usize]| {
            let strides = broadcast_strides(&shape[..shape.len() - 2], batch.len());
            offsets(batch, &strides, 0).collect::<Vec<_>>()
        };
        let (m, k, n) = (left[left.len() - 2], left[left.len() - 1], right[right.len() - 1]);
        let pairs: Vec<_> = matrices(left).into_iter().zip(matrices(right)).collect();
        if task.varies(0) && pairs.iter().all(|pair| pair.1 == 0) {
            return Self { m: m * pairs.len(), k, n, pairs: vec![(0, 0)] };
        }
        Self { m, k, n, pairs }
    }
}

/// Packs a stack of matrices, with its rows or its columns as the lines of the panels.
pub(super) fn pack<T: Real>(
    constant: &Constant,
    shape: &[usize],
    layout: Layout,
) -> Result<Operand<T>> {
    let (batch, rank) = (&shape[..shape.len() - 2], shape.len());
    let (panels, line_axis, depth_axis) = match layout {
        Layout::Rows(panels) => (panels, rank - 2, rank - 1),
        Layout::Columns(panels) => (panels, rank - 1, rank - 2),
        _ => unreachable!("a matrix is packed by its rows or by its columns"),
    };
    constant.packed(layout, batch.iter().product::<usize>() * panels.size(), |weights, to| {
        let starts: Vec<_> = offsets(batch, &weights.strides, weights.offset).collect();
        let (line_step, depth_step) = (weights.strides[line_axis], weights.strides[depth_axis]);
        panels.pack(to, weights.threads, |matrix, line, d| {
            let moved = line as isize * line_step + d as isize * depth_step;
            weights.tensor.get(starts[matrix].wrapping_add_signed(moved))
        });
    })
}

impl<T: Real> MatMul<T> {
    pub fn new(task: &Task) -> Result<Self> {
        let Batches { m, k, n, pairs } = Batches::of(task);
        let (tile, points, result) = (Tile::active::<T>(), task.points, task.result);
        let each_row = |count: usize| {
            (0..task.streams.count()).flat_map(move |s| (0..count).map(move |row| (s, row)))
        };
        let jobs = |term: &dyn Fn(usize, usize) -> (usize, usize)| {
            let job =
                |(batch, &(left, right))| Job::new(batch * m * n * points, vec![term(left, right)]);
            pairs.iter().enumerate().map(job).collect()
        };

        let (a, b, product) = match (&task.operands[0], &task.operands[1]) {
            // Jets times weights, with the points in the lanes.
            ((Argument::Jets(x), _), (Argument::Constant(weights), shape)) if points > 1 => {
                let panels = Panels::of_rows(n, k, tile);
                let columns = each_row(m).flat_map(|(s, i)| {
                    columns(
                        points,
                        tile.lanes,
                        s * x.stride + i * k * points,
                        s * result.stride + i * n * points,
                    )
                });
                let depth = Depth { len: k, a: panels.width, b: points };
                let jobs = jobs(&|left, right| (right * panels.size(), left * m * k * points));
                let product =
                    Product::new(tile, panels.rows(points), columns.collect(), depth, jobs);
                (pack(weights, shape, Layout::Columns(panels))?, Operand::Jets(*x), product)
            }
            // Jets times weights, with the outputs in the lanes.
            (_, (Argument::Constant(weights), shape)) => {
                let x = task.operand(0)?;
                let panels = Panels::of_columns(n, k, tile);
                let rows = each_row(m)
                    .map(|(s, i)| Row { a: s * x.stride() + i * k, c: s * result.stride + i * n });
                let depth = Depth { len: k, a: 1, b: panels.width };
                let jobs = jobs(&|left, right| (left * m * k, right * panels.size()));
                let product =
                    Product::new(tile, rows.collect(), panels.columns(tile.lanes), depth, jobs);
                (x, pack(weights, shape, Layout::Columns(panels))?, product)
            }
            // Weights times jets.
            ((Argument::Constant(weights), shape), (Argument::Jets(x), _)) => {
                let (panels, width) = (Panels::of_rows(m, k, tile), n * points);
                let columns = each_row(1)
                    .flat_map(|(s, _)| columns(width, tile.lanes, s * x.stride, s * result.stride));
                let depth = Depth { len: k, a: panels.width, b: width };
                let jobs = jobs(&|left, right| (left * panels.size(), right * k * width));
                let product =
                    Product::new(tile, panels.rows(width), columns.collect(), depth, jobs);
                (pack(weights, shape, Layout::Rows(panels))?, Operand::Jets(*x), product)
            }
            // Jets times jets, for which the planner takes one point at a time.
            ((Argument::Jets(x), _), (Argument::Jets(y), _)) => {
                let rows = (0..m).map(|i| Row { a: i * k, c: i * n });
                let mut jobs = Vec::new();
                for (batch, (left, right)) in pairs.iter().enumerate() {
                    let starts =
                        |s: usize| [s * x.stride + left * m * k, s * y.stride + right * k * n];
                    leibniz(task.streams, starts, |s, terms| {
                        let first_twice = terms.len() > 2 && terms[0] == terms[1];
                        let terms = terms[usize::from(first_twice)..].to_vec();
                        jobs.push(Job { c: s * result.stride + batch * m * n, terms, first_twice });
                    });
                }
                let depth = Depth { len: k, a: 1, b: n };
                let product = Product::new(
                    tile,
                    rows.collect(),
                    columns(n, tile.lanes, 0, 0).collect(),
                    depth,
                    jobs,
                );
                (Operand::Jets(*x), Operand::Jets(*y), product)
            }
        };
        Ok(Self { a, b, result, product })
    }
}

impl<T: Real> Kernel for MatMul<T> {
    fn run(&self, arena: Arena) {
        self.product.run(
            self.a.stream(arena, 0),
            self.b.stream(arena, 0),
            self.result.cells(arena),
        );
    }
}
