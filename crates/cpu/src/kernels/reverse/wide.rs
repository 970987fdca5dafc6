//! A row as one wide vector.
//!
//! A function such as tanh is one long chain of dependent instructions. On a row, the chains of its
//! vectors are interleaved, so the processor is never left waiting for one of them.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::row::{ROW_VECTORS, Row, RowLanes};
use crate::kernels::lanes::Sealed;
use crate::kernels::special::elementary_functions;
use crate::{Lanes, Real};
use pullback_graph::Number;

/// A row of vectors, or of their masks.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Wide<V>(pub Row<V>);

impl<V: Sealed> Sealed for Wide<V> {}

/// The row of an expression, in which `$n` is each position in turn.
macro_rules! each {
    ($n:ident => $part:expr) => {
        each!($n => $part; 0 1 2 3)
    };
    ($n:ident => $part:expr; $($position:literal)*) => {
        Wide([$({ let $n: usize = $position; $part }),*])
    };
}

/// Methods that work on each vector by itself.
macro_rules! partwise {
    ($result:ty; $($method:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: Self),*) -> $result {
            each!(n => self.0[n].$method($($argument.0[n]),*))
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident $method:ident($($other:ident)?))*) => {$(
        impl<V: Copy + $trait<Output = V>> $trait for Wide<V> {
            type Output = Self;
            partwise!(Self; $method($($other)?));
        }
    )*};
    (with constants $($trait:ident $method:ident)*) => {$(
        impl<V: Lanes> $trait<f64> for Wide<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                each!(n => self.0[n].$method(other))
            }
        }
    )*};
}
operators!(Add add(other) Sub sub(other) Mul mul(other) Div div(other) Neg neg());
operators!(BitAnd bitand(other) BitOr bitor(other) Not not());
operators!(with constants Add add Sub sub Mul mul Div div);

impl<V: RowLanes> Number for Wide<V> {
    type Mask = Wide<V::Mask>;

    elementary_functions!();
    partwise!(Self; mul_add(a, b) sqrt() abs() copysign(sign) max(other) min(other));
    partwise!(Self; floor() round());
    partwise!(Self::Mask; lt(other) le(other) equals(other));

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        each!(n => V::select(mask.0[n], yes.0[n], no.0[n]))
    }

    #[inline(always)]
    fn any(Wide([a, b, c, d]): Self::Mask) -> bool {
        V::any(a | b | c | d)
    }
}

impl<V: RowLanes> Lanes for Wide<V> {
    type Scalar = V::Scalar;
    const LEN: usize = ROW_VECTORS * V::LEN;

    partwise!(Self; low_bits_as_exponent() exponent_as_low_bits(other));

    #[inline(always)]
    fn repeat(self, value: V::Scalar) -> Self {
        Self([self.0[0].repeat(value); ROW_VECTORS])
    }

    #[inline(always)]
    fn load(self, values: &[V::Scalar]) -> Self {
        each!(n => self.0[n].load(&values[n * V::LEN..]))
    }

    #[inline(always)]
    fn store(self, values: &mut [V::Scalar]) {
        for n in 0..ROW_VECTORS {
            self.0[n].store(&mut values[n * V::LEN..]);
        }
    }

    #[inline(always)]
    fn lanes(&self) -> &[V::Scalar] {
        V::numbers(&self.0)
    }

    #[inline(always)]
    fn sum(self) -> V::Scalar {
        Real::from_f64(self.lanes().iter().map(|lane| lane.to_f64()).sum())
    }

    #[inline(always)]
    fn first(self, count: usize) -> Self::Mask {
        each!(n => match count.saturating_sub(n * V::LEN) {
            count if count < V::LEN => self.0[n].first(count),
            _ => !self.0[n].first(0),
        })
    }

    #[inline(always)]
    fn apart<R>(self, code: impl FnOnce() -> R) -> R {
        self.0[0].apart(code)
    }

    #[inline(always)]
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        each!(n => self.0[n].map(&function))
    }
}
