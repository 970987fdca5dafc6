//! The numbers of one panel, with their rounding noise taken out.

use std::collections::BTreeMap;

use pullback_geometry::{Field, Geometry, Layer, Mean, Resolution, Status, Survey};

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
    /// Whether the layer is blurred. Without intervals, what is in doubt is then what its error swamps.
    pub is_blurred: bool,
    /// What to try, if the grid does not resolve the layer.
    pub advice: Option<String>,
    /// For a survey: the share of the values that are missing from means which have others.
    pub left_out: f64,
    /// How many of the points are on the manifold.
    inside: usize,
}

impl<'a> Values<'a> {
    pub fn new(
        geometry: &Geometry,
        layer: &'a Layer,
        component: &Component,
        points: &[usize],
    ) -> Result<Self> {
        pullback_geometry::check_interrupt()?;
        let mut numbers = component.measured(geometry, layer, points)?;
        let noise = match component.quantity {
            Quantity::Anisotropy => vec![0.0; points.len()],
            _ => geometry.rounding(layer, component.field(), &component.indices, points)?,
        };
        let tolerance = geometry.tolerance();
        let constant = flatten(&mut numbers, &noise, tolerance);
        let marked = reasons(layer, component.field(), points, &numbers);
        let intervals = doubt::intervals(layer, component, points);
        let is_blurred = geometry.smoothing().is_some();
        let doubtful = match is_blurred {
            true => doubt::swamped(layer, component, points),
            false => doubt::doubtful(layer, component, &numbers, intervals.as_deref()),
        };
        let inside =
            points.iter().filter(|&&point| layer.status_at(point) != Status::Outside).count();
        let (advice, left_out) = (layer.resolution().and_then(Resolution::advice), 0.0);
        Ok(Self {
            layer,
            marked,
            numbers,
            constant,
            tolerance,
            intervals,
            doubtful,
            is_blurred,
            advice,
            left_out,
            inside,
        })
    }

    /// The means over the results of a survey, with their intervals. A lone result keeps its own.
    pub fn of_survey(
        survey: &'a Survey<&Geometry>,
        name: &str,
        component: &Component,
        points: &[usize],
    ) -> Result<Self> {
        let (first, results) = (survey.first(), survey.results().len());
        let own = Self::new(first, first.layer(name)?, component, points)?;
        if results == 1 {
            return Ok(own);
        }
        let read = |result: &Geometry, layer: &Layer| {
            Values::new(result, layer, component, points).map(|values| values.numbers)
        };
        let means = survey.means_of(name, read)?;
        let mut numbers = Vec::from_iter(means.iter().map(|mean| mean.value));
        let constant = flatten(&mut numbers, &vec![0.0; points.len()], own.tolerance);
        let intervals = Vec::from_iter(means.iter().map(Mean::interval));
        let mut doubtful = doubt::doubtful(own.layer, component, &numbers, Some(&intervals));
        // Where all agree exactly, as on a curvature of zero, no noise could have made the mean.
        doubtful
            .iter_mut()
            .zip(&means)
            .for_each(|(doubtful, mean)| *doubtful &= mean.standard_error != 0.0);
        let counts = means.iter().map(|mean| mean.count).filter(|&count| count > 0);
        Ok(Self {
            marked: reasons(own.layer, component.field(), points, &numbers),
            advice: survey.layers(name)?.find_map(|(_, layer)| layer.resolution()?.advice()),
            left_out: 1.0
                - Mean::from_iter(counts.map(|count| count as f64)).value / results as f64,
            intervals: Some(intervals),
            numbers,
            constant,
            doubtful,
            ..own
        })
    }

    /// The numbers of some layers, with those of one point after another.
    pub fn stacked(layers: &[Self]) -> Self {
        let share = 1.0 / layers.len() as f64;
        let mut marked = BTreeMap::new();
        for &(reason, own) in layers.iter().flat_map(|values| &values.marked) {
            *marked.entry(reason).or_insert(0.0) += own * share;
        }
        let cells = (0..layers[0].numbers.len())
            .flat_map(|n| layers.iter().map(move |values| (values.numbers[n], values.doubtful[n])));
        let (numbers, doubtful) = cells.unzip();
        Self {
            numbers,
            doubtful,
            marked: marked.into_iter().collect(),
            constant: layers[0]
                .constant
                .filter(|&x| layers.iter().all(|other| other.constant == Some(x))),
            left_out: Mean::from_iter(layers.iter().map(|values| values.left_out)).value,
            inside: layers[0].inside * layers.len(),
            intervals: None,
            advice: None,
            ..layers[0]
        }
    }

    /// The numbers that are not in doubt. They alone set a range.
    pub fn sure(&self) -> impl Iterator<Item = f64> {
        let pairs = self.numbers.iter().zip(&self.doubtful);
        pairs.filter(|&(number, doubtful)| !doubtful && !number.is_nan()).map(|(&number, _)| number)
    }

    /// The share of the points that are in doubt.
    pub fn doubted(&self) -> f64 {
        self.doubtful.iter().filter(|&&doubtful| doubtful).count() as f64 / self.inside as f64
    }

    /// Whether every point is marked.
    pub fn is_blank(&self) -> bool {
        self.numbers.iter().all(|number| number.is_nan())
    }

    pub fn reasons(&self) -> impl Iterator<Item = Reason> {
        self.marked.iter().map(|&(reason, _)| reason)
    }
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
