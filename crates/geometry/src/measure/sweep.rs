//! The one pass over the points that fills every layer's fields.

use pullback_jet::{Workspace, apart, with_lanes};

use super::assembly::Task;
use super::record::Slots;
use super::{Assembly, Measurement};
use crate::point::{Doubles, Limits, PointGeometry, SecondForm};
use crate::{Coordinate, Queue, Result, Workers};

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
        let stage = if left < done.len() { "resuming" } else { "measuring" };
        let operations = measurement.operations_per_point
            * self.points.len().min(left * measurement.task) as f64;
        let mut missing = self.tasks(0).zip(done).filter(|(_, done)| !done);
        let tasks =
            (0..left).map(move |_| missing.next().expect("the missing tasks were counted").0);
        workers.run(stage, operations, tasks, |queue| {
            let workspace = measurement.compiled.program.workspace()?.stopping_on(queue.stop);
            with_lanes!(f64, zero => measurement.drain(zero, workspace, queue, finished))
        })?;
        self.done.fill(true);
        Ok(())
    }
}

impl Measurement {
    #[inline(always)]
    fn drain<V: Doubles>(
        &self,
        zero: V,
        mut workspace: Workspace,
        queue: Queue<Task>,
        finished: Finished,
    ) -> Result<()> {
        let (streams, block, coordinates) =
            (self.streams, self.compiled.program.block(), &self.outline.manifold.coordinates);
        let lengths: Vec<_> = coordinates.iter().map(Coordinate::length).collect();
        let (mut point, mut inputs, mut components) =
            (PointGeometry::new(zero, streams, &lengths), Vec::new(), Vec::new());
        for mut task in queue {
            for first in task.points.clone().step_by(block) {
                let points = block.min(task.points.end - first);
                inputs.resize(points * streams.coordinates, 0.0);
                self.outline.sampling.write(coordinates, first, &mut inputs);
                workspace.start(&inputs);
                for _ in 0..task.parts.len() {
                    // The taps end early only if the job is given up.
                    let Some((layer, jets)) = workspace.next_tap() else { return Ok(()) };
                    let (part, limits) =
                        (&mut task.parts[layer], Limits::of(&jets).signed(self.is_signed));
                    for offset in (0..points).step_by(V::LEN) {
                        let slots = Slots {
                            first: first + offset - task.points.start,
                            count: V::LEN.min(points - offset),
                        };
                        apart!(zero => point.compute(zero, streams, &jets, offset, limits));
                        apart!(zero => part.record(streams, &mut point, &mut components, slots));
                        if let Some(probes) = part.probes {
                            let second = SecondForm { frame: &point.frame, k: streams.coordinates };
                            probes.record(second, first + offset, slots.count);
                        }
                    }
                }
            }
            finished(&task)?;
        }
        Ok(())
    }
}
