//! The Gaussian and its first two derivatives along one axis, as weights on a line of samples.
//!
//! A polynomial is fitted to the samples under the Gaussian, and is then blurred exactly. Where the
//! window is whole, that is the plain filter, since Hermite's polynomials are orthogonal under the
//! Gaussian. Where an end cuts it off, it is the blur of the layer as that polynomial continues it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use pullback_cpu::with_lanes;

use crate::point::Doubles;

/// How many standard deviations a window reaches. Cutting it there changes the seventh digit.
const REACH: f64 = 6.0;
/// The most weights that are kept for one axis.
const MOST_KEPT: usize = 1 << 20;

/// Which polynomial is fitted, and to which samples.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Fit {
    degree: usize,
    stride: usize,
}

impl Fit {
    pub const QUADRATIC: Self = Self { degree: 2, stride: 1 };
    /// It differs near an end only, and so shows how much the continuation matters.
    pub const CUBIC: Self = Self { degree: 3, stride: 1 };
    /// Every second sample, which shows how much the grid matters.
    pub const COARSE: Self = Self { degree: 2, stride: 2 };
}

/// The samples on each side of the one that is nearest to a cell, and how far beyond it that cell is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Window {
    before: usize,
    after: usize,
    beyond: usize,
}

/// A sample's distance in cells from the nearest one, and its weight in each derivative.
type Tap = (isize, [f64; 3]);

/// The filters along one axis.
pub(super) struct Filters {
    fit: Fit,
    /// The standard deviation in coordinate units, and in cells.
    width: f64,
    cells: f64,
    /// Whether the line closes up.
    wraps: bool,
    known: Mutex<HashMap<Window, Arc<[Tap]>>>,
}

/// The filter for one cell of a line.
pub(super) struct Filter {
    taps: Arc<[Tap]>,
    nearest: usize,
    samples: usize,
}

/// The cells on each side that a window reaches.
pub(super) fn reach(width: f64, step: f64) -> usize {
    (REACH * width / step).ceil() as usize
}

impl Filters {
    pub fn new(fit: Fit, width: f64, step: f64, wraps: bool) -> Self {
        Self { fit, width, cells: width / step, wraps, known: Mutex::default() }
    }

    /// The filter for a cell of a line with so many samples.
    pub fn at(&self, cell: usize, samples: usize) -> Filter {
        let (nearest, reach) = (cell.min(samples - 1), reach(self.cells, 1.0));
        let [before, after] =
            [nearest, samples - 1 - nearest].map(|n| if self.wraps { reach } else { n.min(reach) });
        let window = Window { before, after, beyond: cell - nearest };
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().get(&window).cloned();
        let taps = found.unwrap_or_else(|| {
            let (taps, mut known) = (self.taps(window), known());
            if known.len() * 2 * reach < MOST_KEPT || before.min(after) == reach {
                known.insert(window, taps.clone());
            }
            taps
        });
        Filter { taps, nearest, samples }
    }

    /// The fit is Σ ⟨z, p⟩ p / ⟨p, p⟩ over the window's orthogonal polynomials p, which follow from
    /// their three-term recurrence. Their argument x is in standard deviations from the cell.
    fn taps(&self, Window { before, after, beyond }: Window) -> Arc<[Tap]> {
        struct Sample {
            x: f64,
            weight: f64,
            /// The last two polynomials at x.
            p: [f64; 2],
        }
        let Fit { degree, stride } = self.fit;
        let offsets = (-((before - before % stride) as isize)..=after as isize).step_by(stride);
        let mut taps = Vec::from_iter(offsets.map(|offset| (offset, [0.0; 3])));
        let mut samples = Vec::from_iter(taps.iter().map(|&(offset, _)| Sample {
            x: (offset - beyond as isize) as f64 / self.cells,
            weight: (-0.5 * (offset as f64 / self.cells).powi(2)).exp(),
            p: [0.0, 1.0],
        }));
        let ([mut earlier, mut c], mut earlier_norm) = ([[0.0; 4], [1.0, 0.0, 0.0, 0.0]], 1.0);
        for _ in 0..=degree {
            let square = |sample: &Sample| sample.weight * sample.p[1] * sample.p[1];
            let norm: f64 = samples.iter().map(square).sum();
            let centre = samples.iter().map(|s| s.x * square(s)).sum::<f64>() / norm;
            let shrink = norm / earlier_norm;
            // The blur takes x² to x² + 1, and x³ to x³ + 3x.
            let blurred =
                [c[0] + c[2], (c[1] + 3.0 * c[3]) / self.width, 2.0 * c[2] / self.width.powi(2)];
            for ((_, weights), Sample { x, weight, p }) in taps.iter_mut().zip(&mut samples) {
                (0..3).for_each(|order| weights[order] += *weight * p[1] / norm * blurred[order]);
                *p = [p[1], (*x - centre) * p[1] - shrink * p[0]];
            }
            let raised = [0.0, c[0], c[1], c[2]];
            (earlier, c) =
                (c, std::array::from_fn(|n| raised[n] - centre * c[n] - shrink * earlier[n]));
            earlier_norm = norm;
        }
        taps.into()
    }
}

impl Filter {
    /// Writes the blur of some samples and its derivatives, to as many of `outs` as there are.
    pub fn apply<'a>(&self, sample: impl Fn(usize) -> &'a [f64], outs: &mut [&mut [f64]]) {
        let place = |offset: isize| match self.nearest.wrapping_add_signed(offset) {
            place if place < self.samples => place,
            place => (place as isize).rem_euclid(self.samples as isize) as usize,
        };
        let terms = Vec::from_iter(self.taps.iter().map(|(offset, w)| (sample(place(*offset)), w)));
        let origin = sample(self.nearest);
        with_lanes!(f64, zero => match outs.len() {
            1 => weigh::<_, 1>(zero, &terms, origin, outs),
            2 => weigh::<_, 2>(zero, &terms, origin, outs),
            _ => weigh::<_, 3>(zero, &terms, origin, outs),
        })
    }
}

/// Sums the terms as differences from an origin, so that a constant has derivatives of exactly zero.
#[inline(always)]
fn weigh<V: Doubles, const ORDERS: usize>(
    zero: V,
    terms: &[(&[f64], &[f64; 3])],
    origin: &[f64],
    outs: &mut [&mut [f64]],
) {
    /// The terms and the numbers that go together, so that the processor sees few runs of memory.
    const TERMS: usize = 16;
    const RUN: usize = 512;
    let whole = origin.len() - origin.len() % (2 * V::LEN);
    for run in (0..whole).step_by(RUN) {
        for (group, terms) in terms.chunks(TERMS).enumerate() {
            for first in (run..whole.min(run + RUN)).step_by(2 * V::LEN) {
                let at = [first, first + V::LEN];
                let origins = [zero.load(&origin[at[0]..]), zero.load(&origin[at[1]..])];
                let mut sums = [[zero; 2]; ORDERS];
                sums[0] = origins;
                for order in 0..if group > 0 { ORDERS } else { 0 } {
                    let out = &outs[order];
                    sums[order] = [zero.load(&out[at[0]..]), zero.load(&out[at[1]..])];
                }
                for (values, weights) in terms {
                    let values = &values[first..][..2 * V::LEN];
                    for n in 0..2 {
                        let change = zero.load(&values[n * V::LEN..]) - origins[n];
                        for order in 0..ORDERS {
                            sums[order][n] =
                                zero.splat(weights[order]).mul_add(change, sums[order][n]);
                        }
                    }
                }
                for order in 0..ORDERS {
                    sums[order][0].store(&mut outs[order][at[0]..]);
                    sums[order][1].store(&mut outs[order][at[1]..]);
                }
            }
        }
    }
    for at in whole..origin.len() {
        let mut sums = [0.0; ORDERS];
        for (values, weights) in terms {
            let change = values[at] - origin[at];
            for order in 0..ORDERS {
                sums[order] += weights[order] * change;
            }
        }
        sums[0] += origin[at];
        for order in 0..ORDERS {
            outs[order][at] = sums[order];
        }
    }
}
