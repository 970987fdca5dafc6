//! Linear algebra on small symmetric matrices.

use ndarray::{Array1, Array2, Axis, aview1};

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

/// Takes from v its part along each of some unit vectors in turn, as in modified Gram–Schmidt.
pub fn reject<'a>(
    v: &mut [f64],
    units: impl Iterator<Item = &'a [f64]>,
    inner: impl Fn(&[f64], &[f64]) -> f64,
) {
    for unit in units {
        let overlap = inner(v, unit);
        v.iter_mut().zip(unit).for_each(|(x, along)| *x -= overlap * along);
    }
}

/// Makes v a unit vector normal to some others, and gives the share of |v|² that was normal to them.
pub fn orthonormalise<'a>(
    v: &mut [f64],
    units: impl Iterator<Item = &'a [f64]>,
    inner: impl Fn(&[f64], &[f64]) -> f64,
) -> f64 {
    let before = inner(v, v);
    reject(v, units, &inner);
    let after = inner(v, v);
    let inverse = after.sqrt().recip();
    v.iter_mut().for_each(|x| *x *= inverse);
    after / before
}

/// Columns that are orthonormal under a metric, with the orientation of the coordinates. They are
/// not finite if it is singular.
pub fn orthonormal_frame(metric: &Array2<f64>) -> Array2<f64> {
    let (k, mut rows) = (metric.nrows(), Array2::eye(metric.nrows()));
    let entries = rows.as_slice_mut().expect("a new matrix is in row-major order");
    for b in 0..k {
        let (earlier, later) = entries.split_at_mut(b * k);
        let inner = |u: &[f64], v: &[f64]| aview1(u).dot(&metric.dot(&aview1(v)));
        orthonormalise(&mut later[..k], earlier.chunks(k), inner);
    }
    rows.reversed_axes()
}

/// The length of a vector, without the entries that are not finite.
pub(crate) fn finite_norm(entries: impl Iterator<Item = f64>) -> f64 {
    entries.filter(|x| x.is_finite()).map(|x| x * x).sum::<f64>().sqrt()
}

/// |a − b|, likewise.
pub(crate) fn finite_distance(a: &[f64], b: &[f64]) -> f64 {
    finite_norm(a.iter().zip(b).map(|(a, b)| a - b))
}

/// a·b
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// |v|
pub fn norm(v: &[f64]) -> f64 {
    aview1(v).dot(&aview1(v)).sqrt()
}

/// |a − b|, over the elements that both have.
pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    // Separate sums can share a vector register.
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks(8).zip(b.chunks(8)) {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += (a - b) * (a - b));
    }
    sums.iter().sum::<f64>().sqrt()
}
