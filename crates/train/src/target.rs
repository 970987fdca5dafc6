//! The metric that a layer is to match.

use std::path::Path;
use std::sync::Arc;

use ndarray::Array2;
use pullback_geometry::{
    Coordinate, Error, Field, Geometry, Model, Result, Sampling, Settings, Workers, ensure,
    measure_with,
};
use serde::{Deserialize, Serialize};

use crate::Task;
use crate::random::low_discrepancy;
use crate::task::Examples;

/// The points at which a model's metric is measured, once for each run.
const POINTS: usize = 1 << 14;

/// A model or a measured result, made with `into()` or [`Target::load`]. Clones share it.
///
/// Settings hold only its name, which is read as a path.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Target {
    name: String,
    #[serde(skip)]
    source: Option<Arc<Source>>,
}

#[derive(Debug)]
enum Source {
    Model(Model),
    Measured(Box<Geometry>),
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        let address = |target: &Self| target.source.as_ref().map(Arc::as_ptr);
        self.name == other.name && address(self) == address(other)
    }
}

impl From<Model> for Target {
    fn from(model: Model) -> Self {
        Self { name: model.name().into(), source: Some(Source::Model(model).into()) }
    }
}

impl From<Geometry> for Target {
    fn from(result: Geometry) -> Self {
        let name = format!("the geometry of {}", result.model().unwrap_or(&result.manifold().name));
        Self { name, source: Some(Source::Measured(result.into()).into()) }
    }
}

impl Target {
    /// Reads a result from an `.npz` file, or a model from an ONNX file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref())
    }

    fn read(path: &Path) -> Result<Self> {
        let loaded: Self = match path.extension().is_some_and(|end| end.eq_ignore_ascii_case("npz"))
        {
            true => Geometry::load(path)?.into(),
            false => Model::load(path)?.into(),
        };
        Ok(Self { name: path.display().to_string(), ..loaded })
    }

    /// Its path, or the name of its model.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Points of the task's manifold with the metric at each. `own` is the layer that is trained.
    pub(crate) fn examples(&self, task: &Task, layer: Option<&str>, own: &str) -> Result<Examples> {
        let (name, Some(source)) = (&self.name, &self.source) else {
            return Self::load(&self.name)?.examples(task, layer, own);
        };
        let Some(manifold) = task.manifold() else {
            let message = format!("matching {name} needs a manifold, and the task has none");
            return Err(Error::invalid(message, "give the points' manifold"));
        };
        let (axes, k) = (&manifold.coordinates, manifold.dimension());
        let result = match &**source {
            Source::Measured(result) => result.as_ref(),
            Source::Model(model) => {
                let points = Array2::from_shape_vec((POINTS, k), low_discrepancy(axes, POINTS));
                let settings = Settings {
                    sampling: Sampling::Points(points.expect("each point has k coordinates")),
                    layers: Some(vec![layer.unwrap_or(own).into()]),
                    curvature: false,
                    ..Settings::default()
                };
                &measure_with(Some(model), manifold, &settings, &mut Workers::new(Some(1)))?
            }
        };
        let (theirs, ours) = (ranges(&result.manifold().coordinates), ranges(axes));
        ensure!(
            theirs == ours,
            "{name} was measured over the ranges {theirs:?}, and the task's are {ours:?}",
            "measure it on the task's manifold, or on one with the same coordinates"
        );
        let layer = match (layer, result.layers(), &**source) {
            (None, [only], _) | (_, [only], Source::Model(_)) => only,
            _ => result.layer(layer.unwrap_or(own))?,
        };
        let metrics = Vec::from_iter(layer.field(Field::Metric)?.iter().copied());
        ensure!(
            metrics.iter().all(|entry| entry.is_finite()),
            "the metric of {name} holds NaN or infinity",
            "match a layer whose metric is finite"
        );
        let points = Vec::from_iter(result.points());
        Ok(Examples { labels: vec![0; points.len() / k], points, metrics })
    }
}

/// In single precision, so that a typed 6.2831853 is still 2π.
fn ranges(coordinates: &[Coordinate]) -> Vec<[f32; 2]> {
    coordinates.iter().map(|axis| [axis.low as f32, axis.high as f32]).collect()
}
