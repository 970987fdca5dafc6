//! Weights in the order that the product kernel reads them.

use std::cell::Cell;

use super::lanes::Real;
use super::product::{Column, Row, Tile, columns};

/// Weights in panels of `width` lines, each panel stored as (depth, line).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Panels {
    pub lines: usize,
    pub depth: usize,
    pub width: usize,
}

impl Panels {
    /// Panels for weights that are broadcast: as wide as a tile is high, or as the matrix.
    pub fn of_rows(lines: usize, depth: usize, tile: Tile) -> Self {
        Self { lines, depth, width: lines.min(tile.rows) }
    }

    /// Panels for weights that are read in vectors: as wide as a tile, or as the matrix.
    pub fn of_columns(lines: usize, depth: usize, tile: Tile) -> Self {
        let width = lines.next_multiple_of(tile.lanes).min(tile.columns * tile.lanes);
        Self { lines, depth, width }
    }

    /// Where a line starts within its matrix.
    pub fn start(&self, line: usize) -> usize {
        line / self.width * self.width * self.depth + line % self.width
    }

    /// The numbers in one packed matrix.
    pub fn size(&self) -> usize {
        self.lines.next_multiple_of(self.width) * self.depth
    }

    /// Fills `cells` with matrices whose elements are given by (matrix, line, depth).
    pub fn pack<T: Real>(&self, cells: &[Cell<T>], element: impl Fn(usize, usize, usize) -> f64) {
        // Going square by square, the source is read a cache line at a time whichever way it lies.
        const SIDE: usize = 192;
        let squares =
            |len: usize, side| (0..len).step_by(side).map(move |at| at..len.min(at + side));
        for (matrix, cells) in cells.chunks(self.size()).enumerate() {
            for lines in squares(self.lines, SIDE.next_multiple_of(self.width)) {
                for depths in squares(self.depth, SIDE) {
                    for first in lines.clone().step_by(self.width) {
                        let (panel, width) =
                            (&cells[self.start(first)..], self.width.min(lines.end - first));
                        for d in depths.clone() {
                            for (n, cell) in panel[d * self.width..][..width].iter().enumerate() {
                                cell.set(T::from_f64(element(matrix, first + n, d)));
                            }
                        }
                    }
                }
            }
        }
    }

    /// The lines as the product's rows, whose results lie `step` apart.
    pub fn rows(&self, step: usize) -> Vec<Row> {
        (0..self.lines).map(|line| Row { a: self.start(line), c: line * step }).collect()
    }

    /// The vectors that cover all lines, when the lines are the product's columns.
    pub fn columns(&self, lanes: usize) -> Vec<Column> {
        columns(self.lines, lanes, 0, 0)
            .map(|column| Column { b: self.start(column.b), ..column })
            .collect()
    }
}
