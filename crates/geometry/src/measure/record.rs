//! Writing the geometry at a vector of points into a layer's fields.

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use pullback_cpu::apart;
use pullback_graph::Streams;

use super::lines::Sketches;
use super::resolution::Probes;
use crate::point::{BEND, Doubles, PointGeometry, SecondForm, Verdict};
use crate::{Field, Layer, Status};

/// Until a layer is complete, this bit of a status says that a switch acted which the trial saw rest.
pub(super) const SWITCHED: u8 = 1 << 7;

/// One layer's fields over one run of points.
pub(super) struct Part<'a> {
    /// The first of the points, among all of the measurement's.
    pub first: usize,
    pub k: usize,
    pub fields: Vec<(Field, &'a mut [f64])>,
    pub status: &'a mut [u8],
    pub probes: Option<&'a Probes>,
    pub sketches: &'a Sketches<'a>,
}

/// The first few lanes of a vector, as consecutive points of a [`Part`].
#[derive(Clone, Copy)]
pub(super) struct Slots {
    pub first: usize,
    pub count: usize,
}

impl Slots {
    /// Writes a field from a vector for each of its components.
    #[inline(always)]
    fn write<V: Doubles>(self, out: &mut [f64], components: &[V]) {
        let width = components.len();
        let out = &mut out[self.first * width..][..self.count * width];
        match components {
            [only] if self.count == V::LEN => only.store(out),
            &[a, b] if self.count == V::LEN => interleave([a, b], out),
            &[a, b, c, d] if self.count == V::LEN => interleave([a, b, c, d], out),
            _ => {
                for (n, component) in components.iter().enumerate() {
                    for (lane, &value) in component.lanes()[..self.count].iter().enumerate() {
                        out[lane * width + n] = value;
                    }
                }
            }
        }
    }
}

/// With its sizes known, this compiles to shuffles.
#[inline(always)]
fn interleave<V: Doubles, const WIDTH: usize>(components: [V; WIDTH], out: &mut [f64]) {
    for (at, out) in out[..WIDTH * V::LEN].iter_mut().enumerate() {
        *out = components[at % WIDTH].lanes()[at / WIDTH];
    }
}

impl<'a> Part<'a> {
    /// All the points that a layer has room for.
    pub fn of(
        layer: &'a mut Layer,
        first: usize,
        k: usize,
        probes: Option<&'a Probes>,
        sketches: &'a Sketches<'a>,
    ) -> Self {
        let fields = layer.fields.iter_mut().map(|(&field, values)| (field, &mut values[..]));
        Self { first, k, fields: fields.collect(), status: &mut layer.status, probes, sketches }
    }

    /// Takes away the first few points.
    pub fn split_off_front(&mut self, points: usize) -> Self {
        let (first, k) = (self.first, self.k);
        self.first += points;
        let fields = self.fields.iter_mut().map(|(field, values)| {
            (*field, values.split_off_mut(..points * field.width(k)).unwrap_or_default())
        });
        Self {
            fields: fields.collect(),
            status: self.status.split_off_mut(..points).unwrap_or_default(),
            first,
            ..*self
        }
    }

    /// The numbers at some of the points that are kept beside the fields, to judge the grid.
    pub fn notes(&self, points: &Range<usize>) -> impl Iterator<Item = &AtomicU64> {
        let slopes = self.probes.map_or(&[][..], |probes| probes.among(points));
        slopes.iter().chain(self.sketches.among(points))
    }

    /// Marks a point at which the network has not overflowed, and blanks its curvature.
    pub fn mark(&mut self, point: usize, status: Status) {
        if self.status[point - self.first] != Status::Overflow as u8 {
            self.status[point - self.first] = status as u8;
            self.fill(point, f64::NAN, Field::needs_curvature);
        }
    }

    /// Replaces what the model of rounding said of a point by what was measured there.
    pub fn revise(&mut self, point: usize, verdict: Verdict) {
        match verdict.status {
            Status::Ok => {
                self.fill(point, verdict.curvature_error, |field| field == Field::CurvatureError)
            }
            status => self.mark(point, status),
        }
        if !verdict.has_metric {
            self.fill(point, f64::NAN, |_| true);
        }
    }

    pub fn fill(&mut self, point: usize, value: f64, is_wanted: impl Fn(Field) -> bool) {
        for (field, values) in self.fields.iter_mut().filter(|entry| is_wanted(entry.0)) {
            let width = field.width(self.k);
            values[(point - self.first) * width..][..width].fill(value);
        }
    }

    #[inline(always)]
    pub fn record<V: Doubles>(
        &mut self,
        streams: Streams,
        point: &PointGeometry<V>,
        components: &mut Vec<V>,
        slots: Slots,
    ) {
        let (k, zero) = (streams.coordinates, point.gauges.status.splat(0.0));
        // Adding NaN blanks the points that are marked.
        let unless_marked = V::select(point.gauges.status.equals(zero), zero, zero + f64::NAN);
        for (status, code) in
            self.status[slots.first..][..slots.count].iter_mut().zip(point.gauges.status.lanes())
        {
            *status = *code as u8;
        }

        let (second, curvature) = (SecondForm { frame: &point.frame, k }, &point.curvature);
        for (field, out) in self.fields.iter_mut().filter(|entry| !entry.0.is_of_values()) {
            components.clear();
            match field {
                Field::Metric => {
                    for i in 0..k {
                        for j in 0..k {
                            components.push(point.frame.metric(i, j));
                        }
                    }
                }
                Field::Stretches => components.extend_from_slice(&point.stretches.values),
                Field::Curvature => components.push(curvature.sectional + unless_marked),
                Field::CurvatureError => components.push(curvature.error + unless_marked),
                Field::MeanCurvature => {
                    components.push(point.gauges.values[BEND] * (1.0 / k as f64) + unless_marked)
                }
                _ => apart!(zero => for n in 0..field.width(k) {
                    let (last, before) = ((n / k % k, n % k), n / (k * k));
                    components.push(match field {
                        Field::Christoffel => second.christoffel(before, last) + unless_marked,
                        Field::Ricci => second.ricci(&curvature.inverse_metric, last.0, last.1) + unless_marked,
                        _ => second.riemann((before / k, before % k), last) + unless_marked,
                    });
                }),
            }
            slots.write(out, components);
        }
    }
}
