//! A stream of network inputs, which are drawn and embedded for many steps at once.

use pullback_geometry::Result;
use pullback_jet::{Graph, Precision, Program, Real, Streams, Workspace};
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

/// The program from a task's points to the network's inputs.
pub(super) fn plan_embedding(task: &Task, precision: Precision) -> Result<Program> {
    let mut graph = Graph::new(&[task.dimension()])?;
    let point = graph.round_to(precision, Graph::INPUT)?;
    let input = task.embed(&mut graph, point)?;
    Ok(Program::new(&graph, &[input], Streams::VALUE, DRAWN)?)
}

pub(super) struct Samples<'a, T> {
    task: &'a Task,
    source: Source<'a>,
    embedding: Workspace<'a>,
    embedded_at_once: usize,
    noise: Option<Noise>,
    drawn: Examples,
    /// One plane for each input, and a last one for the labels.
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

impl<T> Block<'_, T> {
    /// One input of each sample. After the last input come the labels.
    #[inline(always)]
    pub fn plane(&self, input: usize) -> &[T] {
        &self.planes[input * PLANE + self.first..][..MOST_TAKEN]
    }
}

impl<'a, T: Real> Samples<'a, T> {
    pub fn new(task: &'a Task, embedding: &'a Program, source: Source<'a>) -> Result<Self> {
        Ok(Self {
            task,
            source,
            embedding: embedding.workspace()?,
            embedded_at_once: embedding.block(),
            noise: None,
            drawn: Examples { points: vec![0.0; DRAWN * task.dimension()], labels: vec![0; DRAWN] },
            planes: vec![T::default(); PLANE * (task.input_size() + 1)],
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
        let inputs = self.planes.len() - PLANE;
        let (inputs, labels) = self.planes.split_at_mut(inputs);
        for (to, &label) in labels[left..].iter_mut().zip(&self.drawn.labels) {
            *to = T::from_f64(label.into());
        }
        for (n, points) in self.drawn.points.chunks(self.embedded_at_once * k).enumerate() {
            self.embedding.start(points);
            let Some((_, jets)) = self.embedding.next_tap() else { continue };
            for (unit, plane) in inputs.chunks_mut(PLANE).enumerate() {
                let to = &mut plane[left + n * self.embedded_at_once..][..points.len() / k];
                jets.copy_unit(0, unit, to);
            }
        }
        if let Some(noise) = self.noise.as_mut().filter(|noise| noise.on_inputs > 0.0) {
            for x in inputs.chunks_mut(PLANE).flat_map(|plane| &mut plane[left..left + DRAWN]) {
                *x = T::from_f64(x.to_f64() + noise.on_inputs * normal(&mut noise.generator));
            }
        }
    }
}
