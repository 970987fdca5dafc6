//! Plain forward passes of a graph, with the kernels or on a device.

use std::sync::atomic::AtomicBool;

use pullback_cpu::{Program, Usage, Workspace, zeros};
use pullback_graph::{Graph, NodeId, Streams};

use crate::{Device, Read, Result, Runner, Workers, ensure};

/// The points in a task are worth at least this many operations.
const TASK_OPERATIONS: f64 = 1e6;

/// A graph that is ready to give the values of some of its nodes, the taps.
pub struct Evaluator {
    engine: Engine,
    /// The numbers in one input.
    pub width: usize,
    /// The numbers in each tap.
    pub units: Vec<usize>,
    /// The multiply-adds for one point.
    pub operations: f64,
}

enum Engine {
    Kernels(Program),
    Device { runner: Box<dyn Runner>, reads: Vec<Read>, task_operations: f64 },
}

impl Evaluator {
    /// Plans the kernels for a usage, or else loads the graph on a device.
    pub fn new(
        graph: &Graph,
        taps: &[NodeId],
        usage: Usage,
        device: Option<&dyn Device>,
    ) -> Result<Self> {
        let engine = match device {
            None => Engine::Kernels(Program::for_usage(graph, taps, Streams::VALUE, usage)?),
            Some(device) => {
                let (graph, taps) = graph.tidied(taps)?;
                let sizes = graph.nodes().zip(graph.jitter_sizes());
                let jitter = sizes.filter(|((_, node), size)| node.varies && *size > 0.0);
                let jitter = jitter.map(|((id, _), size)| (id, size)).collect();
                Engine::Device {
                    runner: device.load(graph, jitter)?,
                    reads: taps.into_iter().map(Read::Values).collect(),
                    task_operations: device.task_operations(),
                }
            }
        };
        let units = Vec::from_iter(taps.iter().map(|&tap| graph[tap].size()));
        let (width, operations) = (graph[Graph::INPUT].size(), graph.multiply_adds(taps));
        Ok(Self { engine, width, units, operations })
    }

    fn program(&self) -> Option<&Program> {
        if let Engine::Kernels(program) = &self.engine { Some(program) } else { None }
    }

    /// The points that cost no more than one. On a device that is any number.
    pub fn block(&self) -> usize {
        self.program().map_or(usize::MAX, Program::block)
    }

    /// The memory that each thread needs.
    pub fn workspace_bytes(&self) -> usize {
        self.program().map_or(0, Program::workspace_bytes)
    }

    /// The values of each tap as (point, unit), for inputs one after another.
    pub fn run(&self, inputs: &[f64], workers: &mut Workers) -> Result<Vec<Vec<f64>>> {
        let count = inputs.len() / self.width;
        let moved = 8 * (self.width + self.units.iter().sum::<usize>());
        let per_point = self.operations + moved as f64;
        let worth = |operations: f64| ((operations / per_point) as usize).max(1);
        let task = match &self.engine {
            Engine::Kernels(program) => worth(TASK_OPERATIONS).next_multiple_of(program.block()),
            Engine::Device { task_operations, .. } => worth(*task_operations).min(count.max(1)),
        };
        let values = self.units.iter().map(|&units| Ok(zeros(count.saturating_mul(units))?));
        let mut values = values.collect::<Result<Vec<Vec<f64>>>>()?;
        let mut rests = Vec::from_iter(values.iter_mut().map(Vec::as_mut_slice).zip(&self.units));
        let tasks = inputs.chunks(task * self.width).map(|inputs| {
            let shares = rests.iter_mut().map(|(rest, units)| {
                rest.split_off_mut(..inputs.len() / self.width * **units).unwrap_or_default()
            });
            (inputs, Vec::from_iter(shares))
        });
        workers.run("running", per_point * count as f64, tasks, |mut queue| {
            let stop = queue.stop;
            let mut workspace = self.workspace()?.map(|workspace| workspace.stopping_on(stop));
            queue.try_for_each(|(inputs, mut taps)| {
                self.fill(workspace.as_mut(), inputs, None, &mut taps, stop)
            })
        })?;
        Ok(values)
    }

    /// One thread's memory, which a device does not need.
    pub fn workspace(&self) -> Result<Option<Workspace<'_>>> {
        Ok(self.program().map(Program::workspace).transpose()?)
    }

    /// Writes what [`run`](Self::run) gives, on the calling thread and in its
    /// [workspace](Self::workspace). With a seed, rounding is disturbed.
    pub fn fill(
        &self,
        workspace: Option<&mut Workspace>,
        inputs: &[f64],
        seed: Option<u64>,
        taps: &mut [&mut [f64]],
        stop: &AtomicBool,
    ) -> Result<()> {
        let Engine::Device { runner, reads, .. } = &self.engine else {
            workspace.expect("the kernels have a workspace").fill(inputs, seed, taps);
            return Ok(());
        };
        let numbers = runner.run(inputs, reads, seed, stop)?;
        ensure!(
            numbers.len() == taps.iter().map(|tap| tap.len()).sum::<usize>(),
            "the device did not return the numbers that were asked for",
            "measure on the CPU"
        );
        // A device gives its numbers as (unit, point).
        let mut rows = numbers.chunks(inputs.len() / self.width);
        for (tap, &units) in taps.iter_mut().zip(&self.units) {
            for (unit, row) in (0..units).zip(&mut rows) {
                tap[unit..].iter_mut().step_by(units).zip(row).for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
    }
}
