//! Writing the geometry at a vector of points into a layer's fields.

use pullback_jet::{Streams, apart};

use super::resolution::Probes;
use crate::point::{Doubles, PointGeometry, SecondForm};
use crate::{Field, Status};

/// One layer's fields over one run of points.
pub(super) struct Part<'a> {
    pub fields: Vec<(Field, &'a mut [f64])>,
    pub status: &'a mut [u8],
    /// Whether to mark the points, since nothing accounts for the curvature in the layer's kinks.
    pub kinked: bool,
    pub probes: Option<&'a Probes>,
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

impl Part<'_> {
    /// Takes away the first few points, of a manifold with `k` coordinates.
    pub fn split_off_front(&mut self, points: usize, k: usize) -> Self {
        let fields = self.fields.iter_mut().map(|(field, values)| {
            (*field, values.split_off_mut(..points * field.width(k)).unwrap_or_default())
        });
        Self {
            fields: fields.collect(),
            status: self.status.split_off_mut(..points).unwrap_or_default(),
            ..*self
        }
    }
    #[inline(always)]
    pub fn record<V: Doubles>(
        &mut self,
        streams: Streams,
        point: &mut PointGeometry<V>,
        components: &mut Vec<V>,
        slots: Slots,
    ) {
        let (k, zero) = (streams.coordinates, point.status.splat(0.0));
        // Adding NaN blanks the points that are marked.
        let unless_irregular = V::select(point.status.equals(zero), zero, zero + f64::NAN);
        if self.kinked {
            point.mark(point.status.equals(zero), Status::Kinked);
        }
        let unless_marked = V::select(point.status.equals(zero), zero, zero + f64::NAN);
        for (status, code) in
            self.status[slots.first..][..slots.count].iter_mut().zip(point.status.lanes())
        {
            *status = *code as u8;
        }

        let (second, curvature) = (SecondForm { frame: &point.frame, k }, &point.curvature);
        for (field, out) in &mut self.fields {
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
                Field::MeanCurvature => components
                    .push(curvature.squared_trace.sqrt() * (1.0 / k as f64) + unless_marked),
                _ => apart!(zero => for n in 0..field.width(k) {
                    let (last, before) = ((n / k % k, n % k), n / (k * k));
                    components.push(match field {
                        Field::Christoffel => second.christoffel(before, last) + unless_irregular,
                        Field::Ricci => second.ricci(&curvature.inverse_metric, last.0, last.1) + unless_marked,
                        _ => second.riemann((before / k, before % k), last) + unless_marked,
                    });
                }),
            }
            slots.write(out, components);
        }
    }
}
