//! Whitening by the correlations R of noise whose variance is 1, after which the metric is JᵀR⁻¹J.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndarray::{Array1, Array2, s};
use pullback_geometry::{Result, Workers, ensure_memory};

use crate::cholesky::{Cholesky, add_products};
use crate::data::Data;
use crate::estimate::Estimate;
use crate::regression::gather;
use crate::split::Split;

/// The columns of R⁻¹ that one task takes.
const COLUMNS_AT_A_TIME: usize = 256;

/// Whitens the rows that some units have in every table of an estimate.
pub(crate) fn decorrelate(
    data: &Data,
    split: &Split,
    estimate: &mut Estimate,
    units: Range<usize>,
    workers: &mut Workers,
) -> Result<()> {
    let (count, trials) = (units.len(), data.design.rows.len() as f64);
    ensure_memory((3 * count * count * size_of::<f64>()) as f64, "whitening", |_| {
        "fit fewer units at a time".into()
    })?;
    let pooled = estimate.pooled.slice(s![units.clone(), ..]);
    let operations = 20.0 * (count * count) as f64 * (trials + count as f64);
    let products = gather(workers, "whitening", operations, 2, |half, stop| {
        let mut products = Array2::zeros((count, count));
        data.visit(&estimate.basis, &split.rows_of(half), stop, |rows, phi| {
            let noise = data.residuals(rows, units.start, phi.dot(&pooled.t()));
            add_products(&mut products, 1.0, &noise, stop);
        })?;
        Ok(products)
    })?;
    let present = Array1::from_iter(units.clone().map(|unit| data.present(unit) / trials));
    let found = gather(workers, "whitening", operations, 1, |_, stop| {
        Ok(shrunk_factor(&products, &present, stop))
    })?;
    let Some((kept, factor)) = found.into_iter().flatten().next() else { return Ok(()) };
    drop(products);

    // The inverse of an estimate is too large, by its degrees of freedom over those of the data.
    let tasks = count.div_ceil(COLUMNS_AT_A_TIME);
    let inverse_trace = gather(workers, "whitening", operations, tasks, |task, stop| {
        let first = task * COLUMNS_AT_A_TIME;
        let shape = (count, COLUMNS_AT_A_TIME.min(count - first));
        let mut columns = Array2::from_shape_fn(shape, |(i, j)| f64::from(i == first + j));
        factor.whiten(columns.view_mut(), stop);
        Ok(columns.pow2().sum())
    })?;
    let freedom = kept * (count as f64 - (1.0 - kept) * inverse_trace.iter().sum::<f64>());
    let spare = |unit| (1.0 - freedom / (data.present(unit) - estimate.freedom(unit))).max(0.01);
    let scales = Array2::from_shape_fn((count, 1), |(n, _)| spare(units.start + n).sqrt());

    let Estimate { pooled, halves, influences, .. } = estimate;
    let tables = [pooled].into_iter().chain(halves).map(|table| table.view_mut());
    let tables: Vec<_> = tables.chain(influences.outer_iter_mut()).collect();
    let operations = (count * tables.len() * count * tables[0].ncols()) as f64;
    workers.run("whitening", operations, tables.into_iter(), |queue| {
        let stop = queue.stop;
        for table in queue {
            let mut table = table.slice_move(s![units.clone(), ..]);
            table *= &scales;
            factor.whiten(table, stop);
        }
        Ok(())
    })
}

/// The correlations, from each half's products of residuals, and the share of them that is kept. The
/// rest is sampling error, which is measured by how the halves differ. If that is all, there are none.
fn shrunk_factor(
    halves: &[Array2<f64>],
    present: &Array1<f64>,
    stop: &AtomicBool,
) -> Option<(f64, Cholesky)> {
    // Two units are both present in fewer trials than either is.
    let squares = (&halves[0].diag() + &halves[1].diag()) * present;
    let scales = squares.mapv(|squares| if squares > 0.0 { squares.sqrt().recip() } else { 0.0 });
    let count = scales.len();
    let pairs = || {
        let rows = (0..count).take_while(|_| !stop.load(Relaxed));
        rows.flat_map(|i| (i + 1..count).map(move |j| (i, j)))
    };
    let parts = |(i, j)| [0, 1].map(|half| halves[half][(i, j)] * scales[i] * scales[j]);
    let [size, error] = pairs()
        .map(parts)
        .fold([0.0; 2], |[size, error], [a, b]| [size + (a + b).powi(2), error + (a - b).powi(2)]);
    let mut kept = (1.0 - error / size).min(0.999);
    // Correlations from different trials need not fit together; more shrinkage makes them.
    while error < size && kept > 1e-3 {
        let mut matrix = Array2::eye(count);
        pairs().for_each(|pair| matrix[pair] = kept * parts(pair).iter().sum::<f64>());
        match Cholesky::new(matrix, stop) {
            Some(factor) => return Some((kept, factor)),
            None => kept *= 0.9,
        }
    }
    None
}
