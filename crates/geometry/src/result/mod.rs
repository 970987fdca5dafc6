//! The result of a measurement.

mod amend;
mod field;
mod layer;
mod numbers;
mod quantity;
mod relative;
mod rounding;
mod summary;
mod table;

use std::sync::Arc;

pub use field::{Field, Status};
pub(crate) use layer::log_volume;
pub use layer::{Layer, Resolution};
use ndarray::ArrayD;
pub(crate) use numbers::Numbers;
use pullback_graph::Precision;
pub use quantity::Quantity;
pub use summary::Summary;
pub(crate) use table::{number, percent};

use crate::{Error, ManifoldInfo, Result, Sampling};

/// The geometry of some layers over a manifold. It displays as a table of their summaries.
#[derive(Debug, Clone)]
pub struct Geometry {
    pub(crate) model: Option<String>,
    pub(crate) manifold: ManifoldInfo,
    /// Shared with the measurement, since given points may be millions.
    pub(crate) sampling: Arc<Sampling>,
    pub(crate) dtype: Precision,
    pub(crate) device: Option<String>,
    pub(crate) requested_scale: Option<Vec<f64>>,
    pub(crate) smoothing: Option<Vec<f64>>,
    pub(crate) layers: Vec<Layer>,
}

impl Geometry {
    /// The model's name, if there was a model.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// The manifold.
    pub fn manifold(&self) -> &ManifoldInfo {
        &self.manifold
    }

    /// The grid, with a count for each coordinate, or the points.
    pub fn sampling(&self) -> &Sampling {
        &self.sampling
    }

    /// The coordinates of the points, with shape (…, k).
    pub fn points(&self) -> ArrayD<f64> {
        self.sampling.points(&self.manifold.coordinates)
    }

    /// The type that the model was computed in.
    pub fn dtype(&self) -> Precision {
        self.dtype
    }

    /// Where the model ran: the name of a [`Device`](crate::Device), or `"cpu"` for our own kernels.
    pub fn device(&self) -> &str {
        self.device.as_deref().unwrap_or("cpu")
    }

    /// The width, along each coordinate, of the Gaussian that the layers were blurred with.
    pub fn smoothing(&self) -> Option<&[f64]> {
        self.smoothing.as_deref()
    }

    /// That width as in "0.1" or "0.1×0.025".
    pub fn smoothing_in_words(&self) -> Option<String> {
        let rounded = |width: &f64| format!("{width:.2e}").parse().unwrap_or(*width).to_string();
        Some(layer::one_or_each(self.smoothing()?, rounded))
    }

    /// The layers, in network order.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// A layer's place in [`layers`](Self::layers). Without a model, the input is also the output.
    pub fn position(&self, name: &str) -> Result<usize> {
        let named = self.layers.iter().position(|layer| layer.name == name);
        let alias = (self.model.is_none() && ["input", "output"].contains(&name)).then_some(0);
        named.or(alias).ok_or_else(|| {
            Error::unknown("the result", "layer", name, self.layers.iter().map(Layer::name))
        })
    }

    /// The last layer that has a [prediction](Field::Prediction).
    pub fn predictor(&self) -> Option<&Layer> {
        self.layers.iter().rfind(|layer| layer.fields.contains_key(&Field::Prediction))
    }

    /// A layer by name.
    pub fn layer(&self, name: &str) -> Result<&Layer> {
        Ok(&self.layers[self.position(name)?])
    }
}
