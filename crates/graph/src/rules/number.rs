//! What a derivative rule may ask of a number.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use crate::Function;

/// The four operations, with `Rhs` on the right.
pub trait Arithmetic<Rhs>:
    Add<Rhs, Output = Self>
    + Sub<Rhs, Output = Self>
    + Mul<Rhs, Output = Self>
    + Div<Rhs, Output = Self>
    + Sized
{
}

impl<N, Rhs> Arithmetic<Rhs> for N where
    N: Add<Rhs, Output = N> + Sub<Rhs, Output = N> + Mul<Rhs, Output = N> + Div<Rhs, Output = N>
{
}

/// Something that formulas can be written in: a number, a SIMD vector, or a node of a graph.
///
/// New ones are made from an existing one, by convention named `zero`.
pub trait Number: Copy + Arithmetic<Self> + Arithmetic<f64> + Neg<Output = Self> {
    /// One truth value for each element.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// One constant in every element.
    fn splat(self, value: f64) -> Self;
    /// A function's value at each element.
    fn apply(self, function: Function) -> Self;

    /// self < other
    fn lt(self, other: Self) -> Self::Mask;
    /// self ≤ other
    fn le(self, other: Self) -> Self::Mask;
    /// self = other
    fn equals(self, other: Self) -> Self::Mask;
    /// `yes` where the mask holds, and `no` elsewhere.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// Whether the mask may hold somewhere.
    fn any(mask: Self::Mask) -> bool;

    /// self·a + b
    #[inline(always)]
    fn mul_add(self, a: Self, b: Self) -> Self {
        self * a + b
    }

    /// 1 / self
    #[inline(always)]
    fn recip(self) -> Self {
        self.splat(1.0) / self
    }

    /// √self
    #[inline(always)]
    fn sqrt(self) -> Self {
        self.apply(Function::Sqrt)
    }

    /// |self|
    #[inline(always)]
    fn abs(self) -> Self {
        self.apply(Function::Abs)
    }

    /// The largest whole number that is not greater.
    #[inline(always)]
    fn floor(self) -> Self {
        self.apply(Function::Floor)
    }

    /// The nearest whole number, and the even one at a half.
    #[inline(always)]
    fn round(self) -> Self {
        self.apply(Function::Round)
    }

    /// |self| with the sign of `sign`.
    #[inline(always)]
    fn copysign(self, sign: Self) -> Self {
        Self::select(sign.lt(self.splat(0.0)), -self.abs(), self.abs())
    }

    /// The larger of the two, and NaN if `other` is NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(other.lt(self), self, other)
    }

    /// The smaller of the two, and NaN if `other` is NaN.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(self.lt(other), self, other)
    }

    /// The elements that are neither infinite nor NaN.
    #[inline(always)]
    fn is_finite(self) -> Self::Mask {
        self.abs().lt(self.splat(f64::INFINITY))
    }

    /// eˣ
    #[inline(always)]
    fn exp(self) -> Self {
        self.apply(Function::Exp)
    }

    /// eˣ and eˣ − 1, for x ≤ 0.
    #[inline(always)]
    fn exp_and_expm1(self) -> (Self, Self) {
        (self.exp(), self.apply(Function::Elu(1.0)))
    }

    /// log x
    #[inline(always)]
    fn ln(self) -> Self {
        self.apply(Function::Log)
    }

    /// xᵖ, for a p that is not a small whole number.
    #[inline(always)]
    fn powf(self, p: f64) -> Self {
        self.apply(Function::Power(p))
    }

    /// tan x
    #[inline(always)]
    fn tan(self) -> Self {
        self.apply(Function::Tan)
    }

    /// sin x and cos x.
    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        (self.apply(Function::Sin), self.apply(Function::Cos))
    }

    /// σ(x), σ(x)σ(−x) and tanh(x/2), which is σ(x) − σ(−x). Each keeps its relative accuracy.
    #[inline(always)]
    fn logistic(self) -> [Self; 3] {
        let (p, q) = (self.apply(Function::Sigmoid), (-self).apply(Function::Sigmoid));
        [p, p * q, (self * 0.5).apply(Function::Tanh)]
    }

    /// log(1 + eˣ)
    #[inline(always)]
    fn softplus(self) -> Self {
        self.apply(Function::Softplus)
    }

    /// erf x. It is given exp(−x²), which its derivative needs too.
    #[inline(always)]
    fn erf_given(self, _gaussian: Self) -> Self {
        self.apply(Function::Erf)
    }

    /// erfc x, likewise.
    #[inline(always)]
    fn erfc_given(self, _gaussian: Self) -> Self {
        self.apply(Function::Erfc)
    }
}

impl Number for f64 {
    type Mask = bool;

    fn splat(self, value: f64) -> Self {
        value
    }

    fn apply(self, function: Function) -> Self {
        use Function::*;
        match function {
            Exp => libm::exp(self),
            Log => libm::log(self),
            Sqrt => f64::sqrt(self),
            Power(p) => libm::pow(self, p),
            Sin => libm::sin(self),
            Cos => libm::cos(self),
            Tan => libm::tan(self),
            Asin => libm::asin(self),
            Acos => libm::acos(self),
            Atan => libm::atan(self),
            Sinh => libm::sinh(self),
            Cosh => libm::cosh(self),
            Tanh => libm::tanh(self),
            Asinh => libm::asinh(self),
            Acosh => libm::acosh(self),
            Atanh => libm::atanh(self),
            Erf => libm::erf(self),
            Erfc => libm::erfc(self),
            Sigmoid => 1.0 / (1.0 + libm::exp(-self)),
            Softplus => f64::max(self, 0.0) + libm::log1p(libm::exp(-f64::abs(self))),
            Elu(alpha) if self <= 0.0 => alpha * libm::expm1(self),
            Abs => f64::abs(self),
            Floor => f64::floor(self),
            Round => self.round_ties_even(),
            // These are written with the ones above.
            Reciprocal | Softsign | Silu | Mish | Gelu | GeluTanh | Elu(_) | Relu
            | LeakyRelu(_) | Clip(..) | HardSwish | Sign => {
                super::taylor(function, self, || 0.0)[0]
            }
        }
    }

    fn lt(self, other: Self) -> bool {
        self < other
    }

    fn le(self, other: Self) -> bool {
        self <= other
    }

    fn equals(self, other: Self) -> bool {
        self == other
    }

    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }

    fn any(mask: bool) -> bool {
        mask
    }
}
