//! The singular values of J, by one-sided Jacobi rotations, which keep the digits of small ones.

use super::Doubles;
use super::frame::{Frame, dot};

/// Far more sweeps than convergence takes. The bound only guards against NaN.
const MAX_SWEEPS: usize = 40;

pub(crate) struct Stretches<V> {
    /// In descending order.
    pub values: Vec<V>,
    /// The rows of the triangular factor R in J = QR.
    rows: Vec<V>,
}

impl<V: Doubles> Stretches<V> {
    #[inline(always)]
    pub fn new(zero: V, k: usize) -> Self {
        Self { values: vec![zero; k], rows: vec![zero; k * k] }
    }

    /// A layer has no more nonzero stretches than `units`.
    #[inline(always)]
    pub fn compute(&mut self, frame: &Frame<V>, k: usize, units: usize) {
        let zero = frame.pivot(0).splat(0.0);
        let (rows, values) = (&mut self.rows[..k * k], &mut self.values[..k]);
        for a in 0..k {
            let length = frame.pivot(a).sqrt();
            for b in 0..k {
                rows[a * k + b] = if b < a {
                    zero
                } else if b == a {
                    length
                } else {
                    length * frame.coefficient(a, b)
                };
            }
        }
        for _ in 0..MAX_SWEEPS {
            let mut turned = false;
            for b in 1..k {
                let (earlier, later) = rows.split_at_mut(b * k);
                for a in 0..b {
                    turned |= make_orthogonal(zero, &mut earlier[a * k..][..k], &mut later[..k]);
                }
            }
            // One rotation is all that two rows need.
            if !turned || k == 2 {
                break;
            }
        }
        for a in 0..k {
            let row = &rows[a * k..][..k];
            values[a] = dot(zero, row, row).sqrt();
            for b in (0..a).rev() {
                (values[b], values[b + 1]) =
                    (values[b].max(values[b + 1]), values[b].min(values[b + 1]));
            }
        }
        for value in values.iter_mut().skip(units) {
            *value = V::select(value.is_finite(), zero, *value);
        }
    }
}

/// Rotates two rows to be orthogonal, and tells whether any lane needed it.
#[inline(always)]
fn make_orthogonal<V: Doubles>(zero: V, x: &mut [V], y: &mut [V]) -> bool {
    let (xx, yy, xy) = (dot(zero, x, x), dot(zero, y, y), dot(zero, x, y));
    // The error that a cosine c leaves in the lengths is at most c/2.
    let oblique =
        (xx.min(yy) * (8.0 * f64::EPSILON)).lt(xy.abs()) & (xx * 1e-30).lt((xy / yy) * xy);
    if !V::any(oblique) {
        return false;
    }
    let cotangent = (yy - xx) / (xy * 2.0);
    let tangent =
        (cotangent.abs() + (cotangent * cotangent + 1.0).sqrt()).recip().copysign(cotangent);
    let tangent = V::select(oblique, tangent, zero);
    let cosine = (tangent * tangent + 1.0).sqrt().recip();
    for n in 0..x.len() {
        (x[n], y[n]) = ((x[n] - tangent * y[n]) * cosine, (y[n] + tangent * x[n]) * cosine);
    }
    true
}
