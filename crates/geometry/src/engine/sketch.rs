//! A sketch of a layer: a few random sums of its units, which keep lengths roughly as they are.

use std::sync::LazyLock;

use pullback_cpu::Jets;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(crate) const SUMS: usize = 4;

/// Each is near ±1, and no two cancel.
static WEIGHTS: LazyLock<[[f64; SUMS]; 61]> = LazyLock::new(|| {
    let mut generator = ChaCha8Rng::seed_from_u64(0);
    let mut weight =
        |()| generator.random_range(0.6..1.4) * if generator.random() { 1.0 } else { -1.0 };
    [(); 61].map(|()| [(); SUMS].map(&mut weight))
});

pub(crate) fn of(jets: &Jets, stream: usize, point: usize) -> [f64; SUMS] {
    jets.fold(stream, point, &*WEIGHTS)
}

/// The same sums as a matrix (unit, sum).
pub(crate) fn matrix(units: usize) -> Vec<f64> {
    let weights = WEIGHTS.as_flattened().iter().cycle().take(units).enumerate();
    let row =
        |(unit, &weight)| (0..SUMS).map(move |sum| if unit % SUMS == sum { weight } else { 0.0 });
    weights.flat_map(row).collect()
}
