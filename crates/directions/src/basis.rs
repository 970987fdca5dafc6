//! Orthonormal vectors, gathered by Gram–Schmidt.

use ndarray::{Array2, ArrayView2, aview_mut1, aview1};
use pullback_geometry::linear::norm;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// A unit vector that favours no direction.
pub(crate) fn random_unit(dimension: usize, random: &mut ChaCha8Rng) -> Vec<f64> {
    let v = Vec::from_iter((0..dimension).map(|_| random.random_range(-1.0..1.0)));
    let length = norm(&v);
    v.into_iter().map(|x| x / length).collect()
}

pub(crate) struct Basis {
    pub dimension: usize,
    pub units: Vec<Vec<f64>>,
}

/// A vector as its coefficients on the first units of a basis, and a rest that is normal to those.
pub(crate) struct Split {
    coefficients: Vec<f64>,
    rest: Vec<f64>,
}

impl Basis {
    pub fn new(dimension: usize) -> Self {
        Self { dimension, units: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    /// Splits a vector that lies mostly along the `latest` units, so that one pass over the others
    /// is enough.
    pub fn split(&self, vector: Vec<f64>, latest: usize) -> Split {
        let mut split = Split { coefficients: Vec::new(), rest: vector };
        self.reject(&mut split, self.len().saturating_sub(latest));
        self.purify(&mut split, 0);
        split
    }

    /// Adds the rest of a vector as a unit, unless it has none. Gives all its coefficients.
    pub fn absorb(&mut self, mut split: Split) -> Vec<f64> {
        let first_new = split.coefficients.len();
        self.purify(&mut split, first_new);
        let Split { mut coefficients, mut rest } = split;
        let length = norm(&rest);
        if length.is_normal() && self.len() < self.dimension {
            rest.iter_mut().for_each(|x| *x /= length);
            self.units.push(rest);
            coefficients.push(length);
        }
        coefficients
    }

    /// Adds random units until there are this many, or the space is full.
    pub fn fill_to(&mut self, len: usize, random: &mut ChaCha8Rng) {
        while self.len() < len.min(self.dimension) {
            self.absorb(self.split(random_unit(self.dimension, random), 0));
        }
    }

    /// Rejects the units from `first` on. A pass that takes most of the vector leaves its own
    /// rounding along all units, so another follows; a vector that keeps shrinking is in the span.
    fn purify(&self, split: &mut Split, mut first: usize) {
        let mut length = norm(&split.rest);
        for _ in 0..3 {
            self.reject(split, first);
            let before = std::mem::replace(&mut length, norm(&split.rest));
            if length >= 0.5 * before {
                return;
            }
            first = 0;
        }
        split.rest.fill(0.0);
    }

    fn reject(&self, Split { coefficients, rest }: &mut Split, first: usize) {
        coefficients.resize(self.len(), 0.0);
        for (unit, coefficient) in self.units.iter().zip(coefficients).skip(first) {
            let overlap = aview1(rest).dot(&aview1(unit));
            aview_mut1(rest).scaled_add(-overlap, &aview1(unit));
            *coefficient += overlap;
        }
    }

    /// Replaces the first units by fewer combinations of them, one for each row of `mixing`.
    pub fn mix(&mut self, mixing: ArrayView2<f64>) {
        /// The elements of all units that are mixed at a time, in place.
        const STRIP: usize = 256;
        let (new, old) = mixing.dim();
        for start in (0..self.dimension).step_by(STRIP) {
            let strip = start..self.dimension.min(start + STRIP);
            let mut parts = Array2::zeros((old, strip.len()));
            for (mut part, unit) in parts.outer_iter_mut().zip(&self.units) {
                part.assign(&aview1(&unit[strip.clone()]));
            }
            for (unit, mixed) in self.units.iter_mut().zip(mixing.dot(&parts).outer_iter()) {
                aview_mut1(&mut unit[strip.clone()]).assign(&mixed);
            }
        }
        self.units.drain(new..old);
    }
}
