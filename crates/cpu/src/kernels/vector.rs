//! The processor's own vectors, as [`Lanes`].
//!
//! Each operation here is `#[inline]`, not `#[inline(always)]`. The compiler then boils the
//! library's layers down to one instruction once, and not again at each of thousands of uses.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;
use pullback_graph::Number;

use super::lanes::{Lanes, Real, Sealed};
use super::special::elementary_functions;

/// The native vector of `T` in the instruction set `S`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Vector<T: Real, S: Simd>(pub(super) T::Native<S>);

impl<T: Real, S: Simd> Sealed for Vector<T, S> {}

impl<T: Real, S: Simd> Vector<T, S> {
    /// The vector of zeros.
    #[inline]
    pub fn zero(simd: S) -> Self {
        Self(T::Native::<S>::splat(simd, T::default()))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: Real, S: Simd> $trait for Vector<T, S> {
            type Output = Self;

            #[inline]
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

    #[inline]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// Methods that the native vector has under another name, or under the same one.
macro_rules! forward {
    ($($method:ident($($argument:ident),*) = $native:ident;)*) => {$(
        #[inline]
        fn $method(self, $($argument: Self),*) -> Self {
            Self(self.0.$native($($argument.0),*))
        }
    )*};
    (masks $($method:ident = $native:ident;)*) => {$(
        #[inline]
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

    #[inline]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self(mask.select(yes.0, no.0))
    }

    #[inline]
    fn any(mask: Self::Mask) -> bool {
        mask.any_true()
    }
}

impl<T: Real, S: Simd> Lanes for Vector<T, S> {
    type Scalar = T;
    const LEN: usize = T::Native::<S>::LEN;

    #[inline]
    fn repeat(self, value: T) -> Self {
        Self(T::Native::<S>::splat(self.0.token(), value))
    }

    #[inline]
    fn load(self, values: &[T]) -> Self {
        Self(T::Native::<S>::from_slice(self.0.token(), &values[..Self::LEN]))
    }

    #[inline]
    fn store(self, values: &mut [T]) {
        self.0.store_slice(&mut values[..Self::LEN]);
    }

    #[inline]
    fn lanes(&self) -> &[T] {
        self.0.as_slice()
    }

    #[inline(never)]
    fn apart<R>(self, code: impl FnOnce() -> R) -> R {
        self.0.token().vectorize(code)
    }

    #[inline]
    fn low_bits_as_exponent(self) -> Self {
        Self(T::Native::<S>::from_bits(self.0.to_bits() << T::PRECISION.mantissa_bits()))
    }

    #[inline]
    fn exponent_as_low_bits(self, other: Self) -> Self {
        let exponent = self.0.to_bits() >> T::PRECISION.mantissa_bits();
        Self(T::Native::<S>::from_bits(exponent | other.0.to_bits()))
    }

    #[inline]
    fn sum(self) -> T {
        self.0.reduce_sum()
    }

    #[inline]
    fn first(self, count: usize) -> Self::Mask {
        Self::Mask::from_bitmask(self.0.token(), (1 << count) - 1)
    }
}
