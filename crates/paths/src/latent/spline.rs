//! The curve through some nodes that is, on each segment, the cubic through the nearest four.

use crate::chart::{Chart, even_shares};

pub(super) struct Spline<'a> {
    pub chart: Chart<'a>,
    pub nodes: &'a [f64],
}

impl Spline<'_> {
    /// Appends the point and the velocity at a parameter from 0 to 1. Where the cubic would leave
    /// an interval, the curve runs along its end.
    pub fn push_state(&self, t: f64, states: &mut Vec<f64>) {
        let k = self.chart.dimension();
        let segments = self.nodes.len() / k - 1;
        let first = ((t * segments as f64) as usize).clamp(1, segments - 2) - 1;
        // Lagrange's polynomials for the knots 0 to 3.
        let [a, b, c, d] = [0, 1, 2, 3].map(|n| t * segments as f64 - (first + n) as f64);
        let factors = [([b, c, d], -6.0), ([a, c, d], 2.0), ([a, b, d], -2.0), ([a, b, c], 6.0)];
        let weights = factors.map(|([p, q, r], scale)| p * q * r / scale);
        let slopes = factors.map(|([p, q, r], scale)| (p * q + q * r + r * p) / scale);

        let start = states.len();
        states.resize(start + 2 * k, 0.0);
        for (i, coordinate) in self.chart.0.iter().enumerate() {
            let mixed =
                |by: [f64; 4]| (0..4).map(|n| by[n] * self.nodes[(first + n) * k + i]).sum();
            let free: f64 = mixed(weights);
            let held = if coordinate.periodic {
                free
            } else {
                free.clamp(coordinate.low, coordinate.high)
            };
            states[start + i] = held;
            states[start + k + i] =
                if held == free { mixed(slopes) * segments as f64 } else { 0.0 };
        }
    }

    /// A polyline along it with this many segments.
    pub fn sampled(&self, segments: usize) -> Vec<f64> {
        let mut nodes = Vec::new();
        for t in even_shares(segments) {
            self.push_state(t, &mut nodes);
            nodes.truncate(nodes.len() - self.chart.dimension());
        }
        nodes
    }
}
