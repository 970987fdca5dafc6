//! Linear algebra on small symmetric matrices.

use ndarray::{Array1, Array2, Axis};

/// The eigenvalues of a symmetric matrix in descending order, and its eigenvectors as columns.
///
/// Jacobi's rotations keep the digits of small eigenvalues of a badly scaled matrix.
pub fn eigen(mut matrix: Array2<f64>) -> (Array1<f64>, Array2<f64>) {
    const MAX_SWEEPS: usize = 40;
    let size = matrix.nrows();
    let mut vectors = Array2::eye(size);
    for _ in 0..MAX_SWEEPS {
        let mut turned = false;
        for (p, q) in (0..size).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let (pp, qq, pq) = (matrix[(p, p)], matrix[(q, q)], matrix[(p, q)]);
            if pq.abs() > f64::EPSILON * pp.abs().sqrt() * qq.abs().sqrt() {
                turned = true;
                let cotangent = (qq - pp) / (2.0 * pq);
                let tangent = (cotangent.abs() + cotangent.hypot(1.0)).recip().copysign(cotangent);
                let cosine = tangent.hypot(1.0).recip();
                let turn =
                    |x: f64, y: f64| (cosine * (x - tangent * y), cosine * (y + tangent * x));
                for i in 0..size {
                    (vectors[(i, p)], vectors[(i, q)]) = turn(vectors[(i, p)], vectors[(i, q)]);
                    (matrix[(i, p)], matrix[(i, q)]) = turn(matrix[(i, p)], matrix[(i, q)]);
                }
                for i in 0..size {
                    (matrix[(p, i)], matrix[(q, i)]) = (matrix[(i, p)], matrix[(i, q)]);
                }
                (matrix[(p, p)], matrix[(q, q)]) = (pp - tangent * pq, qq + tangent * pq);
                (matrix[(p, q)], matrix[(q, p)]) = (0.0, 0.0);
            }
        }
        if !turned {
            break;
        }
    }
    let mut order: Vec<_> = (0..size).collect();
    order.sort_by(|&a, &b| matrix[(b, b)].total_cmp(&matrix[(a, a)]));
    (matrix.diag().select(Axis(0), &order), vectors.select(Axis(1), &order))
}

/// Columns that are orthonormal under a metric, with the orientation of the coordinates. They are
/// not finite if it is singular.
pub fn orthonormal_frame(metric: &Array2<f64>) -> Array2<f64> {
    let mut frame = Array2::eye(metric.nrows());
    for b in 0..metric.nrows() {
        let mut column = frame.column(b).to_owned();
        for a in 0..b {
            let overlap = frame.column(a).dot(&metric.dot(&column));
            column.scaled_add(-overlap, &frame.column(a));
        }
        column /= column.dot(&metric.dot(&column)).sqrt();
        frame.column_mut(b).assign(&column);
    }
    frame
}

/// a·b
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
