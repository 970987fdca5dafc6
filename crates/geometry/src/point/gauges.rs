//! The few numbers whose errors decide whether a point is trusted.
//!
//! A cheap model of rounding, scaled to the layer by a trial, clears most points. The others are
//! computed again with their rounding disturbed, and judged by how far their numbers move.

use pullback_graph::{Node, Precision};

use super::Doubles;
use crate::Status;

/// tr g
pub(crate) const TRACE: usize = 0;
/// The smallest stretch.
pub(crate) const LEAST: usize = 1;
/// K
pub(crate) const CURVATURE: usize = 2;
/// |gⁱʲ IIᵢⱼ|
pub(crate) const BEND: usize = 3;
pub(crate) const GAUGES: usize = 4;
/// The jittered runs that judge a point.
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 8;

/// The gauges at a point, or at a vector of points.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Gauges<T> {
    pub values: [T; GAUGES],
    /// Their errors, if nothing in the network cancels or is amplified.
    pub errors: [T; GAUGES],
    /// The part of K's error that arises from the jets on.
    pub late_error: T,
    /// √det g
    pub volume: T,
    pub status: T,
}

/// What a trial on the actual model has found of one layer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sensitivity {
    /// The relative error of the jets by the model of rounding.
    noise: f64,
    /// How many times larger each gauge's error is than the model of rounding says.
    pub gains: [f64; GAUGES],
    /// What a gauge's error is judged against where the gauge itself is smaller.
    floors: [f64; GAUGES],
    /// The share of a gauge, or of its floor, that its error may reach.
    tolerance: f64,
    /// A point is in doubt if the model's error, times this, is larger than a gauge and its floor.
    alarms: [f64; GAUGES],
    /// The rounding of a smallest stretch of typical size.
    least_noise: f64,
}

impl Sensitivity {
    /// For a layer that has not been tried, and whose points are never in doubt.
    pub const UNTRIED: Self = Self {
        noise: 0.0,
        gains: [1.0; GAUGES],
        floors: [0.0; GAUGES],
        tolerance: f64::INFINITY,
        alarms: [0.0; GAUGES],
        least_noise: 0.0,
    };

    /// `typical` is the size that each gauge has in the layer. For K, that is its own curvature.
    pub fn new(layer: &Node, noise: f64, gains: [f64; GAUGES], typical: [f64; GAUGES]) -> Self {
        let tolerance = if layer.precision == Precision::Float64 { 1e-6 } else { 1e-2 };
        // Where errors are amplified, they are amplified far more at some points than at others.
        // Less so for a float32 metric behind kinks, whose gain is from units that change sides.
        let has_flips = layer.kinked && layer.precision == Precision::Float32;
        let alarms = std::array::from_fn(|gauge| {
            let most = if has_flips && gauge <= LEAST { 3.0 } else { 100.0 };
            (gains[gauge] * (gains[gauge] / 16.0).clamp(1.0, most) / tolerance).min(f64::MAX)
        });
        // A direction that is squeezed must keep its own digits.
        let mut floors = typical;
        floors[LEAST] = 0.0;
        Self { noise, gains, floors, tolerance, alarms, least_noise: noise * typical[LEAST] }
    }

    /// The relative error of the layer's values.
    pub fn value_noise(&self) -> f64 {
        self.noise * self.gains[TRACE]
    }

    /// The points whose errors might pass the tolerance.
    #[inline(always)]
    pub fn doubts<V: Doubles>(&self, Gauges { values, errors, status, .. }: &Gauges<V>) -> V::Mask {
        let zero = status.splat(0.0);
        let mut alarming = [zero.lt(zero); GAUGES];
        for gauge in 0..GAUGES {
            // A tiny stretch may be all that is left of a cancellation between ordinary ones.
            let error =
                if gauge == LEAST { errors[gauge] + self.least_noise } else { errors[gauge] };
            let size = values[gauge].abs().max(zero.splat(self.floors[gauge]));
            alarming[gauge] = size.lt(error * self.alarms[gauge]);
        }
        // A singular point has only its metric to lose.
        alarming[TRACE]
            | (status.equals(zero) & (alarming[LEAST] | alarming[CURVATURE] | alarming[BEND]))
    }

    /// The verdict on a point, from the same point in some jittered runs, unless it needs more.
    pub fn judge(&self, plain: &Gauges<f64>, jittered: &[Gauges<f64>]) -> Option<Verdict> {
        let errors: [f64; GAUGES] = std::array::from_fn(|gauge| {
            let squares =
                jittered.iter().map(|other| (other.values[gauge] - plain.values[gauge]).powi(2));
            (squares.sum::<f64>() / jittered.len() as f64).sqrt()
        });
        let is_within = |share: f64, gauge: usize| {
            errors[gauge]
                <= share * self.tolerance * plain.values[gauge].abs().max(self.floors[gauge])
        };
        let status = Status::ALL[plain.status as usize];
        let has_metric = is_within(1.0, TRACE) || status == Status::Overflow;
        let status = match status {
            _ if !has_metric => Status::Rounding,
            Status::Ok if errors[LEAST] >= plain.values[LEAST] => Status::Singular,
            Status::Ok if !(0..GAUGES).all(|gauge| is_within(1.0, gauge)) => Status::Rounding,
            status => status,
        };
        // A few runs can agree by chance, so a point that barely passes gets more.
        let barely_passes = status == Status::Ok && !(0..GAUGES).all(|gauge| is_within(0.3, gauge));
        let curvature_error = errors[CURVATURE] + plain.late_error;
        (jittered.len() >= if barely_passes { MOST_RUNS } else { FEWEST_RUNS }).then_some(Verdict {
            status,
            has_metric,
            curvature_error,
        })
    }
}

pub(crate) struct Verdict {
    pub status: Status,
    /// Whether the metric has kept its digits, as it has at most marked points.
    pub has_metric: bool,
    pub curvature_error: f64,
}

impl Gauges<f64> {
    #[inline(always)]
    pub fn is_in_doubt<V: Doubles>(&self, zero: V, sensitivity: &Sensitivity) -> bool {
        V::any(sensitivity.doubts(&self.map(|number| zero.splat(number))))
    }
}

impl<T: Copy> Gauges<T> {
    #[inline(always)]
    pub fn map<U>(&self, function: impl Fn(T) -> U + Copy) -> Gauges<U> {
        Gauges {
            values: self.values.map(function),
            errors: self.errors.map(function),
            late_error: function(self.late_error),
            volume: function(self.volume),
            status: function(self.status),
        }
    }
}
