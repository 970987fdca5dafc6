//! Shortest paths in many coordinates, by first derivatives alone.
//!
//! A polyline's energy ½ Σ |z(xₙ₊₁) − z(xₙ)|² is least where its nodes lie evenly along a geodesic
//! (`descent`). Its chords then fall short of the distance, and the smooth curve through its nodes
//! (`spline`) is longer. The segments are halved until the two tell the distance closely enough.

mod descent;
mod spline;
mod stiffness;

use descent::Descent;
use pullback_geometry::Result;
use spline::Spline;
use stiffness::Stiffness;

use crate::chart::{Chart, even_shares};
use crate::length::{Measured, Piece, measure};
use crate::passes::Tracer;
use crate::path::{Path, ROUGH};
use crate::representation::BLOCK;

/// A path is given up at this many segments, or numbers in its nodes, or multiply-adds for a pass
/// over them. Only kinks take so many.
const MAX_SEGMENTS: usize = 8192;
const MAX_NUMBERS: usize = 1 << 20;
const MAX_OPERATIONS: f64 = 2e10;
/// It gets this many segments in any case.
const USUAL_SEGMENTS: usize = 128;
/// The fewest straight steps that stand for the smooth curve.
const FEWEST_STEPS: usize = 256;

/// The shortest path near a straight line, with its length to a relative tolerance.
pub(crate) fn shortest(
    tracer: &mut Tracer,
    chart: Chart,
    line: &[f64],
    is_kinked: bool,
    tolerance: f64,
) -> Result<Path> {
    let k = chart.dimension();
    let (from, to) = line.split_at(k);
    if chart.separation(from, to) <= 4.0 * f64::EPSILON {
        return Ok(Path::at_rest(from));
    }
    let most = (MAX_SEGMENTS.min(MAX_NUMBERS / k))
        .min((MAX_OPERATIONS / tracer.passes.operations) as usize)
        .max(USUAL_SEGMENTS);
    let (ends, stiffness) = (tracer.chords(line)?.1, Stiffness::midway(tracer, chart, line)?);
    let mut descent = Descent::new(chart, ends, stiffness);
    let (mut nodes, mut coarser_sum) = (bent_line(chart, from, to), None);
    let mut best: Option<Path> = None;
    loop {
        let segments = nodes.len() / k - 1;
        let (chords, slack) = descent.relax(tracer, &mut nodes, tolerance / 3.0)?;
        let (sum, spline) = (chords.iter().sum::<f64>(), Spline { chart, nodes: &nodes });
        // The first polyline is too coarse for any but a rough answer.
        if coarser_sum.is_some() || tolerance > 10.0 * ROUGH {
            // An odd count keeps the pieces from meeting the curve only at its nodes.
            let pieces = Piece::covering(0, segments / 8 * 3 + 1).collect();
            let curve = |_, t, state: &mut _| spline.push_state(t, state);
            let Measured { length, error } =
                measure(tracer, curve, pieces, is_kinked, tolerance / 3.0)?;
            let error = error.hypot(slack) + excess(length, sum, coarser_sum, is_kinked);
            // Nodes may leap a fold that the curve through them has to climb.
            let path = match best.take().filter(|best| best.rank() < length * (1.0 - tolerance)) {
                Some(best) => best,
                None => {
                    let parts = (FEWEST_STEPS / segments).max(4);
                    let chords = chords.iter().flat_map(|chord| vec![chord / parts as f64; parts]);
                    let (nodes, chords) = (spline.sampled(parts * segments), chords.collect());
                    let length = if length.is_finite() { length } else { f64::NAN };
                    let converged = error <= tolerance.max(ROUGH) * length;
                    Path { nodes, chords, length, error, converged, local: true }
                }
            };
            if path.error <= tolerance * path.length || !sum.is_finite() || 2 * segments > most {
                return Ok(path);
            }
            best = Some(path);
        }
        (nodes, coarser_sum) = (spline.sampled(2 * segments), Some(sum));
    }
}

/// By how much a curve may be longer than the geodesic, given the sums of the relaxed chords.
fn excess(length: f64, sum: f64, coarser_sum: Option<f64>, is_kinked: bool) -> f64 {
    let bound = (length - sum).abs();
    // Halving divides the chords' shortfall by four, or by two where they cut across kinks. Two
    // estimates may agree by chance, so some of the bound always counts.
    let (gain, doubt) = if is_kinked { (1.0, 1.0 / 8.0) } else { (3.0, 1.0 / 30.0) };
    let distance = coarser_sum.map_or(sum, |coarser| sum + (sum - coarser) / gain);
    (length - distance).abs().min(bound).max(doubt * bound)
}

/// A line with a slight bend. On a saddle, such as the way over a summit, no force would move it.
fn bent_line(chart: Chart, from: &[f64], to: &[f64]) -> Vec<f64> {
    let size = 0.1 * chart.separation(from, to) / (from.len() as f64).sqrt();
    let node = |t: f64| {
        chart.0.iter().enumerate().map(move |(i, coordinate)| {
            let aside = size * coordinate.length() * (((i + 1) * (i + 1)) as f64).sin();
            from[i] * (1.0 - t) + to[i] * t + aside * t * (1.0 - t)
        })
    };
    let mut nodes = Vec::from_iter(even_shares(BLOCK).flat_map(node));
    chart.confine(&mut nodes);
    nodes
}
