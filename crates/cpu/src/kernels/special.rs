//! Vector forms of the elementary functions, accurate to a few units in the last place.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, LOG2_E};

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
            sin_cos() -> (Self, Self);
            logistic() -> [Self; 3];
            softplus() -> Self;
            erf_given(gaussian) -> Self;
            erfc_given(gaussian) -> Self;
        }
    };
    ($($name:ident($($argument:ident)?) -> $result:ty;)+) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)?) -> $result {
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

/// eˣ as (s, q) with eˣ = s(1 + q), where s is a power of two and |q| < 0.42. x must not overflow.
#[inline(always)]
fn exp_parts<V: Lanes>(x: V) -> (V, V) {
    const LN_2_HIGH: f64 = 0.693145751953125;
    const LN_2_LOW: f64 = 1.4286068203094173e-6;
    // The Chebyshev interpolants of (eʳ − 1 − r) / r² for |r| ≤ ln 2 / 2.
    const SINGLE: &[f64] = &[0.5, 0.16666577, 0.0416665547, 0.00836317307, 0.00139261761];
    #[rustfmt::skip]
    const DOUBLE: &[f64] = &[
        0.5000000000000001, 0.16666666666666669, 0.041666666666624164, 0.008333333333330065,
        0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-5, 2.7557268480310024e-6,
        2.7620075879983367e-7, 2.5100375832561234e-8,
    ];
    let bias = by_precision::<V, f64>(127.0, 1023.0);
    // At this end the exponent's bits are those of zero.
    let x = x.splat(-bias * LN_2).max(x);
    // Adding 1.5·2^mantissa rounds x / ln 2 to a whole n, and leaves n + bias in the low bits.
    let rounder = (3_u64 << (V::Scalar::PRECISION.mantissa_bits() - 1)) as f64 + bias;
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

/// log(1 + x) for 0 ≤ x ≤ 1, as 2 atanh(x / (2 + x)).
#[inline(always)]
fn log1p_of_fraction<V: Lanes>(x: V) -> V {
    let z = x / (x + 2.0);
    z * polynomial(z * z, &series!(n => 2.0 / (2 * n + 1) as f64)[..by_precision::<V, _>(7, 16)])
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

    let far = x.splat(limit).lt(x.abs());
    if V::any(far) {
        return (
            V::select(far, x.map(libm::sin), near.0),
            V::select(far, x.map(libm::cos), near.1),
        );
    }
    near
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
