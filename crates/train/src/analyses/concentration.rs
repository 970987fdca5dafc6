//! How far a layer's tr g concentrates on the boundaries between classes.
//!
//! Each number is a mean of tr g near boundaries over its mean far from them, so a layer that
//! stretches evenly scores 1.

use ndarray::{ArrayD, ArrayViewD, Axis, Zip};
use pullback_geometry::{Error, Field, Geometry, Layer, Result, Status, ensure};

use crate::Task;

/// A point is near a boundary within this share of the greatest distance from one.
const NEAR: f64 = 0.2;
/// It is far beyond this share.
const FAR: f64 = 0.5;

/// Where one layer stretches, for a gate or a formula.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BoundaryStretch {
    /// Near the boundary of one bit and far from the others', over far from all of them.
    pub input_boundaries: f64,
    /// The same, for only those boundaries at which the target changes.
    pub task_boundaries: f64,
    /// Near boundaries at which the target does not change, over near those at which it does. It
    /// is about 1 for a layer that follows the inputs and 0 for one that follows the task. For
    /// XOR, which changes at every boundary, it is NaN.
    pub inactive_over_active: f64,
}

/// The mean stretch of a layer over the chosen points, or NaN if there are none.
fn mean_stretch(layer: &Layer, chosen: impl Iterator<Item = bool>) -> Result<f64> {
    let trace = layer.field(Field::Trace)?;
    let values = trace.iter().zip(chosen).filter(|(_, chosen)| *chosen);
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), (x, _)| (sum + x, count + 1.0));
    Ok(sum / count)
}

/// Where each layer of a result stretches, relative to the boundaries of a gate or a formula.
pub fn boundary_stretch(geometry: &Geometry, task: &Task) -> Result<Vec<BoundaryStretch>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Zone {
        Far,
        Active,
        Inactive,
        Between,
    }
    let (rule, axes) = (task.rule("the stretch at boundaries")?, &geometry.manifold().coordinates);
    let kinds = rule.bits.iter().map(|bit| bit.coordinate.periodic);
    ensure!(
        kinds.eq(axes.iter().map(|axis| axis.periodic)),
        "the result was measured on other coordinates than the task's",
        "measure on the task's manifold"
    );
    let zone = |point: ndarray::ArrayView1<f64>| {
        let point: Vec<_> =
            rule.bits.iter().zip(point).map(|(bit, &x)| bit.coordinate.wrap(x)).collect();
        let depths = rule.bits.iter().zip(&point).map(|(bit, &x)| bit.depth(x)).enumerate();
        let mut not_far = depths.filter(|&(_, depth)| depth <= FAR);
        let pattern = rule.pattern(&point);
        match (not_far.next(), not_far.next()) {
            (None, _) => Zone::Far,
            (Some((bit, ..NEAR)), None) => {
                match rule.target(pattern) == rule.target(pattern ^ 1 << bit) {
                    true => Zone::Inactive,
                    false => Zone::Active,
                }
            }
            _ => Zone::Between,
        }
    };
    let zones: Vec<_> = geometry.points().rows().into_iter().map(zone).collect();
    ensure!(
        zones.contains(&Zone::Far) && zones.contains(&Zone::Active),
        "the result has no points near the task's boundaries, or none far from them",
        "measure on a finer grid"
    );
    let of_layer = |layer| {
        let mean =
            |wanted: &[Zone]| mean_stretch(layer, zones.iter().map(|zone| wanted.contains(zone)));
        let (far, active) = (mean(&[Zone::Far])?, mean(&[Zone::Active])?);
        Ok(BoundaryStretch {
            input_boundaries: mean(&[Zone::Active, Zone::Inactive])? / far,
            task_boundaries: active / far,
            inactive_over_active: mean(&[Zone::Inactive])? / active,
        })
    };
    geometry.layers().iter().map(of_layer).collect()
}

/// For each layer of a result on a grid, how far its stretch concentrates on the boundaries of any
/// labelling of that grid. Distance is along the axes, as a share of each one's length.
pub fn concentration(geometry: &Geometry, labels: ArrayViewD<i64>) -> Result<Vec<f64>> {
    concentration_on(geometry, labels.mapv(Some))
}

/// [`concentration`] on the decision boundaries of the result's own Fisher layer.
pub fn predicted_concentration(geometry: &Geometry) -> Result<Vec<f64>> {
    let layer = geometry.predictor().ok_or_else(|| {
        let help =
            "give labels, or measure with the ambient metric \"fisher\"; the last layer must hold one distribution, as \"output[-1]\" does in a language model";
        Error::invalid("the result holds no predictions", help)
    })?;
    let classes = layer.field(Field::Prediction)?;
    concentration_on(geometry, classes.mapv(|class| class.is_finite().then_some(class as i64)))
}

/// Points with no label, and those off a simplex, are neither near a boundary nor far from one.
fn concentration_on(geometry: &Geometry, mut labels: ArrayD<Option<i64>>) -> Result<Vec<f64>> {
    let grid = geometry.sampling().grid().ok_or_else(|| {
        Error::invalid("boundaries cannot be found among scattered points", "measure on a grid")
    })?;
    let given = labels.shape();
    ensure!(
        given == grid,
        "the labels have shape {given:?}, and the grid has {grid:?}",
        "give one label for each point"
    );
    labels.zip_mut_with(&geometry.layers()[0].status(), |label, &status| {
        label.take_if(|_| status == Status::Outside as u8);
    });
    let periodic: Vec<_> =
        geometry.manifold().coordinates.iter().map(|axis| axis.periodic).collect();
    let distances = boundary_distances(labels.view(), &periodic);
    let greatest = distances.fold(0.0, |most, &distance| distance.max(most));
    ensure!(greatest.is_finite(), "all points have the same label", "give two classes or more");
    let near = || distances.iter().map(|&distance| distance < NEAR * greatest);
    ensure!(
        near().any(|near| near),
        "the classes are too thin on this grid to tell near a boundary from far",
        "measure on a finer grid"
    );
    let far = || distances.iter().map(|&distance| distance > FAR * greatest);
    let ratio = |layer| Ok(mean_stretch(layer, near())? / mean_stretch(layer, far())?);
    geometry.layers().iter().map(ratio).collect()
}

/// The taxicab distance from each cell's centre to a face between cells with different labels.
fn boundary_distances(labels: ArrayViewD<Option<i64>>, periodic: &[bool]) -> ArrayD<f64> {
    let mut distances = ArrayD::from_elem(labels.shape(), f64::INFINITY);
    // The first round finds the faces, and the second spreads them along the earlier axes too.
    for (axis, &periodic) in periodic.iter().enumerate().cycle().take(2 * periodic.len()) {
        let cells = labels.len_of(Axis(axis));
        let (width, steps) = (1.0 / cells as f64, if periodic { 2 * cells } else { cells - 1 });
        let lanes = Zip::from(distances.lanes_mut(Axis(axis))).and(labels.lanes(Axis(axis)));
        lanes.for_each(|mut distance, label| {
            let forwards = (0..steps).map(|n| (n % cells, (n + 1) % cells));
            for (from, to) in forwards.clone().chain(forwards.rev().map(|(a, b)| (b, a))) {
                let is_face = label[from].zip(label[to]).is_some_and(|(a, b)| a != b);
                let by_way_of = if is_face { width / 2.0 } else { distance[from] + width };
                distance[to] = distance[to].min(by_way_of);
            }
        });
    }
    Zip::from(&distances)
        .and(labels)
        .map_collect(|&distance, label| label.map_or(f64::NAN, |_| distance))
}
