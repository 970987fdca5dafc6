//! A shortest path, as users see it.

use ndarray::{Array2, ArrayView2};

use crate::chart::{along, even_shares};
use crate::path::Path;

/// A shortest path between two points.
#[derive(Debug, Clone, PartialEq)]
pub struct Geodesic {
    points: Array2<f64>,
    chords: Vec<f64>,
    length: f64,
    error: f64,
    converged: bool,
    local: bool,
}

impl Geodesic {
    pub(crate) fn new(path: Path) -> Self {
        let Path { nodes, chords, length, error, converged, local } = path;
        Self { points: rows(chords.len() + 1, nodes), chords, length, error, converged, local }
    }

    /// Points along it, one to a row. They run on past a seam without a jump, so the last may
    /// differ from the target by whole periods.
    pub fn points(&self) -> ArrayView2<'_, f64> {
        self.points.view()
    }

    /// Its length in the layer.
    pub fn length(&self) -> f64 {
        self.length
    }

    /// An estimate of the error in its length.
    pub fn error(&self) -> f64 {
        self.error
    }

    /// Whether the [`error`](Self::error) is at most 1e-4 of the length, or a looser tolerance that
    /// was asked for.
    pub fn converged(&self) -> bool {
        self.converged
    }

    /// Whether it is only known to be shorter than the paths near it. That is so with more than
    /// three coordinates, and where the search of the whole chart proved too coarse for the layer.
    pub fn local(&self) -> bool {
        self.local
    }

    /// At least two points, from its start to its end at equal distances in the layer.
    pub fn evenly_spaced(&self, count: usize) -> Array2<f64> {
        let count = count.max(2);
        rows(count, along(self.nodes(), &self.chords, even_shares(count - 1)))
    }

    fn nodes(&self) -> &[f64] {
        self.points.as_slice().expect("the points are in row-major order")
    }
}

impl std::fmt::Display for Geodesic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let rounded = format!("{:.6e}", self.length).parse().unwrap_or(self.length);
        let verdict = if self.converged { "converged" } else { "not converged" };
        let scope = if self.local { ", a local minimum" } else { "" };
        write!(formatter, "length {rounded:?} ± {:.0e}, {verdict}{scope}", self.error)
    }
}

fn rows(count: usize, numbers: Vec<f64>) -> Array2<f64> {
    Array2::from_shape_vec((count, numbers.len() / count), numbers).expect("the rows are whole")
}
