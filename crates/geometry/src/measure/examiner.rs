//! One thread's means of running a compiled measurement on blocks of points.

use std::sync::atomic::AtomicBool;

use pullback_cpu::{Jets, Workspace};

use super::compiled::Compiled;
use super::reduce::{Job, Reduce, reducer};
use crate::point::{Gauges, Sensitivity};
use crate::{Coordinate, Result};

/// The lanes of the widest vector of doubles.
const LANES: usize = 8;

pub(super) struct Examiner<'a> {
    pub compiled: &'a Compiled,
    pub workspace: Workspace<'a>,
    pub reducer: Box<dyn Reduce>,
    /// See [`Job::suspects`].
    pub suspects: Vec<f64>,
}

impl<'a> Examiner<'a> {
    pub fn new(
        compiled: &'a Compiled,
        coordinates: &[Coordinate],
        stop: &'a AtomicBool,
    ) -> Result<Self> {
        Ok(Self {
            compiled,
            workspace: compiled.program.workspace()?.stopping_on(stop),
            reducer: reducer(compiled.request.streams, coordinates),
            suspects: vec![0.0; compiled.program.block().max(LANES)],
        })
    }

    /// The gauges of a block as (layer, point), from a plain run or from a jittered one. `look`
    /// is shown the jets of each tap.
    pub fn gauges(
        &mut self,
        inputs: &[f64],
        seed: Option<u64>,
        mut look: impl FnMut(usize, &Jets),
    ) -> Vec<Vec<Gauges<f64>>> {
        let points = inputs.len() / self.compiled.request.streams.coordinates;
        let mut layers = vec![vec![Gauges::default(); points]; self.compiled.pipeline.taps.len()];
        // Seeds are spread over all bits, so that their runs have nothing in common.
        match seed {
            Some(seed) => {
                self.workspace.start_jittered(inputs, seed.wrapping_mul(0x243F_6A88_85A3_08D3))
            }
            None => self.workspace.start(inputs),
        }
        self.suspects.fill(1.0);
        while let Some((tap, jets)) = self.workspace.next_tap() {
            look(tap, &jets);
            if let Some(layer) = layers.get_mut(tap) {
                let (sensitivity, suspects) = (&Sensitivity::UNTRIED, &self.suspects);
                let job = Job { jets, points, sensitivity, is_signed: false, part: None, suspects };
                self.reducer.reduce(job, &mut |point, gauges| layer[point] = gauges);
            }
        }
        layers
    }
}
