//! Whether a grid is fine enough for a layer: g and ∂g at a point should predict its neighbour.
//!
//! ∂g is kept at a few thousand scattered probes only, so the test costs little time or memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pullback_jet::{pair_count, pair_index};

use crate::point::{Doubles, SecondForm};
use crate::{Coordinate, Field, Layer, Resolution, Status};

/// About how many numbers the probes of one layer hold.
const BUDGET: usize = 1 << 14;
/// A prediction that is off by more than this share has missed.
const TOLERANCE: f64 = 0.3;
/// The share of a layer on which predictions may miss. Kinks make them miss on any grid.
const ALLOWED_SHARE: f64 = 0.05;
const ALLOWED_SHARE_WITH_KINKS: f64 = 0.25;
/// The cells that a window needs, and those that it gets by default.
const FEWEST_WINDOW_CELLS: f64 = 5.0;
pub(super) const WINDOW_CELLS: f64 = 6.0;

/// One point out of every `stride`, at a scrambled place, so that no pattern of the layer hides.
#[derive(Clone, Copy)]
struct Scatter {
    /// A power of two.
    stride: usize,
}

impl Scatter {
    fn new(points: usize, k: usize) -> Self {
        let probes = (BUDGET / Probes::width(k)).max(256);
        Self { stride: points.div_ceil(probes).next_power_of_two() }
    }

    #[inline(always)]
    fn point(self, probe: usize) -> usize {
        let scrambled = (probe as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        probe * self.stride + (((scrambled * self.stride as u64) >> 32) as usize)
    }
}

/// For each probe and each coordinate l: ∂ₗgᵢⱼ, then ∂ₗ log √det g. Threads share it, as bits.
pub(super) struct Probes {
    scatter: Scatter,
    slopes: Vec<AtomicU64>,
}

impl Probes {
    #[inline(always)]
    fn width(k: usize) -> usize {
        k * (pair_count(k) + 1)
    }

    pub fn new(points: usize, k: usize) -> Self {
        let scatter = Scatter::new(points, k);
        let slopes =
            (0..points.div_ceil(scatter.stride) * Self::width(k)).map(|_| AtomicU64::new(0));
        Self { scatter, slopes: slopes.collect() }
    }

    /// Keeps the slopes at any probes among the `count` points from `first` on.
    #[inline(always)]
    pub fn record<V: Doubles>(&self, second: SecondForm<V>, first: usize, count: usize) {
        let (k, shift) = (second.k, self.scatter.stride.ilog2());
        for probe in first >> shift..((first + count - 1) >> shift) + 1 {
            let lane = self.scatter.point(probe).wrapping_sub(first);
            for l in 0..if lane < count { k } else { 0 } {
                let slopes = &self.slopes[probe * Self::width(k) + l * (pair_count(k) + 1)..];
                for j in 0..k {
                    for i in 0..=j {
                        slopes[pair_index(i, j)]
                            .store(second.metric_slope(l, (i, j)).lanes()[lane].to_bits(), Relaxed);
                    }
                }
                slopes[pair_count(k)]
                    .store(second.log_volume_slope(l).lanes()[lane].to_bits(), Relaxed);
            }
        }
    }

    fn slope(&self, k: usize, probe: usize, l: usize, component: usize) -> f64 {
        f64::from_bits(
            self.slopes[probe * Self::width(k) + l * (pair_count(k) + 1) + component].load(Relaxed),
        )
    }
}

/// Judges a layer's pointwise fields. Without probes, neighbours are compared as they are.
pub(super) fn judge(
    layer: &Layer,
    probes: Option<&Probes>,
    coordinates: &[Coordinate],
    grid: &[usize],
) -> Resolution {
    let (k, points) = (coordinates.len(), layer.status.len());
    let (scatter, mut finer) = (Scatter::new(points, k), grid.to_vec());
    let (metrics, stretches) = (&layer.fields[&Field::Metric], &layer.fields[&Field::Stretches]);
    let metric = |point: usize| &metrics[point * k * k..][..k * k];
    let volume = |point: usize| stretches[point * k..][..k].iter().product::<f64>();
    let curvature =
        layer.fields.get(&Field::Curvature).zip(layer.fields.get(&Field::CurvatureError));
    let allowed = if layer.kinked { ALLOWED_SHARE_WITH_KINKS } else { ALLOWED_SHARE };

    for axis in (0..k).filter(|&axis| grid[axis] > 1) {
        let (period, cells) = (grid[axis + 1..].iter().product::<usize>(), grid[axis]);
        // Misses of the metric count by its trace, and misses of the volume, at folds, by |K| dA.
        let (mut metric_misses, mut volume_misses) = (Misses::default(), Misses::default());
        for probe in
            (0..points.div_ceil(scatter.stride)).filter(|&probe| scatter.point(probe) < points)
        {
            let here = scatter.point(probe);
            let forward = here / period % cells + 1 < cells;
            let there = if forward { here + period } else { here - period };
            let step = coordinates[axis].length() / cells as f64 * if forward { 1.0 } else { -1.0 };
            let change = |component| {
                probes.map_or(0.0, |probes| step * probes.slope(k, probe, axis, component))
            };

            let trace = |point| (0..k).map(|i| metric(point)[i * k + i]).sum::<f64>();
            let size = (trace(here) + trace(there)) / 2.0;
            let mut squared_error = 0.0;
            for (i, j) in (0..k).flat_map(|i| (0..k).map(move |j| (i, j))) {
                let error =
                    metric(there)[i * k + j] - metric(here)[i * k + j] - change(pair_index(i, j));
                squared_error += (error / size).powi(2);
            }
            // Without the slope the error is of first order: e₂ ≈ e₁²/2.
            metric_misses.add(
                if probes.is_some() { squared_error.sqrt() } else { squared_error / 2.0 },
                size,
            );

            if let (Some((curvature, error)), true) =
                (curvature, layer.status[here] == Status::Ok as u8)
            {
                let miss = (volume(there) / volume(here)).ln() - change(pair_count(k));
                volume_misses
                    .add(miss.abs(), (curvature[here].abs() - 10.0 * error[here]) * volume(here));
            }
        }
        let excess = metric_misses.excess(allowed).max(volume_misses.excess(allowed));
        if excess > 1.0 {
            // The error falls with the square of the step.
            finer[axis] *= ((1.5 * excess.sqrt()).min(16.0) as usize).next_power_of_two().max(2);
        }
    }

    let cells = |axis: usize, scale: f64| scale * grid[axis] as f64 / coordinates[axis].length();
    let narrow =
        |scale: &&Vec<f64>| (0..k).any(|axis| cells(axis, scale[axis]) < FEWEST_WINDOW_CELLS);
    let wider = layer.scale.as_ref().filter(|_| layer.kinked).filter(narrow).map(|scale| {
        (0..k)
            .map(|axis| scale[axis] * (WINDOW_CELLS / cells(axis, scale[axis])).max(1.0))
            .collect()
    });
    Resolution { try_grid: (finer != grid).then_some(finer), try_scale: wider }
}

/// The errors of predictions that missed, and the weight of all.
#[derive(Default)]
struct Misses {
    errors: Vec<(f64, f64)>,
    total: f64,
}

impl Misses {
    fn add(&mut self, error: f64, weight: f64) {
        if weight > 0.0 && weight.is_finite() && !error.is_nan() {
            self.total += weight;
            if error > TOLERANCE {
                self.errors.push((error, weight));
            }
        }
    }

    /// How many tolerances the error comes to once the worst share is set aside, if more than one.
    fn excess(mut self, share: f64) -> f64 {
        self.errors.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut left = share * self.total;
        let first_kept = self.errors.iter().find(|(_, weight)| {
            left -= weight;
            left < 0.0
        });
        first_kept.map_or(0.0, |(error, _)| error / TOLERANCE)
    }
}
