//! Weights in the order that the product kernel reads them.

use std::sync::Mutex;
use std::thread;

use super::lanes::Real;
use super::product::{Column, Row, Tile, columns};

/// Going square by square, the source is read a cache line at a time whichever way it lies.
const SIDE: usize = 192;
/// The numbers that take long enough to pack to pay for starting a thread.
const WORTH_A_THREAD: usize = 1 << 17;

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

    /// Fills `to` with matrices whose elements are given by (matrix, line, depth).
    pub fn pack<T: Real>(
        &self,
        to: &mut [T],
        threads: usize,
        element: impl Fn(usize, usize, usize) -> f64 + Sync,
    ) {
        let (threads, side) =
            (threads.min(to.len() / WORTH_A_THREAD), SIDE.next_multiple_of(self.width));
        let bands = to.chunks_mut(self.size()).enumerate().flat_map(|(matrix, to)| {
            let bands = to.chunks_mut(side * self.depth).enumerate();
            bands.map(move |(band, to)| (matrix, band * side, to))
        });
        let bands = Mutex::new(bands);
        let work = || {
            while let Some((matrix, first, to)) = bands.lock().ok().and_then(|mut all| all.next()) {
                self.pack_band(to, self.lines - first, |line, d| element(matrix, first + line, d));
            }
        };
        thread::scope(|scope| {
            // A thread that the system refuses leaves its share to the others.
            (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
            work();
        });
    }

    /// Fills some panels, of which only the first `lines` lines exist.
    fn pack_band<T: Real>(
        &self,
        to: &mut [T],
        lines: usize,
        element: impl Fn(usize, usize) -> f64,
    ) {
        for shallowest in (0..self.depth).step_by(SIDE) {
            for (panel, to) in to.chunks_mut(self.width * self.depth).enumerate() {
                let first = panel * self.width;
                for d in shallowest..self.depth.min(shallowest + SIDE) {
                    let row = &mut to[d * self.width..][..self.width.min(lines - first)];
                    for (n, to) in row.iter_mut().enumerate() {
                        *to = T::from_f64(element(first + n, d));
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
