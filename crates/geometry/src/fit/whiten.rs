//! Whitening by the noise covariance Σ, after which the metric is JᵀΣ⁻¹J.

use nalgebra::DMatrix;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2};

use super::basis::Basis;
use super::estimate::residuals;
use super::regression::Data;
use super::trials::GROUPS;
use crate::{Error, Result, Workers};

/// A matrix W with WᵀW ≈ Σ⁻¹, from the residuals of a fit. Units with no noise get no weight.
///
/// The correlations are shrunk towards zero by the share of their size that is sampling error,
/// which is measured by how they differ between the two halves.
pub(super) fn whitening(
    data: &Data,
    basis: &Basis,
    coefficients: &Array2<f64>,
    workers: &mut Workers,
) -> Result<Array2<f64>> {
    let (units, trials) = (data.units(), data.design.groups.len() as f64);
    let mut halves = [(); 2].map(|()| Array2::<f64>::zeros((units, units)));
    workers.run(
        "whitening",
        trials * (units * units) as f64,
        halves.iter_mut().enumerate(),
        |mut queue| {
            let stop = queue.stop;
            queue.try_for_each(|(half, products)| {
                let groups: Vec<_> = (half * GROUPS..(half + 1) * GROUPS).collect();
                data.visit(basis, &groups, stop, |(trials, phi, y)| {
                    let noise = residuals(data, trials, &phi, y, coefficients);
                    general_mat_mul(1.0, &noise.t(), &noise, 1.0, products);
                })
            })
        },
    )?;
    let (sum, difference) = (&halves[0] + &halves[1], &halves[0] - &halves[1]);
    let present =
        Array1::from_iter(data.missing().into_iter().map(|missing| 1.0 - missing as f64 / trials));
    let inverse_size =
        sum.diag().mapv(|squares| if squares > 0.0 { squares.sqrt().recip() } else { 0.0 });
    // Two units are both present in fewer trials than either is.
    let correlation = |table: &Array2<f64>, i: usize, j: usize| {
        table[(i, j)] * inverse_size[i] * inverse_size[j] / (present[i] * present[j]).sqrt()
    };
    let pairs = || (0..units).flat_map(|i| (0..i).map(move |j| (i, j)));
    let [size, error] = [&sum, &difference]
        .map(|table| pairs().map(|(i, j)| correlation(table, i, j).powi(2)).sum::<f64>());

    let mut kept = if error < size { (1.0 - error / size).min(0.999) } else { 0.0 };
    let factor = loop {
        // Correlations from different trials need not fit together; more shrinkage makes them.
        match DMatrix::from_fn(units, units, |i, j| {
            if i == j { 1.0 } else { kept * correlation(&sum, i, j) }
        })
        .cholesky()
        {
            Some(factor) => break factor,
            None if kept > 1e-3 => kept *= 0.9,
            None => {
                return Err(Error::invalid(
                    "the noise has no covariance",
                    "check the responses for huge values",
                ));
            }
        }
    };
    let inverse_root = factor
        .l()
        .solve_lower_triangular(&DMatrix::identity(units, units))
        .expect("a Cholesky factor is regular");
    // The inverse of an estimate is too large, by its degrees of freedom over those of the data.
    let freedom = units as f64 - (1.0 - kept) * inverse_root.norm_squared();
    let spare =
        |unit: usize| (present[unit] * trials - basis.len() as f64 - kept * freedom).max(1.0);
    Ok(Array2::from_shape_fn((units, units), |(i, j)| {
        inverse_root[(i, j)] * inverse_size[j] * spare(j).sqrt()
    }))
}
