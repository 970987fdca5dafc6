//! What an ideal observer believes about the target, given coordinates with normal noise.

use std::f64::consts::{PI, SQRT_2, TAU};

use ndarray::{Array1, ArrayView2};
use pullback_geometry::Result;

use crate::Task;
use crate::recipe::check_size;
use crate::task::{Bit, check_points};

/// P(low < η < high) for a standard normal η, taken from the nearer tail to keep its digits.
fn normal_mass(low: f64, high: f64) -> f64 {
    let (low, high) = if low + high < 0.0 { (-high, -low) } else { (low, high) };
    (libm::erfc(low / SQRT_2) - libm::erfc(high / SQRT_2)) / 2.0
}

/// P(0 ≤ δ < π | c), for a uniform angle δ that is seen as c = δ + η with η ~ N(0, σ²).
pub fn circle_posterior(c: f64, sigma: f64) -> f64 {
    let c = c.rem_euclid(TAU);
    if sigma == 0.0 {
        return f64::from(c < PI);
    }
    // The first term of the Fourier series, (2/π)·exp(−σ²/2)·sin c, is lost to rounding past here.
    if sigma > 9.0 {
        return 0.5;
    }
    // Images further than nine standard deviations add nothing. The evidence P(c) is uniform.
    let turns = (9.0 * sigma / TAU).ceil() as i32 + 1;
    let starts = (-turns..=turns).map(|turn| f64::from(turn) * TAU - c);
    starts.map(|start| normal_mass(start / sigma, (start + PI) / sigma)).sum()
}

/// The probability that a bit is on, given its noisy coordinate.
fn bit_posterior(bit: &Bit, seen: f64, sigma: f64) -> f64 {
    let axis = &bit.coordinate;
    if axis.periodic {
        let radians = TAU / axis.length();
        return circle_posterior((seen - bit.boundary) * radians, sigma * radians);
    }
    let [low, boundary, high] = [axis.low, bit.boundary, axis.high].map(|x| (x - seen) / sigma);
    match normal_mass(boundary, high) / normal_mass(low, high) {
        // There is no noise, or the point lies so far past an end that it settles the matter.
        share if share.is_nan() => f64::from(bit.switch.is_on(axis.wrap(seen))),
        share => share,
    }
}

/// The probability that the target of a gate or a formula is 1, at points (one to a row) that are
/// seen through noise of this standard deviation. The prior is uniform on the whole manifold.
///
/// The bits are then independent. For XOR this is p₁(1 − p₂) + p₂(1 − p₁).
pub fn posterior(task: &Task, points: ArrayView2<f64>, noise: f64) -> Result<Array1<f64>> {
    let rule = task.rule("the posterior")?;
    check_points(points, rule.bits.len())?;
    check_size("noise", noise)?;
    let at_point = |point: ndarray::ArrayView1<f64>| {
        let on: Vec<_> =
            rule.bits.iter().zip(point).map(|(bit, &x)| bit_posterior(bit, x, noise)).collect();
        let probability = |pattern: usize| -> f64 {
            (0..).zip(&on).map(|(n, &p)| if pattern >> n & 1 == 1 { p } else { 1.0 - p }).product()
        };
        (0..1 << on.len()).filter(|&pattern| rule.target(pattern)).map(probability).sum()
    };
    Ok(points.rows().into_iter().map(at_point).collect())
}
