//! The simplex between some inputs: the part of their span where Σtᵢ ≤ 1.

use ndarray::ArrayViewD;

use super::{Coordinate, Embedding, Manifold, ManifoldInfo};
use crate::{Result, Sampling, ensure};

/// A sum of coordinates that passes 1 by no more than this is on the edge.
pub(crate) const ROUNDING: f64 = 1e-12;

impl Manifold {
    /// The convex combinations of k + 1 inputs, with the coordinates of their [`span`](Self::span).
    pub fn simplex(corners: &[ArrayViewD<f64>]) -> Result<Self> {
        Self::span(corners).map(Self::cut_to_simplex)
    }

    /// A [`simplex`](Self::simplex) with other names for its coordinates.
    pub fn simplex_over(coordinates: Vec<Coordinate>, corners: &[ArrayViewD<f64>]) -> Result<Self> {
        for coordinate @ Coordinate { name, .. } in &coordinates {
            ensure!(
                *coordinate == Coordinate::interval(name, 0.0, 1.0),
                "the coordinate {name:?} of a simplex is not the interval from 0 to 1",
                "give that interval, or use a span to go beyond the inputs"
            );
        }
        Self::span_over(coordinates, corners).map(Self::cut_to_simplex)
    }

    fn cut_to_simplex(mut self) -> Self {
        if let Embedding::Span { corners } = self.info.embedding {
            (self.info.name, self.info.embedding) =
                ("simplex".into(), Embedding::Simplex { corners });
        }
        self
    }
}

impl ManifoldInfo {
    /// Whether it is a simplex, which fills only a part of its coordinates' ranges.
    pub fn is_simplex(&self) -> bool {
        matches!(self.embedding, Embedding::Simplex { .. })
    }

    /// Whether a point is off the manifold. Any but a simplex goes on beyond its ranges.
    pub fn excludes(&self, point: &[f64]) -> bool {
        self.is_simplex()
            && (point.iter().any(|&t| t < -ROUNDING) || point.iter().sum::<f64>() > 1.0 + ROUNDING)
    }

    /// Refuses a sampling that has no point on the manifold.
    pub(crate) fn ensure_sampled(&self, sampling: &Sampling) -> Result<()> {
        let mut place = vec![0.0; self.dimension()];
        // The first point of a grid is the furthest inside.
        let tried = if sampling.grid().is_some() { 1 } else { sampling.count() };
        let is_inside = |point| {
            sampling.write(&self.coordinates, point, &mut place);
            !self.excludes(&place)
        };
        ensure!(
            (0..tried).any(is_inside),
            "none of the points is on the simplex",
            "use a finer grid, or points whose coordinates are not negative and add up to 1 at most"
        );
        Ok(())
    }

    /// Moves the points that lie beyond the far face of a simplex onto it.
    pub fn confine(&self, points: &mut [f64]) {
        for point in points.chunks_mut(self.dimension()).filter(|_| self.is_simplex()) {
            let sum = point.iter().sum::<f64>().max(1.0);
            point.iter_mut().for_each(|t| *t /= sum);
        }
    }

    /// How many cells of a grid each of its points stands for in an integral, unless that is 1 for all.
    ///
    /// A cell counts by its part inside. If its centre is outside, a neighbour takes that part over.
    pub(crate) fn cell_weights(&self, grid: &[usize]) -> Option<Vec<f64>> {
        self.is_simplex().then(|| {
            let mut weights = vec![0.0; grid.iter().product()];
            for point in 0..weights.len() {
                let part = part_inside(&cell_of(point, grid), grid);
                if part > 0.0 {
                    weights[nearest_inside(point, grid)] += part;
                }
            }
            weights
        })
    }
}

fn cell_of(mut point: usize, grid: &[usize]) -> Vec<usize> {
    let mut cell = vec![0; grid.len()];
    for axis in (0..grid.len()).rev() {
        (cell[axis], point) = (point % grid[axis], point / grid[axis]);
    }
    cell
}

/// Σtᵢ at some share of the way along a cell's diagonal.
fn level(cell: &[usize], grid: &[usize], share: f64) -> f64 {
    cell.iter().zip(grid).map(|(&n, &count)| (n as f64 + share) / count as f64).sum()
}

/// 1 − Σtᵢ at a point of a grid.
pub(crate) fn room_to_edge(point: usize, grid: &[usize]) -> f64 {
    1.0 - level(&cell_of(point, grid), grid, 0.5)
}

/// A point of a grid that is inside, by steps back along each axis in turn.
pub(crate) fn nearest_inside(point: usize, grid: &[usize]) -> usize {
    let mut cell = cell_of(point, grid);
    // Neighbours start with different axes, so that no direction is favoured.
    for axis in (0..grid.len()).cycle().skip(cell[0] % grid.len()) {
        if level(&cell, grid, 0.5) <= 1.0 + ROUNDING || cell.iter().all(|&n| n == 0) {
            break;
        }
        cell[axis] = cell[axis].saturating_sub(1);
    }
    cell.iter().zip(grid).fold(0, |point, (n, count)| point * count + n)
}

/// The share of a cell below the plane Σtᵢ = 1. By inclusion and exclusion, it is the alternating
/// sum of the simplices between that plane and each of the cell's corners.
fn part_inside(cell: &[usize], grid: &[usize]) -> f64 {
    fn below(room: f64, grid: &[usize], k: i32) -> f64 {
        match grid.split_first() {
            _ if room <= ROUNDING => 0.0,
            None => room.powi(k),
            Some((&count, rest)) => {
                let difference = below(room, rest, k) - below(room - 1.0 / count as f64, rest, k);
                difference * count as f64 / grid.len() as f64
            }
        }
    }
    match level(cell, grid, 1.0) <= 1.0 + ROUNDING {
        true => 1.0,
        false => below(1.0 - level(cell, grid, 0.0), grid, grid.len() as i32),
    }
}
