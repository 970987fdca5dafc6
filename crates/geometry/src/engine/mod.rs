//! The one seam between the geometry and whatever computes the jets: the kernels, or a device.

mod check;
mod evaluator;
mod program;
pub(crate) mod sketch;
mod workspace;

use std::sync::atomic::AtomicBool;

pub(crate) use check::Controls;
pub use evaluator::Evaluator;
pub(crate) use program::DeviceProgram;
use pullback_cpu::{Jets, Program, Workspace};
use pullback_graph::Precision;
pub(crate) use workspace::LANES;
use workspace::{DeviceWorkspace, Reduced};

use crate::Result;

/// Its taps are the layers, and then the witnesses of the lookouts.
pub(crate) enum Engine {
    Kernels(Program),
    Device(DeviceProgram),
}

/// One thread's means of running an engine.
pub(crate) enum Bench<'a> {
    Kernels(Workspace<'a>),
    Device(DeviceWorkspace<'a>),
}

/// One tap at the points of a block: its jets while they are in cache, or a device's summary of them.
#[derive(Clone, Copy)]
pub(crate) enum Tap<'a> {
    Jets(Jets<'a>),
    Reduced(Reduced<'a>),
}

impl Engine {
    /// The points that are evaluated together.
    pub fn block(&self) -> usize {
        match self {
            Self::Kernels(program) => program.block(),
            Self::Device(program) => program.block,
        }
    }

    /// The memory of this machine that each thread needs.
    pub fn workspace_bytes(&self) -> usize {
        match self {
            Self::Kernels(program) => program.workspace_bytes(),
            Self::Device(program) => program.host_bytes(),
        }
    }

    /// The name of its device, unless it is the kernels.
    pub fn device(&self) -> Option<&str> {
        match self {
            Self::Kernels(_) => None,
            Self::Device(program) => Some(program.device.name()),
        }
    }

    /// The threads of one job share `is_checked`, so that a device is checked once in each job.
    pub fn bench<'a>(
        &'a self,
        stop: &'a AtomicBool,
        is_checked: &'a AtomicBool,
    ) -> Result<Bench<'a>> {
        Ok(match self {
            Self::Kernels(program) => Bench::Kernels(program.workspace()?.stopping_on(stop)),
            Self::Device(program) => Bench::Device(DeviceWorkspace::new(program, stop, is_checked)),
        })
    }
}

impl Bench<'_> {
    /// Begins a block, jittered if there is a seed. Lookouts that are not watched may be left out.
    #[inline]
    pub fn start(
        &mut self,
        inputs: &[f64],
        seed: Option<u64>,
        watches: &dyn Fn(usize) -> bool,
    ) -> Result<()> {
        match (self, seed) {
            (Self::Kernels(workspace), Some(seed)) => workspace.start_jittered(inputs, seed),
            (Self::Kernels(workspace), None) => workspace.start(inputs),
            (Self::Device(workspace), _) => workspace.start(inputs, seed, watches)?,
        }
        Ok(())
    }

    /// Writes the jets at some inputs to one array for each tap, as (point, unit, stream).
    pub fn fill(&mut self, inputs: &[f64], jets: &mut [&mut [f64]]) -> Result<()> {
        match self {
            Self::Kernels(workspace) => workspace.fill(inputs, None, jets),
            Self::Device(workspace) => workspace.fill(inputs, jets)?,
        }
        Ok(())
    }

    /// The next tap, and its index. `None` ends the block.
    #[inline]
    pub fn next_tap(&mut self) -> Option<(usize, Tap<'_>)> {
        match self {
            Self::Kernels(workspace) => workspace.next_tap().map(|(n, jets)| (n, Tap::Jets(jets))),
            Self::Device(workspace) => workspace.next_tap().map(|(n, tap)| (n, Tap::Reduced(tap))),
        }
    }
}

impl Tap<'_> {
    /// The number of elements at each point.
    #[inline]
    pub fn units(&self) -> usize {
        match self {
            Self::Jets(jets) => jets.units(),
            Self::Reduced(tap) => tap.units,
        }
    }

    /// The sketch of one stream at one point. A device sends those of the value and the slopes.
    pub fn sketch(&self, stream: usize, point: usize) -> [f64; sketch::SUMS] {
        match self {
            Self::Jets(jets) => sketch::of(jets, stream, point),
            Self::Reduced(tap) => tap.sketch(stream, point),
        }
    }

    /// The type that the jets were computed in, and their relative error by the model of rounding.
    #[inline]
    pub fn rounding(&self) -> (Precision, f64) {
        match self {
            Self::Jets(jets) => (jets.precision(), jets.noise()),
            Self::Reduced(tap) => (tap.precision, tap.noise),
        }
    }
}
