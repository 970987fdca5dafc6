//! Rounding a result again, differently, to see what its rounding does further on.

use super::lanes::Real;
use super::memory::Arena;
use super::operand::Place;
use crate::with_lanes;
use pullback_graph::Precision;

/// Disturbs each number of a node by a share of itself.
///
/// The share is a hash of the number, as true rounding is a function of it. So equal numbers stay
/// equal, and a point is disturbed alike in any block.
pub(crate) struct Jitter {
    pub place: Place,
    pub precision: Precision,
    pub streams: usize,
    /// The numbers in a stream.
    pub len: usize,
    /// The standard deviation of the share.
    pub size: f64,
}

impl Jitter {
    pub fn run(&self, arena: Arena, seed: u64) {
        // The compiler vectorises the loop for whatever instructions it is given.
        with_lanes!(f64, _zero => match self.precision {
            Precision::Float32 => self.disturb::<f32>(arena, seed),
            Precision::Float64 => self.disturb::<f64>(arena, seed),
        })
    }

    #[inline(always)]
    fn disturb<T: Real>(&self, arena: Arena, seed: u64) {
        const SCRAMBLE: u64 = 0x9E37_79B9_7F4A_7C15;
        // A uniform share within ±√3 has a standard deviation of 1.
        let unit = self.size * 3_f64.sqrt() / i64::MAX as f64;
        for stream in 0..self.streams {
            for cell in &self.place.cells::<T>(arena)[stream * self.place.stride..][..self.len] {
                let x = cell.get().to_f64();
                let hash = (x.abs().to_bits().rotate_right(29) ^ seed).wrapping_mul(SCRAMBLE);
                let hash = (hash ^ (hash >> 32)).wrapping_mul(SCRAMBLE);
                cell.set(T::from_f64(x * (1.0 + hash as i64 as f64 * unit)));
            }
        }
    }
}
