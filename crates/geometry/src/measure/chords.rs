//! Comparing a layer's values with its slopes, to find a step between two points.
//! Only sketches of them are compared.

use crate::engine::Tap;
use crate::engine::sketch::SUMS;

/// The share of a chord that slopes may leave unexplained, as they do at an inflection.
const SLACK: f64 = 0.05;
/// How many times their noise two values must differ by.
const NOISES: f64 = 16.0;

/// The sketch of a layer's value at a point, and then that of its slope along one coordinate.
pub(super) type Sketch = [[f64; SUMS]; 2];

pub(super) fn sketch(tap: &Tap, point: usize, axis: usize) -> Sketch {
    [0, 1 + axis].map(|stream| tap.sketch(stream, point))
}

/// The straight line between the values at two points.
pub(super) struct Chord {
    pub length: f64,
    /// What the slopes at its ends make of its length.
    pub expected: f64,
    /// By how much it misses that, beyond what a kink or a bend between the points could explain.
    pub unexplained: f64,
}

impl Chord {
    /// The points are `step` apart, and the values have this relative `noise`.
    pub fn between([from, leaving]: Sketch, [to, arriving]: Sketch, step: f64, noise: f64) -> Self {
        let norm =
            |entry: &dyn Fn(usize) -> f64| (0..SUMS).map(|n| entry(n).powi(2)).sum::<f64>().sqrt();
        let travel = |n: usize| step * (leaving[n] + arriving[n]) / 2.0;
        let (miss, expected) = (norm(&|n| to[n] - from[n] - travel(n)), norm(&travel));
        let turn = step / 2.0 * norm(&|n| arriving[n] - leaving[n]);
        let allowed =
            turn + SLACK * expected + NOISES * noise * norm(&|n| from[n].abs() + to[n].abs());
        // NaN, where the network fails, comes to 0.
        let known = |size: f64| if size.is_finite() { size.max(0.0) } else { 0.0 };
        Self {
            length: known(norm(&|n| to[n] - from[n])),
            expected: known(expected),
            unexplained: known(miss - allowed),
        }
    }
}
