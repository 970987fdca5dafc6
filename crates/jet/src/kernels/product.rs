//! The one matrix-product kernel, which every bilinear primitive describes its work to.
//!
//! It computes C[row, column] = Σ_terms Σ_d A[term + row + d·step] · B[term + column + d·step],
//! where elements of A are broadcast and columns of B are vectors. Rows, columns and terms are
//! lists of offsets, so jets are read where they lie and weights are packed once, when planning.

use std::cell::Cell;

use super::lanes::{Lanes, Real};
use super::memory::Span;
use crate::{apart, with_lanes};

/// How much of B is used for all rows before moving on, to keep it in the second-level cache.
const COLUMN_BLOCK_BYTES: usize = 448 << 10;

/// The part of C that is held in registers.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub rows: usize,
    /// Its width in vectors.
    pub columns: usize,
    /// The numbers in a vector.
    pub lanes: usize,
}

impl Tile {
    pub fn active<T: Real>() -> Self {
        with_lanes!(T, zero => Self::of(zero))
    }

    #[inline(always)]
    fn of<V: Lanes>(_: V) -> Self {
        let has_32_registers = size_of::<V>() == 64 || cfg!(target_arch = "aarch64");
        let (rows, columns) = if has_32_registers { (6, 4) } else { (4, 3) };
        Self { rows, columns, lanes: V::LEN }
    }
}

/// Where a row starts in A and in C.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub a: usize,
    pub c: usize,
}

/// Where a vector of columns starts in B and in C, and how many of its lanes count.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub b: usize,
    pub c: usize,
    pub lanes: usize,
}

/// One matrix of results: where it starts in C, and where each term of its sum starts in A and B.
pub(super) struct Job {
    pub c: usize,
    pub terms: Vec<(usize, usize)>,
}

/// The summed axis: its length, and its step through A and through B.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    pub len: usize,
    pub a: usize,
    pub b: usize,
}

pub(super) struct Product {
    rows: Vec<Row>,
    columns: Vec<Column>,
    depth: Depth,
    jobs: Vec<Job>,
    /// No offset into A, and no start of a vector in B, is greater than these.
    last: (usize, usize),
}

/// The vectors that cover `len` consecutive columns, which start at `b` and at `c`.
pub(super) fn columns(
    len: usize,
    lanes: usize,
    b: usize,
    c: usize,
) -> impl Iterator<Item = Column> {
    (0..len).step_by(lanes).map(move |at| Column {
        b: b + at,
        c: c + at,
        lanes: lanes.min(len - at),
    })
}

impl Product {
    pub fn new(rows: Vec<Row>, columns: Vec<Column>, depth: Depth, jobs: Vec<Job>) -> Self {
        let largest = |offsets: &mut dyn Iterator<Item = usize>| offsets.max().unwrap_or(0);
        let terms = || jobs.iter().flat_map(|job| &job.terms);
        let steps = depth.len.saturating_sub(1);
        let last = (
            largest(&mut rows.iter().map(|row| row.a))
                + largest(&mut terms().map(|term| term.0))
                + steps * depth.a,
            largest(&mut columns.iter().map(|column| column.b))
                + largest(&mut terms().map(|term| term.1))
                + steps * depth.b,
        );
        Self { rows, columns, depth, jobs, last }
    }

    pub fn run<T: Real>(&self, a: Span<T>, b: Span<T>, c: &[Cell<T>]) {
        with_lanes!(T, zero => self.apply(zero, a, b, c))
    }

    #[inline(always)]
    fn apply<V: Lanes>(
        &self,
        zero: V,
        a: Span<V::Scalar>,
        b: Span<V::Scalar>,
        c: &[Cell<V::Scalar>],
    ) {
        // These two checks cover every unchecked read in `tile`.
        let (a, b) = (a.part(0, self.last.0 + 1), b.part(0, self.last.1 + V::LEN));
        let shape = Tile::of(zero);
        for job in &self.jobs {
            let panel_bytes = job.terms.len() * self.depth.len * shape.columns * size_of::<V>();
            let panels = (COLUMN_BLOCK_BYTES / panel_bytes.max(1)).max(1);
            for block in self.columns.chunks(panels * shape.columns) {
                let mut rows = &self.rows[..];
                while !rows.is_empty() {
                    macro_rules! sweep {
                        ($height:literal) => {{
                            apart!(zero => for columns in block.chunks(shape.columns) {
                                let (shape, matrices) = (Tile::of(zero), (a, b, c));
                                match columns.len() {
                                    1 => self.tile::<V, $height, 1>(zero, job, rows, columns, matrices),
                                    2 => self.tile::<V, $height, 2>(zero, job, rows, columns, matrices),
                                    4 if shape.columns == 4 => self.tile::<V, $height, 4>(zero, job, rows, columns, matrices),
                                    _ => self.tile::<V, $height, 3>(zero, job, rows, columns, matrices),
                                }
                            });
                            rows = &rows[$height..];
                        }};
                    }
                    match rows.len().min(shape.rows) {
                        6 => sweep!(6),
                        4.. => sweep!(4),
                        2.. => sweep!(2),
                        _ => sweep!(1),
                    }
                }
            }
        }
    }

    /// Computes the first `M` of the rows against the first `N` of the columns.
    #[inline(always)]
    fn tile<V: Lanes, const M: usize, const N: usize>(
        &self,
        zero: V,
        job: &Job,
        rows: &[Row],
        columns: &[Column],
        (a, b, c): Matrices<V::Scalar>,
    ) {
        let (rows, columns) = (&rows[..M], &columns[..N]);
        let mut sums = [[zero; N]; M];
        for &(mut in_a, mut in_b) in &job.terms {
            for _ in 0..self.depth.len {
                let mut vectors = [zero; N];
                for n in 0..N {
                    // SAFETY: the offset is at most `last.1`, which `apply` has checked against B.
                    vectors[n] = unsafe { zero.read_unchecked(b, columns[n].b + in_b) };
                }
                for m in 0..M {
                    // SAFETY: the offset is at most `last.0`, which `apply` has checked against A.
                    let factor = zero.repeat(unsafe { *a.as_ptr().add(rows[m].a + in_a) });
                    for n in 0..N {
                        sums[m][n] = factor.mul_add(vectors[n], sums[m][n]);
                    }
                }
                in_a += self.depth.a;
                in_b += self.depth.b;
            }
        }
        // Indexing by constants keeps the sums in registers.
        macro_rules! store {
            ($($m:literal)*) => {$(if $m < M {
                let row = sums[$m % M];
                for n in 0..N {
                    row[n].write_first(columns[n].lanes, c, job.c + rows[$m % M].c + columns[n].c);
                }
            })*};
        }
        store!(0 1 2 3 4 5);
    }
}

/// A, B and C.
type Matrices<'a, T> = (Span<'a, T>, Span<'a, T>, &'a [Cell<T>]);
