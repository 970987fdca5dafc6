//! The one pass over all points that fills every layer's fields.

use pullback_jet::{Program, Streams, Workspace, apart, with_lanes};

use super::record::{Part, Slots};
use super::resolution::Probes;
use crate::point::{Doubles, Limits, PointGeometry, SecondForm};
use crate::{Coordinate, Layer, Queue, Result, Sampling, Workers};

/// The operations that the geometry takes for each stream of a layer at one point, roughly.
const GEOMETRY_OPERATIONS: f64 = 100.0;
/// The operations in one task: enough to hide the queue, few enough to balance the threads.
const TASK_OPERATIONS: f64 = 3e6;

pub(super) struct Sweep<'a> {
    pub program: &'a Program,
    pub streams: Streams,
    pub coordinates: &'a [Coordinate],
    pub sampling: &'a Sampling,
    /// The multiply-adds of one stream at one point.
    pub multiply_adds: f64,
}

/// A run of points: its first, and its part of each layer.
type Task<'a> = (usize, Vec<Part<'a>>);

impl Sweep<'_> {
    /// Fills the layers. Each comes with its probes, and with whether to mark it as kinked.
    pub fn run(
        &self,
        layers: &mut [Layer],
        plans: &[(Option<Probes>, bool)],
        workers: &mut Workers,
    ) -> Result<()> {
        let (k, count, block) =
            (self.streams.coordinates, self.sampling.count(), self.program.block());
        let per_point = (self.multiply_adds + GEOMETRY_OPERATIONS * layers.len() as f64)
            * self.streams.count() as f64;
        let run = ((TASK_OPERATIONS / per_point) as usize).max(1).next_multiple_of(block);
        let mut chunks: Vec<_> = (layers.iter_mut())
            .map(|layer| {
                let fields = layer
                    .fields
                    .iter_mut()
                    .map(|(&field, values)| (field, values.chunks_mut(run * field.width(k))));
                (fields.collect::<Vec<_>>(), layer.status.chunks_mut(run))
            })
            .collect();
        let tasks = (0..count).step_by(run).map(|first| {
            let parts =
                chunks.iter_mut().zip(plans).map(|((fields, status), (probes, kinked))| Part {
                    fields: fields
                        .iter_mut()
                        .filter_map(|(field, chunks)| Some((*field, chunks.next()?)))
                        .collect(),
                    status: status.next().unwrap_or_default(),
                    kinked: *kinked,
                    probes: probes.as_ref(),
                });
            (first, parts.collect())
        });
        workers.run("measuring", per_point * count as f64, tasks, |queue| {
            let workspace = self.program.workspace()?.stopping_on(queue.stop);
            with_lanes!(f64, zero => self.drain(zero, workspace, queue));
            Ok(())
        })
    }

    #[inline(always)]
    fn drain<V: Doubles>(&self, zero: V, mut workspace: Workspace, queue: Queue<Task>) {
        let (streams, block) = (self.streams, self.program.block());
        let lengths: Vec<_> = self.coordinates.iter().map(Coordinate::length).collect();
        let (mut point, mut inputs) = (PointGeometry::new(zero, streams, &lengths), Vec::new());
        let mut components = Vec::new();
        for (first, mut parts) in queue {
            let len = parts[0].status.len();
            for start in (0..len).step_by(block) {
                let points = block.min(len - start);
                inputs.resize(points * streams.coordinates, 0.0);
                self.sampling.write(self.coordinates, first + start, &mut inputs);
                workspace.start(&inputs);
                while let Some((layer, jets)) = workspace.next_tap() {
                    let (part, limits) = (&mut parts[layer], Limits::of(&jets));
                    for offset in (0..points).step_by(V::LEN) {
                        let slots =
                            Slots { first: start + offset, count: V::LEN.min(points - offset) };
                        apart!(zero => point.compute(zero, streams, &jets, offset, limits));
                        apart!(zero => part.record(streams, &mut point, &mut components, slots));
                        if let Some(probes) = part.probes {
                            let second = SecondForm { frame: &point.frame, k: streams.coordinates };
                            probes.record(second, first + slots.first, slots.count);
                        }
                    }
                }
            }
        }
    }
}
