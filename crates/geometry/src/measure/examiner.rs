//! One thread's means of running a compiled measurement on blocks of points.

use std::sync::atomic::AtomicBool;

use super::compiled::Compiled;
use super::reduce::{Job, Reduce, reducer};
use crate::engine::{Bench, LANES, Tap};
use crate::point::Gauges;
use crate::{Coordinate, Result};

pub(super) struct Examiner<'a> {
    pub compiled: &'a Compiled,
    pub bench: Bench<'a>,
    pub reducer: Box<dyn Reduce>,
    /// See [`Job::suspects`].
    pub suspects: Vec<f64>,
}

impl<'a> Examiner<'a> {
    pub fn new(
        compiled: &'a Compiled,
        coordinates: &[Coordinate],
        stop: &'a AtomicBool,
        is_checked: &'a AtomicBool,
    ) -> Result<Self> {
        Ok(Self {
            compiled,
            bench: compiled.engine.bench(stop, is_checked)?,
            reducer: reducer(compiled.request.streams, coordinates),
            suspects: vec![0.0; compiled.engine.block().next_multiple_of(LANES)],
        })
    }

    /// Begins a block whose taps are to be reduced. A device sends inner products, and is then asked
    /// for the streams of the points at which those do not do.
    #[inline]
    pub fn start(
        &mut self,
        inputs: &[f64],
        seed: Option<u64>,
        watches: &dyn Fn(usize) -> bool,
    ) -> Result<()> {
        self.bench.start(inputs, seed, watches)?;
        let Bench::Device(workspace) = &mut self.bench else { return Ok(()) };
        let (points, none) = (
            inputs.len() / self.compiled.request.streams.coordinates,
            vec![0.0; self.suspects.len()],
        );
        let lacking = Vec::from_iter((0..self.compiled.pipeline.taps.len()).map(|layer| {
            let tap = Tap::Reduced(workspace.tap(layer));
            self.reducer.reduce(Job::untried(&tap, points, &none), &mut |_, _| ())
        }));
        workspace.fetch_streams(inputs, seed, &lacking)
    }

    /// The gauges of a block as (layer, point), from a plain run or from a jittered one. `look`
    /// is shown each tap of a plain run.
    pub fn gauges(
        &mut self,
        inputs: &[f64],
        seed: Option<u64>,
        mut look: impl FnMut(usize, &Tap),
    ) -> Result<Vec<Vec<Gauges<f64>>>> {
        let points = inputs.len() / self.compiled.request.streams.coordinates;
        let mut layers = vec![vec![Gauges::default(); points]; self.compiled.pipeline.taps.len()];
        // Seeds are spread over all bits, so that their runs have nothing in common.
        self.start(inputs, seed.map(|seed| seed.wrapping_mul(0x243F_6A88_85A3_08D3)), &|_| {
            seed.is_none()
        })?;
        self.suspects.fill(1.0);
        while let Some((n, tap)) = self.bench.next_tap() {
            look(n, &tap);
            if let Some(layer) = layers.get_mut(n) {
                let job = Job::untried(&tap, points, &self.suspects);
                self.reducer.reduce(job, &mut |point, gauges| layer[point] = gauges);
            }
        }
        Ok(layers)
    }
}
