//! From a layer's jets for one block to its fields, a vector of points at a time.

use pullback_cpu::{Jets, apart, with_lanes};
use pullback_graph::Streams;

use super::record::{Part, Slots};
use crate::Coordinate;
use crate::point::{Doubles, Gauges, Limits, PointGeometry, SecondForm, Sensitivity};

/// One layer at the points of one block.
pub(super) struct Job<'a, 'p> {
    pub jets: Jets<'a>,
    pub points: usize,
    pub sensitivity: &'a Sensitivity,
    pub is_signed: bool,
    /// Where to record the fields, with the place of the block's first point in it.
    pub part: Option<(&'a mut Part<'p>, usize)>,
    /// 1 at the points that are in doubt whatever their gauges say, and 0 at the others.
    pub suspects: &'a [f64],
}

/// The geometry in the vectors of this processor.
pub(super) trait Reduce {
    /// Does the job, and hands over each point that is in doubt.
    fn reduce(&mut self, job: Job, in_doubt: &mut dyn FnMut(usize, Gauges<f64>));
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
    fn reduce(&mut self, job: Job, in_doubt: &mut dyn FnMut(usize, Gauges<f64>)) {
        let Self { zero, streams, ref mut point, ref mut components } = *self;
        let Job { jets, points, sensitivity, is_signed, mut part, suspects } = job;
        let limits = Limits::of(&jets, sensitivity, is_signed);
        apart!(zero => for offset in (0..points).step_by(V::LEN) {
            let count = V::LEN.min(points - offset);
            apart!(zero => point.compute(zero, streams, &jets, offset, limits));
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
        })
    }
}
