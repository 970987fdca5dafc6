//! The ways to wind round periodic coordinates that are shortest under a constant metric.
//!
//! Where the metric is sheared, the best way can take several turns. Finding it is the closest
//! vector problem, solved by fixing one coordinate's turns after another, as a sphere decoder does.

use ndarray::Array2;
use pullback_geometry::linear::{dot, orthonormal_frame};

use crate::chart::{Chart, Vector, vector};

/// The most turns that are tried either way round a coordinate.
const MAX_TURNS: i32 = 16;
/// The partial choices that are followed up, and the whole ones that are kept.
const FOLLOWED: usize = 256;
const KEPT: usize = 4;
/// How much longer than the best a way may be and still be kept.
const RIVALRY: f64 = 1.25;

pub(crate) struct Windings<'a> {
    chart: Chart<'a>,
    /// The coordinates, the intervals last.
    order: Vec<usize>,
    /// The triangular R with RᵀR = g, in that order. Row i holds no coordinate before the i-th.
    rows: Vec<Vector>,
}

impl<'a> Windings<'a> {
    pub fn new(chart: Chart<'a>, metric: impl Fn(usize, usize) -> f64) -> Self {
        let k = chart.dimension();
        let mut order = Vec::from_iter(0..k);
        order.sort_by_key(|&i| !chart.0[i].periodic);
        // The ridge makes a turn cost something, also round a coordinate that the layer ignores.
        let ridge = |i: usize| {
            let whole: f64 = (0..k).map(|j| metric(j, j) * chart.0[j].length().powi(2)).sum();
            1e-8 * whole / chart.0[i].length().powi(2)
        };
        let metric = Array2::from_shape_fn((k, k), |(i, j)| {
            metric(order[i], order[j]) + if i == j { ridge(order[i]) } else { 0.0 }
        });
        let factor = orthonormal_frame(&metric).t().dot(&metric);
        let rows = (0..k).map(|i| vector(k, |j| if j < i { 0.0 } else { factor[(i, j)] }));
        Self { chart, rows: rows.collect(), order }
    }

    /// What to add to a step to make it shortest, and then its nearest rivals.
    pub fn turns(&self, step: &Vector) -> Vec<Vector> {
        let k = self.order.len();
        let plain = vector(k, |i| step[self.order[i]]);
        let bound = RIVALRY.powi(2) * self.rows.iter().map(|r| dot(r, &plain).powi(2)).sum::<f64>();
        let mut ways = vec![(0.0, plain)];
        for (i, row) in self.rows.iter().enumerate().rev() {
            let coordinate = &self.chart.0[self.order[i]];
            let most = if coordinate.periodic { MAX_TURNS } else { 0 };
            let turned = |(square, way): (f64, Vector)| {
                let (unturned, period) = (dot(row, &way), coordinate.length());
                let shifts = (-most..=most).map(move |turns| f64::from(turns) * period);
                let squares = shifts.map(move |x| (square + (unturned + row[i] * x).powi(2), x));
                squares.filter(|(square, _)| *square <= bound).map(move |(square, shift)| {
                    (square, vector(k, |j| if j == i { way[j] + shift } else { way[j] }))
                })
            };
            ways = ways.into_iter().flat_map(turned).collect();
            ways.sort_by(|a, b| a.0.total_cmp(&b.0));
            ways.truncate(FOLLOWED);
        }
        let rivals = ways.iter().take(KEPT).filter(|way| way.0 <= RIVALRY.powi(2) * ways[0].0);
        let turn = |(_, way): &(f64, Vector)| {
            let mut turn = Vector::default();
            (0..k).for_each(|i| turn[self.order[i]] = way[i] - plain[i]);
            turn
        };
        rivals.map(turn).collect()
    }
}
