//! Marking the points of which the trials say too little.

use std::collections::HashSet;

use ndarray::ArrayView2;
use pullback_geometry::{Coordinate, Field, Geometry, Status};

use crate::trials::Design;

/// Which cells of a coarse grid hold a trial. A point is supported within two cells of one.
pub(crate) struct Support {
    coordinates: Vec<Coordinate>,
    cells: Vec<i64>,
    occupied: HashSet<[i64; 3]>,
    /// Whether every coordinate takes enough values for a second derivative.
    has_bends: bool,
}

impl Support {
    /// `frequency` is the highest that the fit follows.
    pub fn new(design: &Design, points: ArrayView2<f64>, frequency: f64) -> Self {
        let axes = || design.coordinates.iter().zip(&design.levels);
        // A quarter of a wave, but no less than the gaps that evenly spread trials leave by chance.
        let chance = (10.0 / design.rows.len() as f64).powf(1.0 / points.ncols() as f64) / 2.0;
        let reach = |(coordinate, &levels): (&Coordinate, &usize)| {
            let gaps = levels - usize::from(!coordinate.periodic);
            (0.25 / frequency).min(0.06).max(chance).max(0.5 / gaps as f64)
        };
        let mut support = Self {
            coordinates: design.coordinates.clone(),
            cells: axes().map(|axis| ((2.0 / reach(axis)) as i64).max(1)).collect(),
            occupied: HashSet::new(),
            has_bends: axes()
                .all(|(coordinate, &levels)| levels >= if coordinate.periodic { 5 } else { 4 }),
        };
        support.occupied = design
            .rows
            .iter()
            .map(|&row| support.cell(&points.row(row).to_vec(), [0; 3]))
            .collect();
        support
    }

    /// The cell at an offset from that of a point.
    fn cell(&self, point: &[f64], offset: [i64; 3]) -> [i64; 3] {
        std::array::from_fn(|axis| {
            let Some(coordinate) = self.coordinates.get(axis) else { return 0 };
            let share = (point[axis] - coordinate.low) / coordinate.length();
            let cell =
                ((share * self.cells[axis] as f64).floor() as i64).saturating_add(offset[axis]);
            if coordinate.periodic { cell.rem_euclid(self.cells[axis]) } else { cell }
        })
    }

    pub fn has_trials_near(&self, point: &[f64]) -> bool {
        let offset =
            |n: i64| [n % 5, n / 5 % 5, n / 25].map(|digit| [0, -1, 1, -2, 2][digit as usize]);
        (0..5_i64.pow(point.len() as u32))
            .any(|n| self.occupied.contains(&self.cell(point, offset(n))))
    }

    /// Blanks every field far from the trials, and the curvature if there are too few conditions.
    pub fn mark(&self, geometry: &mut Geometry) {
        let (k, points) = (self.coordinates.len(), geometry.points());
        let has_curvature = geometry.layers()[0].fields().any(|field| field == Field::Curvature);
        for (n, point) in
            points.as_slice().expect("points are in row-major order").chunks(k).enumerate()
        {
            let near = self.has_trials_near(point);
            if !near || (has_curvature && !self.has_bends) {
                for layer in geometry.layers_mut() {
                    layer.mark(n, Status::Unsupported);
                    if !near {
                        layer.blank(n, |_| true);
                    }
                }
            }
        }
    }
}
