//! A layer's stretch relative to that of the input.

use nalgebra::DMatrixView;
use ndarray::ArrayD;

use crate::{Error, Field, Geometry, Layer, Result, Status};

impl Geometry {
    /// √(tr(g₀⁻¹g) / k), where g₀ is the metric of the layer `"input"`: the root mean square, over
    /// directions, of the factor by which a layer magnifies a step in input space. It does not
    /// depend on the coordinates, and is NaN where the input's metric is singular.
    pub fn relative_stretch(&self, layer: &Layer) -> Result<ArrayD<f64>> {
        let missing = |_| {
            Error::invalid("the relative stretch needs the layer \"input\"", "measure it as well")
        };
        let (input, k) = (self.layer("input").map_err(missing)?, layer.dimension);
        let [baselines, metrics] =
            [input, layer].map(|layer| layer.fields[&Field::Metric].chunks_exact(k * k));
        let ratios =
            baselines.zip(metrics).zip(&input.status).map(|((baseline, metric), &status)| {
                let [baseline, metric] =
                    [baseline, metric].map(|entries| DMatrixView::from_slice(entries, k, k));
                let factor = baseline.cholesky().filter(|_| status != Status::Singular as u8);
                factor.map_or(f64::NAN, |factor| (factor.solve(&metric).trace() / k as f64).sqrt())
            });
        Ok(ArrayD::from_shape_vec(&layer.shape[..], ratios.collect())
            .expect("each point has a ratio"))
    }
}
