//! What a row of the figure shows.

pub use pullback_geometry::Quantity;
use pullback_geometry::{Field, Geometry, Layer};

use crate::number::{subscript, superscript};
use crate::{Error, Result};

/// One number at each point: a quantity, with its indices if it has any.
pub(crate) struct Component {
    pub quantity: Quantity,
    pub indices: Vec<usize>,
    pub label: String,
}

impl Component {
    /// The components of the quantities, or of the default ones.
    pub fn all(geometry: &Geometry, quantities: &[Quantity]) -> Result<Vec<Self>> {
        let k = geometry.manifold().coordinates.len();
        let mut quantities = quantities.to_vec();
        if quantities.is_empty() {
            // A curve has no intrinsic curvature.
            let bending = if k == 1 { Field::MeanCurvature } else { Field::Curvature };
            let measured =
                geometry.layers().iter().all(|layer| layer.fields().any(|f| f == bending));
            quantities.push(Quantity::Stretch);
            quantities.extend(measured.then_some(Quantity::Field(bending)));
        }
        let mut components = Vec::new();
        for quantity in quantities {
            for indices in distinct_indices(quantity, k)? {
                components.push(Self { quantity, label: label(quantity, &indices, k), indices });
            }
        }
        Ok(components)
    }

    /// Its numbers at some points as they were measured, with NaN where it has none.
    pub fn measured(
        &self,
        geometry: &Geometry,
        layer: &Layer,
        points: &[usize],
    ) -> Result<Vec<f64>> {
        Ok(geometry.quantity(layer, self.quantity, &self.indices, points)?)
    }

    /// The field that it is read from.
    pub fn field(&self) -> Field {
        self.quantity.field()
    }

    /// Whether it is a kind of intrinsic curvature, and so averaged if its layer has a scale.
    pub fn is_intrinsic_curvature(&self) -> bool {
        matches!(
            self.field(),
            Field::Curvature | Field::ScalarCurvature | Field::Ricci | Field::Riemann
        )
    }

    pub fn is_signed(&self) -> bool {
        match self.field() {
            Field::Metric => self.indices[0] != self.indices[1],
            field => field == Field::Christoffel || self.is_intrinsic_curvature(),
        }
    }
}

/// The indices of the components that symmetry does not repeat or make zero.
fn distinct_indices(quantity: Quantity, k: usize) -> Result<Vec<Vec<usize>>> {
    let Quantity::Field(field) = quantity else { return Ok(vec![Vec::new()]) };
    let pairs = |gap: usize| (0..k).flat_map(move |i| (i + gap..k).map(move |j| [i, j]));
    Ok(match field.rank() {
        0 => vec![Vec::new()],
        1 => (0..k).map(|i| vec![i]).collect(),
        2 => pairs(0).map(Vec::from).collect(),
        3 if k <= 8 => (0..k).flat_map(|l| pairs(0).map(move |[i, j]| vec![l, i, j])).collect(),
        4 if (2..=8).contains(&k) => {
            let planes =
                pairs(1).flat_map(|a| pairs(1).filter(move |&b| a <= b).map(move |b| [a, b]));
            planes.map(|planes| planes.concat()).collect()
        }
        _ => {
            let problem = format!("the field {field} has nothing to draw with {k} coordinates");
            return Err(Error::invalid(problem, "choose another field, such as stretch"));
        }
    })
}

fn label(quantity: Quantity, indices: &[usize], k: usize) -> String {
    let field = match quantity {
        Quantity::Stretch => return "stretch √tr g".into(),
        Quantity::RelativeStretch => return "stretch relative to the input".into(),
        Quantity::StretchPerNorm => return "stretch per norm".into(),
        Quantity::Anisotropy => return format!("anisotropy σ₁/σ{}", subscript(k)),
        Quantity::Field(field) => field,
    };
    let lower = |indices: &[usize]| {
        let numbers: Vec<_> = indices.iter().map(|index| subscript(index + 1)).collect();
        numbers.join(if k > 9 { "," } else { "" })
    };
    match field {
        Field::Metric => format!("metric g{}", lower(indices)),
        Field::Trace => "trace tr g".into(),
        Field::VolumeElement => "volume element √det g".into(),
        Field::Stretches => format!("stretch σ{}", lower(indices)),
        Field::Norm => "norm |z|".into(),
        Field::Prediction => "likeliest class".into(),
        Field::Confidence => "its probability".into(),
        Field::MetricError => "error of lengths".into(),
        Field::Curvature if k > 2 => "mean sectional curvature".into(),
        Field::Curvature => "curvature K".into(),
        Field::ScalarCurvature => "scalar curvature".into(),
        Field::MeanCurvature => "mean curvature".into(),
        Field::CurvatureError => "error of K".into(),
        Field::Christoffel => {
            format!("Christoffel Γ{}{}", superscript(indices[0] + 1), lower(&indices[1..]))
        }
        Field::Ricci => format!("Ricci R{}", lower(indices)),
        Field::Riemann => format!("Riemann R{}", lower(indices)),
    }
}
