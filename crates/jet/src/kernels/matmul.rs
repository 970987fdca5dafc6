//! Matrix products of jets with weights and with other jets, described to the product kernel.

use super::Kernel;
use super::lanes::Real;
use super::memory::Arena;
use super::operand::{Argument, Operand, Place, Task, Weights, offsets};
use super::product::{Column, Depth, Job, Product, Row, Tile, columns};
use crate::Result;
use crate::tensor::broadcast_strides;

pub(super) struct MatMul<T> {
    /// The operand whose elements are broadcast.
    a: Operand<T>,
    /// The operand that is read in vectors.
    b: Operand<T>,
    result: Place,
    product: Product,
}

/// The product of (…, m, k) and (…, k, n), as a list of plain matrix products.
struct Batches {
    m: usize,
    k: usize,
    n: usize,
    /// The matrix of the left and of the right operand for each matrix of the result.
    pairs: Vec<(usize, usize)>,
}

impl Batches {
    fn of(task: &Task) -> Self {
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

/// Weights in panels of `width` lines, each panel stored as (depth, line).
pub(super) struct Panels {
    pub lines: usize,
    pub depth: usize,
    pub width: usize,
}

impl Panels {
    /// Panels for weights that are read in vectors: as wide as a tile, or as the matrix.
    pub fn of_columns(lines: usize, depth: usize, tile: Tile) -> Self {
        Self {
            lines,
            depth,
            width: lines.next_multiple_of(tile.lanes).min(tile.columns * tile.lanes),
        }
    }

    /// Where a line starts within its matrix.
    pub fn start(&self, line: usize) -> usize {
        line / self.width * self.width * self.depth + line % self.width
    }

    /// The numbers in one packed matrix.
    pub fn size(&self) -> usize {
        self.lines.next_multiple_of(self.width) * self.depth
    }

    /// Packs matrices whose elements are given by (matrix, line, depth).
    pub fn pack<T: Real>(
        &self,
        matrices: usize,
        element: impl Fn(usize, usize, usize) -> f64,
    ) -> Result<Operand<T>> {
        Operand::constant(matrices * self.size(), |cells| {
            for matrix in 0..matrices {
                for first in (0..self.lines).step_by(self.width) {
                    let panel = &cells[matrix * self.size() + self.start(first)..];
                    for d in 0..self.depth {
                        for line in first..self.lines.min(first + self.width) {
                            panel[d * self.width + line - first]
                                .set(T::from_f64(element(matrix, line, d)));
                        }
                    }
                }
            }
        })
    }

    /// Packs a stack of matrices whose lines are rows, or else columns.
    fn pack_weights<T: Real>(
        &self,
        weights: &Weights,
        shape: &[usize],
        by_rows: bool,
    ) -> Result<Operand<T>> {
        let rank = shape.len();
        let starts: Vec<_> =
            offsets(&shape[..rank - 2], &weights.strides, weights.offset).collect();
        let (down, across) = (weights.strides[rank - 2], weights.strides[rank - 1]);
        let (line_step, depth_step) = if by_rows { (down, across) } else { (across, down) };
        self.pack(starts.len(), |matrix, line, d| {
            weights.tensor.get(
                starts[matrix]
                    .wrapping_add_signed(line as isize * line_step + d as isize * depth_step),
            )
        })
    }

    /// The vectors that cover all lines, when the lines are the product's columns.
    pub fn columns(&self, lanes: usize) -> Vec<Column> {
        columns(self.lines, lanes, 0, 0)
            .map(|column| Column { b: self.start(column.b), ..column })
            .collect()
    }
}

impl<T: Real> MatMul<T> {
    pub fn new(task: &Task) -> Result<Self> {
        let Batches { m, k, n, pairs } = Batches::of(task);
        let (tile, points, result) = (Tile::active::<T>(), task.points, task.result);
        let each_row = |count: usize| {
            (0..task.streams.count()).flat_map(move |s| (0..count).map(move |row| (s, row)))
        };
        let jobs = |term: &dyn Fn(usize, usize) -> (usize, usize)| {
            let job = |(batch, &(left, right))| Job {
                c: batch * m * n * points,
                terms: vec![term(left, right)],
            };
            pairs.iter().enumerate().map(job).collect()
        };

        let (a, b, product) = match (&task.operands[0], &task.operands[1]) {
            // Jets times weights, with the points in the lanes.
            ((Argument::Jets(x), _), (Argument::Constant(weights), shape)) if points > 1 => {
                let panels = Panels { lines: n, depth: k, width: tile.rows };
                let rows = (0..n).map(|j| Row { a: panels.start(j), c: j * points });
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
                let product = Product::new(rows.collect(), columns.collect(), depth, jobs);
                (panels.pack_weights(weights, shape, false)?, Operand::Jets(*x), product)
            }
            // Jets times weights, with the outputs in the lanes.
            (_, (Argument::Constant(weights), shape)) => {
                let x = task.operand(0)?;
                let panels = Panels::of_columns(n, k, tile);
                let rows = each_row(m)
                    .map(|(s, i)| Row { a: s * x.stride() + i * k, c: s * result.stride + i * n });
                let depth = Depth { len: k, a: 1, b: panels.width };
                let jobs = jobs(&|left, right| (left * m * k, right * panels.size()));
                let product = Product::new(rows.collect(), panels.columns(tile.lanes), depth, jobs);
                (x, panels.pack_weights(weights, shape, false)?, product)
            }
            // Weights times jets.
            ((Argument::Constant(weights), shape), (Argument::Jets(x), _)) => {
                let (panels, width) = (Panels { lines: m, depth: k, width: tile.rows }, n * points);
                let rows = (0..m).map(|i| Row { a: panels.start(i), c: i * width });
                let columns = each_row(1)
                    .flat_map(|(s, _)| columns(width, tile.lanes, s * x.stride, s * result.stride));
                let depth = Depth { len: k, a: panels.width, b: width };
                let jobs = jobs(&|left, right| (left * panels.size(), right * k * width));
                let product = Product::new(rows.collect(), columns.collect(), depth, jobs);
                (panels.pack_weights(weights, shape, true)?, Operand::Jets(*x), product)
            }
            // Jets times jets, for which the planner takes one point at a time.
            ((Argument::Jets(x), _), (Argument::Jets(y), _)) => {
                let rows = (0..m).map(|i| Row { a: i * k, c: i * n });
                let (leibniz, mut jobs) = (task.leibniz(), Vec::new());
                for (batch, (left, right)) in pairs.iter().enumerate() {
                    let term = |&(i, j): &(usize, usize)| {
                        (i * x.stride + left * m * k, j * y.stride + right * k * n)
                    };
                    jobs.extend(leibniz.iter().enumerate().map(|(s, terms)| Job {
                        c: s * result.stride + batch * m * n,
                        terms: terms.iter().map(term).collect(),
                    }));
                }
                let depth = Depth { len: k, a: 1, b: n };
                let product = Product::new(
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
