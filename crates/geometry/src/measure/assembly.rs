//! A result while its points are being filled in.

use std::ops::Range;

use pullback_graph::Streams;

use super::Measurement;
use super::lines::Sketches;
use super::record::Part;
use super::resolution::{Predictions, Probes};
use super::value_fields;
use crate::{Geometry, Layer, Result, Workers, window};

/// The layers' fields over a range of points, some of which are done.
pub struct Assembly<'m> {
    pub(super) measurement: &'m Measurement,
    pub(super) points: Range<usize>,
    layers: Vec<(Layer, Option<Probes>, Sketches<'m>)>,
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
        let sensitivities = &measurement.compiled.findings.sensitivities;
        for (outline, sensitivity) in measurement.outline.layers.iter().zip(sensitivities) {
            let own = measurement.compiled.lookouts.iter().filter_map(|x| x.field_of(layers.len()));
            let fields = Vec::from_iter(measurement.fields.iter().copied().chain(own));
            let layer = outline.with_room(&fields, points.len())?;
            let has_slopes = second_order && measurement.outline.sampling.grid().is_some();
            let probes = has_slopes.then(|| Probes::new(measurement.points(), k));
            layers.push((
                layer,
                probes,
                Sketches::new(&measurement.lines, sensitivity.value_noise()),
            ));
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
        let Measurement { streams, task, .. } = *self.measurement;
        let mut rests = Vec::new();
        for (layer, probes, sketches) in &mut self.layers {
            let (first, k) = (self.points.start, streams.coordinates);
            let mut rest = Part::of(layer, first, k, probes.as_ref(), sketches);
            rest.split_off_front(from * task);
            rests.push(rest);
        }
        let end = self.points.end;
        (self.points.start + from * task..end).step_by(task).map(move |first| {
            let points = first..end.min(first + task);
            Task {
                parts: rests.iter_mut().map(|rest| rest.split_off_front(points.len())).collect(),
                points,
            }
        })
    }

    /// Measures the points that are missing, then judges the grid and averages under windows.
    pub fn finish(mut self, workers: &mut Workers) -> Result<Geometry> {
        self.sweep(workers, &|_| Ok(()))?;
        let mut geometry = self.measurement.outline.clone();
        let (coordinates, findings) =
            (&geometry.manifold.coordinates, &self.measurement.compiled.findings);
        for (n, (mut layer, probes, sketches)) in self.layers.into_iter().enumerate() {
            geometry.mark_outside(&mut layer);
            value_fields::blank_lost_predictions(&mut layer);
            if layer.kinked {
                self.measurement.account_for_kinks(&mut layer, findings.breaks[n]);
            }
            if geometry.sampling.grid().is_some() {
                let steps = sketches.hidden_steps(&layer, coordinates);
                let predictions =
                    Predictions { layer: &layer, probes: probes.as_ref(), coordinates };
                let verdict = predictions.verdict(&steps, &findings.traces[n]);
                let for_windows = window::average_curvature(
                    &mut layer,
                    coordinates,
                    verdict.integrates,
                    workers,
                )?;
                layer.resolution =
                    Some(verdict.advice(&layer, for_windows).or_smoothing(&layer, coordinates));
            }
            geometry.layers[n] = layer;
        }
        Ok(geometry)
    }
}
