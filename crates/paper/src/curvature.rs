//! Summaries of a curvature map of the torus. Means are unweighted, since ∫K dA is zero.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_8, PI, TAU};

use ndarray::Array2;

use crate::statistics::{largest, mean};

/// How near to a class centre counts as at it.
pub(crate) const CENTRE_RADIUS: f64 = FRAC_PI_8;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Summary {
    /// The largest |K|.
    pub peak: f64,
    /// How far that lies from a class centre.
    pub peak_offset: f64,
    /// The mean over the torus.
    pub mean: f64,
    /// The mean at each class centre, for the bits 11, 10, 01 and 00.
    pub centres: [f64; 4],
}

impl Summary {
    pub fn of(curvature: &Array2<f64>) -> Self {
        let angle = |cell: usize| (cell as f64 + 0.5) * TAU / curvature.nrows() as f64;
        let peak = largest(curvature);
        let (mut all, mut centres, mut peak_offset) =
            (Vec::new(), [const { Vec::new() }; 4], f64::NAN);
        for ((i, j), &k) in curvature.indexed_iter().filter(|(_, k)| !k.is_nan()) {
            let [a, b] = [angle(i), angle(j)];
            let offset = (a % PI - FRAC_PI_2).hypot(b % PI - FRAC_PI_2);
            all.push(k);
            if offset < CENTRE_RADIUS {
                centres[2 * usize::from(a > PI) + usize::from(b > PI)].push(k);
            }
            if k.abs() == peak {
                peak_offset = offset;
            }
        }
        Self { peak, peak_offset, mean: mean(&all), centres: centres.map(|near| mean(&near)) }
    }
}
