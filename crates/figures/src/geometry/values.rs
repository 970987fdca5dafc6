//! The numbers of one panel, with their rounding noise taken out.

use std::collections::BTreeMap;

use pullback_geometry::{Field, Geometry, Layer, Status};

use super::doubt;
use super::quantity::{Component, Quantity};
use super::range::quantile;
use crate::Result;

/// A pointwise curvature within this many of its errors is zero. An average must be within one.
const ERRORS: f64 = 4.0;
/// The relative error of a layer's derivatives, in units of the last place.
const NOISE: f64 = 64.0;

/// Why a number is missing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Marked(Status),
    /// A fit's estimate of the squared mean curvature is negative, at a point that is not marked.
    Noise,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Marked(status) => status.name(),
            Self::Noise => "noise",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Marked(status) => status.explanation(),
            Self::Noise => "the bend is too slight to tell from the noise of the responses",
        }
    }
}

pub(crate) struct Values<'a> {
    pub layer: &'a Layer,
    /// One for each point of the section; NaN where it is marked.
    pub numbers: Vec<f64>,
    /// Their common value, if they differ by rounding alone.
    pub constant: Option<f64>,
    /// The relative difference that rounding can explain.
    pub tolerance: f64,
    /// Why numbers are missing, with the share of the points for each reason.
    pub marked: Vec<(Reason, f64)>,
    /// For a fit: each number's 95% interval, and whether noise could have made it.
    pub intervals: Option<Vec<[f64; 2]>>,
    pub doubtful: Vec<bool>,
}

impl<'a> Values<'a> {
    pub fn new(
        geometry: &Geometry,
        layer: &'a Layer,
        component: &Component,
        points: &[usize],
    ) -> Result<Self> {
        pullback_geometry::check_interrupt()?;
        let reader = Reader { geometry, layer, points };
        let mut numbers = measured(geometry, layer, component, points)?;
        // Weights are mostly stored in float32, so even float64 has its noise in the seventh digit.
        let tolerance = (8.0 * NOISE * geometry.dtype().epsilon()).max(1e-6);
        let constant = flatten(&mut numbers, &reader.noise(component)?, tolerance);
        let marked = reader.reasons(component.field(), &numbers);
        let intervals = doubt::intervals(layer, component, points);
        let doubtful = doubt::doubtful(layer, component, &numbers, intervals.as_deref());
        Ok(Self { layer, marked, numbers, constant, tolerance, intervals, doubtful })
    }

    /// The numbers that are not in doubt. They alone set a range.
    pub fn sure(&self) -> impl Iterator<Item = f64> {
        let pairs = self.numbers.iter().zip(&self.doubtful);
        pairs.filter(|&(number, doubtful)| !doubtful && !number.is_nan()).map(|(&number, _)| number)
    }

    /// The share of the points that are in doubt.
    pub fn doubted(&self) -> f64 {
        self.doubtful.iter().filter(|&&doubtful| doubtful).count() as f64
            / self.doubtful.len() as f64
    }

    /// Whether every point is marked.
    pub fn is_blank(&self) -> bool {
        self.numbers.iter().all(|number| number.is_nan())
    }

    pub fn reasons(&self) -> impl Iterator<Item = Reason> {
        self.marked.iter().map(|&(reason, _)| reason)
    }
}

/// A component at some points as it was measured, with NaN where it has no value.
pub(crate) fn measured(
    geometry: &Geometry,
    layer: &Layer,
    component: &Component,
    points: &[usize],
) -> Result<Vec<f64>> {
    let reader = Reader { geometry, layer, points };
    let statuses = layer.status();
    let statuses = statuses.as_slice().expect("statuses are in row-major order");
    let numbers: Vec<f64> = match component.quantity {
        Quantity::Stretch => reader.read(Field::Trace, &[])?.into_iter().map(f64::sqrt).collect(),
        Quantity::RelativeStretch => {
            let ratios = geometry.relative_stretch(layer)?.into_raw_vec_and_offset().0;
            points.iter().map(|&point| ratios[point]).collect()
        }
        Quantity::Anisotropy => {
            let largest = reader.read(Field::Stretches, &[0])?;
            let smallest = reader.read(Field::Stretches, &[geometry.manifold().dimension() - 1])?;
            let ratios = largest.iter().zip(smallest).map(|(largest, smallest)| largest / smallest);
            let singular = points.iter().map(|&point| statuses[point] == Status::Singular as u8);
            ratios
                .zip(singular)
                .map(|(ratio, singular)| if singular { f64::NAN } else { ratio })
                .collect()
        }
        Quantity::Field(field) => reader.read(field, &component.indices)?,
    };
    // Beside a jump, the stretch of either side says nothing of how far the layer moves.
    let is_shown =
        |number: f64, point: usize| number.is_finite() && statuses[point] != Status::Jump as u8;
    let shown = |(number, &point)| if is_shown(number, point) { number } else { f64::NAN };
    Ok(numbers.into_iter().zip(points).map(shown).collect())
}

/// Sets numbers within their noise of zero to zero. If all are within their noise of one value,
/// sets them to that and returns it.
fn flatten(numbers: &mut [f64], noise: &[f64], tolerance: f64) -> Option<f64> {
    // Any number near the middle will do, so a sample is enough.
    let present = numbers.iter().copied().filter(|number| !number.is_nan());
    let mut present: Vec<_> = present.step_by(1 + numbers.len() / 4096).collect();
    if present.is_empty() {
        return None;
    }
    let constant = [0.0, quantile(&mut present, 0.5)].into_iter().find(|level| {
        let near = |(number, noise): (&f64, &f64)| {
            number.is_nan() || (number - level).abs() <= noise.max(tolerance * level.abs())
        };
        numbers.iter().zip(noise).all(near)
    });
    for (number, &noise) in numbers.iter_mut().zip(noise).filter(|(number, _)| !number.is_nan()) {
        *number = constant.unwrap_or(if number.abs() <= noise { 0.0 } else { *number });
    }
    constant
}

/// Reads a layer at the points of a section.
struct Reader<'a> {
    geometry: &'a Geometry,
    layer: &'a Layer,
    points: &'a [usize],
}

impl Reader<'_> {
    fn read(&self, field: Field, indices: &[usize]) -> Result<Vec<f64>> {
        let k = self.geometry.manifold().coordinates.len();
        let (width, offset) =
            (k.pow(indices.len() as u32), indices.iter().fold(0, |at, i| at * k + i));
        let values = self.layer.field(field)?;
        let values = values.as_slice().expect("fields are in row-major order");
        Ok(self.points.iter().map(|point| values[point * width + offset]).collect())
    }

    /// The size below which a component is rounding alone, at each point: a relative error times
    /// the size that the component's units suggest.
    fn noise(&self, component: &Component) -> Result<Vec<f64>> {
        let coordinates = &self.geometry.manifold().coordinates;
        let (k, indices) = (coordinates.len(), &component.indices[..]);
        let relative = NOISE * self.geometry.dtype().epsilon();
        let stretch = |i: usize, power: f64| (Field::Stretches, vec![i], power);
        let tangent = |i: usize, power: f64| (Field::Metric, vec![i, i], power / 2.0);
        let tangents = || indices.iter().map(|&i| tangent(i, 1.0));
        let curved = || tangents().chain([(Field::CurvatureError, Vec::new(), 1.0)]).collect();
        // Second derivatives are judged against a feature a tenth of the manifold wide.
        let bending = 10.0 * relative / coordinates.iter().map(|c| c.length()).fold(0.0, f64::max);
        let errors = if self.layer.scale().is_some() { 1.0 } else { ERRORS };
        let (factor, terms): (f64, Vec<_>) = match component.field() {
            Field::Trace | Field::CurvatureError => (0.0, Vec::new()),
            _ if component.quantity == Quantity::Anisotropy => (0.0, Vec::new()),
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
        let mut noise = vec![factor; self.points.len()];
        for (field, indices, power) in terms {
            for (noise, value) in noise.iter_mut().zip(self.read(field, &indices)?) {
                *noise *= if power == 1.0 { value } else { value.powf(power) };
            }
        }
        Ok(noise)
    }

    fn reasons(&self, field: Field, numbers: &[f64]) -> Vec<(Reason, f64)> {
        let codes = self.layer.status();
        let codes = codes.as_slice().expect("statuses are in row-major order");
        let mut counts = BTreeMap::<_, usize>::new();
        for (&point, _) in self.points.iter().zip(numbers).filter(|(_, number)| number.is_nan()) {
            let reason = match (Status::ALL[usize::from(codes[point])], field) {
                (Status::Ok, Field::MeanCurvature) => Reason::Noise,
                // A product of sound numbers, such as the volume element, can still overflow.
                (Status::Ok, _) => Reason::Marked(Status::Overflow),
                (status, _) => Reason::Marked(status),
            };
            *counts.entry(reason).or_default() += 1;
        }
        let share = |(reason, count)| (reason, count as f64 / numbers.len() as f64);
        counts.into_iter().map(share).collect()
    }
}
