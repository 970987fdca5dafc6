//! The one pass over the points that fills every layer's fields.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::assembly::Task;
use super::examiner::Examiner;
use super::lookout::Lookout;
use super::record::{Part, SWITCHED};
use super::reduce::Job;
use super::{Assembly, Measurement};
use crate::point::Gauges;
use crate::{Result, Status, Workers};

/// What is done with each task once its points are there.
type Finished<'a> = &'a (dyn Fn(&Task) -> Result<()> + Sync);

impl Assembly<'_> {
    /// Measures the points of every task that is not done.
    pub(super) fn sweep(&mut self, workers: &mut Workers, finished: Finished) -> Result<()> {
        let (measurement, done) = (self.measurement, self.done.clone());
        let left = done.iter().filter(|&&done| !done).count();
        if left == 0 {
            return Ok(());
        }
        let Measurement { compiled, outline, lines, .. } = measurement;
        let stage = if left < done.len() { "resuming" } else { "measuring" };
        let operations =
            compiled.operations_per_point * self.points.len().min(left * measurement.task) as f64;
        let mut missing = self.tasks(0).zip(done).filter(|(_, done)| !done);
        let tasks =
            (0..left).map(move |_| missing.next().expect("the missing tasks were counted").0);
        let is_checked = false.into();
        workers.run(stage, operations, tasks, |queue| {
            let (coordinates, stop) = (&outline.manifold.coordinates, queue.stop);
            let (mut examiner, mut inputs) =
                (Examiner::new(compiled, coordinates, stop, &is_checked)?, Vec::new());
            for mut task in queue {
                let mut stations = 0..lines.among(&task.points).start;
                for first in task.points.clone().step_by(compiled.engine.block()) {
                    let points = first..task.points.end.min(first + compiled.engine.block());
                    inputs.resize(points.len() * coordinates.len(), 0.0);
                    outline.sampling.write(coordinates, first, &mut inputs);
                    stations = lines.onward(stations.end, &points);
                    if inputs.chunks(coordinates.len()).all(|at| outline.manifold.excludes(at)) {
                        continue;
                    }
                    let mut block = Block {
                        measurement,
                        points,
                        stations: stations.clone(),
                        inputs: &inputs,
                        parts: &mut task.parts,
                    };
                    block.measure(&mut examiner)?;
                }
                // The taps end early if the job is given up.
                if stop.load(Relaxed) {
                    break;
                }
                finished(&task)?;
            }
            Ok(())
        })?;
        self.done.fill(true);
        Ok(())
    }
}

/// The points that are evaluated together.
struct Block<'a, 'p> {
    measurement: &'a Measurement,
    points: Range<usize>,
    stations: Range<usize>,
    inputs: &'a [f64],
    parts: &'a mut [Part<'p>],
}

impl Block<'_, '_> {
    fn measure(&mut self, examiner: &mut Examiner) -> Result<()> {
        let Measurement { compiled, outline, .. } = self.measurement;
        let (findings, coordinates) = (&compiled.findings, &outline.manifold.coordinates);
        examiner.start(self.inputs, None, &|lookout| findings.safe_ranges[lookout].is_some())?;
        let Examiner { bench, reducer, suspects, .. } = examiner;
        suspects.fill(0.0);
        if outline.sampling.grid().is_none() && !compiled.is_signed {
            // The trial says nothing of points beyond the ends.
            for (suspect, point) in suspects.iter_mut().zip(self.inputs.chunks(coordinates.len())) {
                let mut places = coordinates.iter().zip(point);
                *suspect =
                    f64::from(places.any(|(c, x)| !c.periodic && !(c.low..=c.high).contains(x)));
            }
        }

        let points = self.points.len();
        let (mut in_doubt, mut switched) = (Vec::new(), Vec::new());
        let mut newly_kinked = Vec::new();
        while let Some((layer, ref tap)) = bench.next_tap() {
            if let Some(n) = layer.checked_sub(self.parts.len()) {
                let (lookout, Some((from, to))) = (&compiled.lookouts[n], findings.safe_ranges[n])
                else {
                    continue;
                };
                for (point, (low, high)) in lookout.ranges(tap, points).into_iter().enumerate() {
                    match lookout {
                        &Lookout::Field { layer, field, .. } => {
                            let value = if low.is_finite() { low } else { f64::NAN };
                            self.parts[layer]
                                .fill(self.points.start + point, value, |own| own == field)
                        }
                        _ if from <= low && high <= to => {}
                        Lookout::Switch(_) => switched.push(point),
                        _ => suspects[point] = 1.0,
                    }
                }
                continue;
            }
            let (part, sensitivity) = (&mut self.parts[layer], &findings.sensitivities[layer]);
            part.sketches.record(tap, self.points.start, self.stations.clone());
            let first = self.points.start - part.first;
            let job = Job {
                tap,
                points,
                sensitivity,
                is_signed: compiled.is_signed,
                part: Some((part, first)),
                suspects,
            };
            reducer.reduce(job, &mut |point, gauges| in_doubt.push((layer, point, gauges)));
            if compiled.pipeline.graph[compiled.pipeline.taps[layer]].kinked {
                newly_kinked.extend(switched.iter().map(|&point| (layer, point)));
            }
        }

        self.judge(examiner, in_doubt)?;
        self.find_jumps(examiner, &newly_kinked)?;
        for (layer, point) in newly_kinked {
            let part = &mut self.parts[layer];
            part.status[self.points.start - part.first + point] |= SWITCHED;
        }
        Ok(())
    }

    /// Judges the points in doubt, each given with its layer, by runs whose rounding is disturbed.
    fn judge(
        &mut self,
        examiner: &mut Examiner,
        in_doubt: Vec<(usize, usize, Gauges<f64>)>,
    ) -> Result<()> {
        let mut open = Vec::from_iter(in_doubt.into_iter().map(|doubt| (doubt, Vec::new())));
        while let Some((_, runs)) = open.first() {
            let mut points = Vec::from_iter(open.iter().map(|((_, point, _), _)| *point));
            points.sort();
            points.dedup();
            let k = self.measurement.streams.coordinates;
            let inputs = Vec::from_iter(
                points.iter().flat_map(|point| &self.inputs[point * k..][..k]).copied(),
            );
            let run = examiner.gauges(&inputs, Some(runs.len() as u64), |_, _| ())?;
            open.retain_mut(|((layer, point, plain), jittered)| {
                jittered.push(run[*layer][points.partition_point(|other| other < point)]);
                let verdict =
                    examiner.compiled.findings.sensitivities[*layer].judge(plain, jittered);
                verdict
                    .map(|verdict| self.parts[*layer].revise(self.points.start + *point, verdict))
                    .is_none()
            });
        }
        Ok(())
    }

    /// Marks the points near a jump, in the layers behind a switch that acts and may be one.
    fn find_jumps(&mut self, examiner: &mut Examiner, switched: &[(usize, usize)]) -> Result<()> {
        let Measurement { compiled, outline, .. } = self.measurement;
        let is_known = |layer: usize| compiled.findings.may_jump[layer];
        let is_switched = |layer: &usize| {
            compiled.jumpy_layers.contains(layer) && switched.iter().any(|at| at.0 == *layer)
        };
        let layers: Vec<_> =
            (0..self.parts.len()).filter(|layer| is_known(*layer) || is_switched(layer)).collect();
        if layers.is_empty() {
            return Ok(());
        }
        let switched = HashSet::<_>::from_iter(switched);
        let (coordinates, grid) = (&outline.manifold.coordinates, outline.sampling.grid());
        for at @ (layer, point) in examiner.jumps(self.inputs, &layers, coordinates, grid)? {
            if is_known(layer) || switched.contains(&at) {
                self.parts[layer].mark(self.points.start + point, Status::Jump);
            }
        }
        Ok(())
    }
}
