//! Catching detail that the grid cannot see, by a few samples between its points.
//!
//! A pattern with nearly the period of the grid looks smooth on it, and on its every second cell
//! too. But a sample off the grid then lies much further from the cubic through its neighbours than
//! their own roughness explains.

use super::lattice::{Cell, Lattice, MOST_COORDINATES};
use crate::statistics::weighted_median;

/// The cells along each axis that a sample is predicted from.
pub(super) const STENCIL: usize = 4;
/// One sample for so many points of the grid, within these bounds.
const POINTS_FOR_EACH: usize = 20;
const SAMPLES: [usize; 2] = [6, 64];
/// A miss of this many third differences is more than roughness. For white noise one is 3.4 misses.
const ROUGHNESSES: f64 = 0.8;

/// A place in the middle cell of a stencil.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    /// The stencil's first cell, and how many cells past it the place is.
    pub first: Cell,
    pub past: [f64; MOST_COORDINATES],
}

/// How far a layer is from what the grid predicts at a sample, and how rough the grid is there.
#[derive(Clone, Copy)]
pub(super) struct Finding {
    miss: f64,
    roughness: f64,
}

/// Samples all over the manifold, by steps of irrational numbers.
pub(super) fn samples(lattice: &Lattice) -> Vec<Sample> {
    let (k, points) = (lattice.dimension(), lattice.grid.iter().product::<usize>());
    let count = (points / POINTS_FOR_EACH).clamp(SAMPLES[0], SAMPLES[1]);
    let sample = |n: usize| {
        let share = |prime: f64| (n as f64 * prime.sqrt()).fract();
        let room = |axis| lattice.grid.get(axis).map_or(0.0, |cells| (cells + 1 - STENCIL) as f64);
        Sample {
            first: std::array::from_fn(|axis| (share([2.0, 3.0, 7.0][axis]) * room(axis)) as usize),
            past: [5.0, 11.0, 13.0].map(|prime| 1.1 + 0.8 * share(prime)),
        }
    };
    let fits = |Sample { first, .. }: &Sample| {
        lattice.contains(std::array::from_fn(|a| if a < k { first[a] + STENCIL - 1 } else { 0 }))
    };
    (1..).map(sample).filter(fits).take(count).collect()
}

impl Sample {
    /// Compares a layer's values here with those at the cells around, after `embed`.
    pub fn examine<'a>(
        &self,
        k: usize,
        values: &[f64],
        at: impl Fn(Cell) -> &'a [f64],
        embed: impl Fn(f64) -> f64,
    ) -> Finding {
        let nodes = Vec::from_iter((0..STENCIL.pow(k as u32)).map(|n| {
            std::array::from_fn::<_, MOST_COORDINATES, _>(|a| n / STENCIL.pow(a as u32) % STENCIL)
        }));
        // |Σ weight · (value − the sample's own)| over the stencil.
        let own = Vec::from_iter(values.iter().map(|&x| embed(x)));
        let length = |weight: &dyn Fn(usize, usize) -> f64| {
            let mut sum = vec![0.0; own.len()];
            for node in &nodes {
                let weight: f64 = (0..k).map(|axis| weight(axis, node[axis])).product();
                let values = at(std::array::from_fn(|axis| self.first[axis] + node[axis]));
                for ((sum, &x), own) in sum.iter_mut().zip(values).zip(&own) {
                    *sum += weight * (embed(x) - own);
                }
            }
            sum.iter().map(|x| x * x).sum::<f64>().sqrt()
        };
        let lagrange = |axis: usize, node: usize| {
            let others = (0..STENCIL).filter(|&other| other != node).map(|other| other as f64);
            others.map(|other| (self.past[axis] - other) / (node as f64 - other)).product()
        };
        let third_difference = |along: usize| {
            let weight = |axis: usize, node: usize| match axis == along {
                true => [-1.0, 3.0, -3.0, 1.0][node],
                false => f64::from(node == self.past[axis].round() as usize),
            };
            length(&weight)
        };
        Finding {
            miss: length(&lagrange),
            roughness: (0..k).map(third_difference).fold(0.0, f64::max),
        }
    }
}

/// The size of the detail that hides from the grid. It takes two samples to show any, since one
/// may have met the corner of a jump.
pub(super) fn hidden_detail(findings: &[Finding]) -> f64 {
    let usual = weighted_median(findings.iter().map(|finding| (finding.roughness, 1.0)));
    let is_unexplained =
        |found: &&Finding| found.miss > ROUGHNESSES * found.roughness.max(1.5 * usual);
    let mut misses = Vec::from_iter(findings.iter().filter(is_unexplained).map(|found| found.miss));
    misses.sort_by(|a, b| b.total_cmp(a));
    misses.get(1).copied().unwrap_or(0.0)
}
