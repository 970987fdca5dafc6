//! The numbers of one panel, with their rounding noise taken out.

use std::collections::BTreeMap;

use pullback_geometry::{Field, Geometry, Layer, Status};

use super::doubt;
use super::quantity::{Component, Quantity};
use super::range::quantile;
use crate::Result;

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
        let mut numbers = measured(geometry, layer, component, points)?;
        let noise = match component.quantity {
            Quantity::Anisotropy => vec![0.0; points.len()],
            _ => geometry.rounding(layer, component.field(), &component.indices, points)?,
        };
        let tolerance = geometry.tolerance();
        let constant = flatten(&mut numbers, &noise, tolerance);
        let marked = reasons(layer, component.field(), points, &numbers);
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
    let read = |field, indices: &[usize]| layer.component(field, indices, points);
    let numbers: Vec<f64> = match component.quantity {
        Quantity::Stretch => read(Field::Trace, &[])?.into_iter().map(f64::sqrt).collect(),
        Quantity::RelativeStretch => {
            let ratios = geometry.relative_stretch(layer)?.into_raw_vec_and_offset().0;
            points.iter().map(|&point| ratios[point]).collect()
        }
        Quantity::Anisotropy => {
            let largest = read(Field::Stretches, &[0])?;
            let smallest = read(Field::Stretches, &[geometry.manifold().dimension() - 1])?;
            let ratios = largest.iter().zip(smallest).map(|(largest, smallest)| largest / smallest);
            let singular = points.iter().map(|&point| layer.status_at(point) == Status::Singular);
            ratios
                .zip(singular)
                .map(|(ratio, singular)| if singular { f64::NAN } else { ratio })
                .collect()
        }
        Quantity::Field(field) => read(field, &component.indices)?,
    };
    // Beside a jump, the stretch of either side says nothing of how far the layer moves.
    let is_shown =
        |number: f64, point: usize| number.is_finite() && layer.status_at(point) != Status::Jump;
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

fn reasons(layer: &Layer, field: Field, points: &[usize], numbers: &[f64]) -> Vec<(Reason, f64)> {
    let mut counts = BTreeMap::<_, usize>::new();
    for (&point, _) in points.iter().zip(numbers).filter(|(_, number)| number.is_nan()) {
        let reason = match (layer.status_at(point), field) {
            (Status::Ok, Field::MeanCurvature) => Reason::Noise,
            // A product of sound numbers, such as the volume element, can still overflow.
            (Status::Ok, _) => Reason::Marked(Status::Overflow),
            (status, _) => Reason::Marked(status),
        };
        *counts.entry(reason).or_default() += 1;
    }
    let inside = numbers.len() - counts.remove(&Reason::Marked(Status::Outside)).unwrap_or(0);
    let share = |(reason, count)| (reason, count as f64 / inside as f64);
    counts.into_iter().map(share).collect()
}
