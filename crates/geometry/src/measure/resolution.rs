//! Whether a grid is fine enough for a layer: g and ∂g at a point should predict its neighbour.
//!
//! ∂g is kept at a few thousand scattered probes only, so the test costs little time or memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pullback_graph::{pair_count, pair_index};

use super::smoothing::MOST_COORDINATES;
use crate::point::{Doubles, SecondForm};
use crate::sampling::scattered;
use crate::{Coordinate, Field, Layer, Resolution, Status};

/// About how many numbers the probes of one layer hold.
const BUDGET: usize = 1 << 13;
/// A prediction that is off by more than this share has missed.
const TOLERANCE: f64 = 0.3;
/// The share of a layer on which predictions may miss. Kinks make them miss on any grid.
const ALLOWED_SHARE: f64 = 0.05;
const ALLOWED_SHARE_WITH_KINKS: f64 = 0.25;
/// The length of unresolved folds that may go unreported, as a share of the manifold's width.
const FOLD_LENGTH: f64 = 0.5;
/// The most points that are ever advised.
pub(super) const MOST_ADVISED: f64 = (1 << 24) as f64;

/// The default width of a window: six cells, and more on a grid of over 128. A window that shrank
/// with the cells would only hold more sampling error.
pub(super) fn default_width(coordinate: &Coordinate, cells: usize) -> f64 {
    6.0 * (cells as f64 / 128.0).sqrt().max(1.0) * coordinate.length() / cells as f64
}

/// One point out of every `stride`, at a scrambled place, so that no pattern of the layer hides.
#[derive(Clone, Copy)]
struct Scatter {
    /// A power of two.
    stride: usize,
}

impl Scatter {
    fn new(points: usize, k: usize) -> Self {
        // A fold crosses each row of a surface once, and should meet a few probes.
        let probes = (BUDGET / Probes::width(k)).max(if k == 2 { 4 * points.isqrt() } else { 256 });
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
    width: usize,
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
        Self { scatter, width: Self::width(k), slopes: slopes.collect() }
    }

    /// The numbers of the probes among some points.
    pub fn among(&self, points: &std::ops::Range<usize>) -> &[AtomicU64] {
        let before = |point: usize| {
            let probe = point / self.scatter.stride;
            (probe + usize::from(self.scatter.point(probe) < point)) * self.width
        };
        &self.slopes[before(points.start)..before(points.end)]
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

/// What the predictions say of a layer.
pub(super) struct Verdict {
    /// The grid that would do, which may be this one.
    grid: Vec<usize>,
    /// A scale, if it is only folds that the grid misses, which a window accounts for by itself.
    scale: Option<Vec<f64>>,
    /// Whether sums over the grid can be trusted to integrate the pointwise curvature.
    pub integrates: bool,
}

impl Verdict {
    /// One advice for the grid and the windows together, or else the news that none is in reach.
    pub fn advice(self, layer: &Layer, for_windows: Resolution) -> Resolution {
        let wanted = for_windows.try_grid.as_ref().unwrap_or(&layer.shape);
        let grid: Vec<_> = self.grid.iter().zip(wanted).map(|(a, b)| *a.max(b)).collect();
        let is_finer = grid != layer.shape;
        let is_too_fine =
            is_finer && grid.iter().map(|&cells| cells as f64).product::<f64>() > MOST_ADVISED;
        let jumps = layer.status.contains(&(Status::Jump as u8));
        if jumps || is_too_fine {
            let try_scale = self.scale.filter(|_| !jumps);
            return Resolution {
                out_of_reach: try_scale.is_none(),
                try_scale,
                ..Default::default()
            };
        }
        Resolution { try_grid: is_finer.then_some(grid), ..for_windows }
    }
}

impl Resolution {
    /// Offers a smoothing too, where a window or a jump has defeated the exact path.
    pub(super) fn or_smoothing(self, layer: &Layer, coordinates: &[Coordinate]) -> Self {
        let is_defeated = self.out_of_reach || self.try_scale.is_some();
        let width = |(c, &cells): (&Coordinate, _)| default_width(c, cells).min(c.length() / 8.0);
        let usual = || coordinates.iter().zip(&layer.shape).map(width).collect();
        // Points within a few widths of an end are marked, so a wide blur would leave none.
        let fits = |(c, width): (&Coordinate, &f64)| c.periodic || *width <= c.length() / 12.0;
        let has_room = self.try_scale.iter().all(|scale| coordinates.iter().zip(scale).all(fits));
        let try_smoothing = (is_defeated && has_room && coordinates.len() <= MOST_COORDINATES)
            .then(|| self.try_scale.clone().unwrap_or_else(usual));
        Self { try_smoothing, ..self }
    }
}

/// A layer's pointwise fields on a grid. Without probes, neighbours are compared as they are.
pub(super) struct Predictions<'a> {
    pub layer: &'a Layer,
    pub probes: Option<&'a Probes>,
    pub coordinates: &'a [Coordinate],
}

impl Predictions<'_> {
    /// `steps` says along which axes a step hides between two cells, and `off_grid` holds tr g at
    /// the trial's points.
    pub fn verdict(&self, steps: &[bool], off_grid: &[f64]) -> Verdict {
        /// Nothing shows how narrow a hidden step is. This makes the grid four times as fine.
        const STEP_EXCESS: f64 = 4.0;
        let Self { layer, coordinates, .. } = *self;
        let (k, grid) = (coordinates.len(), &layer.shape);
        let with_steps = |axis: usize| {
            let (metric, volume) = self.excess_along(axis);
            (if steps[axis] { metric.max(STEP_EXCESS) } else { metric }, volume)
        };
        let mut excesses: Vec<_> = (0..k).map(with_steps).collect();
        if excesses.iter().all(|(metric, _)| *metric <= 1.0) && self.is_aliased(off_grid) {
            excesses.iter_mut().for_each(|(metric, _)| *metric = STEP_EXCESS);
        }
        // A window accounts for folds by itself, so only the metric has to be resolved under one.
        let excess = |axis: usize| match (excesses[axis], &layer.scale) {
            ((metric, volume), None) => metric.max(volume),
            ((metric, _), Some(_)) => metric,
        };
        // The error falls with the square of the step.
        let refinement =
            |excess: f64| ((1.5 * excess.sqrt()).min(16.0) as usize).next_power_of_two().max(2);
        let finer: Vec<_> = (0..k)
            .map(|axis| grid[axis] * if excess(axis) > 1.0 { refinement(excess(axis)) } else { 1 })
            .collect();

        let width = |axis: usize| default_width(&coordinates[axis], grid[axis]);
        let only_folds =
            k == 2 && layer.scale.is_none() && excesses.iter().all(|(metric, _)| *metric <= 1.0);
        Verdict {
            grid: finer,
            scale: only_folds.then(|| (0..k).map(width).collect()),
            integrates: !layer.kinked
                && excesses.iter().all(|(metric, volume)| metric.max(*volume) <= 1.0),
        }
    }

    /// Whether tr g at points off the grid is unlike that in the cells around them, as it is if the
    /// layer repeats from cell to cell.
    fn is_aliased(&self, off_grid: &[f64]) -> bool {
        /// Nothing is predicted here, so a miss can be told at a third of the tolerance.
        const STRICTNESS: f64 = 3.0;
        let Self { layer, coordinates, .. } = *self;
        let (k, metrics) = (coordinates.len(), &layer.fields[&Field::Metric]);
        let trace =
            |point: usize| metrics[point * k * k..][..k * k].iter().step_by(k + 1).sum::<f64>();
        let mut misses = Misses::default();
        for (place, &found) in scattered(coordinates, off_grid.len()).chunks(k).zip(off_grid) {
            let (mut here, mut period, mut steps) = (0, 1, Vec::new());
            for ((coordinate, x), &cells) in coordinates.iter().zip(place).zip(&layer.shape).rev() {
                let cell = (((x - coordinate.low) / coordinate.length() * cells as f64) as usize)
                    .min(cells - 1);
                steps.extend((cell > 0).then_some(-(period as isize)));
                steps.extend((cell + 1 < cells).then_some(period as isize));
                (here, period) = (here + cell * period, period * cells);
            }
            let changes = steps
                .iter()
                .map(|&step| (trace(here.wrapping_add_signed(step)) - trace(here)).abs());
            let (miss, size) =
                ((found - trace(here)).abs() - changes.sum::<f64>(), found.midpoint(trace(here)));
            misses.add(STRICTNESS * miss / size, size);
        }
        misses.excess(ALLOWED_SHARE_WITH_KINKS) > 1.0
    }

    /// By how many tolerances the predictions of the metric and of the volume miss along an axis.
    fn excess_along(&self, axis: usize) -> (f64, f64) {
        let Self { layer, probes, coordinates } = *self;
        let (k, points, cells) = (coordinates.len(), layer.status.len(), layer.shape[axis]);
        let (scatter, period) =
            (Scatter::new(points, k), layer.shape[axis + 1..].iter().product::<usize>());
        let (metrics, stretches) =
            (&layer.fields[&Field::Metric], &layer.fields[&Field::Stretches]);
        let metric = |point: usize| &metrics[point * k * k..][..k * k];
        let volume = |point: usize| stretches[point * k..][..k].iter().product::<f64>();
        let curvature =
            layer.fields.get(&Field::Curvature).zip(layer.fields.get(&Field::CurvatureError));

        let (mut metric_misses, mut volume_misses) = (Misses::default(), Misses::default());
        let (probe_count, mut folds) = (points / scatter.stride, 0);
        for probe in 0..probe_count {
            let here = scatter.point(probe);
            let forward = here / period % cells + 1 < cells;
            // A lone cell stands for its whole range, so there the slope should predict no change.
            let distance = if cells > 1 { period } else { 0 };
            let there = if forward { here + distance } else { here - distance };
            let step = coordinates[axis].length() / cells as f64 * if forward { 1.0 } else { -1.0 };
            let change = |component| {
                probes.map_or(0.0, |probes| step * probes.slope(k, probe, axis, component))
            };

            let trace = |point| (0..k).map(|i| metric(point)[i * k + i]).sum::<f64>();
            let size = (trace(here) + trace(there)) / 2.0;
            let (mut squared_error, per_size) = (0.0, size.recip());
            for j in 0..k {
                for i in 0..=j {
                    let error = metric(there)[i * k + j]
                        - metric(here)[i * k + j]
                        - change(pair_index(i, j));
                    squared_error += (error * per_size).powi(2) * if i == j { 1.0 } else { 2.0 };
                }
            }
            // Without the slope the error is of first order: e₂ ≈ e₁²/2.
            metric_misses.add(
                if probes.is_some() { squared_error.sqrt() } else { squared_error / 2.0 },
                size,
            );

            // Curvature gathers where the volume dips, which a smooth metric can hide.
            let significant = curvature
                .map_or(0.0, |(curvature, error)| curvature[here].abs() - 10.0 * error[here]);
            if significant > 0.0 {
                let expected = change(pair_count(k));
                let miss = ((volume(there) / volume(here)).ln() - expected).abs();
                volume_misses.add(miss, significant * volume(here));
                // The volume was heading through zero, and is back: a fold lies between the two.
                folds += usize::from(expected < -1.0 && miss > TOLERANCE);
            }
        }
        // A fold across the manifold lies between one pair of cells in each row.
        let is_folded =
            folds >= 3 && folds as f64 > FOLD_LENGTH * probe_count as f64 / cells as f64;
        let allowed = if layer.kinked { ALLOWED_SHARE_WITH_KINKS } else { ALLOWED_SHARE };
        (
            metric_misses.excess(allowed),
            volume_misses.excess(allowed).max(if is_folded { 4.0 } else { 0.0 }),
        )
    }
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
