//! Each [`Function`] with its first two derivatives, stated once.
//!
//! The derivatives keep their relative accuracy in the tails. tanh′ is 4e⁻²ˣ / (1 + e⁻²ˣ)², not
//! 1 − tanh², because saturated units still decide the shape of a layer.

use std::convert::identity;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::Number;
use super::ties::side;
use crate::Function;

/// f, f′ and f″.
pub type Taylor<N> = [N; 3];

/// Code that is compiled once for the rule of each function, so that the choice among them stands
/// outside its loop, and derivatives that it does not use are not computed.
pub trait RuleUser<N> {
    /// What the code gives.
    type Output;
    /// `rule` takes x, and the place at which to ask for its heading.
    fn run(self, rule: impl Fn(N, usize) -> Taylor<N> + Copy) -> Self::Output;
}

/// f, f′ and f″ at x. At a kink they are those on the side that `heading` gives.
pub fn taylor<N: Number>(function: Function, x: N, heading: impl Fn() -> N + Copy) -> Taylor<N> {
    struct At<N>(N);
    impl<N> RuleUser<N> for At<N> {
        type Output = Taylor<N>;

        fn run(self, rule: impl Fn(N, usize) -> Taylor<N> + Copy) -> Taylor<N> {
            rule(self.0, 0)
        }
    }
    with_rule(function, move |_| heading(), At(x))
}

/// Hands the rule of a function to some code.
#[inline(always)]
pub fn with_rule<N: Number, User: RuleUser<N>>(
    function: Function,
    heading: impl Fn(usize) -> N + Copy,
    user: User,
) -> User::Output {
    macro_rules! rules {
        ($x:ident, $zero:ident, $one:ident, $heading:ident; $($function:pat => $rule:expr,)*) => {
            match function {
                $($function => user.run(#[inline(always)] move |$x: N, at| {
                    #[allow(unused_variables, reason = "each rule needs only some of them")]
                    let ($zero, $one, $heading) =
                        ($x.splat(0.0), $x.splat(1.0), identity(#[inline(always)] move || heading(at)));
                    $rule
                }),)*
            }
        };
    }
    rules! { x, zero, one, heading;
        Function::Exp => [x.exp(); 3],
        Function::Log => { let r = x.recip(); [x.ln(), r, -r * r] },
        Function::Sqrt => power_from(x.sqrt(), 0.5, x.recip()),
        Function::Reciprocal => { let r = x.recip(); power_from(r, -1.0, r) },
        Function::Power(p) => power(x, p),
        Function::Sin => { let (sin, cos) = x.sin_cos(); [sin, cos, -sin] },
        Function::Cos => { let (sin, cos) = x.sin_cos(); [cos, -sin, -cos] },
        Function::Tan => { let t = x.tan(); let d = t * t + 1.0; [t, d, t * d * 2.0] },
        Function::Asin => inverse_root(x.apply(Function::Asin), (one - x) * (one + x), -x, 1.0),
        Function::Acos => inverse_root(x.apply(Function::Acos), (one - x) * (one + x), -x, -1.0),
        Function::Atan => { let d = (x * x + 1.0).recip(); [x.apply(Function::Atan), d, x * d * d * -2.0] },
        Function::Sinh => { let sinh = x.apply(Function::Sinh); [sinh, x.apply(Function::Cosh), sinh] },
        Function::Cosh => { let cosh = x.apply(Function::Cosh); [cosh, x.apply(Function::Sinh), cosh] },
        Function::Tanh => tanh(x),
        Function::Asinh => inverse_root(x.apply(Function::Asinh), x * x + 1.0, x, 1.0),
        Function::Acosh => inverse_root(x.apply(Function::Acosh), (x - 1.0) * (x + 1.0), x, 1.0),
        Function::Atanh => { let d = ((one - x) * (one + x)).recip(); [x.apply(Function::Atanh), d, x * d * d * 2.0] },
        Function::Erf => { let e = (-x * x).exp(); let d = e * FRAC_2_SQRT_PI; [x.erf_given(e), d, x * d * -2.0] },
        Function::Erfc => { let e = (-x * x).exp(); let d = e * -FRAC_2_SQRT_PI; [x.erfc_given(e), d, x * d * -2.0] },
        Function::Sigmoid => sigmoid(x),
        Function::Softplus => softplus(x),
        Function::Softsign => { let r = (x.abs() + 1.0).recip(); [x * r, r * r, r * r * r * -2.0 * sign(side(x, heading))] },
        Function::Silu => gated(x, sigmoid(x)),
        Function::Mish => { let inner = softplus(x); gated(x, compose(tanh(inner[0]), inner)) },
        Function::Gelu => gated(x, normal_distribution(x)),
        Function::GeluTanh => gelu_tanh(x),
        Function::Elu(alpha) => { let (e, m) = zero.min(x).exp_and_expm1(); rectified(x, heading, [m * alpha, e * alpha, e * alpha]) },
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
fn tanh<N: Number>(x: N) -> Taylor<N> {
    let [_, quarter_slope, value] = (x * 2.0).logistic();
    let slope = quarter_slope * 4.0;
    [value, slope, value * -2.0 * slope]
}

#[inline(always)]
fn sigmoid<N: Number>(x: N) -> Taylor<N> {
    let [value, slope, excess] = x.logistic();
    [value, slope, -excess * slope]
}

#[inline(always)]
fn softplus<N: Number>(x: N) -> Taylor<N> {
    let [slope, bend, _] = sigmoid(x);
    [x.softplus(), slope, bend]
}

/// Φ, the distribution function of the standard normal.
#[inline(always)]
fn normal_distribution<N: Number>(x: N) -> Taylor<N> {
    let gaussian = (x * x * -0.5).exp();
    let density = gaussian * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
    [(x * -FRAC_1_SQRT_2).erfc_given(gaussian) * 0.5, density, -x * density]
}

/// x·(1 + tanh u) / 2 = x·sigmoid 2u, with u = √(2/π)·(x + 0.044715x³).
#[inline(always)]
fn gelu_tanh<N: Number>(x: N) -> Taylor<N> {
    const LINEAR: f64 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    const CUBIC: f64 = 0.044715 * LINEAR;
    let inner = [x * (x * x * CUBIC + LINEAR), x * x * (3.0 * CUBIC) + LINEAR, x * (6.0 * CUBIC)];
    gated(x, compose(sigmoid(inner[0]), inner))
}

#[inline(always)]
fn power<N: Number>(x: N, p: f64) -> Taylor<N> {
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
        [x.powf(p), x.powf(p - 1.0) * p, x.powf(p - 2.0) * (p * (p - 1.0))]
    }
}

#[inline(always)]
fn whole_power<N: Number>(x: N, exponent: u32) -> N {
    let mut product = x.splat(1.0);
    for _ in 0..exponent {
        product = product * x;
    }
    product
}

/// xᵖ, from its value and 1/x.
#[inline(always)]
fn power_from<N: Number>(value: N, p: f64, reciprocal: N) -> Taylor<N> {
    let slope = value * reciprocal * p;
    [value, slope, slope * reciprocal * (p - 1.0)]
}

/// A function whose derivative is sign / √u, from its value, u and u′/2.
#[inline(always)]
fn inverse_root<N: Number>(value: N, u: N, half_slope: N, sign: f64) -> Taylor<N> {
    let slope = u.sqrt().recip() * sign;
    [value, slope, -slope * half_slope / u]
}

/// x above zero, and `below` elsewhere.
#[inline(always)]
fn rectified<N: Number>(x: N, heading: impl Fn() -> N, below: Taylor<N>) -> Taylor<N> {
    let zero = x.splat(0.0);
    let above = zero.lt(side(x, heading));
    [
        N::select(above, x, below[0]),
        N::select(above, zero + 1.0, below[1]),
        N::select(above, zero, below[2]),
    ]
}

#[inline(always)]
fn clip<N: Number>(x: N, heading: impl Fn() -> N + Copy, low: f64, high: f64) -> Taylor<N> {
    let (zero, low, high) = (x.splat(0.0), x.splat(low), x.splat(high));
    let inside = zero.lt(side(x - low, heading)) & side(x - high, heading).lt(zero);
    [high.min(low.max(x)), N::select(inside, zero + 1.0, zero), zero]
}

#[inline(always)]
fn sign<N: Number>(x: N) -> N {
    N::select(x.splat(0.0).lt(x.abs()), x.splat(1.0).copysign(x), x)
}

/// x·gate(x)
#[inline(always)]
fn gated<N: Number>(x: N, [gate, slope, bend]: Taylor<N>) -> Taylor<N> {
    [x * gate, x.mul_add(slope, gate), x.mul_add(bend, slope + slope)]
}

/// outer(inner(x)), by the chain rule.
#[inline(always)]
fn compose<N: Number>(outer: Taylor<N>, inner: Taylor<N>) -> Taylor<N> {
    [outer[0], outer[1] * inner[1], outer[2] * inner[1] * inner[1] + outer[1] * inner[2]]
}
