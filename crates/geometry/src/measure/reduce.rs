//! From a layer's jets for one block to its fields, a vector of points at a time.

use pullback_cpu::{apart, with_lanes};
use pullback_graph::Streams;

use super::record::{Part, Slots};
use crate::Coordinate;
use crate::engine::Tap;
use crate::point::{Doubles, Gauges, Limits, PointGeometry, SecondForm, Sensitivity};

/// One layer at the points of one block.
pub(super) struct Job<'a, 'p> {
    pub tap: &'a Tap<'a>,
    pub points: usize,
    pub sensitivity: &'a Sensitivity,
    pub is_signed: bool,
    /// Where to record the fields, with the place of the block's first point in it.
    pub part: Option<(&'a mut Part<'p>, usize)>,
    /// 1 at the points that are in doubt whatever their gauges say, and 0 at the others.
    pub suspects: &'a [f64],
}

impl<'a> Job<'a, '_> {
    /// A job that records nothing, and doubts only the suspects.
    pub fn untried(tap: &'a Tap<'a>, points: usize, suspects: &'a [f64]) -> Self {
        Self {
            tap,
            points,
            sensitivity: &Sensitivity::UNTRIED,
            is_signed: false,
            part: None,
            suspects,
        }
    }
}

/// The geometry in the vectors of this processor.
pub(super) trait Reduce {
    /// Does the job, and hands over each point that is in doubt. It returns the first point of each
    /// vector that needed its streams, if the tap had only their inner products.
    fn reduce(&mut self, job: Job, in_doubt: &mut dyn FnMut(usize, Gauges<f64>)) -> Vec<usize>;
}

pub(super) fn reducer(streams: Streams, coordinates: &[Coordinate]) -> Box<dyn Reduce> {
    let lengths: Vec<_> = coordinates.iter().map(Coordinate::length).collect();
    with_lanes!(f64, zero => {
        let point = PointGeometry::new(zero, streams, &lengths);
        Box::new(Reducer { zero, streams, point, components: Vec::new() }) as Box<dyn Reduce>
    })
}

struct Reducer<V> {
    zero: V,
    streams: Streams,
    point: PointGeometry<V>,
    components: Vec<V>,
}

impl<V: Doubles> Reduce for Reducer<V> {
    fn reduce(&mut self, job: Job, in_doubt: &mut dyn FnMut(usize, Gauges<f64>)) -> Vec<usize> {
        let Self { zero, streams, ref mut point, ref mut components } = *self;
        let Job { tap, points, sensitivity, is_signed, mut part, suspects } = job;
        let (limits, mut lacking) = (Limits::of(tap, sensitivity, is_signed), Vec::new());
        apart!(zero => for offset in (0..points).step_by(V::LEN) {
            let count = V::LEN.min(points - offset);
            if !apart!(zero => point.compute(zero, streams, tap, offset, limits)) {
                lacking.push(offset);
            }
            let doubts = sensitivity.doubts(&point.gauges) | zero.lt(zero.load(&suspects[offset..]));
            if V::any(doubts) {
                let doubts = V::select(doubts, zero + 1.0, zero);
                for lane in (0..count).filter(|&lane| doubts.lanes()[lane] > 0.0) {
                    in_doubt(offset + lane, point.gauges.map(|vector| vector.lanes()[lane]));
                }
            }
            if let Some((part, first)) = &mut part {
                let slots = Slots { first: *first + offset, count };
                apart!(zero => part.record(streams, point, components, slots));
                if let Some(probes) = part.probes {
                    let second = SecondForm { frame: &point.frame, k: streams.coordinates };
                    probes.record(second, part.first + slots.first, count);
                }
            }
        });
        lacking
    }
}
