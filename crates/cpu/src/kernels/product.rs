//! The one matrix-product kernel, which every bilinear primitive describes its work to.
//!
//! It computes C[row, column] = Σ_terms Σ_d A[term + row + d·step] · B[term + column + d·step],
//! where elements of A are broadcast and columns of B are vectors. Rows, columns and terms are
//! lists of offsets, so jets are read where they lie and weights are packed once, when planning.

use std::cell::Cell;
use std::ops::Range;

use super::dispatch::second_level_cache_bytes;
use super::lanes::{Lanes, Real};
use super::span::Span;
use crate::{apart, with_lanes};

/// The vectors of columns that a block of B should span, so that A is seldom read again.
const BLOCK_COLUMNS: usize = 12;

/// The part of C that is held in registers.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub rows: usize,
    /// Its width in vectors.
    pub columns: usize,
    /// The numbers in a vector.
    pub lanes: usize,
    vector_bytes: usize,
}

impl Tile {
    pub fn active<T: Real>() -> Self {
        with_lanes!(T, zero => Self::of(zero))
    }

    #[inline(always)]
    fn of<V: Lanes>(_: V) -> Self {
        // A tile that needs every register makes the compiler keep one of its sums in memory.
        let columns = if V::HAS_32_REGISTERS { 4 } else { 2 };
        Self { rows: 6, columns, lanes: V::LEN, vector_bytes: size_of::<V>() }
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
    /// Whether the first term counts twice, as ∂ᵢa ∂ᵢb does in ∂ᵢᵢ(ab).
    pub first_twice: bool,
}

impl Job {
    pub fn new(c: usize, terms: Vec<(usize, usize)>) -> Self {
        Self { c, terms, first_twice: false }
    }
}

/// The summed axis: its length, and its step through A and through B.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    pub len: usize,
    pub a: usize,
    pub b: usize,
}

/// A stretch of the summed axis, within one term.
#[derive(Clone, Copy)]
struct Piece {
    a: usize,
    b: usize,
    len: usize,
    /// Whether the sum so far is doubled after it.
    doubles: bool,
}

/// One sweep of all rows over a block of B that fits in cache.
struct Block {
    c: usize,
    columns: Range<usize>,
    pieces: Range<usize>,
    /// Whether C already holds the sum of earlier pieces.
    adds: bool,
}

pub(super) struct Product {
    rows: Vec<Row>,
    columns: Vec<Column>,
    depth: Depth,
    pieces: Vec<Piece>,
    blocks: Vec<Block>,
    /// No offset into A, and no start of a vector in B or in C, is greater than these.
    last: [usize; 3],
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

/// The size of the fewest equal shares of `total` that are at most `most`. It is at least one.
pub(super) fn even_share(total: usize, most: usize) -> usize {
    total.div_ceil(total.div_ceil(most.max(1)).max(1)).max(1)
}

impl Product {
    pub fn new(
        tile: Tile,
        rows: Vec<Row>,
        columns: Vec<Column>,
        depth: Depth,
        jobs: Vec<Job>,
    ) -> Self {
        let largest = |offsets: &mut dyn Iterator<Item = usize>| offsets.max().unwrap_or(0);
        let terms = || jobs.iter().flat_map(|job| &job.terms);
        let steps = depth.len.saturating_sub(1);
        let last = [
            largest(&mut rows.iter().map(|row| row.a))
                + largest(&mut terms().map(|term| term.0))
                + steps * depth.a,
            largest(&mut columns.iter().map(|column| column.b))
                + largest(&mut terms().map(|term| term.1))
                + steps * depth.b,
            largest(&mut rows.iter().map(|row| row.c))
                + largest(&mut columns.iter().map(|column| column.c))
                + largest(&mut jobs.iter().map(|job| job.c)),
        ];
        let mut product = Self { rows, columns, depth, pieces: vec![], blocks: vec![], last };
        jobs.iter().for_each(|job| product.cut_into_blocks(tile, job));
        product
    }

    /// The product that goes on from the sums that are in C already.
    pub fn adding(mut self) -> Self {
        self.blocks.iter_mut().for_each(|block| block.adds = true);
        self
    }

    /// A later block goes on from the sums in C, so the cuts change no bit of the result.
    fn cut_into_blocks(&mut self, tile: Tile, job: &Job) {
        // A block of B shares the cache with the next, which is being fetched, and with some of A.
        let vectors = second_level_cache_bytes() * 7 / 16 / tile.vector_bytes;
        let (depth, columns) = (self.depth, self.columns.len());
        let deepest = vectors / columns.clamp(1, BLOCK_COLUMNS);
        let (first, len) = (self.pieces.len(), even_share(depth.len, deepest));
        for (term, (a, b)) in job.terms.iter().enumerate() {
            self.pieces.extend((0..depth.len).step_by(len).map(|d| Piece {
                a: a + d * depth.a,
                b: b + d * depth.b,
                len: len.min(depth.len - d),
                doubles: job.first_twice && term == 0 && d + len >= depth.len,
            }));
        }
        let end = self.pieces.len();
        let pieces = even_share(end - first, deepest / len);
        let tiles =
            even_share(columns.div_ceil(tile.columns), vectors / (pieces * len) / tile.columns);
        for column in (0..columns).step_by(tiles * tile.columns) {
            self.blocks.extend((first..end).step_by(pieces).map(|piece| Block {
                c: job.c,
                columns: column..columns.min(column + tiles * tile.columns),
                pieces: piece..end.min(piece + pieces),
                adds: piece > first,
            }));
        }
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
        // These three checks cover every unchecked access in `tile`.
        let matrices = (
            a.part(0, self.last[0] + 1),
            b.part(0, self.last[1] + V::LEN),
            &c[..self.last[2] + V::LEN],
        );
        let origin =
            |block: &Block| self.columns[block.columns.start].b + self.pieces[block.pieces.start].b;
        for (block, next) in self.blocks.iter().zip(self.blocks.iter().cycle().skip(1)) {
            let Block { c, columns, pieces, adds } = block;
            let to_next_block = origin(next).wrapping_sub(origin(block));
            let (pieces, columns) = (&self.pieces[pieces.clone()], &self.columns[columns.clone()]);
            let pass =
                Pass { pieces, c: *c, adds: *adds, depth: self.depth, matrices, to_next_block };
            let mut rows = &self.rows[..];
            while !rows.is_empty() {
                rows = match rows.len() {
                    6.. => pass.sweep::<V, 6>(zero, rows, columns),
                    4.. => pass.sweep::<V, 4>(zero, rows, columns),
                    2.. => pass.sweep::<V, 2>(zero, rows, columns),
                    _ => pass.sweep::<V, 1>(zero, rows, columns),
                };
            }
        }
    }
}

/// A [`Block`] with the matrices that it works on.
struct Pass<'a, T> {
    pieces: &'a [Piece],
    c: usize,
    adds: bool,
    depth: Depth,
    matrices: (Span<'a, T>, Span<'a, T>, &'a [Cell<T>]),
    /// The step through B from this block to the next, which may wrap.
    to_next_block: usize,
}

/// Which side is packed, and how far past each read of it lies a number that is needed later.
/// Weights may come from main memory, and asking for them early hides the wait.
#[derive(Clone, Copy)]
enum Packed {
    A { ahead: usize },
    B { ahead: usize },
}

impl<T: Real> Pass<'_, T> {
    /// Computes the first `M` rows against all columns, and returns the rows that are left.
    #[inline(always)]
    fn sweep<'r, V: Lanes<Scalar = T>, const M: usize>(
        &self,
        zero: V,
        rows: &'r [Row],
        columns: &[Column],
    ) -> &'r [Row] {
        let Some((rows, rest)) = rows.split_first_chunk::<M>() else { return &[] };
        // One side is nearly always packed. Saying so spares the registers that its offsets take.
        if (0..M).all(|m| rows[m].a == rows[0].a + m) {
            let ahead = rest.first().map_or(0, |next| next.a.wrapping_sub(rows[0].a));
            apart!(zero => self.tiles::<V, M>(zero, std::array::from_fn(|m| Row { a: rows[0].a + m, ..rows[m] }), columns, Packed::A { ahead }));
        } else {
            // Each sweep asks for another of a tile's vectors.
            let ahead =
                self.to_next_block.wrapping_add(rest.len() / M % Tile::of(zero).columns * V::LEN);
            apart!(zero => self.tiles::<V, M>(zero, *rows, columns, Packed::B { ahead }));
        }
        rest
    }

    #[inline(always)]
    fn tiles<V: Lanes<Scalar = T>, const M: usize>(
        &self,
        zero: V,
        rows: [Row; M],
        mut columns: &[Column],
        side: Packed,
    ) {
        let (widest, packed) = (Tile::of(zero).columns, matches!(side, Packed::B { .. }));
        while let [first, ..] = columns {
            let mut width = columns.len().min(widest);
            if packed {
                width = (1..width).find(|&n| columns[n].b != first.b + n * V::LEN).unwrap_or(width);
            } else if (widest + 1..2 * widest).contains(&columns.len()) {
                // Two even tiles keep more sums in flight than a whole one and a sliver.
                width = columns.len().div_ceil(2);
            }
            macro_rules! tile {
                ($width:literal) => {{
                    let place = |n: usize| Column {
                        b: if packed { first.b + n * V::LEN } else { columns[n].b },
                        ..columns[n]
                    };
                    self.tile::<V, M, $width>(zero, rows, std::array::from_fn(place), side)
                }};
            }
            match width {
                1 => tile!(1),
                2 => tile!(2),
                4 if widest == 4 => tile!(4),
                _ => tile!(3),
            }
            columns = &columns[width..];
        }
    }

    #[inline(always)]
    fn tile<V: Lanes<Scalar = T>, const M: usize, const N: usize>(
        &self,
        zero: V,
        rows: [Row; M],
        columns: [Column; N],
        side: Packed,
    ) {
        let ((a, b, c), depth, mut sums) = (self.matrices, self.depth, [[zero; N]; M]);
        // Indexing by constants keeps the sums in registers.
        macro_rules! each_sum {
            ($m:ident, $n:ident, $at:ident => $body:expr) => {
                each_sum!($m, $n, $at => $body, 0 1 2 3 4 5)
            };
            ($m:ident, $n:ident, $at:ident => $body:expr, $($row:literal)*) => {{$(if $row < M {
                let $m = $row % M;
                for $n in 0..N {
                    let $at = self.c + rows[$m].c + columns[$n].c;
                    $body;
                }
            })*}};
        }
        if self.adds {
            // SAFETY: the offset is at most `last[2]`, which `apply` has checked against C.
            each_sum!(m, n, at => sums[m][n] = unsafe { zero.read_unchecked(c.into(), at) });
        }
        for piece in self.pieces {
            for d in 0..piece.len {
                let (in_a, in_b) = (piece.a + d * depth.a, piece.b + d * depth.b);
                match side {
                    Packed::A { ahead } => a.prefetch((rows[0].a + in_a).wrapping_add(ahead)),
                    Packed::B { ahead } => b.prefetch((columns[0].b + in_b).wrapping_add(ahead)),
                }
                let mut vectors = [zero; N];
                for n in 0..N {
                    // SAFETY: the offset is at most `last[1]`, which `apply` has checked against B.
                    vectors[n] = unsafe { zero.read_unchecked(b, columns[n].b + in_b) };
                }
                for m in 0..M {
                    // SAFETY: the offset is at most `last[0]`, which `apply` has checked against A.
                    let factor = zero.repeat(unsafe { *a.as_ptr().add(rows[m].a + in_a) });
                    for n in 0..N {
                        sums[m][n] = factor.mul_add(vectors[n], sums[m][n]);
                    }
                }
            }
            if piece.doubles {
                each_sum!(m, n, _at => sums[m][n] = sums[m][n] + sums[m][n]);
            }
        }
        if columns.iter().all(|column| column.lanes == V::LEN) {
            // SAFETY: the offset is at most `last[2]`, which `apply` has checked against C.
            each_sum!(m, n, at => unsafe { sums[m][n].write_unchecked(c, at) });
        } else {
            each_sum!(m, n, at => sums[m][n].write_first(columns[n].lanes, c, at));
        }
    }
}
