//! Fields, and what is worked out from them to be drawn or averaged.

use super::{Field, Geometry, Layer, Status};
use crate::{Error, Result};

/// Something that a layer has at each point. It parses from `"stretch"`, `"relative_stretch"`,
/// `"stretch_per_norm"`, `"anisotropy"` or the name of a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    /// √tr g, the root of the summed squares of the principal stretches.
    Stretch,
    /// The stretch per unit of distance in the layer `"input"`.
    RelativeStretch,
    /// The stretch divided by the layer's [norm](Field::Norm), which compares layers of any size.
    StretchPerNorm,
    /// The largest principal stretch divided by the smallest.
    Anisotropy,
    /// A field of the result.
    Field(Field),
}

impl Quantity {
    /// The name that it parses from.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stretch => "stretch",
            Self::RelativeStretch => "relative_stretch",
            Self::StretchPerNorm => "stretch_per_norm",
            Self::Anisotropy => "anisotropy",
            Self::Field(field) => field.name(),
        }
    }

    /// The number of its axes of length k.
    pub fn rank(self) -> usize {
        if let Self::Field(field) = self { field.rank() } else { 0 }
    }

    /// The field that it is read from.
    pub fn field(self) -> Field {
        match self {
            Self::Stretch | Self::RelativeStretch | Self::StretchPerNorm => Field::Trace,
            Self::Anisotropy => Field::Stretches,
            Self::Field(field) => field,
        }
    }
}

impl From<Field> for Quantity {
    fn from(field: Field) -> Self {
        Self::Field(field)
    }
}

impl std::str::FromStr for Quantity {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let derived =
            [Self::Stretch, Self::RelativeStretch, Self::StretchPerNorm, Self::Anisotropy];
        if let Some(&quantity) = derived.iter().find(|own| own.name() == name.replace('-', "_")) {
            return Ok(quantity);
        }
        name.parse().map(Self::Field).map_err(|_: Error| {
            let known = derived.map(Self::name).into_iter().chain(Field::ALL.map(Field::name));
            Error::unknown("a layer", "field", name, known)
        })
    }
}

impl Geometry {
    /// One [component](Layer::component) of a quantity at some points, with NaN where it has no value.
    pub fn quantity(
        &self,
        layer: &Layer,
        quantity: Quantity,
        indices: &[usize],
        points: &[usize],
    ) -> Result<Vec<f64>> {
        let read = |field, indices: &[usize]| layer.component(field, indices, points);
        let numbers: Vec<f64> = match quantity {
            Quantity::Stretch => read(Field::Trace, &[])?.into_iter().map(f64::sqrt).collect(),
            Quantity::RelativeStretch => {
                let ratios = self.relative_stretch(layer)?.into_raw_vec_and_offset().0;
                points.iter().map(|&point| ratios[point]).collect()
            }
            Quantity::StretchPerNorm => {
                let pairs = read(Field::Trace, &[])?.into_iter().zip(read(Field::Norm, &[])?);
                pairs.map(|(trace, norm)| trace.sqrt() / norm).collect()
            }
            Quantity::Anisotropy => {
                let largest = read(Field::Stretches, &[0])?;
                let smallest = read(Field::Stretches, &[self.manifold().dimension() - 1])?;
                let ratios =
                    largest.iter().zip(smallest).map(|(largest, smallest)| largest / smallest);
                let singular =
                    points.iter().map(|&point| layer.status_at(point) == Status::Singular);
                ratios
                    .zip(singular)
                    .map(|(ratio, singular)| if singular { f64::NAN } else { ratio })
                    .collect()
            }
            Quantity::Field(field) => read(field, indices)?,
        };
        // Beside a jump, the stretch of either side says nothing of how far the layer moves.
        let is_shown = |number: f64, point: usize| {
            number.is_finite() && layer.status_at(point) != Status::Jump
        };
        let shown = |(number, &point)| if is_shown(number, point) { number } else { f64::NAN };
        Ok(numbers.into_iter().zip(points).map(shown).collect())
    }
}
