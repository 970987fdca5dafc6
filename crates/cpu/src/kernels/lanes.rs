//! SIMD vectors that read like numbers, so that each formula is written once for every precision
//! and instruction set.

use std::cell::Cell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::SimdFloatElement;
use fearless_simd::prelude::*;

use super::memory::Span;
use super::special::elementary_functions;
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

impl<T: Real, S: Simd> Sealed for Vector<T, S> {}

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

/// The native vector of `T` in the instruction set `S`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Vector<T: Real, S: Simd>(pub(super) T::Native<S>);

impl<T: Real, S: Simd> Vector<T, S> {
    /// The vector of zeros.
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self(T::Native::<S>::splat(simd, T::default()))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: Real, S: Simd> $trait for Vector<T, S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl<T: Real, S: Simd> $trait<f64> for Vector<T, S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.splat(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<T: Real, S: Simd> Neg for Vector<T, S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// Methods that the native vector has under another name, or under the same one.
macro_rules! forward {
    ($($method:ident($($argument:ident),*) = $native:ident;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: Self),*) -> Self {
            Self(self.0.$native($($argument.0),*))
        }
    )*};
    (masks $($method:ident = $native:ident;)*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self::Mask {
            self.0.$native(other.0)
        }
    )*};
}

impl<T: Real, S: Simd> Number for Vector<T, S> {
    type Mask = <T::Native<S> as SimdBase<S>>::Mask;

    elementary_functions!();

    forward! {
        mul_add(a, b) = mul_add;
        sqrt() = sqrt;
        abs() = abs;
        copysign(sign) = copysign;
        max(other) = max;
        min(other) = min;
        floor() = floor;
        round() = round_ties_even;
    }

    forward! {
        masks
        lt = simd_lt;
        le = simd_le;
        equals = simd_eq;
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self(mask.select(yes.0, no.0))
    }

    #[inline(always)]
    fn any(mask: Self::Mask) -> bool {
        mask.any_true()
    }
}

impl<T: Real, S: Simd> Lanes for Vector<T, S> {
    type Scalar = T;
    const LEN: usize = T::Native::<S>::LEN;

    #[inline(always)]
    fn repeat(self, value: T) -> Self {
        Self(T::Native::<S>::splat(self.0.token(), value))
    }

    #[inline(always)]
    fn load(self, values: &[T]) -> Self {
        Self(T::Native::<S>::from_slice(self.0.token(), &values[..Self::LEN]))
    }

    #[inline(always)]
    fn store(self, values: &mut [T]) {
        self.0.store_slice(&mut values[..Self::LEN]);
    }

    #[inline(always)]
    fn lanes(&self) -> &[T] {
        self.0.as_slice()
    }

    #[inline(never)]
    fn apart<R>(self, code: impl FnOnce() -> R) -> R {
        self.0.token().vectorize(code)
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        Self(T::Native::<S>::from_bits(self.0.to_bits() << T::PRECISION.mantissa_bits()))
    }

    #[inline(always)]
    fn sum(self) -> T {
        self.0.reduce_sum()
    }

    #[inline(always)]
    fn first(self, count: usize) -> Self::Mask {
        Self::Mask::from_bitmask(self.0.token(), (1 << count) - 1)
    }
}
