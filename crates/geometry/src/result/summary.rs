//! A few numbers for each layer.

use std::f64::consts::TAU;

use crate::{Field, Geometry, Layer, Status};

/// A layer in a few numbers. Integrals need a grid, and leave out the points that have no value.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    /// ∫dA: the length, area or volume of the manifold in the layer. There is none if the layer
    /// jumps, or if rounding has eaten the metric on more than a sliver of it.
    pub area: Option<f64>,
    /// Its 95% interval, for a fit.
    pub area_interval: Option<(f64, f64)>,
    /// The smallest and the largest principal stretch anywhere.
    pub stretch: (f64, f64),
    /// With smoothing: the mean of [`Field::MetricError`] over the layer's area.
    pub metric_error: Option<f64>,
    /// ∫K dA, for a surface.
    pub total_curvature: Option<f64>,
    /// Its 95% interval, for a fit.
    pub total_curvature_interval: Option<(f64, f64)>,
    /// ∫K dA − 2πχ, for the pointwise curvature of a closed surface. It is near zero if the grid
    /// has caught all of the curvature.
    pub gauss_bonnet_residual: Option<f64>,
    /// The share of the points that are marked.
    pub marked: f64,
    /// Whether the grid resolves the layer.
    pub resolved: Option<bool>,
    /// Under the Fisher metric: what the layer was found to hold.
    pub reading: Option<String>,
}

/// The share of the points that an area may leave out, because rounding has eaten their metric.
const SLIVER: f64 = 1e-3;

impl Geometry {
    /// The summary of one of this result's layers.
    pub fn summary(&self, layer: &Layer) -> Summary {
        let (k, stretches) = (layer.dimension, &layer.fields[&Field::Stretches]);
        let lengths = self.manifold.coordinates.iter().map(|coordinate| coordinate.length());
        let cell =
            self.sampling.grid().map(|_| lengths.product::<f64>() / self.sampling.count() as f64);
        let weights = self.sampling.grid().and_then(|grid| self.manifold.cell_weights(grid));
        let volumes = || layer.volumes();
        let integral = |values: &mut dyn Iterator<Item = f64>| {
            let values =
                values.enumerate().map(|(n, x)| weights.as_ref().map_or(x, |each| x * each[n]));
            Some(values.filter(|value| value.is_finite()).reduce(|sum, value| sum + value)? * cell?)
        };
        let curvature = layer.fields.get(&Field::Curvature).filter(|_| k == 2);
        let total_curvature = match layer.scale {
            Some(_) => layer.averaged_total,
            None => curvature.and_then(|values| {
                integral(&mut volumes().zip(values.iter()).map(|(area, k)| area * k))
            }),
        };
        let jumps = layer.share(Status::Jump) > 0.0;
        let euler = self.manifold.euler_characteristic.filter(|_| layer.scale.is_none() && !jumps);
        let is_lost =
            |&(volume, &status): &(f64, &u8)| volume.is_nan() && status == Status::Rounding as u8;
        let lost = volumes().zip(&layer.status).filter(is_lost).count() as f64;
        let is_whole = !jumps && lost <= SLIVER * layer.points_inside() as f64;
        let area = integral(&mut volumes());
        let metric_error = layer.fields.get(&Field::MetricError).and_then(|errors| {
            let total = integral(&mut volumes().zip(errors.iter()).map(|(area, x)| area * x))?;
            Some(if total == 0.0 { 0.0 } else { total / area? })
        });
        Summary {
            area: area.filter(|_| is_whole && layer.volumes_are_in_range()),
            metric_error,
            stretch: stretches.iter().fold((f64::NAN, f64::NAN), |(low, high), &stretch| {
                (low.min(stretch), high.max(stretch))
            }),
            total_curvature,
            area_interval: layer.area_interval,
            total_curvature_interval: layer.total_curvature_interval,
            gauss_bonnet_residual: total_curvature
                .zip(euler)
                .map(|(total, euler)| total - TAU * f64::from(euler)),
            marked: 1.0 - layer.share(Status::Ok),
            resolved: layer.resolution.as_ref().map(|resolution| resolution.is_resolved()),
            reading: layer.reading.clone(),
        }
    }
}
