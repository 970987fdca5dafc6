//! A result while its points are being filled in.

use std::ops::Range;

use pullback_jet::{Streams, zeros};

use super::Measurement;
use super::record::Part;
use super::resolution::{Probes, Trial};
use crate::result::Numbers;
use crate::{Geometry, Layer, Result, Workers, window};

/// The layers' fields over a range of points, some of which are done.
pub struct Assembly<'m> {
    pub(super) measurement: &'m Measurement,
    pub(super) points: Range<usize>,
    layers: Vec<(Layer, Option<Probes>)>,
    /// For each task in the range, whether its points are there.
    pub(super) done: Vec<bool>,
}

/// One task's share of every layer.
pub(super) struct Task<'a> {
    pub points: Range<usize>,
    pub parts: Vec<Part<'a>>,
}

impl<'m> Assembly<'m> {
    /// The range starts at a task.
    pub(super) fn new(measurement: &'m Measurement, points: Range<usize>) -> Result<Self> {
        let Streams { coordinates: k, second_order } = measurement.streams;
        let mut layers = Vec::new();
        for outline in &measurement.outline.layers {
            let fields = measurement
                .fields
                .iter()
                .map(|&field| Ok((field, Numbers::to_overwrite(points.len() * field.width(k))?)));
            let layer = Layer {
                fields: fields.collect::<Result<_>>()?,
                status: zeros(points.len())?,
                ..outline.clone()
            };
            let has_slopes = second_order && measurement.outline.sampling.grid().is_some();
            layers.push((layer, has_slopes.then(|| Probes::new(measurement.points(), k))));
        }
        Ok(Self {
            measurement,
            done: vec![false; points.len().div_ceil(measurement.task)],
            points,
            layers,
        })
    }

    /// The tasks from the one with this index on.
    pub(super) fn tasks(&mut self, from: usize) -> impl Iterator<Item = Task<'_>> + Send {
        let Measurement { ref outline, streams, task, .. } = *self.measurement;
        let mut rests = Vec::new();
        for (layer, probes) in &mut self.layers {
            let kinked = streams.second_order
                && layer.kinked
                && layer.scale.is_none()
                && outline.requested_scale.is_none();
            let fields =
                layer.fields.iter_mut().map(|(&field, values)| (field, &mut values[..])).collect();
            let mut rest =
                Part { fields, status: &mut layer.status, kinked, probes: probes.as_ref() };
            rest.split_off_front(from * task, streams.coordinates);
            rests.push(rest);
        }
        let end = self.points.end;
        (self.points.start + from * task..end).step_by(task).map(move |first| {
            let points = first..end.min(first + task);
            Task {
                parts: rests
                    .iter_mut()
                    .map(|rest| rest.split_off_front(points.len(), streams.coordinates))
                    .collect(),
                points,
            }
        })
    }

    /// Measures the points that are missing, then judges the grid and averages under windows.
    pub fn finish(mut self, workers: &mut Workers) -> Result<Geometry> {
        self.sweep(workers, &|_| Ok(()))?;
        let mut geometry = self.measurement.outline.clone();
        let coordinates = &geometry.manifold.coordinates;
        for ((mut layer, probes), place) in self.layers.into_iter().zip(&mut geometry.layers) {
            if geometry.sampling.grid().is_some() {
                let verdict =
                    Trial { layer: &layer, probes: probes.as_ref(), coordinates }.verdict();
                layer.resolution = Some(verdict.resolution);
                window::average_curvature(&mut layer, coordinates, verdict.integrates, workers)?;
            }
            *place = layer;
        }
        Ok(geometry)
    }
}
