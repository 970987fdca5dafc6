//! Refining a polyline into a geodesic, and judging its length.
//!
//! The sum of a relaxed polyline's chords falls short of the distance by O(h²). Halving its
//! segments and extrapolating gives the distance, and the change in that estimate gives its error.

use pullback_geometry::Result;

use crate::chart::{Chart, along, even_shares, subdivide, vector};
use crate::chord::{Chord, Chords, squared_norm};
use crate::crease::unfoldings;
use crate::probe::Probe;
use crate::relax::{Relaxed, relax};

/// The segments that one block of points holds.
const BLOCK_SEGMENTS: usize = 15;
/// A polyline that has not converged with this many segments is given up. A curve's are cheap.
const MAX_SEGMENTS: usize = 4000;
const MAX_CURVE_SEGMENTS: usize = 60_000;
/// The relative error that is still accepted then. Folds and kinks slow the convergence.
pub(crate) const ROUGH: f64 = 1e-4;
/// How often the nodes are spread anew at one level.
const MAX_SPREADS: usize = 30;

pub(crate) struct Path {
    pub nodes: Vec<f64>,
    /// The length of each segment's chord.
    pub chords: Vec<f64>,
    pub length: f64,
    /// An estimate of the error in the length.
    pub error: f64,
    pub converged: bool,
    /// Whether a shorter path may lie elsewhere, since no search has ruled that out.
    pub local: bool,
}

impl Path {
    pub fn at_rest(point: &[f64]) -> Self {
        let (nodes, chords) = (point.repeat(2), vec![0.0]);
        Self { nodes, chords, length: 0.0, error: 0.0, converged: true, local: false }
    }

    /// The length, with a path through an overflow counted as endless.
    pub fn rank(&self) -> f64 {
        if self.length.is_nan() { f64::INFINITY } else { self.length }
    }

    pub fn end(&self, chart: Chart) -> &[f64] {
        &self.nodes[self.nodes.len() - chart.dimension()..]
    }

    /// Whether it ends at a point, and not whole periods from it.
    pub fn ends_at(&self, point: &[f64], chart: Chart) -> bool {
        chart.separation(self.end(chart), point) < 0.5
    }

    /// Whether two paths have settled in the same valley.
    pub fn runs_beside(&self, other: &Self, chart: Chart) -> bool {
        let [(own, extent), (others, _)] = [self, other].map(|path| {
            let spacings = chart.spacings(&path.nodes);
            (along(&path.nodes, &spacings, even_shares(8)), spacings.iter().sum::<f64>())
        });
        let mut pairs = own.chunks(chart.dimension()).zip(others.chunks(chart.dimension()));
        pairs.all(|(a, b)| chart.separation(a, b) < 0.01 * extent)
    }
}

pub(crate) struct Refiner<'a> {
    pub probe: Probe<'a>,
    pub chart: Chart<'a>,
    pub kinked: bool,
}

impl Refiner<'_> {
    /// Refines a rough route, with about `density` segments for each range that it crosses.
    pub fn start(&mut self, route: &[f64], density: f64, tolerance: f64) -> Result<Path> {
        let spacings = self.chart.spacings(route);
        let blocks = (spacings.iter().sum::<f64>() * density / BLOCK_SEGMENTS as f64).round();
        let segments = BLOCK_SEGMENTS * (blocks as usize).clamp(1, 8);
        self.refine(along(route, &spacings, even_shares(segments)), tolerance)
    }

    /// A path that has fallen into a pole stays there, since no one node gains by leaving. This
    /// gives the paths on either side, found by widening the pole to a cylinder that then shrinks.
    pub fn around_pole(&mut self, path: &Path, tolerance: f64) -> Result<Vec<Path>> {
        let (chart, k) = (self.chart, self.chart.dimension());
        let spacings = chart.spacings(&path.nodes);
        let slow = 0.05 * path.length / spacings.iter().sum::<f64>();
        let at_pole = |&n: &usize| {
            path.chords[n] < slow * spacings[n] && !chart.holds(&path.nodes[n * k..][..k], -0.02)
        };
        let mut stuck = (0..spacings.len()).filter(at_pole).filter(|_| k > 1);
        let (Some(first), Some(last)) = (stuck.next(), stuck.next_back()) else {
            return Ok(Vec::new());
        };
        let (before, after) = (&path.nodes[..(first + 1) * k], &path.nodes[(last + 1) * k..]);
        let step = vector(k, |i| after[i] - before[first * k + i]);
        let mut paths = Vec::new();
        for turn in chart.turns(&step) {
            let after = after.iter().zip(turn[..k].iter().cycle()).map(|(x, turn)| x + turn);
            let route: Vec<_> = before.iter().copied().chain(after).collect();
            let mut nodes = along(&route, &chart.spacings(&route), even_shares(4 * BLOCK_SEGMENTS));
            for floor in [0.5, 0.2, 0.08, 0.03, 0.01, 0.005] {
                self.settle(&mut nodes, floor, tolerance.min(ROUGH))?;
            }
            paths.push(self.refine(nodes, tolerance)?);
        }
        Ok(paths)
    }

    pub fn refine(&mut self, mut nodes: Vec<f64>, tolerance: f64) -> Result<Path> {
        let k = self.chart.dimension();
        let given = nodes.len() / k;
        let most = if k == 1 { MAX_CURVE_SEGMENTS } else { MAX_SEGMENTS };
        // Halving divides the shortfall by four, or by two where chords cut across the kinks of a
        // curve, which are not unfolded.
        let gain = if self.kinked && k == 1 { 1.0 } else { 3.0 };
        let (mut coarser_sum, mut coarser_length) = (None, None);
        let (mut coarser_error, mut halved) = (f64::INFINITY, true);
        loop {
            let floor = 8.0 / ((nodes.len() / k - 1) as f64).powi(2);
            let (mut relaxed, mut spread) = self.settle(&mut nodes, floor, tolerance)?;
            // Moving only across the path, nodes cannot undo a hairpin.
            if let Some(mut cut) = self.chart.without_hairpins(&nodes) {
                let (shorter, _) = self.settle(&mut cut, floor, tolerance)?;
                if shorter.sum < relaxed.sum * (1.0 - tolerance) {
                    (nodes, relaxed, spread) = (cut, shorter, true);
                }
            }
            let Relaxed { chords, sum, slack, .. } = relaxed;
            let length = sum + coarser_sum.map_or(0.0, |coarser| (sum - coarser) / gain);
            // Two estimates may agree by chance, above all if the segments were not just halved.
            let doubt = if halved && !spread { 1.0 / 30.0 } else { 2.0 };
            let change =
                (length - coarser_length.unwrap_or(sum)).abs().max((length - sum).abs() * doubt);
            // On a curve the defects bound the error. Elsewhere the path need not follow its
            // segments, and they only show whether it is resolved.
            let defects = defects(&nodes, k, &chords);
            let defect: f64 = defects.iter().sum();
            let unresolved = if k == 1 || defect > 0.02 * length { defect } else { 0.0 };
            let error = change + slack + unresolved;
            let checked = if tolerance < ROUGH { coarser_length } else { coarser_sum };
            let settled = checked.is_some() && error <= tolerance * length;
            if settled || !sum.is_finite() || nodes.len() / k > (most / 2).max(given) {
                let length = if length.is_finite() { length.max(0.0) } else { f64::NAN };
                let error = if settled { error } else { error.max(coarser_error / 2.0) };
                let converged = error <= tolerance.max(ROUGH) * length;
                let chords = chords.lengths();
                return Ok(Path { nodes, chords, length, error, converged, local: true });
            }
            (coarser_length, coarser_sum) = (coarser_sum.map(|_| length), Some(sum));
            coarser_error = error;
            let outlier = 30.0 * (defect / defects.len() as f64).max(1e-3 * tolerance * length);
            halved = defects.iter().all(|&defect| defect <= outlier);
            nodes = subdivide(&nodes, k, |n| if defects[n] > outlier { 8 } else { 2 });
        }
    }

    /// Relaxes the nodes, and spreads them anew if that leaves some crowded or far apart. Tells
    /// whether it did.
    fn settle(
        &mut self,
        nodes: &mut Vec<f64>,
        floor: f64,
        tolerance: f64,
    ) -> Result<(Relaxed, bool)> {
        let mut spreads = 0;
        loop {
            let evaluate = |nodes: &[f64]| {
                let mut chords = self.probe.chords(nodes)?;
                if self.kinked && self.chart.dimension() > 1 {
                    chords.unfold(unfoldings(&chords, nodes, self.chart.0.len()));
                }
                Ok(chords)
            };
            let relaxed = relax(evaluate, self.chart, nodes, floor, tolerance / 5.0)?;
            // Half of the nodes go by length in the chart, and half by length in the layer.
            let (spacings, chords) = (self.chart.spacings(nodes), relaxed.chords.lengths());
            let [extent, sum] = [&spacings, &chords].map(|parts| parts.iter().sum::<f64>());
            let weights: Vec<_> =
                spacings.iter().zip(&chords).map(|(s, c)| (s / extent + c / sum) / 2.0).collect();
            let uneven = weights.iter().any(|weight| weight * weights.len() as f64 > 2.0);
            if !(relaxed.crowded || uneven && spreads < MAX_SPREADS / 5) || spreads == MAX_SPREADS {
                return Ok((relaxed, spreads > 0));
            }
            *nodes = along(nodes, &weights, even_shares(weights.len()));
            spreads += 1;
        }
    }
}

/// For each segment, how far its length by the trapezoid rule is from its chord. It is large where
/// the layer folds or the path turns a corner within the segment.
fn defects(nodes: &[f64], k: usize, chords: &Chords) -> Vec<f64> {
    let defect = |(n, chord): (usize, Chord)| {
        let step = vector(k, |i| nodes[(n + 1) * k + i] - nodes[n * k + i]);
        let speed = |end| squared_norm(&step[..k], |i, j| chord.tangents([end; 2], i, j)).sqrt();
        let defect = (speed(0) + speed(1)) / 2.0 - chord.squared_length().sqrt();
        // A derivative may be infinite where the length is not, as at the rim of a hemisphere.
        if defect.is_finite() { defect.abs() } else { 0.0 }
    };
    chords.iter().enumerate().map(defect).collect()
}
