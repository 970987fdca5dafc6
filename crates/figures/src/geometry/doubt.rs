//! What a fit's intervals, or the errors of a blur, say of the numbers in a panel.

use pullback_geometry::{Field, Layer, Status};

use super::quantity::{Component, Quantity};

/// The marks that put a whole layer's metric in doubt, though it has a value.
pub(crate) const DOUBTFUL_LAYERS: [Status; 2] = [Status::Undersampled, Status::Untuned];

/// The 95% interval of a component at some points, if the layer has any.
pub(super) fn intervals(
    layer: &Layer,
    component: &Component,
    points: &[usize],
) -> Option<Vec<[f64; 2]>> {
    let ends = layer.interval(component.field()).ok()?;
    // With components, the last axis has one for each coordinate.
    let (k, count) = (*ends.shape().last()?, layer.status().len());
    let (ends, width) = (ends.to_slice()?, k.pow(component.field().rank() as u32));
    let read = |point: usize, offset: usize| {
        [0, 1].map(|end| ends[(end * count + point) * width + offset])
    };
    let offset = component.indices.iter().fold(0, |at, i| at * k + i);
    let interval = |&point: &usize| match component.quantity {
        Quantity::Stretch => {
            Some(read(point, 0).map(|end| if end < 0.0 { 0.0 } else { end.sqrt() }))
        }
        Quantity::Anisotropy => {
            let ([low, high], [least, most]) = (read(point, 0), read(point, k - 1));
            Some([(low / most).max(1.0), high / least])
        }
        Quantity::RelativeStretch | Quantity::StretchPerNorm => None,
        Quantity::Field(_) => Some(read(point, offset)),
    };
    points.iter().map(interval).collect()
}

/// Which numbers of a blurred layer are swamped by their error.
pub(super) fn swamped(layer: &Layer, component: &Component, points: &[usize]) -> Vec<bool> {
    let field = component.field();
    let is_of_metric =
        matches!(field, Field::Metric | Field::Trace | Field::VolumeElement | Field::Stretches);
    points.iter().map(|&point| is_of_metric && layer.is_swamped_at(point)).collect()
}

/// Which numbers noise could have made: those whose interval includes zero or has no end.
pub(super) fn doubtful(
    layer: &Layer,
    component: &Component,
    numbers: &[f64],
    intervals: Option<&[[f64; 2]]>,
) -> Vec<bool> {
    let all = DOUBTFUL_LAYERS.iter().any(|&status| layer.share(status) > 0.0);
    let is_doubtful = |(n, number): (usize, &f64)| {
        let unsure = |&[low, high]: &[f64; 2]| (low <= 0.0 && high >= 0.0) || high.is_infinite();
        let is_unsure = intervals.is_some_and(|intervals| unsure(&intervals[n]));
        !number.is_nan() && (is_unsure || (all && component.field() != Field::CurvatureError))
    };
    numbers.iter().enumerate().map(is_doubtful).collect()
}
