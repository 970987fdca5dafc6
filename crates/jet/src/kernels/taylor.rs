//! Each [`Function`] with its first two derivatives, stated once.
//!
//! The derivatives keep their relative accuracy in the tails. tanh′ is 4e⁻²ˣ / (1 + e⁻²ˣ)², not
//! 1 − tanh², because saturated units still decide the shape of a layer.

use std::convert::identity;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::lanes::Lanes;
use super::memory::Span;
use super::special::{erf, erfc_of_positive, exp, exp_and_expm1, log1p_of_fraction, sin_cos};
use super::ties::side;
use crate::{Function, apart};

/// f, f′ and f″.
type Taylor<V> = [V; 3];

/// Hands f, f′ and f″ to `take`, with their place, for each vector among the first `len` numbers of
/// `x`. Derivatives that it does not use are not computed. At a kink they are those on the side
/// that `heading` gives for that place.
#[inline(always)]
pub(crate) fn expand<V: Lanes>(
    zero: V,
    function: Function,
    x: Span<V::Scalar>,
    len: usize,
    heading: impl Fn(usize) -> V + Copy,
    take: impl Fn(usize, Taylor<V>) + Copy,
) {
    let one = zero + 1.0;
    // The choice of function stands outside the loop.
    macro_rules! rules {
        ($x:ident, $heading:ident; $($function:pat => $rule:expr,)*) => {
            match function {
                $($function => apart!(zero => {
                    let (input, heading, take) = (x.part(0, len), heading, take);
                    for vector in 0..len / V::LEN {
                        let $x = zero.read(input, vector * V::LEN);
                        #[allow(unused_variables, reason = "only functions with kinks ask")]
                        let $heading = identity(#[inline(always)] || heading(vector * V::LEN));
                        take(vector * V::LEN, $rule);
                    }
                }),)*
            }
        };
    }
    rules! { x, heading;
        Function::Exp => [exp(x); 3],
        Function::Log => { let r = x.recip(); [x.map(libm::log), r, -r * r] },
        Function::Sqrt => power_from(x.sqrt(), 0.5, x.recip()),
        Function::Reciprocal => { let r = x.recip(); power_from(r, -1.0, r) },
        Function::Power(p) => power(x, p),
        Function::Sin => { let (sin, cos) = sin_cos(x); [sin, cos, -sin] },
        Function::Cos => { let (sin, cos) = sin_cos(x); [cos, -sin, -cos] },
        Function::Tan => { let t = x.map(libm::tan); let d = t * t + 1.0; [t, d, t * d * 2.0] },
        Function::Asin => inverse_root(x.map(libm::asin), (one - x) * (one + x), -x, 1.0),
        Function::Acos => inverse_root(x.map(libm::acos), (one - x) * (one + x), -x, -1.0),
        Function::Atan => { let d = (x * x + 1.0).recip(); [x.map(libm::atan), d, x * d * d * -2.0] },
        Function::Sinh => { let sinh = x.map(libm::sinh); [sinh, x.map(libm::cosh), sinh] },
        Function::Cosh => { let cosh = x.map(libm::cosh); [cosh, x.map(libm::sinh), cosh] },
        Function::Tanh => tanh(x),
        Function::Asinh => inverse_root(x.map(libm::asinh), x * x + 1.0, x, 1.0),
        Function::Acosh => inverse_root(x.map(libm::acosh), (x - 1.0) * (x + 1.0), x, 1.0),
        Function::Atanh => { let d = ((one - x) * (one + x)).recip(); [x.map(libm::atanh), d, x * d * d * 2.0] },
        Function::Erf => { let e = exp(-x * x); let d = e * FRAC_2_SQRT_PI; [erf(x, e), d, x * d * -2.0] },
        Function::Sigmoid => sigmoid(x),
        Function::Softplus => softplus(x),
        Function::Softsign => { let r = (x.abs() + 1.0).recip(); [x * r, r * r, (r * r * r * 2.0).copysign(-x)] },
        Function::Silu => gated(x, sigmoid(x)),
        Function::Mish => { let inner = softplus(x); gated(x, compose(tanh(inner[0]), inner)) },
        Function::Gelu => gated(x, normal_distribution(x)),
        Function::GeluTanh => gelu_tanh(x),
        Function::Elu(alpha) => { let (e, m) = exp_and_expm1(zero.min(x)); rectified(x, heading, [m * alpha, e * alpha, e * alpha]) },
        Function::Relu => rectified(x, heading, [zero.max(x), zero, zero]),
        Function::LeakyRelu(slope) => rectified(x, heading, [x * slope, zero + slope, zero]),
        Function::Abs => [x.abs(), sign(side(x, heading)), zero],
        Function::Clip(low, high) => clip(x, heading, low, high),
        Function::HardSwish => { let [gate, d, _] = clip(x / 6.0 + 0.5, heading, 0.0, 1.0); gated(x, [gate, d / 6.0, zero]) },
        Function::Sign => [sign(side(x, heading)), zero, zero],
        Function::Floor => [x.floor(), zero, zero],
        Function::Round => [x.round(), zero, zero],
    }
}

#[inline(always)]
fn tanh<V: Lanes>(x: V) -> Taylor<V> {
    let (e, e_minus_1) = exp_and_expm1(x.abs() * -2.0);
    let r = (e + 1.0).recip();
    let (value, slope) = ((e_minus_1 * r).copysign(x), (e * 4.0) * (r * r));
    [value, slope, value * -2.0 * slope]
}

#[inline(always)]
fn sigmoid<V: Lanes>(x: V) -> Taylor<V> {
    let (e, e_minus_1) = exp_and_expm1(-x.abs());
    let r = (e + 1.0).recip();
    let slope = e * r * r;
    [V::select(x.lt(x.splat(0.0)), e * r, r), slope, (e_minus_1 * r * slope).copysign(-x)]
}

#[inline(always)]
fn softplus<V: Lanes>(x: V) -> Taylor<V> {
    let [slope, bend, _] = sigmoid(x);
    [x.splat(0.0).max(x) + log1p_of_fraction(exp_and_expm1(-x.abs()).0), slope, bend]
}

/// Φ, the distribution function of the standard normal.
#[inline(always)]
fn normal_distribution<V: Lanes>(x: V) -> Taylor<V> {
    let gaussian = exp(x * x * -0.5);
    let tail = erfc_of_positive(x.abs() * FRAC_1_SQRT_2, gaussian) * 0.5;
    let density = gaussian * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
    [V::select(x.lt(x.splat(0.0)), tail, -tail + 1.0), density, -x * density]
}

/// x·(1 + tanh u) / 2 = x·sigmoid 2u, with u = √(2/π)·(x + 0.044715x³).
#[inline(always)]
fn gelu_tanh<V: Lanes>(x: V) -> Taylor<V> {
    const LINEAR: f64 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    const CUBIC: f64 = 0.044715 * LINEAR;
    let inner = [x * (x * x * CUBIC + LINEAR), x * x * (3.0 * CUBIC) + LINEAR, x * (6.0 * CUBIC)];
    gated(x, compose(sigmoid(inner[0]), inner))
}

#[inline(always)]
fn power<V: Lanes>(x: V, p: f64) -> Taylor<V> {
    let (zero, whole) = (x.splat(0.0), p == (p as i8).into());
    if p == 0.0 {
        [zero + 1.0, zero, zero]
    } else if p == 1.0 {
        [x, zero + 1.0, zero]
    } else if p == -0.5 {
        let root = x.sqrt().recip();
        power_from(root, p, root * root)
    } else if whole && p > 0.0 {
        // Built up from xᵖ⁻², so that nothing is divided by x = 0.
        let lowest = whole_power(x, p as u32 - 2);
        [lowest * x * x, lowest * x * p, lowest * (p * (p - 1.0))]
    } else if whole {
        power_from(whole_power(x.recip(), -p as u32), p, x.recip())
    } else {
        [
            x.map(|x| libm::pow(x, p)),
            x.map(|x| p * libm::pow(x, p - 1.0)),
            x.map(|x| p * (p - 1.0) * libm::pow(x, p - 2.0)),
        ]
    }
}

#[inline(always)]
fn whole_power<V: Lanes>(x: V, exponent: u32) -> V {
    let mut product = x.splat(1.0);
    for _ in 0..exponent {
        product = product * x;
    }
    product
}

/// xᵖ, from its value and 1/x.
#[inline(always)]
fn power_from<V: Lanes>(value: V, p: f64, reciprocal: V) -> Taylor<V> {
    let slope = value * reciprocal * p;
    [value, slope, slope * reciprocal * (p - 1.0)]
}

/// A function whose derivative is sign / √u, from its value, u and u′/2.
#[inline(always)]
fn inverse_root<V: Lanes>(value: V, u: V, half_slope: V, sign: f64) -> Taylor<V> {
    let slope = u.sqrt().recip() * sign;
    [value, slope, -slope * half_slope / u]
}

/// x above zero, and `below` elsewhere.
#[inline(always)]
fn rectified<V: Lanes>(x: V, heading: impl Fn() -> V, below: Taylor<V>) -> Taylor<V> {
    let zero = x.splat(0.0);
    let above = zero.lt(side(x, heading));
    [
        V::select(above, x, below[0]),
        V::select(above, zero + 1.0, below[1]),
        V::select(above, zero, below[2]),
    ]
}

#[inline(always)]
fn clip<V: Lanes>(x: V, heading: impl Fn() -> V + Copy, low: f64, high: f64) -> Taylor<V> {
    let (zero, low, high) = (x.splat(0.0), x.splat(low), x.splat(high));
    let inside = zero.lt(side(x - low, heading)) & side(x - high, heading).lt(zero);
    [high.min(low.max(x)), V::select(inside, zero + 1.0, zero), zero]
}

#[inline(always)]
fn sign<V: Lanes>(x: V) -> V {
    V::select(x.splat(0.0).lt(x.abs()), x.splat(1.0).copysign(x), x)
}

/// x·gate(x)
#[inline(always)]
fn gated<V: Lanes>(x: V, [gate, slope, bend]: Taylor<V>) -> Taylor<V> {
    [x * gate, x.mul_add(slope, gate), x.mul_add(bend, slope + slope)]
}

/// outer(inner(x)), by the chain rule.
#[inline(always)]
fn compose<V: Lanes>(outer: Taylor<V>, inner: Taylor<V>) -> Taylor<V> {
    [outer[0], outer[1] * inner[1], outer[2] * inner[1] * inner[1] + outer[1] * inner[2]]
}
