//! Products with J and with Jᵀ, on the kernels or on a device.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, PoisonError};

use pullback_cpu::Workspace;
use pullback_geometry::linear::{distance, norm};
use pullback_geometry::{Evaluator, Result, Workers, ensure};
use pullback_graph::{Graph, NodeId};
use rand_chacha::ChaCha8Rng;

use crate::basis::random_unit;

/// A linear graph that is ready to run.
pub(crate) struct Map {
    pub evaluator: Evaluator,
    pub inputs: usize,
    pub outputs: usize,
    /// The relative error of a result, if nothing cancels.
    pub noise: f64,
}

impl Map {
    /// For about `vectors` vectors at a time.
    pub fn new(
        (graph, result): (Graph, NodeId),
        vectors: usize,
        workers: &Workers,
    ) -> Result<Self> {
        let (usage, device) = (workers.usage(vectors), workers.device());
        Ok(Self {
            evaluator: Evaluator::new(&graph, &[result], usage, device)?,
            inputs: graph[Graph::INPUT].size(),
            outputs: graph[result].size(),
            noise: graph.rounding_noise()[result.index()],
        })
    }
}

/// A map with the memory that its threads keep from one product to the next.
pub(crate) struct Multiplier<'a> {
    pub map: &'a Map,
    threads: usize,
    idle: Mutex<Vec<Workspace<'a>>>,
}

impl<'a> Multiplier<'a> {
    pub fn new(map: &'a Map, threads: usize) -> Self {
        Self { map, threads, idle: Mutex::default() }
    }

    /// What `finish` makes of the image of each vector, on the thread that has it in cache.
    pub fn times<T: Send>(
        &self,
        vectors: &[Vec<f64>],
        finish: impl Fn(Vec<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let blocks = vectors.chunks(self.map.evaluator.block()).map(|block| (block, None));
        self.each(blocks.collect(), finish)
    }

    /// The image of a vector, and how far rounding may have moved it.
    fn with_error(&self, vector: Vec<f64>) -> Result<(Vec<f64>, f64)> {
        let block = [vector];
        let mut images = self.each(vec![(&block, None), (&block, Some(1))], |image| image)?;
        let error = distance(&images[0], &images[1]);
        Ok((images.swap_remove(0), error))
    }

    /// Runs blocks of vectors, each jittered if it has a seed.
    fn each<T: Send>(
        &self,
        blocks: Vec<(&[Vec<f64>], Option<u64>)>,
        finish: impl Fn(Vec<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut results = Vec::from_iter(blocks.iter().map(|_| Vec::new()));
        let operations = self.map.evaluator.operations * blocks.len() as f64;
        let tasks = blocks.into_iter().zip(&mut results);
        Workers::new(Some(self.threads)).run("multiplying", operations, tasks, |queue| {
            let stop = queue.stop;
            for ((block, seed), results) in queue {
                for image in self.images(block, seed, stop)? {
                    ensure!(
                        norm(&image).is_finite(),
                        "the layer's derivative overflows at this input",
                        "use float64, or an earlier layer"
                    );
                    results.push(finish(image));
                }
            }
            Ok(())
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    fn images(
        &self,
        block: &[Vec<f64>],
        seed: Option<u64>,
        stop: &AtomicBool,
    ) -> Result<Vec<Vec<f64>>> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (spare, Map { evaluator, outputs, .. }) = (idle().pop(), self.map);
        let mut workspace = if spare.is_some() { spare } else { evaluator.workspace()? };
        let mut numbers = vec![0.0; block.len() * outputs];
        evaluator.fill(workspace.as_mut(), &block.concat(), seed, &mut [&mut numbers], stop)?;
        idle().extend(workspace);
        Ok(numbers.chunks(*outputs).map(Vec::from).collect())
    }
}

/// J and Jᵀ.
pub(crate) struct Jacobian<'a> {
    pub forward: Multiplier<'a>,
    pub backward: Multiplier<'a>,
}

impl Jacobian<'_> {
    /// The error of a product with a unit vector, by jittered runs, which see what cancels. J is
    /// tried on a vector that it stretches, since a random one is mostly in its null space.
    pub fn jitter(&self, random: &mut ChaCha8Rng) -> Result<f64> {
        let (stretched, backward) =
            self.backward.with_error(random_unit(self.backward.map.inputs, random))?;
        let length = norm(&stretched).max(f64::MIN_POSITIVE);
        let unit = stretched.into_iter().map(|x| x / length).collect();
        Ok(self.forward.with_error(unit)?.1.max(backward))
    }

    /// The relative error of a product by the model of rounding.
    pub fn noise(&self) -> f64 {
        self.forward.map.noise.hypot(self.backward.map.noise)
    }
}
