//! Solving linear systems: long banded ones, and small full ones.

use ndarray::{Array1, Array2};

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

/// Solves Ax = b by elimination, and gives det A too. x is NaN if A is singular.
pub(crate) fn eliminate(matrix: Array2<f64>, b: Array1<f64>) -> (Array1<f64>, f64) {
    let factors = nalgebra::DMatrix::from_fn(b.len(), b.len(), |i, j| matrix[(i, j)]).lu();
    let solution = factors.solve(&nalgebra::DVector::from_vec(b.to_vec()));
    (solution.map_or_else(|| b * f64::NAN, |x| x.iter().copied().collect()), factors.determinant())
}
