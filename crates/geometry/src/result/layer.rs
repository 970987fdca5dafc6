//! One layer's fields.

use std::collections::BTreeMap;

use ndarray::{ArrayD, ArrayViewD, CowArray, IxDyn};
use pullback_graph::Precision;
use serde::{Deserialize, Serialize};

use super::Numbers;
use crate::measure::METRIC_TOLERANCE;
use crate::{Ambient, Error, Field, Pipeline, Result, Status, ensure};

/// A product of this many principal stretches underflows only if one is zero for all purposes.
const FEW_FACTORS: usize = 8;

/// The geometry of one layer at every point.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layer {
    pub(crate) name: String,
    pub(crate) units: usize,
    pub(crate) kinked: bool,
    pub(crate) dtype: Precision,
    pub(crate) ambient: Ambient,
    #[serde(default)]
    pub(crate) reading: Option<String>,
    pub(crate) scale: Option<Vec<f64>>,
    /// ∫K dA, if curvature is averaged. The windows' own areas are not kept.
    #[serde(default)]
    pub(crate) averaged_total: Option<f64>,
    /// For a fit on a grid: the 95% intervals of ∫dA and of ∫K dA.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) area_interval: Option<(f64, f64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) total_curvature_interval: Option<(f64, f64)>,
    pub(crate) resolution: Option<Resolution>,
    /// The axes of the points, and the number of coordinates.
    #[serde(skip)]
    pub(crate) shape: Vec<usize>,
    #[serde(skip)]
    pub(crate) dimension: usize,
    /// The fields that are not derived, in row-major order.
    #[serde(skip)]
    pub(crate) fields: BTreeMap<Field, Numbers>,
    /// For a fit: the lower ends of a field's intervals, then the upper ends.
    #[serde(skip)]
    pub(crate) intervals: BTreeMap<Field, Numbers>,
    #[serde(skip)]
    pub(crate) status: Vec<u8>,
}

/// Whether the grid is fine enough for a layer, and what to try if it is not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    /// A finer grid, if the layer changes too fast between the points of this one.
    pub try_grid: Option<Vec<usize>>,
    /// The scale to use with that grid or with this one, if sampling error swamps the windows.
    pub try_scale: Option<Vec<f64>>,
    /// A smoothing to try in place of those, if windows or jumps defeat the exact geometry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub try_smoothing: Option<Vec<f64>>,
    /// Whether the layer is unresolved, and no grid or scale in reach would change that.
    #[serde(default)]
    pub out_of_reach: bool,
}

impl Resolution {
    /// Whether nothing needs to change.
    pub fn is_resolved(&self) -> bool {
        *self == Self::default()
    }

    /// What to try, such as "try grid 512×256", if anything.
    pub fn advice(&self) -> Option<String> {
        let grid = self
            .try_grid
            .as_ref()
            .map(|grid| format!("grid {}", one_or_each(grid, usize::to_string)));
        let rounded = |width: &f64| format!("{width:.1e}").parse().unwrap_or(*width).to_string();
        let [scale, smoothing] = [("scale", &self.try_scale), ("smoothing", &self.try_smoothing)]
            .map(|(name, widths)| {
                Some(format!("{name} {}", one_or_each(widths.as_ref()?, rounded)))
            });
        let exact = Vec::from_iter(grid.into_iter().chain(scale)).join(" with ");
        let lost = "no grid or scale in reach resolves it";
        Some(match smoothing {
            None if self.out_of_reach => lost.into(),
            None if exact.is_empty() => return None,
            None => format!("try {exact}"),
            Some(smoothing) if self.out_of_reach => format!("{lost}; try {smoothing}"),
            Some(smoothing) if exact.is_empty() => format!("try {smoothing}"),
            Some(smoothing) if self.try_grid.is_none() => format!("try scale or {smoothing}"),
            Some(smoothing) => format!("try {smoothing}, or {exact}"),
        })
    }
}

/// Entries for each coordinate as in 64×128, or one if they read the same.
pub(crate) fn one_or_each<T>(entries: &[T], text: impl Fn(&T) -> String) -> String {
    let mut texts = Vec::from_iter(entries.iter().map(text));
    if texts.iter().all(|text| *text == texts[0]) {
        texts.truncate(1);
    }
    texts.join("×")
}

impl Layer {
    /// One of a pipeline's layers over k coordinates, with no numbers in it yet.
    pub(crate) fn outline(pipeline: &Pipeline, n: usize, shape: &[usize], k: usize) -> Self {
        let node = &pipeline.graph[pipeline.taps[n]];
        Self {
            name: pipeline.names[n].clone(),
            units: node.size(),
            kinked: node.kinked,
            dtype: node.precision,
            ambient: pipeline.ambients[n],
            reading: pipeline.readings[n].clone(),
            scale: None,
            averaged_total: None,
            area_interval: None,
            total_curvature_interval: None,
            resolution: None,
            shape: shape.to_vec(),
            dimension: k,
            fields: BTreeMap::new(),
            intervals: BTreeMap::new(),
            status: Vec::new(),
        }
    }

    /// A copy with room for some fields at so many points, all of which the caller must set.
    pub(crate) fn with_room(&self, fields: &[Field], points: usize) -> Result<Self> {
        let room = |&field: &Field| {
            Ok((field, Numbers::to_overwrite(points * field.width(self.dimension))?))
        };
        let fields = fields.iter().map(room).collect::<Result<_>>()?;
        Ok(Self { fields, status: pullback_cpu::zeros(points)?, ..self.clone() })
    }

    /// A copy of what a file's manifest says of it.
    pub(crate) fn without_arrays(&self) -> Self {
        Self {
            name: self.name.clone(),
            reading: self.reading.clone(),
            scale: self.scale.clone(),
            resolution: self.resolution.clone(),
            shape: Vec::new(),
            fields: BTreeMap::new(),
            intervals: BTreeMap::new(),
            status: Vec::new(),
            ..*self
        }
    }

    /// The name that it was measured under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of its units.
    pub fn units(&self) -> usize {
        self.units
    }

    /// Whether a first derivative jumps upstream of it, somewhere on the manifold.
    pub fn is_kinked(&self) -> bool {
        self.kinked
    }

    /// The metric of the space that it lives in.
    pub fn ambient(&self) -> Ambient {
        self.ambient
    }

    /// Under the Fisher metric: what it was found to hold, such as "logits of 10 classes".
    pub fn reading(&self) -> Option<&str> {
        self.reading.as_deref()
    }

    /// The width, along each coordinate, of the window that its curvature is averaged under.
    /// `None` means that it is pointwise.
    pub fn scale(&self) -> Option<&[f64]> {
        self.scale.as_deref()
    }

    /// Whether the grid resolves it. `None` if it was not measured on a grid.
    pub fn resolution(&self) -> Option<&Resolution> {
        self.resolution.as_ref()
    }

    /// The [`Status`] code of each point.
    pub fn status(&self) -> ArrayViewD<'_, u8> {
        ArrayViewD::from_shape(&self.shape[..], &self.status)
            .expect("there is a status for each point")
    }

    /// The status of one point, counted in row-major order.
    pub fn status_at(&self, point: usize) -> Status {
        Status::ALL[usize::from(self.status[point])]
    }

    /// Whether the metric of a blurred layer is swamped by its error at a point. It has a value still.
    pub fn is_swamped_at(&self, point: usize) -> bool {
        self.fields.get(&Field::MetricError).is_some_and(|errors| errors[point] > METRIC_TOLERANCE)
    }

    /// The share of the points on the manifold that have a status.
    pub fn share(&self, status: Status) -> f64 {
        match status {
            Status::Outside => 0.0,
            _ => self.count(status) as f64 / self.points_inside() as f64,
        }
    }

    /// The number of the points that are on the manifold.
    pub fn points_inside(&self) -> usize {
        self.status.len() - self.count(Status::Outside)
    }

    fn count(&self, status: Status) -> usize {
        self.status.iter().filter(|&&code| code == status as u8).count()
    }

    /// The fields that were measured, and can be read.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        let is_measured = |field| self.fields.contains_key(&source(field));
        Field::ALL.into_iter().filter(move |&field| {
            is_measured(field) && (field != Field::VolumeElement || self.volumes_are_in_range())
        })
    }

    /// √det g at each point. Its logarithm is summed where there are many principal stretches,
    /// since the product of the larger ones could overflow.
    pub(crate) fn volumes(&self) -> impl Iterator<Item = f64> {
        let points = self.fields[&Field::Stretches].chunks_exact(self.dimension);
        points.map(|stretches| match stretches.len() {
            ..=FEW_FACTORS => stretches.iter().product(),
            _ => log_volume(stretches).exp(),
        })
    }

    /// Whether float64 can hold √det g. The product of a hundred ordinary numbers may leave its range.
    pub(crate) fn volumes_are_in_range(&self) -> bool {
        let is_lost = |log: f64| log.is_finite() && !log.exp().is_normal();
        let points = self.fields[&Field::Stretches].chunks_exact(self.dimension);
        self.dimension <= FEW_FACTORS || !points.map(log_volume).any(is_lost)
    }

    /// The 95% interval of one of a fit's fields, with its two ends on the first axis.
    pub fn interval(&self, field: Field) -> Result<ArrayViewD<'_, f64>> {
        let help = "a fit with a bootstrap has intervals for all of its fields but curvature_error";
        let ends = self
            .intervals
            .get(&field)
            .ok_or_else(|| Error::invalid(format!("the field {field} has no interval"), help))?;
        let shape = [&[2], &self.shape[..], &vec![self.dimension; field.rank()]].concat();
        Ok(ArrayViewD::from_shape(shape, ends).expect("an interval fills its shape"))
    }

    /// One component of a field at some of the points, counted in row-major order.
    pub fn component(&self, field: Field, indices: &[usize], points: &[usize]) -> Result<Vec<f64>> {
        let (k, values) = (self.dimension, self.field(field)?);
        let values = values.as_slice().expect("fields are in row-major order");
        let offset = indices.iter().fold(0, |at, i| at * k + i);
        Ok(points.iter().map(|point| values[point * field.width(k) + offset]).collect())
    }

    /// One field, with the axes of the points first.
    pub fn field(&self, field: Field) -> Result<CowArray<'_, f64, IxDyn>> {
        let values = self.fields.get(&source(field)).ok_or_else(|| {
            let help = match field {
                Field::Prediction | Field::Confidence => {
                    "only a layer under the Fisher metric has it, if it holds one distribution, as \"output[-1]\" may".into()
                }
                Field::Norm | Field::Christoffel | Field::Ricci | Field::Riemann => {
                    format!("measure with {:?} among the fields", field.name())
                }
                Field::MetricError => "only a result with smoothing has it".into(),
                _ => "measure with curvature on".into(),
            };
            Error::invalid(format!("the field {field} was not measured"), help)
        })?;
        let name = &self.name;
        ensure!(
            field != Field::VolumeElement || self.volumes_are_in_range(),
            "the volume element of the layer {name:?} is too small or too large for float64",
            "sum the logarithms of its stretches, which gives the logarithm of the volume element"
        );
        let k = self.dimension;
        let shape = [self.shape.clone(), vec![k; field.rank()]].concat();
        let points = values.chunks_exact(source(field).width(k));
        let derived = match field {
            Field::Trace => points.map(|metric| metric.iter().step_by(k + 1).sum()).collect(),
            Field::VolumeElement => self.volumes().collect(),
            Field::ScalarCurvature => {
                values.iter().map(|mean| mean * (k * (k - 1)) as f64).collect()
            }
            _ => {
                return Ok(ArrayViewD::from_shape(shape, values)
                    .expect("a field fills its shape")
                    .into());
            }
        };
        Ok(ArrayD::from_shape_vec(shape, derived).expect("a field fills its shape").into())
    }
}

/// log √det g, from the principal stretches at a point.
pub(crate) fn log_volume(stretches: &[f64]) -> f64 {
    stretches.iter().map(|stretch| stretch.ln()).sum()
}

/// The stored field that a field is, or is derived from.
fn source(field: Field) -> Field {
    match field {
        Field::Trace => Field::Metric,
        Field::VolumeElement => Field::Stretches,
        Field::ScalarCurvature => Field::Curvature,
        stored => stored,
    }
}
