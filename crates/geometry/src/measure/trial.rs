//! Trying a model at a few points all over the manifold, before any is measured: how far it
//! amplifies rounding, what size its curvature has, and which of its switches act.
//!
//! The points are always the same, so no mark depends on the other points that are measured.

use pullback_cpu::with_lanes;
use pullback_graph::{Breaks, Precision};

use super::compiled::Compiled;
use super::examiner::Examiner;
use super::lookout::{EMPTY, Lookout, hull};
use crate::point::{BEND, CURVATURE, GAUGES, Gauges, LEAST, Sensitivity, TRACE};
use crate::sampling::scattered;
use crate::statistics::weighted_median;
use crate::{Coordinate, Pipeline, Result, Status, Workers};

/// The operations that a trial may take, unless that leaves fewer than the fewest points.
const BUDGET: f64 = 1e9;
/// A large network has so many units that its errors differ little from point to point.
const FEWEST_POINTS: usize = 2;
const MOST_POINTS: usize = 64;
/// With a larger share of the points in doubt, float64 is quicker than checking them.
const DOUBTFUL_SHARE: f64 = 0.1;

/// What a trial has found.
#[derive(Default)]
pub(super) struct Findings {
    /// For each layer.
    pub sensitivities: Vec<Sensitivity>,
    pub breaks: Vec<Breaks>,
    pub may_jump: Vec<bool>,
    /// For each layer, tr g at each of the [`scattered`] points.
    pub traces: Vec<Vec<f64>>,
    /// For each lookout.
    pub safe_ranges: Vec<Option<(f64, f64)>>,
    /// Whether float32 will not do for some layer.
    pub needs_float64: bool,
}

/// What one block of points has shown.
#[derive(Default)]
struct Seen {
    /// The gauges as (layer, point), from a plain and from a jittered run.
    runs: [Vec<Vec<Gauges<f64>>>; 2],
    /// For each layer.
    noise: Vec<f64>,
    /// For each lookout.
    ranges: Vec<(f64, f64)>,
}

impl Findings {
    /// What is taken to hold without a trial: that no point is in doubt.
    pub fn assumed(breaks: Vec<Breaks>) -> Self {
        Self {
            sensitivities: vec![Sensitivity::UNTRIED; breaks.len()],
            traces: vec![Vec::new(); breaks.len()],
            may_jump: vec![false; breaks.len()],
            breaks,
            ..Self::default()
        }
    }

    pub fn of(
        compiled: &Compiled,
        coordinates: &[Coordinate],
        workers: &mut Workers,
    ) -> Result<Self> {
        let Compiled { pipeline, engine, lookouts, operations_per_point, .. } = compiled;
        let (k, layers) = (coordinates.len(), pipeline.taps.len());
        let count =
            ((BUDGET / (2.0 * operations_per_point)) as usize).clamp(FEWEST_POINTS, MOST_POINTS);
        let points = scattered(coordinates, count);
        let blocks = points.chunks(k * engine.block());
        let mut seen: Vec<_> = blocks.clone().map(|_| Seen::default()).collect();
        let operations = 2.0 * operations_per_point * count as f64;
        let is_checked = false.into();
        workers.run("trying", operations, blocks.zip(&mut seen), |queue| {
            let mut examiner = Examiner::new(compiled, coordinates, queue.stop, &is_checked)?;
            for (inputs, Seen { runs, noise, ranges }) in queue {
                (*noise, *ranges) = (vec![0.0; layers], vec![EMPTY; lookouts.len()]);
                runs[0] = examiner.gauges(inputs, None, |n, tap| match n.checked_sub(layers) {
                    None => noise[n] = tap.rounding().1,
                    Some(n) => {
                        ranges[n] =
                            lookouts[n].ranges(tap, inputs.len() / k).into_iter().fold(EMPTY, hull);
                    }
                })?;
                runs[1] = examiner.gauges(inputs, Some(0), |_, _| ())?;
            }
            Ok(())
        })?;

        let mut findings = Self::default();
        for layer in 0..layers {
            let [plain, jittered] = [0, 1].map(|run| {
                Vec::from_iter(seen.iter().flat_map(|seen| seen.runs[run][layer].clone()))
            });
            let (noise, node) = (seen[0].noise[layer], &pipeline.graph[pipeline.taps[layer]]);
            let gains = std::array::from_fn(|gauge| gain(gauge, &plain, &jittered));
            let sensitivity =
                Sensitivity::new(node, noise, gains, typical(&plain, &jittered, coordinates));
            let troubled = plain.iter().filter(|point| is_troubled(point, &sensitivity));
            findings.needs_float64 |= node.precision == Precision::Float32
                && troubled.count() as f64 > DOUBTFUL_SHARE * count as f64;
            findings.sensitivities.push(sensitivity);
            findings.traces.push(plain.iter().map(|point| point.values[TRACE]).collect());
        }
        let (mut idle, mut crossed) = (Vec::new(), Vec::new());
        for (n, lookout) in lookouts.iter().enumerate() {
            let ranges = seen.iter().map(|seen| seen.ranges[n]);
            let (low, high) = ranges.fold(EMPTY, hull);
            let safe = lookout.safe_range((low, high));
            match lookout {
                Lookout::Switch(switch) if safe.is_some() => idle.push(switch.node),
                Lookout::Sign(divisor) if low < 0.0 && 0.0 < high => crossed.push(*divisor),
                _ => {}
            }
            findings.safe_ranges.push(safe);
        }
        let Pipeline { graph, taps, .. } = pipeline;
        findings.breaks = graph.breaks(taps, &idle);
        let is_behind = |tap| {
            !crossed.is_empty()
                && graph.ancestors(&[tap]).iter().any(|node| *node != tap && crossed.contains(node))
        };
        let may_jump =
            taps.iter().zip(&findings.breaks).map(|(&tap, breaks)| breaks.jumps || is_behind(tap));
        findings.may_jump = may_jump.collect();
        Ok(findings)
    }
}

fn is_regular(point: &Gauges<f64>) -> bool {
    point.status == f64::from(Status::Ok as u8)
}

/// The most by which jitter moved a gauge, in units of its error by the model of rounding.
fn gain(gauge: usize, plain: &[Gauges<f64>], jittered: &[Gauges<f64>]) -> f64 {
    let ratio = |(plain, jittered): (&Gauges<f64>, &Gauges<f64>)| {
        let moved = (jittered.values[gauge] - plain.values[gauge]).abs();
        let counts = plain.values[gauge].is_finite() && (gauge == TRACE || is_regular(plain));
        match moved {
            _ if !counts => 0.0,
            _ if moved.is_nan() => f64::MAX,
            _ => (moved / plain.errors[gauge].max(f64::MIN_POSITIVE)).min(f64::MAX),
        }
    };
    plain.iter().zip(jittered).map(ratio).fold(1.0, f64::max)
}

/// The layer's own size of each gauge: its median over the layer's area, less what rounding explains.
fn typical(
    plain: &[Gauges<f64>],
    jittered: &[Gauges<f64>],
    coordinates: &[Coordinate],
) -> [f64; GAUGES] {
    let area_of = |point: &Gauges<f64>| if is_regular(point) { point.volume } else { 0.0 };
    let median = |gauge: usize| {
        let weigh = |(plain, jittered): (&Gauges<f64>, &Gauges<f64>)| {
            let (value, other) = (plain.values[gauge], jittered.values[gauge]);
            let size = (value.abs() - (other - value).abs()).max(0.0);
            (size, if gauge == TRACE { f64::from(value > 0.0) } else { area_of(plain) })
        };
        weighted_median(plain.iter().zip(jittered).map(weigh))
    };
    let cell = coordinates.iter().map(Coordinate::length).product::<f64>() / plain.len() as f64;
    let width =
        (cell * plain.iter().map(area_of).sum::<f64>()).powf(1.0 / coordinates.len() as f64);
    // A flat layer is judged against a sphere of its own size.
    let round = if width > 0.0 { width.recip() } else { 0.0 };
    let mut typical = [TRACE, LEAST, CURVATURE, BEND].map(median);
    typical[CURVATURE] = typical[CURVATURE].max(round * round);
    typical[BEND] = typical[BEND].max(round);
    typical
}

/// Whether a point of a float32 layer is in doubt, or near an end of that type's range.
fn is_troubled(point: &Gauges<f64>, sensitivity: &Sensitivity) -> bool {
    const SMALLEST_TRACE: f64 = 1e-50;
    let trace = point.values[TRACE];
    !trace.is_finite()
        || (0.0 < trace && trace < SMALLEST_TRACE)
        || with_lanes!(f64, zero => point.is_in_doubt(zero, sensitivity))
}
