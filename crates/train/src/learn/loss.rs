//! The cross-entropy of logits.

use pullback_cpu::Real;
use pullback_cpu::reverse::{ROW_VECTORS, Row, RowLanes, expand_rows};
use pullback_graph::Function;

/// Returns the weighted sum of the samples' losses, and replaces the logits with its derivatives.
#[inline(always)]
pub(super) fn cross_entropy<V: RowLanes>(
    zero: V,
    logits: &mut [Row<V>],
    labels: Row<V>,
    weights: Row<V>,
) -> f64 {
    let mut total = zero;
    if let [logit] = logits {
        // With s = 1 − 2y the loss is softplus(su), which keeps its digits where it is tiny.
        let mut signs = labels;
        let [mut losses, mut slopes] = [[*logit]; 2];
        for n in 0..ROW_VECTORS {
            signs[n] = labels[n] * -2.0 + 1.0;
            losses[0][n] = logit[n] * signs[n];
        }
        expand_rows(Function::Softplus, &mut losses, &mut slopes, None);
        for n in 0..ROW_VECTORS {
            total = losses[0][n].mul_add(weights[n], total);
            logit[n] = slopes[0][n] * signs[n] * weights[n];
        }
        return total.sum().to_f64();
    }
    // The loss is log Σ exp(uₖ) − u_y, and its derivative is softmax(u)ₖ − [k = y].
    for n in 0..ROW_VECTORS {
        let (mut largest, mut sum, mut own) = (logits[0][n], zero, zero);
        for row in logits.iter() {
            largest = largest.max(row[n]);
        }
        for (class, row) in logits.iter_mut().enumerate() {
            own = V::select(labels[n].equals(zero.splat(class as f64)), row[n] - largest, own);
            row[n] = (row[n] - largest).exp();
            sum = sum + row[n];
        }
        total = (sum.map(libm::log) - own).mul_add(weights[n], total);
        for (class, row) in logits.iter_mut().enumerate() {
            let target = V::select(labels[n].equals(zero.splat(class as f64)), zero + 1.0, zero);
            row[n] = (row[n] / sum - target) * weights[n];
        }
    }
    total.sum().to_f64()
}
