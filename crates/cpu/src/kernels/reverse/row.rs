//! Rows of vectors.

use fearless_simd::prelude::*;

use crate::kernels::lanes::{Lanes, Real};
use crate::kernels::memory::ROW_LINES;
use crate::kernels::vector::Vector;

/// The vectors in a [`Row`]. Four independent sums hide the latency of a multiply-add.
pub const ROW_VECTORS: usize = ROW_LINES;

/// One unit at [`ROW_VECTORS`] vectors of points.
pub type Row<V> = [V; ROW_VECTORS];

/// Vectors that can be kept in arrays and summed across their lanes in bulk.
pub trait RowLanes: Lanes {
    /// The sums of neighbouring lanes: those of `self`, then those of `other`.
    fn pair_sums(self, other: Self) -> Self;
    /// The numbers in some vectors.
    fn numbers(vectors: &[Self]) -> &[Self::Scalar];
    /// The numbers in some vectors, to change.
    fn numbers_mut(vectors: &mut [Self]) -> &mut [Self::Scalar];
}

impl<T: Real, S: Simd> RowLanes for Vector<T, S> {
    #[inline(always)]
    fn pair_sums(self, other: Self) -> Self {
        let (even, odd) = self.0.deinterleave(other.0);
        Self(even + odd)
    }

    #[inline(always)]
    fn numbers(vectors: &[Self]) -> &[T] {
        const { assert!(size_of::<Self>() == Self::LEN * size_of::<T>()) };
        // SAFETY: a vector is `LEN` numbers and nothing else, as its size shows.
        unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * Self::LEN) }
    }

    #[inline(always)]
    fn numbers_mut(vectors: &mut [Self]) -> &mut [T] {
        let len = Self::numbers(vectors).len();
        // SAFETY: as in `numbers`, and any numbers make a vector.
        unsafe { std::slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), len) }
    }
}
