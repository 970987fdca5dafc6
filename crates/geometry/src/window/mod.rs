//! Curvature at a scale: the average ∫K dA / ∫dA under a Gaussian window, kinks included.

mod density;
mod filter;

use density::curvature_density;
use filter::{Axis, filter_columns};
use pullback_jet::SparseRows;

use crate::{Coordinate, Field, Layer, Result, Status, Workers};

/// The most working memory that averaging takes.
pub(crate) const BYTES_PER_POINT: usize = 10 * size_of::<f64>();
/// The share of a window that may lie on points with no regular metric.
const IRREGULAR_SHARE: f64 = 0.01;

/// Replaces the pointwise curvature of a layer that has a scale by its window average.
/// `integrates` tells whether the grid resolves the pointwise curvature, with none hidden in kinks.
pub(crate) fn average_curvature(
    layer: &mut Layer,
    coordinates: &[Coordinate],
    integrates: bool,
    workers: &mut Workers,
) -> Result<()> {
    let Some(scale) = &layer.scale else { return Ok(()) };
    let axes = [0, 1].map(|n| Axis { cells: layer.shape[n], periodic: coordinates[n].periodic });
    let steps = [0, 1].map(|n| coordinates[n].length() / layer.shape[n] as f64);
    let widths = [0, 1].map(|n| scale[n] / steps[n]);
    let points = 0..layer.status.len();

    let regular =
        |n: usize| ![Status::Singular as u8, Status::Overflow as u8].contains(&layer.status[n]);
    let finite = |n: usize| layer.status[n] != Status::Overflow as u8;
    let (metric, stretches) = (&layer.fields[&Field::Metric], &layer.fields[&Field::Stretches]);
    let cell_area = |n: usize| {
        if finite(n) { stretches[2 * n] * stretches[2 * n + 1] * steps[0] * steps[1] } else { 0.0 }
    };
    let areas: Vec<_> = points.clone().map(cell_area).collect();

    // Where the grid resolves a smooth layer, its exact K is better than any estimate.
    let pointwise_is_exact =
        integrates && layer.status.iter().all(|&status| status == Status::Ok as u8);
    let mut curvature = if pointwise_is_exact {
        layer.fields[&Field::Curvature].iter().zip(&areas).map(|(k, area)| k * area).collect()
    } else {
        let cell = [steps[0] * steps[0], steps[0] * steps[1], steps[1] * steps[1]];
        let in_cells = |n: usize| {
            if finite(n) {
                [metric[4 * n] * cell[0], metric[4 * n + 1] * cell[1], metric[4 * n + 3] * cell[2]]
            } else {
                [0.0; 3]
            }
        };
        curvature_density(in_cells, axes, workers)?
    };
    let mut irregular: Vec<_> =
        points.clone().map(|n| f64::from(!curvature[n].is_finite() || !regular(n))).collect();
    curvature.iter_mut().filter(|density| !density.is_finite()).for_each(|density| *density = 0.0);

    let window = [0, 1].map(|n| axes[n].window(widths[n], !pointwise_is_exact));
    let (curvature, areas) =
        (filter_both(&curvature, &window, workers)?, filter_both(&areas, &window, workers)?);
    if irregular.contains(&1.0) {
        irregular = filter_both(&irregular, &window, workers)?;
    }
    let reason = if points.clone().all(finite) { Status::Singular } else { Status::Overflow };
    for n in points {
        if [Status::Ok as u8, Status::Rounding as u8].contains(&layer.status[n]) {
            let trusted =
                irregular[n] <= IRREGULAR_SHARE && areas[n] > 0.0 && curvature[n].is_finite();
            layer.status[n] = if trusted { Status::Ok } else { reason } as u8;
        }
    }
    store(layer, &curvature, &areas);
    Ok(())
}

fn filter_both(
    table: &[f64],
    [along_u, along_v]: &[SparseRows; 2],
    workers: &mut Workers,
) -> Result<Vec<f64>> {
    let once = filter_columns(table, along_u, workers)?;
    filter_columns(&once, along_v, workers)
}

/// Sets every field that follows from K, given the windows' K dA and dA.
fn store(layer: &mut Layer, curvature: &[f64], areas: &[f64]) {
    let mut fields = std::mem::take(&mut layer.fields);
    let (fixed, changed): (Vec<_>, Vec<_>) =
        fields.iter_mut().partition(|(field, _)| !field.needs_curvature());
    let [(_, metric), (_, stretches)] = &fixed[..] else {
        unreachable!("a layer stores these two")
    };
    for (field, values) in changed {
        for (n, out) in values.chunks_exact_mut(field.width(2)).enumerate() {
            let blank = if layer.status[n] == Status::Ok as u8 { 0.0 } else { f64::NAN };
            let k = curvature[n] / areas[n] + blank;
            match field {
                Field::Curvature => out[0] = k,
                // The metric's rounding turns directions by about ε, and K dA is a sum of turns.
                Field::CurvatureError => out[0] = 4.0 * layer.dtype.epsilon() / areas[n] + blank,
                Field::MeanCurvature => out[0] += blank,
                Field::Ricci => {
                    out.iter_mut().zip(&metric[4 * n..]).for_each(|(ricci, g)| *ricci = k * g)
                }
                Field::Riemann => {
                    let component = k * (stretches[2 * n] * stretches[2 * n + 1]).powi(2);
                    const AREA_FORM: [f64; 4] = [0.0, 1.0, -1.0, 0.0];
                    (0..16).for_each(|n| out[n] = component * AREA_FORM[n / 4] * AREA_FORM[n % 4]);
                }
                _ => {}
            }
        }
    }
    layer.fields = fields;
}
