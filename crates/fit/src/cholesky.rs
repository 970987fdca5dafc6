//! Cholesky's factorisation in panels, so that matrix products do most of the work and a large one
//! can be stopped.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

/// The rows of a panel, of a panel within that, and so on. A tall panel makes for efficient products.
const PANELS: [usize; 2] = [128, 16];
/// The columns of a symmetric product that are computed at a time.
const BAND: usize = 192;

/// The U of A = UᵀU. What lies below its diagonal is never read. Once `stop` is set, the job is
/// given up, and results mean nothing.
pub(crate) struct Cholesky {
    upper: Array2<f64>,
}

impl Cholesky {
    /// The factor of a matrix in row-major order, if it is positive definite.
    pub fn new(mut upper: Array2<f64>, stop: &AtomicBool) -> Option<Self> {
        factorise(upper.view_mut(), &PANELS, stop).map(|()| Self { upper })
    }

    /// Replaces X by U⁻ᵀX, whose columns have the covariance I if those of X have A.
    pub fn whiten(&self, columns: ArrayViewMut2<f64>, stop: &AtomicBool) {
        substitute(self.upper.t(), columns, stop);
    }

    /// The solution x of Ax = b, for each row b.
    pub fn solve(&self, rows: ArrayView2<f64>, stop: &AtomicBool) -> Array2<f64> {
        let mut columns = rows.t().as_standard_layout().into_owned();
        self.whiten(columns.view_mut(), stop);
        // Read backwards, U is lower triangular.
        let backwards = self.upper.slice(s![..;-1, ..;-1]);
        substitute(backwards, columns.slice_mut(s![..;-1, ..]), stop);
        columns.t().as_standard_layout().into_owned()
    }
}

/// Adds `sign` times XᵀX to a table that holds its last columns, from the top down to the diagonal.
pub(crate) fn add_products(table: &mut Array2<f64>, sign: f64, x: &Array2<f64>, stop: &AtomicBool) {
    let (size, first) = (x.ncols(), x.ncols() - table.ncols());
    for start in (first..size).step_by(BAND).take_while(|_| !stop.load(Relaxed)) {
        let end = size.min(start + BAND);
        let (all, band) = (x.slice(s![.., ..end]), x.slice(s![.., start..end]));
        let mut part = table.slice_mut(s![..end, start - first..end - first]);
        general_mat_mul(sign, &all.t(), &band, 1.0, &mut part);
    }
}

fn panels(size: usize, height: usize, stop: &AtomicBool) -> impl Iterator<Item = (usize, usize)> {
    let starts = (0..size).step_by(height).take_while(|_| !stop.load(Relaxed));
    starts.map(move |start| (start, size.min(start + height)))
}

/// Replaces the first rows of a matrix, from the diagonal on, by those of its factor.
fn factorise(mut rows: ArrayViewMut2<f64>, heights: &[usize], stop: &AtomicBool) -> Option<()> {
    let Some((&height, lower_heights)) = heights.split_first() else {
        for i in 0..rows.nrows() {
            let (earlier, mut rest) = rows.view_mut().split_at(Axis(0), i);
            let row = rest.row_mut(0).into_slice().expect("rows are contiguous");
            for earlier in earlier.rows() {
                let earlier = earlier.to_slice().expect("rows are contiguous");
                subtract(&mut row[i..], earlier[i], &earlier[i..]);
            }
            let scale = (row[i] > 0.0).then(|| row[i].sqrt().recip())?;
            row[i..].iter_mut().for_each(|entry| *entry *= scale);
        }
        return Some(());
    };
    for (start, end) in panels(rows.nrows(), height, stop) {
        let (done, mut panel) = rows.slice_mut(s![..end, start..]).split_at(Axis(0), start);
        general_mat_mul(-1.0, &done.slice(s![.., ..end - start]).t(), &done, 1.0, &mut panel);
        factorise(panel, lower_heights, stop)?;
    }
    Some(())
}

/// Replaces X, whose rows are contiguous, by L⁻¹X.
fn substitute(lower: ArrayView2<f64>, mut x: ArrayViewMut2<f64>, stop: &AtomicBool) {
    for (start, end) in panels(lower.nrows(), 2 * PANELS[1], stop) {
        let (done, mut panel) = x.slice_mut(s![..end, ..]).split_at(Axis(0), start);
        general_mat_mul(-1.0, &lower.slice(s![start..end, ..start]), &done, 1.0, &mut panel);
        for i in start..end {
            let (earlier, mut rest) = panel.view_mut().split_at(Axis(0), i - start);
            let row = rest.row_mut(0).into_slice().expect("rows are contiguous");
            for (j, earlier) in (start..).zip(earlier.outer_iter()) {
                subtract(row, lower[(i, j)], earlier.to_slice().expect("rows are contiguous"));
            }
            let scale = lower[(i, i)].recip();
            row.iter_mut().for_each(|entry| *entry *= scale);
        }
    }
}

fn subtract(row: &mut [f64], factor: f64, other: &[f64]) {
    row.iter_mut().zip(other).for_each(|(entry, other)| *entry -= factor * other);
}

#[test]
fn solutions_satisfy_their_equations_across_panels_and_bands() {
    let stop = AtomicBool::new(false);
    for size in [1, 16, 33, 128, 200] {
        let x = Array2::from_shape_fn((2 * size, size), |(i, j)| ((i * i + 1) * (j + 1)) as f64);
        let (x, mut upper) = (x.sin(), Array2::eye(size));
        add_products(&mut upper, 1.0, &x, &stop);
        let solutions = Cholesky::new(upper, &stop).unwrap().solve(x.view(), &stop);
        let errors = solutions.dot(&(x.t().dot(&x) + Array2::<f64>::eye(size))) - &x;
        assert!(errors.iter().all(|error| error.abs() < 1e-10));
    }
    assert!(Cholesky::new(ndarray::array![[1.0, 2.0], [2.0, 1.0]], &stop).is_none());
}
