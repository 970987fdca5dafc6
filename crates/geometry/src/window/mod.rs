//! Curvature at a scale: the average ∫K dA / ∫dA under a Gaussian window, kinks included.

mod density;
mod filter;

use density::{BLUR, Density, curvature_density};
use filter::{Axis, filter_columns};
use pullback_jet::SparseRows;

use crate::{Coordinate, Field, Layer, Resolution, Result, Status, Workers};

/// The most working memory that averaging takes.
pub(crate) const BYTES_PER_POINT: usize = 11 * size_of::<f64>();
/// The share of a window that may lie on points with no regular metric.
const IRREGULAR_SHARE: f64 = 0.01;

/// Replaces the pointwise curvature of a layer that has a scale by its window average.
pub(crate) fn average_curvature(
    layer: &mut Layer,
    coordinates: &[Coordinate],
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
    let mut areas: Vec<_> = points.clone().map(cell_area).collect();

    // Where the grid resolves a smooth layer, its exact K is better than any estimate.
    let pointwise_is_exact = !layer.kinked
        && layer.resolution.as_ref().is_some_and(Resolution::is_resolved)
        && layer.status.iter().all(|&status| status == Status::Ok as u8);
    let (Density { curvature, degenerate }, blur) = if pointwise_is_exact {
        let curvature =
            layer.fields[&Field::Curvature].iter().zip(&areas).map(|(k, area)| k * area).collect();
        (Density { curvature, degenerate: vec![false; areas.len()] }, 0.0)
    } else {
        let component = |c: usize| {
            let (offset, cell) = ([0, 1, 3][c], steps[c / 2] * steps[c.min(1)]);
            points
                .clone()
                .map(|n| if finite(n) { metric[4 * n + offset] * cell } else { 0.0 })
                .collect()
        };
        areas = filter_both(&areas, &axes.map(|axis| axis.fit(BLUR.sqrt(), 1, false)), workers)?;
        (curvature_density(component, axes, workers)?, BLUR)
    };

    let window = [0, 1].map(|n| axes[n].mean((widths[n].powi(2) - blur).max(0.01).sqrt()));
    let (curvature, areas) =
        (filter_both(&curvature, &window, workers)?, filter_both(&areas, &window, workers)?);
    let mut irregular: Vec<_> =
        points.clone().map(|n| f64::from(degenerate[n] || !regular(n))).collect();
    if irregular.contains(&1.0) {
        irregular = filter_both(&irregular, &axes.map(|axis| axis.mean(BLUR.sqrt())), workers)?;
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
