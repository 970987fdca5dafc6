//! Vector forms of the elementary functions, accurate to a few units in the last place.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, LOG2_E, SQRT_2};

use super::lanes::{Lanes, Real};
use pullback_graph::Precision;

/// The methods of [`Number`](pullback_graph::Number) that every kind of vector has in common.
macro_rules! elementary_functions {
    () => {
        #[inline(always)]
        fn splat(self, value: f64) -> Self {
            self.repeat(Real::from_f64(value))
        }

        #[inline(always)]
        fn apply(self, function: pullback_graph::Function) -> Self {
            self.map(|x| x.apply(function))
        }

        elementary_functions! {
            exp() -> Self;
            exp_and_expm1() -> (Self, Self);
            ln() -> Self;
            powf(p: f64) -> Self;
            sin_cos() -> (Self, Self);
            tan() -> Self;
            logistic() -> [Self; 3];
            softplus() -> Self;
            erf_given(gaussian: Self) -> Self;
            erfc_given(gaussian: Self) -> Self;
        }
    };
    ($($name:ident($($argument:ident: $type:ty)?) -> $result:ty;)+) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: $type)?) -> $result {
            $crate::kernels::special::$name(self $(, $argument)?)
        }
    )+};
}
pub(super) use elementary_functions;

/// One of two things, by the precision of `V`.
#[inline(always)]
fn by_precision<V: Lanes, X>(single: X, double: X) -> X {
    match V::Scalar::PRECISION {
        Precision::Float32 => single,
        Precision::Float64 => double,
    }
}

/// Σ cᵢxⁱ, as an even and an odd half that the processor can overlap.
#[inline(always)]
fn polynomial<V: Lanes>(x: V, coefficients: &[f64]) -> V {
    let (square, top) = (x * x, coefficients.len() - 1);
    let mut halves = [x.splat(coefficients[top]), x.splat(coefficients[top - 1])];
    for i in (0..top - 1).rev() {
        halves[(top - i) % 2] = halves[(top - i) % 2].mul_add(square, x.splat(coefficients[i]));
    }
    halves[1 - top % 2].mul_add(x, halves[top % 2])
}

/// The table of an expression for n = 0, 1, 2, …, worked out while compiling.
macro_rules! series {
    ($n:ident => $term:expr) => {
        const {
            let (mut table, mut $n) = ([0.0; 18], 0);
            while $n < table.len() {
                table[$n] = $term;
                $n += 1;
            }
            table
        }
    };
}

const fn factorial(n: usize) -> f64 {
    if n == 0 { 1.0 } else { n as f64 * factorial(n - 1) }
}

const fn alternating(n: usize) -> f64 {
    1.0 - 2.0 * (n % 2) as f64
}

/// log 2 in two parts. The first is short, so its whole multiples are exact.
const LN_2_HIGH: f64 = 0.693145751953125;
const LN_2_LOW: f64 = 1.4286068203094173e-6;

/// What is added to an exponent to store it.
#[inline(always)]
fn bias<V: Lanes>() -> f64 {
    by_precision::<V, f64>(127.0, 1023.0)
}

/// Adding 1.5·2^mantissa to a number rounds it to a whole one, and leaves that in the low bits.
#[inline(always)]
fn rounder<V: Lanes>() -> f64 {
    (3_u64 << (V::Scalar::PRECISION.mantissa_bits() - 1)) as f64
}

/// eˣ as (s, q) with eˣ = s(1 + q), where s is a power of two and |q| < 0.42. x must not overflow.
#[inline(always)]
fn exp_parts<V: Lanes>(x: V) -> (V, V) {
    // The Chebyshev interpolants of (eʳ − 1 − r) / r² for |r| ≤ ln 2 / 2.
    const SINGLE: &[f64] = &[0.5, 0.16666577, 0.0416665547, 0.00836317307, 0.00139261761];
    #[rustfmt::skip]
    const DOUBLE: &[f64] = &[
        0.5000000000000001, 0.16666666666666669, 0.041666666666624164, 0.008333333333330065,
        0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-5, 2.7557268480310024e-6,
        2.7620075879983367e-7, 2.5100375832561234e-8,
    ];
    // At this end the exponent's bits are those of zero.
    let x = x.splat(-bias::<V>() * LN_2).max(x);
    let rounder = rounder::<V>() + bias::<V>();
    let biased = x.mul_add(x.splat(LOG2_E), x.splat(rounder));
    let n = biased - rounder;
    let r = n.mul_add(x.splat(-LN_2_LOW), n.mul_add(x.splat(-LN_2_HIGH), x));
    let terms = by_precision::<V, _>(SINGLE, DOUBLE);
    (biased.low_bits_as_exponent(), polynomial(r, terms).mul_add(r * r, r))
}

/// eˣ. Subnormal results become zero.
#[inline(always)]
pub fn exp<V: Lanes>(x: V) -> V {
    // At this end the exponent's bits are those of infinity.
    let (scale, rest) = exp_parts(x.splat(by_precision::<V, f64>(128.0, 1024.0) * LN_2).min(x));
    scale * (rest + 1.0)
}

/// eˣ and eˣ − 1, for x ≤ 0.
#[inline(always)]
pub fn exp_and_expm1<V: Lanes>(x: V) -> (V, V) {
    let (scale, rest) = exp_parts(x);
    (scale.mul_add(rest, scale), scale.mul_add(rest, scale - 1.0))
}

/// σ(x), σ(x)σ(−x) and tanh(x/2), from one exponential.
#[inline(always)]
pub fn logistic<V: Lanes>(x: V) -> [V; 3] {
    let (e, e_minus_1) = exp_and_expm1(-x.abs());
    let r = (e + 1.0).recip();
    [V::select(x.lt(x.splat(0.0)), e * r, r), e * r * r, (e_minus_1 * r).copysign(x)]
}

#[inline(always)]
pub fn softplus<V: Lanes>(x: V) -> V {
    x.splat(0.0).max(x) + log1p_of_fraction(exp_and_expm1(-x.abs()).0)
}

/// log(1 + x) for −½ ≤ x ≤ 1, as 2 atanh(x / (2 + x)).
#[inline(always)]
fn log1p_of_fraction<V: Lanes>(x: V) -> V {
    let z = x / (x + 2.0);
    z * polynomial(z * z, &series!(n => 2.0 / (2 * n + 1) as f64)[..by_precision::<V, _>(7, 16)])
}

/// 2ⁿ, for a whole n that is in range.
#[inline(always)]
fn power_of_two<V: Lanes>(n: V) -> V {
    (n + (rounder::<V>() + bias::<V>())).low_bits_as_exponent()
}

/// The logarithm as (n, r) with log x = n log 2 + r, where n is whole and |r| ≤ log 2 / 2, and the
/// lanes for which that holds: those that are positive and far from both ends of the range.
#[inline(always)]
fn log_parts<V: Lanes>(x: V) -> (V, V, V::Mask) {
    let least = V::Scalar::PRECISION.smallest_normal();
    let is_ordinary = x.splat(least).le(x) & x.le(x.splat(0.5 / least));
    let n =
        (x * SQRT_2).exponent_as_low_bits(x.splat(rounder::<V>())) - (rounder::<V>() + bias::<V>());
    (n, log1p_of_fraction(x * power_of_two(-n) - 1.0), is_ordinary)
}

/// `vector` in the lanes where it holds, and a scalar function of x in the others, which are rare.
#[inline(always)]
fn or_scalar<V: Lanes>(holds: V::Mask, vector: V, x: V, function: impl Fn(f64) -> f64) -> V {
    if V::any(!holds) { V::select(holds, vector, x.map(function)) } else { vector }
}

#[inline(always)]
pub fn ln<V: Lanes>(x: V) -> V {
    let (n, rest, is_ordinary) = log_parts(x);
    let log = n.mul_add(x.splat(LN_2_HIGH), n.mul_add(x.splat(LN_2_LOW), rest));
    or_scalar(is_ordinary, log, x, libm::log)
}

/// xᵖ = 2ᵖⁿ·eᵖʳ. The whole part of pn stays out of the exponential, where it would cost digits.
#[inline(always)]
pub fn powf<V: Lanes>(x: V, p: f64) -> V {
    /// The error grows as about p/3 units in the last place.
    const LARGEST_POWER: f64 = 8.0;
    let (n, rest, is_ordinary) = log_parts(x);
    // The first part of p is short, so its product with n is exact.
    let high = (p * 1024.0).trunc() / 1024.0;
    let whole = (n * high).round();
    let fraction = n.mul_add(x.splat(p - high), n * high - whole);
    let (scale, excess) = exp_parts(fraction.mul_add(x.splat(LN_2), rest * p));
    let power = scale.mul_add(excess, scale) * power_of_two(whole);
    let limit = if p.abs() <= LARGEST_POWER { bias::<V>() - LARGEST_POWER } else { 0.0 };
    or_scalar(is_ordinary & whole.abs().lt(x.splat(limit)), power, x, |x| libm::pow(x, p))
}

#[inline(always)]
pub fn tan<V: Lanes>(x: V) -> V {
    let (sin, cos) = sin_cos(x);
    sin / cos
}

/// sin x and cos x.
#[inline(always)]
pub fn sin_cos<V: Lanes>(x: V) -> (V, V) {
    // π/2 in three parts. The first two are short, so their whole multiples are exact below `limit`.
    let (limit, half_pi) = by_precision::<V, _>(
        (1e3, [1.5703125, 4.837512969970703e-4, 7.549789954891882e-8]),
        (1e5, [1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21]),
    );
    let quarter_turns = (x * FRAC_2_PI).round();
    let mut r = x;
    for part in half_pi {
        r = quarter_turns.mul_add(x.splat(-part), r);
    }
    let (square, terms) = (r * r, by_precision::<V, _>(5, 8));
    let sine = polynomial(square, &series!(n => -alternating(n) / factorial(2 * n + 3))[..terms]);
    let cosine = polynomial(square, &series!(n => -alternating(n) / factorial(2 * n + 2))[..terms]);
    let (sine, cosine) = (sine.mul_add(square * r, r), cosine.mul_add(square, x.splat(1.0)));

    let half_turns = (quarter_turns * 0.5).floor();
    let even = (half_turns + half_turns).equals(quarter_turns);
    let sign = ((half_turns * 0.5).floor() * 2.0 - half_turns).mul_add(x.splat(2.0), x.splat(1.0));
    let near = (V::select(even, sine, cosine) * sign, V::select(even, cosine, -sine) * sign);

    let is_near = !x.splat(limit).lt(x.abs());
    (or_scalar(is_near, near.0, x, libm::sin), or_scalar(is_near, near.1, x, libm::cos))
}

/// erfc x for x ≥ 0, given `gaussian` = exp(−x²).
///
/// With t = 3 / (3 + x), erfc(x)·exp(x²) / t is smooth. The tables are its Chebyshev interpolants
/// in 2t − 1, up to the x at which erfc underflows.
#[inline(always)]
fn erfc_of_positive<V: Lanes>(x: V, gaussian: V) -> V {
    #[rustfmt::skip]
    const SINGLE: &[f64] = &[
        0.358002302, 0.29446482, 0.196742808, 0.103488869, 0.0398424074, 0.0089455588,
        -0.000405654812, -0.00102602781, -0.00016635708, 0.000111274841,
    ];
    #[rustfmt::skip]
    const DOUBLE: &[f64] = &[
        0.3580023023627799, 0.2944648177232946, 0.19674278570136686, 0.10348908730018448,
        0.03984258709579207, 0.0089424115416445, -0.0004041388764874841, -0.001011354002618885,
        -0.0001827698873658798, 9.225929950313979e-5, 3.5853754667530714e-5,
        -1.0132799160852593e-5, -5.823182058991016e-6, 1.5832737856489772e-6, 9.20815725155165e-7,
        -3.3320398123455664e-7, -1.3420403387303203e-7, 7.778819203933766e-8,
        1.3386854107875958e-8, -1.632095304869856e-8, 8.312587216370008e-10, 2.145509677654928e-9,
        -5.43898168914635e-10,
    ];
    let t = x.splat(3.0) / (x + 3.0);
    polynomial(t + t - 1.0, by_precision::<V, _>(SINGLE, DOUBLE)) * t * gaussian
}

/// erfc x, given `gaussian` = exp(−x²).
#[inline(always)]
pub fn erfc_given<V: Lanes>(x: V, gaussian: V) -> V {
    let tail = erfc_of_positive(x.abs(), gaussian);
    V::select(x.lt(x.splat(0.0)), -tail + 2.0, tail)
}

/// erf x, given `gaussian` = exp(−x²).
#[inline(always)]
pub fn erf_given<V: Lanes>(x: V, gaussian: V) -> V {
    let terms = series!(n => FRAC_2_SQRT_PI * alternating(n) / (factorial(n) * (2 * n + 1) as f64));
    let near_zero = x * polynomial(x * x, &terms[..by_precision::<V, _>(6, 12)]);
    let elsewhere = (-erfc_of_positive(x.abs(), gaussian) + 1.0).copysign(x);
    V::select(x.abs().lt(x.splat(0.5)), near_zero, elsewhere)
}
