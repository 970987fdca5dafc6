//! The geometry at a point, from a layer's jets there, and whether it has any.
//!
//! Each `V` holds one number for each of several points. The formulas read as if it held one.

mod curvature;
mod frame;
mod gauges;
mod stretches;

use curvature::Curvature;
pub(crate) use curvature::SecondForm;
use frame::Frame;
pub use frame::dot;
pub(crate) use gauges::{BEND, CURVATURE, GAUGES, Gauges, LEAST, Sensitivity, TRACE, Verdict};
use pullback_cpu::{Lanes, apart};
use pullback_graph::{Streams, pair_count, unrolled};
use stretches::Stretches;

use crate::Status;
use crate::engine::Tap;

/// A vector of float64 numbers.
pub trait Doubles: Lanes<Scalar = f64> {}

impl<V: Lanes<Scalar = f64>> Doubles for V {}

/// Below this, a squared length has lost digits to underflow.
const SMALLEST_SQUARE: f64 = f64::MIN_POSITIVE / f64::EPSILON;
/// A direction that is stretched by less than this many times the noise is not there.
const SINGULAR_NOISES: f64 = 8.0;

#[inline(always)]
fn safe_reciprocal<V: Doubles>(square: V) -> V {
    V::select(square.splat(SMALLEST_SQUARE).lt(square), square.recip(), square.splat(0.0))
}

/// The limits that one layer's numbers are judged by.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The relative error of the jets.
    noise: f64,
    /// The relative error of their inner products.
    product_noise: f64,
    /// The relative error that inner products may add before the streams are orthogonalised.
    refine_above: f64,
    /// How many times the model's error the curvature has in this layer.
    gain: f64,
    /// The shortest squared tangent that has all its digits.
    shortest: f64,
    /// Whether the second half of the units counts negatively in every inner product.
    is_signed: bool,
}

impl Limits {
    pub fn of(tap: &Tap, sensitivity: &Sensitivity, is_signed: bool) -> Self {
        let (precision, noise) = tap.rounding();
        Self {
            noise,
            product_noise: f64::EPSILON * (4.0 + tap.units() as f64 / 24.0).sqrt(),
            refine_above: (noise / 100.0).max(1e-10),
            gain: sensitivity.gains[CURVATURE],
            shortest: (precision.smallest_normal() / precision.epsilon())
                .powi(2)
                .max(SMALLEST_SQUARE),
            is_signed,
        }
    }
}

/// The geometry at a vector of points.
pub(crate) struct PointGeometry<V> {
    pub frame: Frame<V>,
    pub stretches: Stretches<V>,
    pub curvature: Curvature<V>,
    pub gauges: Gauges<V>,
    /// The angle by which rounding may have turned the tangent space.
    tilt: V,
    /// κ², as [`Frame::squared_condition`] gives it.
    condition: V,
    /// The squared length of each coordinate's range, which makes tangents comparable.
    ranges: Vec<f64>,
}

impl<V: Doubles> PointGeometry<V> {
    #[inline(always)]
    pub fn new(zero: V, streams: Streams, lengths: &[f64]) -> Self {
        let (k, longest) = (streams.coordinates, lengths.iter().copied().fold(0.0, f64::max));
        Self {
            frame: Frame::new(zero, k, streams.count() - 1),
            stretches: Stretches::new(zero, k),
            curvature: Curvature::new(zero, k),
            gauges: Gauges::<f64>::default().map(|_| zero),
            tilt: zero,
            condition: zero,
            ranges: lengths.iter().map(|length| (length / longest).powi(2)).collect(),
        }
    }

    /// Computes the geometry at the points of a block from `first` on. It returns false if that
    /// needed the streams, and the tap had only their inner products.
    #[inline(always)]
    pub fn compute(
        &mut self,
        zero: V,
        streams: Streams,
        tap: &Tap,
        first: usize,
        limits: Limits,
    ) -> bool {
        let group = match tap {
            Tap::Jets(jets) => Ok(jets.group(zero, first)),
            Tap::Reduced(tap) => match tap.streams(first) {
                Some((jets, first)) => Ok(jets.group(zero, first)),
                None => Err(tap),
            },
        };
        let mut values = match &group {
            Ok(group) if limits.is_signed => {
                apart!(zero => self.frame.signed_products(streams, group))
            }
            Ok(group) => group.inner_products(streams, &mut self.frame.products),
            Err(tap) => {
                tap.products(zero, first, &mut self.frame.products);
                zero
            }
        };
        if let Tap::Reduced(tap) = tap {
            values = tap.value_sum(zero, first);
        }
        apart!(zero => unrolled!(streams for (2, true) => self.frame.split_products(streams.coordinates, streams.count() - 1)));
        self.measure(streams, limits);

        // Inner products square the condition number. Where that costs digits, go to the streams.
        let finite = self.checksum(streams, values).is_finite();
        // A signed product is an estimate, whose noise is far above any rounding.
        let refine = if limits.is_signed {
            zero.lt(zero)
        } else {
            finite & !self.is_precise(streams, limits)
        };
        if V::any(refine)
            && let Ok(group) = &group
        {
            let k = streams.coordinates;
            apart!(zero => self.frame.split_streams(k, streams.count() - 1, group, refine));
            self.measure(streams, limits);
            if streams.second_order {
                let squared =
                    self.frame.squared_normal_length(k, &self.curvature.trace_weights, group);
                self.curvature.squared_trace =
                    V::select(refine, squared, self.curvature.squared_trace);
            }
        }
        apart!(zero => unrolled!(streams for (2, true) => self.stretches.compute(&self.frame, streams.coordinates, tap.units())));

        self.read_gauges(zero, streams, limits, refine);
        if streams.second_order {
            let Curvature { sectional, squared_trace, ref mut error, .. } = self.curvature;
            *error = *error * limits.gain + self.gauges.late_error;
            self.mark(!(sectional + squared_trace).is_finite(), Status::Overflow);
        }
        self.mark(self.is_singular(streams.coordinates, limits), Status::Singular);
        for a in 0..if limits.is_signed { streams.coordinates } else { 0 } {
            self.mark(self.frame.pivot(a).lt(zero), Status::Indefinite);
        }
        self.mark(!finite, Status::Overflow);
        group.is_ok() || !V::any(refine)
    }

    #[inline(always)]
    fn read_gauges(&mut self, zero: V, streams: Streams, limits: Limits, refined: V::Mask) {
        let (k, stretches) = (streams.coordinates, &self.stretches.values);
        let (mut trace, mut volume) = (zero, zero + 1.0);
        for i in 0..k {
            (trace, volume) = (trace + self.frame.metric(i, i), volume * stretches[i]);
        }
        let Curvature { sectional, terms, error, squared_trace, trace_size, .. } = self.curvature;
        let from_products = V::select(refined, zero, self.condition * limits.product_noise * terms);
        self.gauges = Gauges {
            values: [trace, stretches[k - 1], sectional, squared_trace.sqrt()],
            errors: [
                trace * (2.0 * limits.noise),
                stretches[k - 1] * self.tilt,
                error,
                trace_size * self.tilt,
            ],
            late_error: from_products,
            volume,
            status: zero,
        };
    }

    /// Computes the frame's condition, and the curvature if there is any.
    #[inline(always)]
    fn measure(&mut self, streams: Streams, limits: Limits) {
        apart!(self.tilt => unrolled!(streams for (2, true) => {
            let second = SecondForm { frame: &self.frame, k: streams.coordinates };
            self.condition = self.frame.squared_condition(second.k);
            self.tilt = self.condition.sqrt() * limits.noise;
            if streams.second_order {
                self.curvature.compute(second, self.tilt);
            }
        }));
    }

    /// A number that is finite if the values and all derivatives are.
    #[inline(always)]
    fn checksum(&self, streams: Streams, values: V) -> V {
        let mut sum = values;
        for a in 1..streams.count() {
            sum = sum + self.frame.products[pair_count(a) - 1];
        }
        sum
    }

    /// Where inner products alone have kept enough digits of every field.
    #[inline(always)]
    fn is_precise(&self, streams: Streams, limits: Limits) -> V::Mask {
        let (zero, loss) =
            (self.tilt.splat(0.0), self.condition * (limits.product_noise / limits.refine_above));
        let mut precise = loss.le(zero + 1.0);
        for a in 0..streams.coordinates {
            precise = precise & zero.lt(self.frame.pivot(a));
        }
        if streams.second_order {
            let Curvature { sectional, terms, squared_trace, trace_size, .. } = self.curvature;
            precise = precise
                & (loss * terms).le(sectional.abs())
                & (loss * trace_size * trace_size).le(squared_trace);
        }
        precise
    }

    /// Where the tangents are parallel, or one is lost beside the others, to within the noise.
    #[inline(always)]
    fn is_singular(&self, k: usize, limits: Limits) -> V::Mask {
        let (zero, negligible) = (self.tilt.splat(0.0), (SINGULAR_NOISES * limits.noise).powi(2));
        let mut longest = zero;
        for i in 0..k {
            longest = longest.max(self.frame.metric(i, i) * self.ranges[i]);
        }
        let mut regular =
            (self.condition * negligible).lt(zero + 1.0) & zero.lt(self.stretches.values[k - 1]);
        for i in 0..k {
            regular = regular
                & (longest * negligible).lt(self.frame.metric(i, i) * self.ranges[i])
                & (zero + limits.shortest).lt(self.frame.pivot(i));
        }
        !regular
    }

    #[inline(always)]
    fn mark(&mut self, lanes: V::Mask, status: Status) {
        let code = self.tilt.splat(f64::from(status as u8));
        self.gauges.status = V::select(lanes, code, self.gauges.status);
    }
}
