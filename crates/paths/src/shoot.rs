//! The exponential map, by integrating ẍˡ = −Γˡᵢⱼẋⁱẋʲ, and its inverse by Newton's method.

use ndarray::{Array1, Array2, ArrayView1};
use pullback_geometry::Result;
use pullback_graph::{Streams, pair_count, pair_index};

use crate::banded::{Banded, eliminate};
use crate::chart::Chart;
use crate::chord::squared_norm;
use crate::path::Path;
use crate::probe::Probe;
use crate::transport::across;

/// The Dormand–Prince pair. The last stage is the step of fifth order.
const STAGES: [&[f64]; 7] = [
    &[],
    &[1.0 / 5.0],
    &[3.0 / 40.0, 9.0 / 40.0],
    &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0],
    &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0],
    &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0],
    &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0],
];
/// The weights of its difference from the step of fourth order.
const ERROR: [f64; 7] = [
    71.0 / 57600.0,
    0.0,
    -71.0 / 16695.0,
    71.0 / 1920.0,
    -17253.0 / 339200.0,
    22.0 / 525.0,
    -1.0 / 40.0,
];
const MAX_STEPS: usize = 20_000;
/// The longest step in the chart, so that no narrow feature is leapt.
const LONGEST_STEP: f64 = 1.0 / 32.0;

pub(crate) struct Shooter<'a, 'p> {
    pub probe: &'a mut Probe<'p>,
    pub chart: Chart<'a>,
    pub kinked: bool,
    /// The relative tolerance of lengths.
    pub tolerance: f64,
}

/// One geodesic under way.
struct Shot {
    index: usize,
    /// The position and then the velocity.
    state: Vec<f64>,
    time_left: f64,
    step: f64,
    slopes: Vec<Vec<f64>>,
}

impl Shot {
    /// A start, plus the step times a combination of the slopes.
    fn advanced(&self, mut start: Vec<f64>, weights: &[f64]) -> Vec<f64> {
        for (weight, slope) in weights.iter().zip(&self.slopes) {
            start.iter_mut().zip(slope).for_each(|(x, slope)| *x += self.step * weight * slope);
        }
        start
    }
}

impl Shooter<'_, '_> {
    /// The ends of geodesics, continuous across seams. They are NaN for those that leave an
    /// interval or meet a singular metric. All advance together, each with steps of its own.
    pub fn exp(&mut self, points: &[f64], velocities: &[f64]) -> Result<Vec<f64>> {
        let (k, origin) = (self.chart.dimension(), vec![0.0; self.chart.dimension()]);
        let mut ends = vec![f64::NAN; points.len()];
        let starts = points.chunks(k).zip(velocities.chunks(k)).enumerate();
        let shot = |(index, (x, v)): (usize, (&[f64], &[f64]))| Shot {
            index,
            state: [x, v].concat(),
            time_left: 1.0,
            step: 1.0,
            slopes: Vec::new(),
        };
        let mut shots: Vec<_> = starts.map(shot).collect();
        for _ in 0..MAX_STEPS {
            if shots.is_empty() {
                break;
            }
            for shot in &mut shots {
                let speed = self.chart.separation(&origin, &shot.state[k..]);
                shot.step = shot.step.min(shot.time_left).min(LONGEST_STEP / speed);
                shot.slopes.clear();
            }
            let mut states = Vec::new();
            for weights in STAGES {
                states =
                    shots.iter().map(|shot| shot.advanced(shot.state.clone(), weights)).collect();
                let slopes = self.slopes(&states)?;
                shots.iter_mut().zip(slopes).for_each(|(shot, slope)| shot.slopes.push(slope));
            }
            for (shot, mut state) in shots.iter_mut().zip(states) {
                let difference = shot.advanced(vec![0.0; 2 * k], &ERROR);
                let mut error: f64 =
                    difference.chunks(k).map(|d| self.chart.separation(&origin, d)).sum();
                if self.kinked {
                    error += shot.step * self.refract(&shot.state, &mut state)?;
                }
                let allowed =
                    1e-3 * self.tolerance * self.chart.separation(&origin, &shot.state[k..]);
                if error <= allowed {
                    (shot.state, shot.time_left) = (state, shot.time_left - shot.step);
                }
                let growth = 0.9 * (allowed / error).powf(0.2);
                shot.step *= if growth.is_nan() { 0.2 } else { growth.clamp(0.2, 4.0) };
            }
            shots.retain(|shot| {
                let inside = self.chart.holds(&shot.state[..k], self.tolerance);
                if inside && shot.time_left <= 0.0 {
                    ends[shot.index * k..][..k].copy_from_slice(&shot.state[..k]);
                }
                inside && shot.time_left > 0.0 && shot.step > 1e-14
            });
        }
        self.chart.confine(&mut ends);
        Ok(ends)
    }

    /// (ẋ, ẍ) at each state, from g ẍ = −Jᵀ ∂ᵢⱼz ẋⁱẋʲ.
    fn slopes(&mut self, states: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
        let k = self.chart.dimension();
        let streams = Streams { coordinates: k, second_order: true };
        let points: Vec<_> = states.iter().flat_map(|state| &state[..k]).copied().collect();
        let table = self.probe.products(&points)?;
        let rows = states.iter().zip(table.chunks(pair_count(streams.count() - 1)));
        let slope = |(state, products): (&Vec<f64>, &[f64])| {
            let v = &state[k..];
            let term = |l, i: usize, j: usize| {
                -v[i] * v[j] * products[pair_index(l, k + pair_index(i, j))]
            };
            let force: Vec<f64> =
                (0..k).map(|l| (0..k * k).map(|n| term(l, n / k, n % k)).sum()).collect();
            let acceleration = match v.iter().all(|&v| v == 0.0) {
                true => Some(force),
                false => Banded::from_fn(k, |i, j| products[pair_index(i, j)]).solve(force),
            };
            [v, &acceleration.unwrap_or_else(|| vec![f64::NAN; k])].concat()
        };
        Ok(rows.map(slope).collect())
    }

    /// Replaces a step's new velocity by the transport of its old one, which bends it at a kink.
    /// Returns the size of the change.
    fn refract(&mut self, old: &[f64], new: &mut [f64]) -> Result<f64> {
        let k = self.chart.dimension();
        let chords = self.probe.chords(&[&old[..k], &new[..k]].concat())?;
        let Some(matrix) = across(chords.iter()).filter(|_| old != new) else { return Ok(0.0) };
        let velocity = matrix.dot(&ArrayView1::from(&old[k..])).to_vec();
        let change = self.chart.separation(&velocity, &new[k..]);
        new[k..].copy_from_slice(&velocity);
        Ok(change)
    }

    /// The velocity with which a shortest path sets out, to arrive after unit time. It is NaN if
    /// the geodesic with that velocity goes elsewhere, as it does past a corner between kinks.
    pub fn log(&mut self, path: &Path) -> Result<Vec<f64>> {
        let k = self.chart.dimension();
        if !path.converged || path.length == 0.0 {
            return Ok(vec![if path.converged { 0.0 } else { f64::NAN }; k]);
        }
        let chords = self.probe.chords(&path.nodes[..2 * k])?;
        let metric = |i, j| chords.get(0).tangents([0, 0], i, j);
        let norm = |v: &[f64]| squared_norm(v, metric).sqrt();
        // The first chord, projected on the tangent space.
        let slopes = (0..k).map(|i| chords.get(0).slope(0, i)).collect();
        let Some(heading) = Banded::from_fn(k, metric).solve(slopes) else {
            return Ok(vec![f64::NAN; k]);
        };
        let rough: Vec<_> = heading.iter().map(|x| x * path.length / norm(&heading)).collect();

        let aimed = self.aim(&path.nodes[..k], path.end(self.chart), &rough)?;
        let is_as_long =
            |v: &Vec<f64>| (norm(v) / path.length - 1.0).abs() <= 10.0 * self.tolerance;
        // No shot follows a path that leans on the end of an interval, or passes through a pole.
        let leans = !self.kinked && path.nodes.chunks(k).any(|node| !self.chart.holds(node, -0.01));
        Ok(aimed.filter(is_as_long).unwrap_or(if leans { rough } else { vec![f64::NAN; k] }))
    }

    /// The velocity near a rough one whose geodesic hits a target, by Newton's method.
    fn aim(&mut self, start: &[f64], target: &[f64], rough: &[f64]) -> Result<Option<Vec<f64>>> {
        const MAX_SHOTS: usize = 12;
        let (k, chart) = (start.len(), self.chart);
        let extent = chart.separation(&vec![0.0; k], rough);
        let nudge = self.tolerance.sqrt() / 100.0 * extent;
        let (mut best, mut least_miss) = (rough.to_vec(), f64::INFINITY);
        let mut correction = Array1::zeros(k);
        for _ in 0..MAX_SHOTS {
            let velocity = Vec::from_iter(best.iter().zip(&correction).map(|(v, dv)| v + dv));
            let mut fan = velocity.repeat(k + 1);
            (0..k).for_each(|j| fan[(j + 1) * k + j] += nudge * chart.0[j].length());
            let ends = self.exp(&start.repeat(k + 1), &fan)?;
            let miss = chart.separation(&ends, target);
            if miss < least_miss {
                (best, least_miss) = (velocity, miss);
                let jacobian = Array2::from_shape_fn((k, k), |(i, j)| {
                    (ends[(j + 1) * k + i] - ends[i]) / (nudge * chart.0[j].length())
                });
                correction =
                    eliminate(jacobian, Array1::from_shape_fn(k, |i| target[i] - ends[i])).0;
            } else {
                // The shot has passed on the other side of a corner, or has left the chart.
                correction /= 3.0;
            }
            let change = chart.separation(&vec![0.0; k], &correction.to_vec());
            if least_miss <= 0.01 * self.tolerance * extent
                || !(1e-14 * extent..extent).contains(&change)
            {
                break;
            }
        }
        Ok((least_miss <= self.tolerance * extent).then_some(best))
    }
}
