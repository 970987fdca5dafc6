//! Seeded random numbers, and points that cover a box more evenly than random ones.

use pullback_geometry::Coordinate;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// What numbers are drawn for. Each has a stream of its own, so that changing the noise, say,
/// leaves a seed's initial weights and samples as they were.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Weights,
    Samples,
    TrainingNoise,
    TestNoise,
    Rotation,
    Schedule,
    Penalties,
}

pub(crate) fn generator(seed: u64, purpose: Purpose) -> ChaCha8Rng {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    generator.set_stream(purpose as u64);
    generator
}

#[inline]
pub(crate) fn normal(generator: &mut ChaCha8Rng) -> f64 {
    generator.sample(StandardNormal)
}

/// The additive recurrence xₙ = n·(φ⁻¹, …, φ⁻ᵏ) mod 1 with φᵏ⁺¹ = φ + 1, one point after another.
/// Unlike a grid, it lines up with no boundary.
pub(crate) fn low_discrepancy(region: &[Coordinate], count: usize) -> Vec<f64> {
    let k = region.len();
    let phi = (0..64).fold(2.0, |phi, _| libm::pow(phi + 1.0, 1.0 / (k + 1) as f64));
    let mut points = vec![0.0; count * k];
    let mut step = 1.0;
    for (axis, coordinate) in region.iter().enumerate() {
        step /= phi;
        // Whole numbers wrap around by themselves.
        let (turn, mut position) = (2_f64.powi(32), 1_u32 << 31);
        for point in points.chunks_exact_mut(k) {
            position = position.wrapping_add((step * turn) as u32);
            point[axis] = coordinate.low + f64::from(position) * (coordinate.length() / turn);
        }
    }
    points
}
