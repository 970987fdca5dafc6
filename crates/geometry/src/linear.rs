//! Linear algebra on small symmetric matrices, and on long banded ones.

use ndarray::{Array1, Array2, Axis};

/// A symmetric matrix that is zero beyond `width` places from its diagonal.
#[derive(Clone)]
pub(crate) struct Banded {
    width: usize,
    /// Row i holds the entries (i, i), (i, i − 1), …, (i, i − width).
    rows: Vec<f64>,
}

impl Banded {
    pub fn zeros(size: usize, width: usize) -> Self {
        Self { width, rows: vec![0.0; size * (width + 1)] }
    }

    /// A full matrix.
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut matrix = Self::zeros(size, size - 1);
        for i in 0..size {
            (0..=i).for_each(|j| *matrix.entry(i, j) = entry(i, j));
        }
        matrix
    }

    /// The entry (i, j), for j ≤ i.
    pub fn entry(&mut self, i: usize, j: usize) -> &mut f64 {
        &mut self.rows[i * (self.width + 1) + i - j]
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        self.rows[i * (self.width + 1) + i - j]
    }

    /// This matrix plus a multiple of another of its shape.
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        let rows = self.rows.iter().zip(&other.rows).map(|(a, b)| a + factor * b);
        Self { width: self.width, rows: rows.collect() }
    }

    /// Solves Ax = b by the factors LDLᵀ, if A is positive definite.
    pub fn solve(mut self, mut b: Vec<f64>) -> Option<Vec<f64>> {
        for i in 0..b.len() {
            let first = i.saturating_sub(self.width);
            for j in first..=i {
                let mut rest = self.get(i, j);
                for l in first..j {
                    rest -= self.get(i, l) * self.get(j, l) * self.get(l, l);
                }
                *self.entry(i, j) = if j < i { rest / self.get(j, j) } else { rest };
            }
            (self.get(i, i) > 0.0).then_some(())?;
            (first..i).for_each(|j| b[i] -= self.get(i, j) * b[j]);
        }
        for i in (0..b.len()).rev() {
            b[i] /= self.get(i, i);
            (i + 1..b.len().min(i + 1 + self.width)).for_each(|j| b[i] -= self.get(j, i) * b[j]);
        }
        Some(b)
    }
}

/// The eigenvalues of a symmetric matrix in descending order, and its eigenvectors as columns.
///
/// Jacobi's rotations keep the digits of small eigenvalues of a badly scaled matrix.
pub(crate) fn eigen(mut matrix: Array2<f64>) -> (Array1<f64>, Array2<f64>) {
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
pub(crate) fn orthonormal_frame(metric: &Array2<f64>) -> Array2<f64> {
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

/// Solves Ax = b by elimination, and gives det A too. x is NaN if A is singular.
pub(crate) fn eliminate(matrix: Array2<f64>, b: Array1<f64>) -> (Array1<f64>, f64) {
    let factors = nalgebra::DMatrix::from_fn(b.len(), b.len(), |i, j| matrix[(i, j)]).lu();
    let solution = factors.solve(&nalgebra::DVector::from_vec(b.to_vec()));
    (solution.map_or_else(|| b * f64::NAN, |x| x.iter().copied().collect()), factors.determinant())
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
