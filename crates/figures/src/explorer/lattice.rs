//! Fewer points than a result has, for what is costly to compute or to draw.

use ndarray::Array2;
use pullback_geometry::{Geometry, Sampling};

pub(super) struct Lattice {
    /// The cells along each coordinate, if the result is on a grid.
    pub counts: Option<Vec<usize>>,
    /// The result's index of each point.
    pub indices: Vec<usize>,
    /// The coordinates of each point.
    pub points: Array2<f64>,
}

impl Lattice {
    /// At most `budget` of a result's own points, evenly spread.
    pub fn new(geometry: &Geometry, budget: usize) -> Self {
        let shape = geometry.sampling().shape();
        let mut counts = shape.to_vec();
        while counts.iter().product::<usize>() > budget {
            *counts.iter_mut().max().expect("a result has an axis") -= 1;
        }
        let mut indices = vec![0];
        for (&all, &count) in shape.iter().zip(&counts) {
            let cells = (0..count).map(|n| (2 * n + 1) * all / (2 * count));
            indices = indices
                .iter()
                .flat_map(|at| cells.clone().map(move |cell| at * all + cell))
                .collect();
        }
        let (k, all) =
            (geometry.manifold().dimension(), geometry.points().into_raw_vec_and_offset().0);
        let points = Array2::from_shape_fn((indices.len(), k), |(n, i)| all[indices[n] * k + i]);
        Self { counts: geometry.sampling().grid().map(|_| counts), indices, points }
    }

    pub fn sampling(&self) -> Sampling {
        Sampling::Points(self.points.clone())
    }

    /// The coordinates, one point after another.
    pub fn flat(&self) -> &[f64] {
        self.points.as_slice().expect("a new array is contiguous")
    }
}
