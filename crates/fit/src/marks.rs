//! What a fit has found out about a whole layer, and the marks that follow.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, s};
use pullback_geometry::{Geometry, Resolution, Status};

use crate::basis::{Basis, frequency};
use crate::estimate::Estimate;
use crate::trials::Design;

/// The fastest functions are those above this share of the highest frequency that the trials allow.
const FASTEST: f64 = 0.75;
/// If they hold this share of the metric, by so many standard errors, there is more beyond them.
const TOO_MUCH: f64 = 0.15;
const STANDARD_ERRORS: f64 = 3.0;
/// A layer is untuned if its p-value is above the first, and it explains less than the second.
const DOUBTFUL: f64 = 0.01;
const LITTLE: f64 = 0.01;
/// With this share of noise in the squared slopes, what changes from cell to cell is noise.
const NOISY: f64 = 1e-4;
/// A grid with this many cells in a fit's fastest wave misses nothing.
const CELLS_IN_A_WAVE: f64 = 4.0;

pub(crate) struct Findings {
    pub name: String,
    pub units: Range<usize>,
    pub is_undersampled: bool,
    pub is_untuned: bool,
    is_noisy: bool,
}

impl Findings {
    pub fn new(
        name: String,
        units: Range<usize>,
        design: &Design,
        estimate: &Estimate,
        p_value: f64,
        explained: f64,
    ) -> Self {
        let [a, b] = estimate.halves.each_ref().map(|half| half.slice(s![units.clone(), ..]));
        let (signal, noise) = ((&a * &b).sum_axis(Axis(0)), (&a - &b).pow2().sum_axis(Axis(0)));
        let (functions, allowed) = (&estimate.basis.functions, Basis::functions(design, f64::MAX));
        let is_undersampled = design.coordinates.iter().enumerate().any(|(axis, coordinate)| {
            let along = |function: &(f64, Vec<usize>)| frequency(coordinate, function.1[axis]);
            let highest = allowed.iter().map(along).fold(0.0, f64::max);
            let frequencies = Array1::from_iter(functions.iter().map(along));
            // A plain slope or cosine is no sign of sharpness, however few the conditions.
            let is_fast = |f: f64| f >= FASTEST * highest && f > frequency(coordinate, 1);
            let fast = Vec::from_iter((0..functions.len()).filter(|&n| is_fast(frequencies[n])));
            let parts = frequencies.pow2() * &signal;
            let fast_part = parts.select(Axis(0), &fast).sum();
            let standard_error = || {
                let shape = (2 * estimate.per_half(), units.len() * fast.len());
                let influences = Array2::from_shape_fn(shape, |(share, at)| {
                    let (unit, function) = (units.start + at / fast.len(), fast[at % fast.len()]);
                    estimate.influences[(share, unit, function)] * frequencies[function]
                });
                let (first, second) = influences.view().split_at(Axis(0), estimate.per_half());
                first.dot(&second.t()).pow2().sum().sqrt()
            };
            fast_part > (TOO_MUCH * parts.sum()).max(0.0)
                && fast_part > STANDARD_ERRORS * standard_error()
        });
        let slopes = Array1::from_iter(functions.iter().map(|function| function.0.powi(2)));
        let is_untuned = p_value > DOUBTFUL && (explained < LITTLE || explained.is_nan());
        Self {
            name,
            units,
            is_undersampled: is_undersampled && !is_untuned,
            is_untuned,
            is_noisy: noise.dot(&slopes) > NOISY * signal.dot(&slopes),
        }
    }

    /// Names and marks the one layer of a result. `cutoff` is the fit's highest.
    pub fn mark(&self, geometry: &mut Geometry, cutoff: f64) {
        let layer = &mut geometry.layers_mut()[0];
        layer.rename(&self.name, self.units.len());
        for point in 0..layer.status().len() {
            match layer.status_at(point) {
                Status::Unsupported => {}
                _ if self.is_undersampled => layer.mark(point, Status::Undersampled),
                Status::Ok if self.is_untuned => layer.mark(point, Status::Untuned),
                _ => {}
            }
        }
        // A fit cannot be averaged at a scale, and a finer grid would only show more of its noise.
        let is_fine =
            layer.status().shape().iter().all(|&cells| cells as f64 >= CELLS_IN_A_WAVE * cutoff);
        let resolution = layer.resolution_mut();
        *resolution = resolution.take().and_then(|verdict| match self.is_noisy {
            true => (is_fine || verdict.is_resolved()).then(Resolution::default),
            false => Some(Resolution { try_scale: None, try_smoothing: None, ..verdict }),
        });
    }
}
