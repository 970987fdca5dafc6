//! A stream of network inputs, which are drawn and embedded for many steps at once.

use pullback_cpu::reverse::{ROW_VECTORS, Row, RowLanes};
use pullback_cpu::{Program, Real, Workspace};
use pullback_geometry::Result;
use pullback_graph::{Graph, Precision, Streams};
use rand_chacha::ChaCha8Rng;

use super::source::Source;
use crate::Task;
use crate::random::{Purpose, generator, normal};
use crate::task::Examples;

/// The samples that are drawn at once. Their inputs should stay in the cache.
const DRAWN: usize = 256;
/// The most samples that are taken at once.
const MOST_TAKEN: usize = 64;
/// Each input has room for what is left over, a new draw, and a whole block read at its end.
const PLANE: usize = DRAWN + 2 * MOST_TAKEN;

/// The program from a task's points to the network's inputs, and to any of their derivatives.
pub(super) struct Embedding {
    program: Program,
    streams: Streams,
}

impl Embedding {
    pub fn plan(task: &Task, precision: Precision, streams: Streams) -> Result<Self> {
        let mut graph = Graph::new(&[task.dimension()])?;
        let point = graph.round_to(precision, Graph::INPUT)?;
        let input = task.embed(&mut graph, point)?;
        Ok(Self { program: Program::new(&graph, &[input], streams, DRAWN)?, streams })
    }
}

pub(super) struct Samples<'a, T> {
    task: &'a Task,
    source: Source<'a>,
    embedding: Workspace<'a>,
    embedded_at_once: usize,
    streams: usize,
    noise: Option<Noise>,
    drawn: Examples,
    /// One plane for each input in each stream, one for the labels, and one for each entry of any
    /// target's metric.
    planes: Vec<T>,
    /// The part of each plane that has not been taken.
    ready: std::ops::Range<usize>,
}

struct Noise {
    on_points: f64,
    on_inputs: f64,
    generator: ChaCha8Rng,
}

/// Some samples, followed by others that are to be ignored.
pub(super) struct Block<'a, T> {
    planes: &'a [T],
    first: usize,
}

impl<T: Real> Block<'_, T> {
    /// Fills each row from one of the planes, starting with the plane `first`.
    #[inline(always)]
    pub fn load<V: RowLanes<Scalar = T>>(&self, first: usize, rows: &mut [Row<V>]) {
        for (plane, row) in (first..).zip(rows) {
            let from = &self.planes[plane * PLANE + self.first..][..ROW_VECTORS * V::LEN];
            V::numbers_mut(row).copy_from_slice(from);
        }
    }
}

impl<'a, T: Real> Samples<'a, T> {
    pub fn new(task: &'a Task, embedding: &'a Embedding, source: Source<'a>) -> Result<Self> {
        let (streams, entries) = (embedding.streams.count(), source.metric_entries());
        Ok(Self {
            streams,
            task,
            source,
            embedding: embedding.program.workspace()?,
            embedded_at_once: embedding.program.block(),
            noise: None,
            drawn: Examples {
                points: vec![0.0; DRAWN * task.dimension()],
                labels: vec![0; DRAWN],
                metrics: vec![0.0; DRAWN * entries],
            },
            planes: vec![T::default(); PLANE * (streams * task.input_size() + 1 + entries)],
            ready: 0..0,
        })
    }

    /// Sets the standard deviations of noise that is added after labelling.
    pub fn add_noise(&mut self, on_points: f64, on_inputs: f64, seed: u64) {
        let generator = generator(seed, Purpose::TrainingNoise);
        self.noise = Some(Noise { on_points, on_inputs, generator });
    }

    /// The next `count` samples, for a count of at most [`MOST_TAKEN`].
    #[inline]
    pub fn take(&mut self, count: usize) -> Block<'_, T> {
        if self.ready.len() < count {
            self.draw();
        }
        self.ready.start += count;
        Block { planes: &self.planes, first: self.ready.start - count }
    }

    fn draw(&mut self) {
        let (left, k) = (self.ready.len(), self.task.dimension());
        if left > 0 {
            self.planes
                .chunks_mut(PLANE)
                .for_each(|plane| plane.copy_within(self.ready.clone(), 0));
        }
        self.ready = 0..left + DRAWN;

        self.source.fill(&mut self.drawn);
        if let Some(noise) = self.noise.as_mut().filter(|noise| noise.on_points > 0.0) {
            for x in &mut self.drawn.points {
                *x += noise.on_points * normal(&mut noise.generator);
            }
            self.task.wrap(&mut self.drawn.points);
        }
        let (size, entries) = (self.task.input_size(), self.source.metric_entries());
        let (inputs, rest) = self.planes.split_at_mut(self.streams * size * PLANE);
        let (labels, metrics) = rest.split_at_mut(PLANE);
        for (entry, plane) in metrics.chunks_mut(PLANE).enumerate() {
            for (to, metric) in plane[left..].iter_mut().zip(self.drawn.metrics.chunks(entries)) {
                *to = T::from_f64(metric[entry]);
            }
        }
        for (to, &label) in labels[left..].iter_mut().zip(&self.drawn.labels) {
            *to = T::from_f64(label.into());
        }
        for (n, points) in self.drawn.points.chunks(self.embedded_at_once * k).enumerate() {
            self.embedding.start(points);
            let Some((_, jets)) = self.embedding.next_tap() else { continue };
            for (stream, planes) in inputs.chunks_mut(size * PLANE).enumerate() {
                for (unit, plane) in planes.chunks_mut(PLANE).enumerate() {
                    let to = &mut plane[left + n * self.embedded_at_once..][..points.len() / k];
                    jets.copy_unit(stream, unit, to);
                }
            }
        }
        if let Some(noise) = self.noise.as_mut().filter(|noise| noise.on_inputs > 0.0) {
            for x in inputs.chunks_mut(PLANE).flat_map(|plane| &mut plane[left..left + DRAWN]) {
                *x = T::from_f64(x.to_f64() + noise.on_inputs * normal(&mut noise.generator));
            }
        }
    }
}
