//! A stand-in for the Hessian of a polyline's energy: that of a string under a constant metric.

use nalgebra::DMatrix;
use ndarray::{Array2, ArrayView2};
use pullback_geometry::Result;

use crate::chart::Chart;
use crate::passes::Tracer;

/// A layer with more units is folded into this many sums with random signs, which keep its metric
/// to within a few percent.
const MOST_UNITS: usize = 4096;
/// The metric changes along a path, so its diagonal grows by this share of itself, and by this share
/// of the diagonal's mean.
const OWN_RIDGE: f64 = 0.2;
const COMMON_RIDGE: f64 = 1e-3;

pub(super) struct Stiffness {
    inverse_metric: Array2<f64>,
}

impl Stiffness {
    /// From the metric at the middle of a line, which takes one tangent for each coordinate.
    pub fn midway(tracer: &mut Tracer, chart: Chart, line: &[f64]) -> Result<Self> {
        let (k, sums) = (chart.dimension(), tracer.passes.units.min(MOST_UNITS));
        let mut states = Vec::new();
        for (j, coordinate) in chart.0.iter().enumerate() {
            states.extend((0..k).map(|i| line[i].midpoint(line[k + i])));
            states.extend((0..k).map(|i| if i == j { coordinate.length() } else { 0.0 }));
        }
        let (mut jacobian, mut column) = (Array2::<f64>::zeros((k, sums)), 0);
        tracer.tangents(&states, |_, tangent| {
            for (unit, &slope) in tangent.iter().enumerate().filter(|(_, slope)| slope.is_finite())
            {
                let hash = (unit as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                let is_odd = (hash ^ hash >> 29).count_ones() % 2 == 1;
                jacobian[(column, unit % sums)] += if is_odd { -slope } else { slope };
            }
            column += 1;
        })?;
        let mut metric = DMatrix::from_iterator(k, k, jacobian.dot(&jacobian.t()));
        let ridge = COMMON_RIDGE * metric.trace() / k as f64;
        (0..k).for_each(|i| metric[(i, i)] += OWN_RIDGE * metric[(i, i)] + ridge);
        // Where the layer is flat, the chart's own metric has to do.
        let inverse = metric.cholesky().map_or_else(|| DMatrix::identity(k, k), |x| x.inverse());
        let entry =
            |(i, j): (usize, usize)| inverse[(i, j)] * (chart.0[i].length() * chart.0[j].length());
        Ok(Self { inverse_metric: Array2::from_shape_fn((k, k), entry) })
    }

    /// The moves of the inner nodes that balance some forces: g(2xₙ − xₙ₋₁ − xₙ₊₁) = fₙ.
    pub fn solve(&self, forces: &[f64]) -> Vec<f64> {
        let k = self.inverse_metric.nrows();
        let count = forces.len() / k;
        let forces = ArrayView2::from_shape((count, k), forces).expect("each node has a force");
        let mut moves = Vec::from_iter(forces.dot(&self.inverse_metric));
        // The second differences have the pivots (n + 2)/(n + 1).
        let inverse_pivot = |n: usize| (n + 1) as f64 / (n + 2) as f64;
        for n in 1..count {
            (0..k).for_each(|i| moves[n * k + i] += inverse_pivot(n - 1) * moves[(n - 1) * k + i]);
        }
        for n in (0..count).rev() {
            for at in n * k..(n + 1) * k {
                moves[at] = (moves[at] + moves.get(at + k).unwrap_or(&0.0)) * inverse_pivot(n);
            }
        }
        moves
    }
}
