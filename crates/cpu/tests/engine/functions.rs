//! Each function's value and derivatives, in the middle and in the tails.

use pullback_graph::Function::{self, *};
use pullback_graph::Precision::{self, Float32, Float64};

use crate::oracle::{Number, apply};
use crate::taylor;

/// Points between two bounds that are exact in float32 and fall on no kink.
fn between(low: f64, high: f64) -> Vec<f64> {
    (0..997).map(|i| (low + (high - low) * (i as f64 + 0.37) / 997.0) as f32 as f64).collect()
}

/// Every function, with two bounds between which it is defined.
pub fn with_domains() -> impl Iterator<Item = (Function, f64, f64)> {
    let anywhere = [
        Exp,
        Sin,
        Cos,
        Atan,
        Sinh,
        Cosh,
        Tanh,
        Asinh,
        Erf,
        Erfc,
        Sigmoid,
        Softplus,
        Softsign,
        Silu,
        Mish,
        Gelu,
        GeluTanh,
        Elu(1.3),
        Relu,
        LeakyRelu(0.1),
        Abs,
        Clip(-1.0, 2.0),
        HardSwish,
        Sign,
        Floor,
        Round,
        Reciprocal,
        Power(0.0),
        Power(1.0),
        Power(2.0),
        Power(5.0),
        Power(-3.0),
    ];
    let positive = [Log, Sqrt, Power(-0.5), Power(1.7)];
    (anywhere.map(|f| (f, -5.0, 5.0)).into_iter())
        .chain(positive.map(|f| (f, 0.01, 9.0)))
        .chain([Tan, Asin, Acos, Atanh].map(|f| (f, -0.95, 0.95)))
        .chain([(Acosh, 1.1, 9.0)])
}

#[test]
fn every_function_matches_hyper_dual_numbers() {
    for (function, low, high) in with_domains() {
        for precision in [Float32, Float64] {
            let xs = between(low, high);
            for (&x, ours) in xs.iter().zip(taylor(function, &xs, precision)) {
                let exact = apply(function, Number::new(x, 1.0, 1.0, 0.0));
                for (ours, exact) in ours.into_iter().zip([exact.re, exact.eps1, exact.eps1eps2]) {
                    let allowed = 64.0 * precision.epsilon() * (exact.abs() + 1.0);
                    assert!(
                        (ours - exact).abs() < allowed,
                        "{function:?}({x}): {ours} for {exact}"
                    );
                }
            }
        }
    }
}

/// The largest relative error of one derivative, in units of ε.
fn worst(
    function: Function,
    order: usize,
    xs: &[f64],
    precision: Precision,
    exact: fn(f64) -> f64,
) -> f64 {
    let errors = xs
        .iter()
        .zip(taylor(function, xs, precision))
        .map(|(&x, ours)| (ours[order] / exact(x) - 1.0).abs());
    errors.max_by(f64::total_cmp).unwrap() / precision.epsilon()
}

#[test]
fn vector_functions_keep_their_relative_accuracy() {
    type Exact = fn(f64) -> f64;
    for (precision, reach) in [(Float32, 40.0), (Float64, 340.0)] {
        let cases: [(Function, usize, Exact); 11] = [
            (Exp, 0, libm::exp),
            (Tanh, 0, libm::tanh),
            (Tanh, 1, |x| x.cosh().powi(-2)),
            (Tanh, 2, |x| -2.0 * x.tanh() * x.cosh().powi(-2)),
            (Sigmoid, 0, |x| 1.0 / (1.0 + (-x).exp())),
            (Sigmoid, 2, |x| -0.25 * (x / 2.0).tanh() * (x / 2.0).cosh().powi(-2)),
            (Softplus, 0, |x| x.exp().ln_1p()),
            (Elu(1.0), 0, |x| if x > 0.0 { x } else { x.exp_m1() }),
            (Erf, 0, libm::erf),
            (Sin, 0, libm::sin),
            (Cos, 0, libm::cos),
        ];
        for (function, order, exact) in cases {
            for range in [1e-9, 1.0, 6.0, reach] {
                let error = worst(function, order, &between(-range, range), precision, exact);
                assert!(error < 6.0, "{function:?}, order {order}, to {range}: {error} ε");
            }
        }
        assert!(worst(Sin, 0, &between(-1e12, 1e12), precision, libm::sin) < 2.0);
        // exp(−x²/2) magnifies the rounding of its argument by x²/2.
        let gelu = |x: f64| x * libm::erfc(-x / std::f64::consts::SQRT_2) / 2.0;
        assert!(worst(Gelu, 0, &between(-12.0, 12.0), precision, gelu) < 150.0);
    }
}

#[test]
fn logarithms_powers_and_tangents_keep_theirs_over_the_whole_range() {
    type Exact = fn(f64) -> f64;
    let cases: [(Function, usize, Exact); 5] = [
        (Log, 0, libm::log),
        (Power(0.3), 0, |x| libm::pow(x, 0.3)),
        (Power(0.75), 1, |x| 0.75 * libm::pow(x, -0.25)),
        (Power(-7.3), 0, |x| libm::pow(x, -7.3)),
        (Power(20.5), 0, |x| libm::pow(x, 20.5)),
    ];
    for (precision, reach) in [(Float32, 87.0), (Float64, 708.0)] {
        for ((function, order, exact), reach) in
            cases.into_iter().zip([1.0, 1.0, 1.0, 7.3, 20.5].map(|power| reach / power))
        {
            for range in [1e-3, 1.0, reach] {
                let single = |x: f64| if precision == Float32 { x as f32 as f64 } else { x };
                let xs = Vec::from_iter(between(-range, range).iter().map(|x| single(x.exp())));
                let error = worst(function, order, &xs, precision, exact);
                assert!(error < 6.0, "{function:?} in {precision:?}, to {range}: {error} ε");
            }
        }
        assert!(worst(Tan, 0, &between(-50.0, 50.0), precision, libm::tan) < 6.0);
        let ends = [0.0, 1e-40_f32.into(), 1.0, f64::INFINITY];
        let values = |function| {
            Vec::from_iter(taylor(function, &ends, precision).iter().map(|x| x[0] as f32))
        };
        assert_eq!(values(Log), ends.map(|x| libm::log(x) as f32));
        assert_eq!(values(Power(0.5)), ends.map(|x| x.sqrt() as f32));
        assert!([Log, Power(0.5)].iter().all(|&f| taylor(f, &[-1.0], precision)[0][0].is_nan()));
    }
}

#[test]
fn infinities_and_nan_pass_through() {
    for precision in [Float32, Float64] {
        let ends = taylor(Exp, &[f64::NEG_INFINITY, -1e4, 1e4, f64::INFINITY], precision);
        assert_eq!(ends[..2], [[0.0; 3]; 2]);
        assert_eq!([ends[2][0], ends[3][0]], [f64::INFINITY; 2]);
        for function in [Exp, Tanh, Sigmoid, Softplus, Gelu, Relu, Elu(1.0), Clip(0.0, 1.0), Sin] {
            assert!(taylor(function, &[f64::NAN], precision)[0][0].is_nan(), "{function:?}");
        }
    }
}
