//! What of a stored field is rounding alone. The curvature's own error was measured, and the other
//! fields keep none, so theirs follows from their units.

use super::{Field, Geometry, Layer};
use crate::Result;

/// A pointwise curvature within this many of its errors is zero. An average must be within one.
const ERRORS: f64 = 4.0;
/// The relative error of a layer's derivatives, in units of the last place.
const NOISE: f64 = 64.0;
/// The least relative error of derivatives that come from a filter.
const FILTERED: f64 = 1e-7;

impl Geometry {
    /// The relative difference between two values of a field that rounding can explain. Weights
    /// are mostly stored in float32, so even float64 has its noise in the seventh digit.
    pub fn tolerance(&self) -> f64 {
        (8.0 * NOISE * self.dtype.epsilon()).max(1e-6)
    }

    /// The size below which a [component](Layer::component) cannot be told from zero.
    pub fn rounding(
        &self,
        layer: &Layer,
        field: Field,
        indices: &[usize],
        points: &[usize],
    ) -> Result<Vec<f64>> {
        let floor = if self.smoothing.is_some() { FILTERED } else { 0.0 };
        let (k, relative) = (layer.dimension, floor.max(NOISE * self.dtype.epsilon()));
        let stretch = |i: usize, power: f64| (Field::Stretches, vec![i], power);
        let tangents = || indices.iter().map(|&i| (Field::Metric, vec![i, i], 0.5));
        let curved = || tangents().chain([(Field::CurvatureError, Vec::new(), 1.0)]).collect();
        // Second derivatives are judged against a feature a tenth of the manifold wide.
        let width = self.manifold.coordinates.iter().map(|c| c.length()).fold(0.0, f64::max);
        let bending = 10.0 * relative / width;
        let errors = if layer.scale.is_some() || self.smoothing.is_some() { 1.0 } else { ERRORS };
        let (factor, terms): (f64, Vec<_>) = match field {
            Field::Trace
            | Field::CurvatureError
            | Field::MetricError
            | Field::Norm
            | Field::Prediction
            | Field::Confidence => (0.0, Vec::new()),
            Field::Metric => (relative, tangents().collect()),
            Field::Stretches => (relative, vec![stretch(0, 1.0)]),
            Field::VolumeElement => {
                (relative, (0..k).map(|i| stretch(i.saturating_sub(1), 1.0)).collect())
            }
            Field::Curvature | Field::Riemann => (errors, curved()),
            Field::Ricci => (errors * (k - 1) as f64, curved()),
            Field::ScalarCurvature => (errors * (k * (k - 1)) as f64, curved()),
            Field::MeanCurvature => (bending, vec![stretch(k - 1, -1.0)]),
            Field::Christoffel => (bending, Vec::new()),
        };
        let mut noise = vec![factor; points.len()];
        for (field, indices, power) in terms {
            for (noise, value) in noise.iter_mut().zip(layer.component(field, &indices, points)?) {
                *noise *= if power == 1.0 { value } else { value.powf(power) };
            }
        }
        Ok(noise)
    }
}
