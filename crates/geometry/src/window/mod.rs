//! Curvature at a scale: the average ∫K dA / ∫dA under a Gaussian window, kinks included.

mod density;
mod filter;

use density::{Density, curvature_density};
use filter::{Axis, filter_both};

use crate::{Coordinate, Field, Layer, Result, Status, Workers};

/// The most working memory that averaging takes.
pub(crate) const BYTES_PER_POINT: usize = 11 * size_of::<f64>();
/// The share of a window that may lie on points with no regular metric.
const IRREGULAR_SHARE: f64 = 0.01;
/// The share that may lie on cells between which the metric changes too fast to be smoothed.
const DISTORTED_SHARE: f64 = 0.15;
/// The relative error that the grid's sampling of the kinks may leave before it is reported.
const SAMPLING_ERROR: f64 = 0.2;
/// How much larger that error is on a grid half as fine, as measured on polyhedra.
const ERROR_GROWTH: f64 = 3.0;

/// A layer on its grid, or on every second cell of it.
struct Surface<'a> {
    layer: &'a Layer,
    stride: usize,
    axes: [Axis; 2],
    /// The sides of a cell, in coordinate units.
    steps: [f64; 2],
}

/// For each window: K dA and dA for one cell, and the shares on irregular and distorted cells.
struct Windows {
    curvature: Vec<f64>,
    areas: Vec<f64>,
    irregular: Vec<f64>,
    distorted: Vec<f64>,
}

impl<'a> Surface<'a> {
    fn new(layer: &'a Layer, coordinates: &[Coordinate], stride: usize) -> Self {
        let axis = |n: usize| Axis {
            cells: layer.shape[n].div_ceil(stride),
            periodic: coordinates[n].periodic && layer.shape[n].is_multiple_of(stride),
        };
        let steps = [0, 1].map(|n| stride as f64 * coordinates[n].length() / layer.shape[n] as f64);
        Self { layer, stride, axes: [axis(0), axis(1)], steps }
    }

    /// The layer's point in each cell.
    fn points(&self) -> impl Iterator<Item = usize> {
        let row = move |row: usize| {
            (0..self.axes[1].cells)
                .map(move |cell| (row * self.layer.shape[1] + cell) * self.stride)
        };
        (0..self.axes[0].cells).flat_map(row)
    }

    /// A number for each cell, which is zero where the network overflowed.
    fn table(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut table = Vec::with_capacity(self.axes[0].cells * self.axes[1].cells);
        self.points().for_each(|n| {
            table.push(if self.layer.status[n] == Status::Overflow as u8 { 0.0 } else { value(n) })
        });
        table
    }

    /// With `pointwise`, the exact K is averaged, and otherwise one that is found from the metric.
    fn windows(&self, scale: &[f64], pointwise: bool, workers: &mut Workers) -> Result<Windows> {
        let (fields, [du, dv]) = (&self.layer.fields, self.steps);
        let (metric, stretches, exact) =
            (&fields[&Field::Metric], &fields[&Field::Stretches], &fields[&Field::Curvature]);
        let area = |n: usize| stretches[2 * n] * stretches[2 * n + 1] * du * dv;
        let Density { mut curvature, distorted } = if pointwise {
            Density {
                curvature: self.table(|n| exact[n] * area(n)),
                distorted: self.table(|_| 0.0),
            }
        } else {
            let in_cells = [(0, du * du), (1, du * dv), (3, dv * dv)]
                .map(|(at, cell)| self.table(|n| metric[4 * n + at] * cell));
            curvature_density(in_cells, self.axes, workers)?
        };
        let mut irregular = Vec::with_capacity(curvature.len());
        for (density, n) in curvature.iter_mut().zip(self.points()) {
            let has_metric =
                ![Status::Singular as u8, Status::Overflow as u8].contains(&self.layer.status[n]);
            irregular.push(f64::from(!(has_metric && density.is_finite())));
            *density = if density.is_finite() { *density } else { 0.0 };
        }

        let window = [0, 1].map(|n| self.axes[n].window(scale[n] / self.steps[n], !pointwise));
        let mut average = |table: &[f64]| filter_both(table, window.each_ref(), workers);
        Ok(Windows {
            curvature: average(&curvature)?,
            areas: average(&self.table(area))?,
            irregular: if irregular.contains(&1.0) { average(&irregular)? } else { irregular },
            distorted: if distorted.contains(&1.0) { average(&distorted)? } else { distorted },
        })
    }
}

impl Windows {
    /// The mean curvature in a window, if it can be trusted.
    fn mean(&self, n: usize) -> Option<f64> {
        let mean = self.curvature[n] / self.areas[n];
        (self.irregular[n] <= IRREGULAR_SHARE && mean.is_finite()).then_some(mean)
    }
}

/// Replaces the pointwise curvature of a layer that has a scale by its window average.
/// `integrates` tells whether the grid resolves the pointwise curvature, with none hidden in kinks.
pub(crate) fn average_curvature(
    layer: &mut Layer,
    coordinates: &[Coordinate],
    integrates: bool,
    workers: &mut Workers,
) -> Result<()> {
    let Some(scale) = layer.scale.clone() else { return Ok(()) };
    let pointwise = integrates && layer.status.iter().all(|&status| status == Status::Ok as u8);
    let windows = Surface::new(layer, coordinates, 1).windows(&scale, pointwise, workers)?;

    if !pointwise {
        let coarse = Surface::new(layer, coordinates, 2);
        let error =
            sampling_error(&windows, &coarse.windows(&scale, false, workers)?, coarse.points());
        if let Some(resolution) = layer.resolution.as_mut().filter(|_| error > SAMPLING_ERROR) {
            let factor = if error > ERROR_GROWTH * SAMPLING_ERROR { 4.0 } else { 2.0 };
            resolution
                .try_scale
                .get_or_insert_with(|| scale.iter().map(|width| factor * width).collect());
        }
    }

    let overflowed = layer.status.contains(&(Status::Overflow as u8));
    let reason = if overflowed { Status::Overflow } else { Status::Singular };
    for (n, status) in layer.status.iter_mut().enumerate() {
        if [Status::Ok as u8, Status::Rounding as u8].contains(status) {
            *status = match windows.mean(n) {
                None => reason,
                Some(_) if windows.distorted[n] > DISTORTED_SHARE => Status::Unresolved,
                Some(_) => Status::Ok,
            } as u8;
        }
    }
    let trusted = windows
        .curvature
        .iter()
        .zip(&layer.status)
        .filter(|(_, status)| **status == Status::Ok as u8);
    layer.averaged_total =
        trusted.map(|(curvature, _)| *curvature).reduce(|sum, curvature| sum + curvature);
    store(layer, &windows);
    Ok(())
}

/// The relative error of the averages, from how much they change on a grid half as fine. A kink is
/// only located to within a cell, which matters most where a layer is nearly flat.
fn sampling_error(fine: &Windows, coarse: &Windows, points: impl Iterator<Item = usize>) -> f64 {
    // In turns of angle per cell, which have no unit. Less than this is flat on any grid.
    const NEGLIGIBLE: f64 = 1e-10;
    let (mut error, mut size) = (0.0, 0.0);
    for (cell, point) in points.enumerate() {
        if let (Some(here), Some(there)) = (fine.mean(point), coarse.mean(cell))
            && fine.distorted[point] <= DISTORTED_SHARE
        {
            error += ((there - here) * fine.areas[point]).powi(2);
            size += fine.curvature[point].powi(2) + NEGLIGIBLE.powi(2);
        }
    }
    (error / size).sqrt() / ERROR_GROWTH
}

/// Sets every field that follows from K, given the windows' K dA and dA.
fn store(layer: &mut Layer, Windows { curvature, areas, .. }: &Windows) {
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
