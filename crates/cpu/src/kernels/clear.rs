//! Writing out streams that are known to be zero, for a reader that expects them.

use std::cell::Cell;
use std::ops::Range;

use super::kernel::Kernel;
use super::lanes::Real;
use super::memory::Arena;
use super::operand::Place;
use pullback_graph::Precision;

/// Sets some streams of a node to zero.
pub(crate) struct Clear {
    pub place: Place,
    pub precision: Precision,
    pub streams: Range<usize>,
    /// The numbers in a stream.
    pub len: usize,
}

impl Kernel for Clear {
    fn run(&self, arena: Arena) {
        for start in self.streams.clone().map(|stream| stream * self.place.stride) {
            match self.precision {
                Precision::Float32 => clear(&self.place.cells::<f32>(arena)[start..][..self.len]),
                Precision::Float64 => clear(&self.place.cells::<f64>(arena)[start..][..self.len]),
            }
        }
    }
}

#[inline(always)]
pub(crate) fn clear<T: Real>(cells: &[Cell<T>]) {
    cells.iter().for_each(|cell| cell.set(T::default()));
}
