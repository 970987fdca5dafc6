//! Holding a device to the CPU's kernels, at two points that go along with each run.
//!
//! A jittered run of the kernels shows how far rounding can move each number. A device that is much
//! further off at both points computes something else, or with fewer digits than its type has.

use std::ops::Range;

use pullback_cpu::{Jets, Lanes, Program, with_lanes};
use pullback_graph::{Precision, Streams, pair_count, pair_index};

use super::sketch::{self, SUMS};
use crate::sampling::scattered;
use crate::{Coordinate, Error, Pipeline, Result, Workers};

const POINTS: usize = 2;
/// How many times further than jitter a device may move a number.
const JITTERS: f64 = 8.0;
/// The same for the model of rounding.
const NOISES: f64 = 16.0;
/// In float32 a unit can round to the other side of its kink, which changes slopes and no value.
const FLIPS: f64 = 0.05;
/// The summaries are long sums themselves, which jitter does not disturb.
const SUMMING: f64 = 1e-11;
const PARTS: [&str; 3] = ["values", "slopes", "inner products"];

/// The control points, and what the kernels give there.
pub(crate) struct Controls {
    pub points: Vec<f64>,
    pub streams: Streams,
    layers: Vec<Expected>,
}

struct Expected {
    name: String,
    /// The layer's summary at each point.
    summaries: [Vec<f64>; POINTS],
    /// The relative error that each of the [`PARTS`] may have.
    allowed: [f64; 3],
    floors: Floors,
}

/// Below these, a layer's numbers mean nothing.
#[derive(Clone, Copy)]
struct Floors {
    /// A smaller length has lost digits to underflow.
    shortest: f64,
    /// Derivatives that are all below this share of the value may be nothing but rounding.
    flat: f64,
}

impl Controls {
    /// The first taps of `kernels` are the layers.
    pub fn new(
        pipeline: &Pipeline,
        kernels: Program,
        coordinates: &[Coordinate],
        operations_per_point: f64,
    ) -> Result<Self> {
        let (points, streams) = (scattered(coordinates, POINTS), kernels.streams());
        // For each point, a plain and a jittered run, with each layer's summary and noise.
        let mut runs = vec![vec![(Vec::new(), 0.0); pipeline.taps.len()]; 2 * POINTS];
        let operations = operations_per_point * runs.len() as f64;
        Workers::interruptible().run(
            "checking",
            operations,
            runs.iter_mut().enumerate(),
            |queue| {
                let mut workspace = kernels.workspace()?.stopping_on(queue.stop);
                for (run, layers) in queue {
                    let point = &points[run / 2 * coordinates.len()..][..coordinates.len()];
                    if run % 2 == 0 {
                        workspace.start(point)
                    } else {
                        workspace.start_jittered(point, 0)
                    }
                    while let Some((tap, jets)) = workspace.next_tap() {
                        if let Some(layer) = layers.get_mut(tap) {
                            *layer = (summary(&jets, streams), jets.noise());
                        }
                    }
                }
                Ok(())
            },
        )?;

        let expected = |(n, name): (usize, &String)| {
            let node = &pipeline.graph[pipeline.taps[n]];
            let shortest =
                (node.precision.smallest_normal() / node.precision.epsilon()).max(1e-140);
            let span = coordinates.iter().map(Coordinate::length).fold(1.0, f64::min);
            let floors = Floors { shortest, flat: NOISES * runs[0][n].1 / span };
            let flips =
                if node.kinked && node.precision == Precision::Float32 { FLIPS } else { 0.0 };
            let mut allowed =
                [0.0, flips, flips].map(|more| more + NOISES * runs[0][n].1 + SUMMING);
            for pair in runs.chunks(2) {
                let moved = differences(&pair[0][n].0, &pair[1][n].0, streams, floors);
                (0..3).for_each(|part| allowed[part] += JITTERS * moved[part]);
            }
            let summaries = std::array::from_fn(|point| runs[2 * point][n].0.clone());
            Expected { name: name.clone(), summaries, allowed, floors }
        };
        Ok(Self {
            layers: pipeline.names.iter().enumerate().map(expected).collect(),
            points,
            streams,
        })
    }

    /// `found` gives each (number, control point) of the layers' summaries on the device.
    pub fn check(&self, device: &str, found: impl Fn(usize, usize) -> f64) -> Result<()> {
        let width = summary_width(self.streams);
        for (n, Expected { name, summaries, allowed, floors }) in self.layers.iter().enumerate() {
            let errors: [_; POINTS] = std::array::from_fn(|point| {
                let theirs = Vec::from_iter((0..width).map(|at| found(n * width + at, point)));
                differences(&summaries[point], &theirs, self.streams, *floors)
            });
            for (part, what) in PARTS.iter().enumerate() {
                let least = errors.iter().map(|errors| errors[part]).fold(f64::INFINITY, f64::min);
                if least > allowed[part] {
                    let message = format!(
                        "the device {device} disagrees with the CPU on the {what} of the layer {name:?}: \
                         by a share of {least:.0e}, where rounding explains {:.0e}",
                        allowed[part]
                    );
                    let help = "measure on the CPU, or in float64; the device may be set to round its products";
                    return Err(Error::invalid(message, help));
                }
            }
        }
        Ok(())
    }
}

/// The numbers in a layer's summary.
pub(super) fn summary_width(streams: Streams) -> usize {
    pair_count(streams.count() - 1) + SUMS * (1 + streams.coordinates)
}

/// What a device reads of a layer, at the first point of a block.
fn summary(jets: &Jets, streams: Streams) -> Vec<f64> {
    let mut numbers = with_lanes!(f64, zero => {
        let mut products = vec![zero; pair_count(streams.count() - 1)];
        jets.group(zero, 0).inner_products(streams, &mut products);
        Vec::from_iter(products.iter().map(|product| product.lanes()[0]))
    });
    numbers.extend((0..=streams.coordinates).flat_map(|stream| sketch::of(jets, stream, 0)));
    numbers
}

/// The relative difference of two summaries in each of the [`PARTS`]. Where the first is not finite
/// there is nothing to compare, and where only the second is not, it is as wrong as can be.
fn differences(ours: &[f64], theirs: &[f64], streams: Streams, floors: Floors) -> [f64; 3] {
    if !ours.iter().all(|x| x.is_finite()) || !theirs.iter().all(|x| x.is_finite()) {
        return [f64::from(ours.iter().all(|x| x.is_finite())); 3];
    }
    let (count, sketches) = (streams.count() - 1, pair_count(streams.count() - 1));
    let (values, slopes) = (sketches..sketches + SUMS, sketches + SUMS..ours.len());
    let norm = |numbers: &Range<usize>, entry: &dyn Fn(usize) -> f64| {
        numbers.clone().map(entry).fold(0.0, f64::hypot)
    };
    let size = |numbers| {
        norm(numbers, &|n| ours[n]).max(norm(numbers, &|n| theirs[n])).max(floors.shortest)
    };
    let apart = |numbers| norm(numbers, &|n| ours[n] - theirs[n]) / size(numbers);
    let length = |a: usize| ours[pair_index(a, a)].max(theirs[pair_index(a, a)]).sqrt();
    let longest = (0..count).map(length).fold(floors.shortest, f64::max);
    if longest <= floors.flat * size(&values) {
        return [apart(&values), 0.0, 0.0];
    }
    // A stream that is far shorter than the others may be nothing but their rounding.
    let scale = |a: usize| length(a).max(0.1 * longest);
    let product =
        |(a, b)| (ours[pair_index(a, b)] - theirs[pair_index(a, b)]).abs() / scale(a) / scale(b);
    let pairs = (0..count).flat_map(|b| (0..=b).map(move |a| (a, b)));
    [apart(&values), apart(&slopes), pairs.map(product).fold(0.0, f64::max)]
}
