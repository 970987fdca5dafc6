//! A layer on its grid, or on every second cell of it, and the sums under its windows.

use super::density::{Density, curvature_density};
use super::filter::{Axis, filter_both, soft_cut};
use crate::manifold::simplex::{nearest_inside, room_to_edge};
use crate::{Coordinate, Field, Layer, Result, Status, Workers};

/// The share of a window that may lie on points with no regular metric.
const IRREGULAR_SHARE: f64 = 0.01;

/// Some rows or some columns of a layer's grid, in the order in which they are neighbours.
#[derive(Clone)]
pub(super) struct Side {
    cells: Vec<usize>,
    periodic: bool,
    /// The distance between neighbours, in coordinate units.
    step: f64,
}

impl Side {
    pub fn whole(coordinate: &Coordinate, cells: usize) -> Self {
        Self {
            cells: (0..cells).collect(),
            periodic: coordinate.periodic,
            step: coordinate.length() / cells as f64,
        }
    }

    /// The sides of twice the step that together hold every cell. An odd ring is gone round twice.
    pub fn halves(&self) -> Vec<Self> {
        let count = self.cells.len();
        let half = |cells: Vec<usize>| Self { cells, step: 2.0 * self.step, ..*self };
        if self.periodic && count % 2 == 1 {
            return vec![half((0..count).map(|n| 2 * n % count).collect())];
        }
        (0..2).map(|first| half((first..count).step_by(2).collect())).collect()
    }

    fn axis(&self) -> Axis {
        Axis { cells: self.cells.len(), periodic: self.periodic }
    }
}

/// The means under each window: of K dA and dA for one cell, and the shares of irregular and of
/// distorted cells.
pub(super) struct Tables {
    /// K dA in each cell by itself, faded out over the last few cells of an interval.
    pub densities: Vec<f64>,
    pub curvature: Vec<f64>,
    pub areas: Vec<f64>,
    pub irregular: Vec<f64>,
    pub distorted: Vec<f64>,
}

impl Tables {
    /// The mean curvature under a window, if it has one.
    pub fn mean(&self, cell: usize) -> Option<f64> {
        let mean = self.curvature[cell] / self.areas[cell];
        (self.irregular[cell] <= IRREGULAR_SHARE && mean.is_finite()).then_some(mean)
    }
}

pub(super) struct Surface<'a> {
    pub layer: &'a Layer,
    pub sides: [Side; 2],
    /// The cells that the metric is smoothed over to find K, unless the exact K is averaged.
    pub smoothing: Option<f64>,
}

impl Surface<'_> {
    /// The layer's point in each cell.
    pub fn points(&self) -> impl Iterator<Item = usize> {
        let [rows, columns] = &self.sides;
        let width = self.layer.shape[1];
        rows.cells
            .iter()
            .flat_map(move |row| columns.cells.iter().map(move |column| row * width + column))
    }

    /// A number for each cell, which is zero where the layer has none. Beyond the edge of a simplex
    /// it goes on as it is at that edge.
    fn table(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut table = Vec::with_capacity(self.sides[0].cells.len() * self.sides[1].cells.len());
        self.points().for_each(|n| {
            let n = if self.is_outside(n) { nearest_inside(n, &self.layer.shape) } else { n };
            let value = value(n);
            let is_known = value.is_finite() && self.layer.status[n] != Status::Overflow as u8;
            table.push(if is_known { value } else { 0.0 })
        });
        table
    }

    fn is_outside(&self, point: usize) -> bool {
        self.layer.status_at(point) == Status::Outside
    }

    /// On a simplex, weighs a table by the cut along the far edge, which is like one at the end of
    /// an interval.
    fn cut_off(&self, mut table: Vec<f64>) -> Vec<f64> {
        if self.layer.points_inside() < self.layer.status.len() {
            let [du, dv] = self.sides.each_ref().map(|side| side.step);
            for (value, n) in table.iter_mut().zip(self.points()) {
                let room = room_to_edge(n, &self.layer.shape);
                *value *= match self.smoothing {
                    _ if self.is_outside(n) => 0.0,
                    Some(_) => soft_cut(0.0, room / du.hypot(dv)),
                    None => (0.5 + room / du.max(dv)).min(1.0),
                };
            }
        }
        table
    }

    /// The means under the window around each cell.
    pub fn windows(&self, scale: &[f64], workers: &mut Workers) -> Result<Tables> {
        let (fields, [du, dv]) = (&self.layer.fields, self.sides.each_ref().map(|side| side.step));
        let (metric, stretches, exact) =
            (&fields[&Field::Metric], &fields[&Field::Stretches], &fields[&Field::Curvature]);
        let area = |n: usize| stretches[2 * n] * stretches[2 * n + 1] * du * dv;
        let Density { mut curvature, distorted } = match self.smoothing {
            None => Density {
                curvature: self.table(|n| exact[n] * area(n)),
                distorted: self.table(|_| 0.0),
            },
            Some(smoothing) => {
                let in_cells = [(0, du * du), (1, du * dv), (3, dv * dv)]
                    .map(|(at, cell)| self.table(|n| metric[4 * n + at] * cell));
                curvature_density(
                    in_cells,
                    self.sides.each_ref().map(Side::axis),
                    smoothing,
                    workers,
                )?
            }
        };
        let mut irregular = Vec::with_capacity(curvature.len());
        for (density, n) in curvature.iter_mut().zip(self.points()) {
            let is_regular = is_regular(self.layer, n) && density.is_finite();
            irregular.push(f64::from(!is_regular && !self.is_outside(n)));
            *density = if density.is_finite() { *density } else { 0.0 };
        }

        let [mut curvature, areas, distorted] =
            [curvature, self.table(area), distorted].map(|table| self.cut_off(table));
        let mut average = self.averaging(scale, workers);
        let mut means = average(&curvature)?;
        if self.smoothing.is_some() {
            let [rows, columns] = self.sides.each_ref().map(|side| {
                Vec::from_iter((0..side.cells.len()).map(|cell| side.axis().fade(0.0, cell)))
            });
            for (densities, row) in curvature.chunks_mut(columns.len()).zip(rows) {
                densities
                    .iter_mut()
                    .zip(&columns)
                    .for_each(|(density, column)| *density *= row * column);
            }
        }
        // No window lies around a point that is not there.
        means
            .iter_mut()
            .zip(self.points())
            .filter(|cell| self.is_outside(cell.1))
            .for_each(|cell| *cell.0 = f64::NAN);
        Ok(Tables {
            densities: curvature,
            curvature: means,
            areas: average(&areas)?,
            irregular: if irregular.contains(&1.0) { average(&irregular)? } else { irregular },
            distorted: if distorted.iter().any(|&share| share > 0.0) {
                average(&distorted)?
            } else {
                distorted
            },
        })
    }

    /// The function that averages a table under the windows.
    pub fn averaging(
        &self,
        scale: &[f64],
        workers: &mut Workers,
    ) -> impl FnMut(&[f64]) -> Result<Vec<f64>> {
        let window = [0, 1].map(|n| {
            self.sides[n].axis().window(scale[n] / self.sides[n].step, self.smoothing.is_some())
        });
        move |table| filter_both(table, window.each_ref(), workers)
    }
}

/// Whether a point has a metric that continues that of its neighbours. Its own K may have been lost.
pub(super) fn is_regular(layer: &Layer, point: usize) -> bool {
    match Status::ALL[usize::from(layer.status[point])] {
        Status::Ok => true,
        Status::Rounding => layer.fields[&Field::Metric][4 * point].is_finite(),
        _ => false,
    }
}
