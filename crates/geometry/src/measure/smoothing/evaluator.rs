//! Plain forward passes of a graph, with the kernels or on a device.

use std::sync::Arc;

use pullback_cpu::{Program, zeros};
use pullback_graph::{Graph, NodeId, Streams};

use crate::{Device, Read, Result, Runner, Workers, ensure};

/// The points in a task are worth at least this many operations.
const TASK_OPERATIONS: f64 = 1e6;

pub(super) struct Evaluator {
    engine: Engine,
    /// The numbers in one input, and in each tap.
    width: usize,
    units: Vec<usize>,
    operations_per_point: f64,
}

enum Engine {
    Kernels(Program),
    Device { runner: Box<dyn Runner>, reads: Vec<Read>, task_operations: f64 },
}

impl Evaluator {
    /// For about so many `points` at a time.
    pub fn new(
        graph: &Graph,
        taps: &[NodeId],
        points: usize,
        device: Option<&Arc<dyn Device>>,
    ) -> Result<Self> {
        let engine = match device {
            None => Engine::Kernels(Program::new(graph, taps, Streams::VALUE, points)?),
            Some(device) => {
                let (graph, taps) = graph.with_transposes_sunk(taps)?;
                let (graph, taps) = graph.simplified(&taps)?;
                Engine::Device {
                    runner: device.load(graph, Vec::new())?,
                    reads: taps.into_iter().map(Read::Values).collect(),
                    task_operations: device.task_operations(),
                }
            }
        };
        let units = Vec::from_iter(taps.iter().map(|&tap| graph[tap].size()));
        let width = graph[Graph::INPUT].size();
        let moved = 8 * (width + units.iter().sum::<usize>());
        let operations_per_point = graph.multiply_adds(taps) + moved as f64;
        Ok(Self { engine, width, units, operations_per_point })
    }

    /// The memory that each thread needs.
    pub fn workspace_bytes(&self) -> usize {
        match &self.engine {
            Engine::Kernels(program) => program.workspace_bytes(),
            Engine::Device { .. } => 0,
        }
    }

    /// The values of each tap as (point, unit), for inputs one after another.
    pub fn run(&self, inputs: &[f64], workers: &mut Workers) -> Result<Vec<Vec<f64>>> {
        let count = inputs.len() / self.width;
        let worth = |operations: f64| ((operations / self.operations_per_point) as usize).max(1);
        let task = match &self.engine {
            Engine::Kernels(program) => worth(TASK_OPERATIONS).next_multiple_of(program.block()),
            Engine::Device { task_operations, .. } => worth(*task_operations).min(count.max(1)),
        };
        let values = self.units.iter().map(|units| Ok(zeros(count * units)?));
        let mut values = values.collect::<Result<Vec<Vec<f64>>>>()?;
        let shares = values.iter_mut().zip(&self.units);
        let mut shares = Vec::from_iter(shares.map(|(all, units)| all.chunks_mut(task * units)));
        let tasks = inputs
            .chunks(task * self.width)
            .map(|inputs| (inputs, Vec::from_iter(shares.iter_mut().filter_map(Iterator::next))));
        workers.run("running", self.operations_per_point * count as f64, tasks, |mut queue| {
            let stop = queue.stop;
            match &self.engine {
                Engine::Kernels(program) => {
                    let mut workspace = program.workspace()?.stopping_on(stop);
                    queue.for_each(|(inputs, mut taps)| {
                        program.fill(&mut workspace, inputs, &mut taps)
                    });
                    Ok(())
                }
                Engine::Device { runner, reads, .. } => queue.try_for_each(|(inputs, taps)| {
                    self.transpose(&runner.run(inputs, reads, None, stop)?, taps)
                }),
            }
        })?;
        Ok(values)
    }

    /// A device gives its numbers as (unit, point).
    fn transpose(&self, numbers: &[f64], taps: Vec<&mut [f64]>) -> Result<()> {
        ensure!(
            numbers.len() == taps.iter().map(|tap| tap.len()).sum::<usize>(),
            "the device did not return the numbers that were asked for",
            "measure on the CPU"
        );
        let mut rows = numbers.chunks(taps[0].len() / self.units[0]);
        for (tap, &units) in taps.into_iter().zip(&self.units) {
            for (unit, row) in (0..units).zip(&mut rows) {
                tap[unit..].iter_mut().step_by(units).zip(row).for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
    }
}
