//! SIMD vectors that read like numbers, so that each formula is written once for every precision
//! and instruction set.

use std::cell::Cell;

use fearless_simd::SimdFloatElement;

use super::span::Span;
use pullback_graph::{Number, Precision};

/// The lanes of the widest vector.
pub(super) const MOST_LANES: usize = 16;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Send + Sync + 'static {
    /// Which of the two it is.
    const PRECISION: Precision;
    /// The nearest number of this type.
    fn from_f64(value: f64) -> Self;
    /// The same number in double precision.
    fn to_f64(self) -> f64;
}

macro_rules! real {
    ($type:ty, $precision:ident) => {
        impl Real for $type {
            const PRECISION: Precision = Precision::$precision;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    };
}
real!(f32, Float32);
real!(f64, Float64);

/// Every [`Lanes`] is this crate's, and is its lanes and nothing else, which the raw reads and writes rely on.
pub trait Sealed {}

/// A vector of numbers that are worked on together. [`with_lanes!`](crate::with_lanes) makes one.
///
/// Holding a vector proves that the processor has its instructions, so new vectors are made from
/// an existing one, by convention named `zero`. Functions of vectors must be `#[inline(always)]`.
pub trait Lanes: Number + Sealed {
    /// The type in each lane.
    type Scalar: Real;
    /// The number of lanes.
    const LEN: usize;
    /// Whether the processor has 32 registers for vectors, or only 16.
    const HAS_32_REGISTERS: bool = size_of::<Self>() == 64 || cfg!(target_arch = "aarch64");

    /// One number in every lane.
    fn repeat(self, value: Self::Scalar) -> Self;

    /// The first `LEN` numbers of a slice.
    fn load(self, values: &[Self::Scalar]) -> Self;
    /// Overwrites the first `LEN` numbers of a slice.
    fn store(self, values: &mut [Self::Scalar]);
    /// The lanes.
    fn lanes(&self) -> &[Self::Scalar];

    /// The number whose exponent is the low bits of this one's mantissa.
    fn low_bits_as_exponent(self) -> Self;
    /// `other`, with this one's exponent in its low bits, which must be zero.
    fn exponent_as_low_bits(self, other: Self) -> Self;
    /// The sum of the lanes.
    fn sum(self) -> Self::Scalar;

    /// The mask of the first `count` lanes, for `count < LEN`.
    fn first(self, count: usize) -> Self::Mask;

    /// Runs vector code as a function of its own, compiled for this vector's instruction set.
    /// Optimising one huge inlined function takes the compiler minutes.
    fn apart<R>(self, code: impl FnOnce() -> R) -> R;

    /// A scalar function of each lane, for functions too rare to deserve a vector form.
    #[inline(always)]
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let mut lanes = [Self::Scalar::default(); MOST_LANES];
        self.store(&mut lanes);
        map_in_place(&mut lanes[..Self::LEN], &function);
        self.load(&lanes)
    }

    /// The vector that starts at an index.
    #[inline(always)]
    fn read(self, from: Span<Self::Scalar>, at: usize) -> Self {
        // SAFETY: `part` has checked that `LEN` numbers are there.
        unsafe { self.read_unchecked(from.part(at, Self::LEN), 0) }
    }

    /// The vector that starts at an index, from numbers of either precision.
    #[inline(always)]
    fn read_converted<T: Real>(self, from: Span<T>, at: usize) -> Self {
        let (start, mut lanes) =
            (from.part(at, Self::LEN).as_ptr(), [Self::Scalar::default(); MOST_LANES]);
        if T::PRECISION == Self::Scalar::PRECISION {
            // SAFETY: the types are the same, and `part` has checked that the numbers are there.
            return unsafe { start.cast::<Self>().read_unaligned() };
        }
        for lane in 0..Self::LEN {
            // SAFETY: `part` has checked that the numbers are there.
            lanes[lane] = Self::Scalar::from_f64(unsafe { *start.add(lane) }.to_f64());
        }
        self.load(&lanes)
    }

    /// [`read`](Self::read) for the innermost loop of a matrix product.
    ///
    /// # Safety
    /// `at + LEN` must not be past the end of the span.
    #[inline(always)]
    unsafe fn read_unchecked(self, from: Span<Self::Scalar>, at: usize) -> Self {
        const { assert!(size_of::<Self>() == Self::LEN * size_of::<Self::Scalar>()) };
        // SAFETY: the caller vouches for the range. A vector is its lanes and nothing else, and
        // `self` proves that the processor has its instructions.
        unsafe { from.as_ptr().add(at).cast::<Self>().read_unaligned() }
    }

    /// Writes the vector at an index.
    #[inline(always)]
    fn write(self, to: &[Cell<Self::Scalar>], at: usize) {
        Span::<Self::Scalar>::from(to).part(at, Self::LEN);
        // SAFETY: `part` has checked that `LEN` cells are there.
        unsafe { self.write_unchecked(to, at) }
    }

    /// [`write`](Self::write) for the results of a matrix product.
    ///
    /// # Safety
    /// `at + LEN` must not be past the end of the cells.
    #[inline(always)]
    unsafe fn write_unchecked(self, to: &[Cell<Self::Scalar>], at: usize) {
        // SAFETY: the caller vouches for the range, and cells are writable and laid out as numbers.
        unsafe { to.as_ptr().add(at).cast::<Self>().cast_mut().write_unaligned(self) }
    }

    /// Writes at most `count` lanes at an index, and leaves the numbers after them as they are.
    #[inline(always)]
    fn write_first(self, count: usize, to: &[Cell<Self::Scalar>], at: usize) {
        if count >= Self::LEN {
            self.write(to, at);
        } else {
            Self::select(self.first(count), self, self.read(to.into(), at)).write(to, at);
        }
    }
}

#[inline(never)]
fn map_in_place<T: Real>(values: &mut [T], function: &dyn Fn(f64) -> f64) {
    values.iter_mut().for_each(|value| *value = T::from_f64(function(value.to_f64())));
}
