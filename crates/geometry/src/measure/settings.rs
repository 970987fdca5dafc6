//! What to measure.

use pullback_graph::Precision;

use crate::sampling::per_coordinate;
use crate::{Ambient, Field, Result, Sampling, ensure};

/// The most coordinates for which curvature is computed.
const MAX_CURVED_COORDINATES: usize = 8;
/// The fewest cells along each axis of a grid that curvature can be averaged on.
const FEWEST_CELLS: usize = 3;

/// What [`measure`](crate::measure()) computes, and where.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// The grid or the points.
    pub sampling: Sampling,
    /// The layers by name, or else the model's default ones.
    pub layers: Option<Vec<String>>,
    /// The type to compute the model in. The default is float64 for small networks, and for large
    /// ones the type of the weights, unless float32 loses too many digits.
    pub dtype: Option<Precision>,
    /// How the last layer is measured.
    pub ambient: Ambient,
    /// Whether to compute curvature as well as the metric.
    pub curvature: bool,
    /// The standard deviation of the Gaussian window that curvature is averaged under, in
    /// coordinate units: one number, or one for each coordinate. Zero gives pointwise values. The
    /// default is six cells for kinked layers, or more on a grid of over 128, and zero for the others.
    pub scale: Option<Vec<f64>>,
    /// The standard deviation of a Gaussian that each layer is blurred with over the manifold, in
    /// coordinate units: one number, or one for each coordinate. The geometry is then that of the
    /// blurred layer, and a grid without counts is chosen to suit. Zero is no blur.
    pub smoothing: Option<Vec<f64>>,
    /// Fields to compute on request: [`Field::Norm`], [`Field::Christoffel`], [`Field::Ricci`], [`Field::Riemann`].
    pub fields: Vec<Field>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sampling: Sampling::default(),
            layers: None,
            dtype: None,
            ambient: Ambient::Euclidean,
            curvature: true,
            scale: None,
            smoothing: None,
            fields: Vec::new(),
        }
    }
}

impl Settings {
    /// The defaults, on a grid with this count along every coordinate.
    pub fn on_grid(count: usize) -> Self {
        Self { sampling: Sampling::Grid(vec![count]), ..Self::default() }
    }

    /// The smoothing, unless there is none or it is zero.
    pub fn blur(&self) -> Option<&[f64]> {
        self.smoothing
            .as_deref()
            .filter(|widths| widths.is_empty() || widths.iter().any(|&width| width != 0.0))
    }

    /// These settings with one grid count and one scale for each of `k` coordinates.
    pub(super) fn checked(self, k: usize) -> Result<Self> {
        ensure!(
            !self.curvature || k <= MAX_CURVED_COORDINATES,
            "curvature is computed for up to {MAX_CURVED_COORDINATES} coordinates, and the manifold has {k}",
            "turn curvature off to measure the metric alone"
        );
        if let Some(field) = self.fields.iter().find(|field| field.needs_curvature()) {
            ensure!(
                self.curvature,
                "the field {field} needs second derivatives",
                "leave curvature on"
            );
        }
        let scale =
            self.scale.as_deref().map(|scale| per_coordinate("scale", scale, k)).transpose()?;
        let checked = Self { sampling: self.sampling.checked(k)?, scale, ..self };
        if let Some(scale) =
            checked.scale.as_ref().filter(|scale| scale.iter().any(|&width| width != 0.0))
        {
            ensure!(
                scale.iter().all(|width| width.is_finite() && *width > 0.0),
                "the scale {scale:?} is not a width",
                "give positive numbers, or 0 for pointwise curvature"
            );
            ensure!(
                checked.is_surface_on_grid(),
                "curvature at a scale needs two coordinates and a grid of at least {FEWEST_CELLS} cells along each",
                "leave the scale out, or set it to 0 for pointwise curvature"
            );
        }
        Ok(checked)
    }

    /// Whether curvature can be averaged over a window.
    pub(super) fn is_surface_on_grid(&self) -> bool {
        matches!(self.sampling.grid(), Some(&[u, v]) if u.min(v) >= FEWEST_CELLS)
    }

    /// The fields that each layer stores, of those that follow from its derivatives.
    pub(super) fn stored_fields(&self) -> Vec<Field> {
        let wanted = |field: &Field| match field {
            _ if field.is_derived() || field.is_of_values() => false,
            Field::MetricError => false,
            Field::Christoffel | Field::Ricci | Field::Riemann => self.fields.contains(field),
            _ => self.curvature || !field.needs_curvature(),
        };
        Field::ALL.into_iter().filter(wanted).collect()
    }
}
