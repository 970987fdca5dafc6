//! Curvature at a scale: the average ∫K dA / ∫dA under a Gaussian window, kinks included.

mod average;
mod density;
mod filter;
mod surface;

use average::Average;
use surface::{Side, Surface, is_regular};

use crate::{Coordinate, Field, Layer, Resolution, Result, Status, Workers};

/// The most working memory that averaging takes.
pub(crate) const BYTES_PER_POINT: usize = 18 * size_of::<f64>();
/// The cells that the metric is smoothed over.
const SMOOTHING: f64 = 1.25;
/// The share of its windows that a resolved layer may have marked.
const UNRESOLVED_SHARE: f64 = 0.05;
/// The widest window that is advised, as a share of a coordinate's range.
const WIDEST: f64 = 0.2;
/// The sampling error at one scale falls with this power of the cell.
const ORDER: f64 = 1.5;

/// Replaces the pointwise curvature of a layer that has a scale by its window average, and says
/// what would resolve it if sampling error swamps that. `integrates` tells whether the grid
/// resolves the pointwise curvature, with none hidden in kinks.
pub(crate) fn average_curvature(
    layer: &mut Layer,
    coordinates: &[Coordinate],
    integrates: bool,
    workers: &mut Workers,
) -> Result<Resolution> {
    let Some(scale) = layer.scale.clone() else { return Ok(Resolution::default()) };
    let pointwise = integrates && layer.share(Status::Ok) == 1.0;
    let sides = [0, 1].map(|n| Side::whole(&coordinates[n], layer.shape[n]));
    let surface = Surface { layer, sides, smoothing: (!pointwise).then_some(SMOOTHING) };
    let average = Average::new(&surface, &scale, workers)?;
    let excess = average.excess(&surface, UNRESOLVED_SHARE);
    let advice = if excess > 1.0 {
        advise(&surface, coordinates, &scale, excess, workers)?
    } else {
        Resolution::default()
    };

    let is_there = |status: &Status| layer.status.contains(&(*status as u8));
    let reason =
        [Status::Jump, Status::Overflow].into_iter().find(is_there).unwrap_or(Status::Singular);
    let mut total = None;
    for point in 0..layer.status.len() {
        if !is_regular(layer, point) {
            continue;
        }
        let is_resolved = average.is_resolved(point);
        // Sampling errors cancel in the total, as the density is a divergence.
        if is_resolved.is_some() && !average.is_distorted(point) {
            *total.get_or_insert(0.0) += average.windows.densities[point];
        }
        layer.status[point] = match is_resolved {
            None => reason,
            Some(false) => Status::Unresolved,
            Some(true) => Status::Ok,
        } as u8;
    }
    layer.averaged_total = total;
    store(layer, &average);
    Ok(advice)
}

/// A wider scale that this grid does resolve, or else a finer grid for this scale.
fn advise(
    surface: &Surface,
    coordinates: &[Coordinate],
    scale: &[f64],
    excess: f64,
    workers: &mut Workers,
) -> Result<Resolution> {
    // Advice is printed with two digits, and must hold as it is printed.
    let times = |factor: f64| {
        Vec::from_iter(
            scale.iter().map(|width| format!("{:.1e}", factor * width).parse().unwrap_or(*width)),
        )
    };
    let fits = |scale: &Vec<f64>| {
        scale.iter().zip(coordinates).all(|(width, c)| *width <= WIDEST * c.length())
    };
    for wider in [2.0, 4.0].map(times).into_iter().filter(fits) {
        if Average::new(surface, &wider, workers)?.excess(surface, UNRESOLVED_SHARE) <= 1.0 {
            return Ok(Resolution { try_scale: Some(wider), ..Resolution::default() });
        }
    }
    let refinement = (excess.powf(1.0 / ORDER).ceil().min(8.0) as usize).next_power_of_two();
    let finer = surface.layer.shape.iter().map(|cells| cells * refinement).collect();
    Ok(Resolution { try_grid: Some(finer), try_scale: Some(times(1.0)), ..Resolution::default() })
}

/// Sets every field that follows from K.
fn store(layer: &mut Layer, Average { windows, errors, .. }: &Average) {
    let mut fields = std::mem::take(&mut layer.fields);
    let (fixed, changed): (Vec<_>, Vec<_>) =
        fields.iter_mut().partition(|(field, _)| !field.needs_curvature());
    let [(_, metric), (_, stretches), ..] = &fixed[..] else {
        unreachable!("a layer stores these two")
    };
    for (field, values) in changed {
        for (n, out) in values.chunks_exact_mut(field.width(2)).enumerate() {
            let blank = if layer.status[n] == Status::Ok as u8 { 0.0 } else { f64::NAN };
            let k = windows.curvature[n] / windows.areas[n] + blank;
            match field {
                Field::Curvature => out[0] = k,
                Field::CurvatureError => out[0] = errors[n] + blank,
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
