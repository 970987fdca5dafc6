//! Running a program on one block of points after another.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::kernels::{Buffer, Kernel};
use crate::plan::Step;
use crate::{Jets, Program};
use pullback_graph::Result;

/// One thread's memory for running a [`Program`].
pub struct Workspace<'p> {
    pub(crate) program: &'p Program,
    memory: Buffer,
    next_step: usize,
    /// The seed of this block's jitter, if it has any.
    seed: Option<u64>,
    stop: Option<&'p AtomicBool>,
}

impl Program {
    /// Memory for one thread.
    pub fn workspace(&self) -> Result<Workspace<'_>> {
        let memory = Buffer::new(self.arena_bytes)?;
        Ok(Workspace { program: self, memory, next_step: self.steps.len(), seed: None, stop: None })
    }
}

impl<'p> Workspace<'p> {
    /// Makes [`next_tap`](Self::next_tap) give up between kernels once the flag is set.
    pub fn stopping_on(self, stop: &'p AtomicBool) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// Begins a block with these inputs, one point after another. A short block repeats its last.
    pub fn start(&mut self, inputs: &[f64]) {
        let Program { input, block, streams, .. } = *self.program;
        let streams_of_input =
            input.place.cells::<f64>(self.memory.arena(self.program.scratch_line));
        let given = inputs.len() / input.units.max(1);
        for unit in 0..input.units {
            let (cells, mut latest) = (&streams_of_input[unit * block..][..block], 0.0);
            for (cell, point) in cells.iter().zip(inputs.chunks_exact(input.units)) {
                latest = point[unit];
                cell.set(latest);
            }
            cells.iter().skip(given).for_each(|cell| cell.set(latest));
            for stream in 1..streams.count() {
                let slope = f64::from(stream == streams.first(unit));
                let cells =
                    &streams_of_input[stream * input.place.stride + unit * block..][..block];
                cells.iter().for_each(|cell| cell.set(slope));
            }
        }
        (self.next_step, self.seed) = (0, None);
    }

    /// Begins a block in which every result is disturbed by several times its rounding. How far its
    /// jets are from the plain ones shows their error, cancellation and chaos included.
    pub fn start_jittered(&mut self, inputs: &[f64], seed: u64) {
        self.start(inputs);
        self.seed = Some(seed);
    }

    /// Runs on to the next tap, and gives its index and its jets. `None` ends the block.
    pub fn next_tap(&mut self) -> Option<(usize, Jets<'_>)> {
        let Program { ref steps, block, streams, .. } = *self.program;
        let arena = self.memory.arena(self.program.scratch_line);
        while !self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
            let step = steps.get(self.next_step)?;
            self.next_step += 1;
            match step {
                Step::Run(kernel, jitter) => {
                    kernel.run(arena);
                    self.seed.inspect(|&seed| jitter.run(arena, seed));
                }
                Step::Clear(clear) => clear.run(arena),
                Step::Tap(tap, stored) => {
                    return Some((*tap, Jets::new(arena, *stored, streams, block)));
                }
            }
        }
        None
    }
}
