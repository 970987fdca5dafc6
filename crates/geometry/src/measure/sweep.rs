//! The one pass over the points that fills every layer's fields.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::assembly::Task;
use super::examiner::Examiner;
use super::lookout::{EMPTY, Lookout};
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
        workers.run(stage, operations, tasks, |queue| {
            let (coordinates, stop) = (&outline.manifold.coordinates, queue.stop);
            let (mut examiner, mut inputs) =
                (Examiner::new(compiled, coordinates, stop)?, Vec::new());
            for mut task in queue {
                let mut stations = 0..lines.among(&task.points).start;
                for first in task.points.clone().step_by(compiled.program.block()) {
                    let points = first..task.points.end.min(first + compiled.program.block());
                    inputs.resize(points.len() * coordinates.len(), 0.0);
                    outline.sampling.write(coordinates, first, &mut inputs);
                    stations = lines.onward(stations.end, &points);
                    let mut block = Block {
                        measurement,
                        points,
                        stations: stations.clone(),
                        inputs: &inputs,
                        parts: &mut task.parts,
                    };
                    block.measure(&mut examiner);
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
    fn measure(&mut self, examiner: &mut Examiner) {
        let Measurement { compiled, outline, .. } = self.measurement;
        let (findings, coordinates) = (&compiled.findings, &outline.manifold.coordinates);
        let Examiner { workspace, reducer, suspects, .. } = examiner;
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
        workspace.start(self.inputs);
        while let Some((tap, jets)) = workspace.next_tap() {
            if let Some(n) = tap.checked_sub(self.parts.len()) {
                let (lookout, Some((from, to))) = (&compiled.lookouts[n], findings.safe_ranges[n])
                else {
                    continue;
                };
                for point in 0..points {
                    let (low, high) = lookout.widen(EMPTY, &jets, point);
                    match lookout {
                        _ if from <= low && high <= to => {}
                        Lookout::Switch(_) => switched.push(point),
                        _ => suspects[point] = 1.0,
                    }
                }
                continue;
            }
            let (part, sensitivity) = (&mut self.parts[tap], &findings.sensitivities[tap]);
            part.sketches.record(&jets, self.points.start, self.stations.clone());
            let first = self.points.start - part.first;
            let job = Job {
                jets,
                points,
                sensitivity,
                is_signed: compiled.is_signed,
                part: Some((part, first)),
                suspects,
            };
            reducer.reduce(job, &mut |point, gauges| in_doubt.push((tap, point, gauges)));
            if compiled.pipeline.graph[compiled.pipeline.taps[tap]].kinked {
                newly_kinked.extend(switched.iter().map(|&point| (tap, point)));
            }
        }

        self.judge(examiner, in_doubt);
        self.find_jumps(examiner, &newly_kinked);
        for (layer, point) in newly_kinked {
            let part = &mut self.parts[layer];
            part.status[self.points.start - part.first + point] |= SWITCHED;
        }
    }

    /// Judges the points in doubt, each given with its layer, by runs whose rounding is disturbed.
    fn judge(&mut self, examiner: &mut Examiner, mut in_doubt: Vec<(usize, usize, Gauges<f64>)>) {
        let mut runs = Vec::new();
        while !in_doubt.is_empty() {
            runs.push(examiner.gauges(self.inputs, Some(runs.len() as u64), |_, _| ()));
            in_doubt.retain(|&(layer, point, ref plain)| {
                let jittered: Vec<_> = runs.iter().map(|run| run[layer][point]).collect();
                let verdict =
                    examiner.compiled.findings.sensitivities[layer].judge(plain, &jittered);
                verdict
                    .map(|verdict| self.parts[layer].revise(self.points.start + point, verdict))
                    .is_none()
            });
        }
    }

    /// Marks the points near a jump, in the layers behind a switch that acts and may be one.
    fn find_jumps(&mut self, examiner: &mut Examiner, switched: &[(usize, usize)]) {
        let Measurement { compiled, outline, .. } = self.measurement;
        let is_known = |layer: usize| compiled.findings.may_jump[layer];
        let is_switched = |layer: &usize| {
            switched.iter().any(|at| at.0 == *layer) && compiled.jumpy_layers.contains(layer)
        };
        let layers: Vec<_> =
            (0..self.parts.len()).filter(|layer| is_known(*layer) || is_switched(layer)).collect();
        if layers.is_empty() {
            return;
        }
        let (coordinates, grid) = (&outline.manifold.coordinates, outline.sampling.grid());
        for at @ (layer, point) in examiner.jumps(self.inputs, &layers, coordinates, grid) {
            if is_known(layer) || switched.contains(&at) {
                self.parts[layer].mark(self.points.start + point, Status::Jump);
            }
        }
    }
}
