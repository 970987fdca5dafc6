//! The grid that a layer is sampled on: whether it will do, and which of its cells a filter reads.

use crate::manifold::simplex::ROUNDING;
use crate::sampling::per_coordinate;
use crate::{Coordinate, Error, Manifold, Result, Sampling, ensure};

pub(crate) const MOST_COORDINATES: usize = 3;
/// The fewest samples on a line. Every second one of them still fixes a quadratic.
const FEWEST: usize = 6;
/// For 1, 2 and 3 coordinates: the cells in a standard deviation, and along an axis at least, of
/// the grid that is chosen.
const CELLS_IN_A_WIDTH: [f64; MOST_COORDINATES] = [8.0, 4.0, 3.0];
const FEWEST_CHOSEN: [usize; MOST_COORDINATES] = [128, 32, 20];

/// The place of a cell along each axis. Axes that the manifold does not have are at 0.
pub(super) type Cell = [usize; MOST_COORDINATES];

pub(super) struct Lattice<'a> {
    pub manifold: &'a Manifold,
    pub grid: Vec<usize>,
}

/// Each smoothing with a width for each coordinate, or the reason why it is none.
pub(super) fn checked_smoothings(
    manifold: &Manifold,
    smoothings: &[Vec<f64>],
) -> Result<Vec<Vec<f64>>> {
    let k = manifold.dimension();
    ensure!(
        k <= MOST_COORDINATES,
        "smoothing works for up to {MOST_COORDINATES} coordinates, and the manifold has {k}",
        "hold some coordinates fixed"
    );
    ensure!(!smoothings.is_empty(), "there are no smoothings", "give one or more");
    let mut checked = Vec::new();
    for given in smoothings {
        let widths = per_coordinate("smoothing", given, k)?;
        for (&width, coordinate) in widths.iter().zip(&manifold.coordinates) {
            let Coordinate { name, low, high, .. } = coordinate;
            ensure!(
                width > 0.0,
                "the smoothing {given:?} is not a width",
                "give positive numbers: standard deviations in the units of the coordinates"
            );
            ensure!(
                width <= coordinate.length(),
                "the smoothing {width} is wider than {name:?}, which runs from {low} to {high}",
                "give it in the units of the coordinate, which for an angle are mostly radians"
            );
        }
        ensure!(!checked.contains(&widths), "the smoothing {given:?} is given twice", "drop one");
        checked.push(widths);
    }
    Ok(checked)
}

impl<'a> Lattice<'a> {
    /// The grid that was asked for if it is fine enough, or with no counts one that suits.
    pub fn new(manifold: &'a Manifold, asked: &Sampling, smoothings: &[Vec<f64>]) -> Result<Self> {
        let (k, coordinates) = (manifold.dimension(), &manifold.coordinates);
        let widths_in = |axis: usize| {
            let narrowest = smoothings.iter().map(|widths| widths[axis]).fold(f64::MAX, f64::min);
            // The margin keeps a count that is whole but for rounding from going up.
            coordinates[axis].length() / narrowest * (1.0 - 1e-9)
        };
        let cells = |axis| (CELLS_IN_A_WIDTH[k - 1] * widths_in(axis)).ceil() as usize;
        let suited = Vec::from_iter((0..k).map(|axis| cells(axis).max(FEWEST_CHOSEN[k - 1])));
        let sampling = match asked.grid() {
            None => {
                let help = "leave the points out; on an interval, a narrower range looks closer";
                return Err(Error::invalid("smoothing needs a grid, and points were given", help));
            }
            Some([]) => Sampling::Grid(suited.clone()).checked(k).map_err(|error| {
                Error::TooLarge { message: error.to_string(), help: "use a wider smoothing".into() }
            })?,
            Some(_) => asked.clone().checked(k)?,
        };

        let lattice = Self { manifold, grid: sampling.shape().to_vec() };
        let is_coarse = |axis: usize| (lattice.grid[axis] as f64) < widths_in(axis);
        let enough = suited.iter().zip(&lattice.grid).map(|(a, b)| a.max(b).to_string());
        let enough = Vec::from_iter(enough).join("×");
        if let Some(Coordinate { name, .. }) =
            (0..k).find(|&a| is_coarse(a)).map(|a| &coordinates[a])
        {
            return Err(Error::invalid(
                format!("the grid is too coarse: a cell of {name:?} is wider than the smoothing"),
                format!("leave the grid out, or use grid {enough}"),
            ));
        }
        ensure!(
            lattice.contains(lattice.corner(k)),
            "the grid is too coarse: smoothing needs {FEWEST} cells along each coordinate, on the manifold",
            "leave the grid out, or use grid {enough}"
        );
        Ok(lattice)
    }

    pub fn dimension(&self) -> usize {
        self.grid.len()
    }

    /// The number of points that share their places along the axes up to this one.
    pub fn stride(&self, axis: usize) -> usize {
        self.grid[axis + 1..].iter().product()
    }

    /// The cell of a point, counted in row-major order.
    pub fn cell(&self, point: usize) -> Cell {
        std::array::from_fn(|axis| self.grid.get(axis).map_or(0, |n| point / self.stride(axis) % n))
    }

    /// The width of a cell.
    pub fn step(&self, axis: usize) -> f64 {
        self.manifold.coordinates[axis].length() / self.grid[axis] as f64
    }

    /// The coordinates of a place that lies so many cells past a cell's centre.
    pub fn place(&self, cell: Cell, past: [f64; MOST_COORDINATES]) -> impl Iterator<Item = f64> {
        self.manifold.coordinates.iter().enumerate().map(move |(axis, coordinate)| {
            coordinate.cell_centre(cell[axis], self.grid[axis]) + past[axis] * self.step(axis)
        })
    }

    pub fn contains(&self, cell: Cell) -> bool {
        (0..self.dimension()).all(|axis| cell[axis] < self.grid[axis])
            && cell[0] < self.cells_inside(0, cell)
    }

    /// How many cells are on the manifold, of the line through a cell along an axis.
    fn cells_inside(&self, axis: usize, cell: Cell) -> usize {
        if !self.manifold.is_simplex() {
            return self.grid[axis];
        }
        let others = (0..self.dimension()).filter(|&other| other != axis);
        let taken: f64 = others.map(|b| (cell[b] as f64 + 0.5) / self.grid[b] as f64).sum();
        ((1.0 + ROUNDING - taken) * self.grid[axis] as f64 + 0.5) as usize
    }

    /// The last cell that the shortest lines reach, along the first few axes.
    fn corner(&self, axes: usize) -> Cell {
        std::array::from_fn(|axis| if axis < axes { FEWEST - 1 } else { 0 })
    }

    /// How many samples the filter along an axis may read for a cell, once the earlier axes have
    /// been filtered. `None` means that nothing will read its result.
    ///
    /// The lines of a simplex get shorter towards its corners. One that is too short is made up to
    /// [`FEWEST`] by the earlier filters, which reach a few cells beyond the edge for it.
    pub fn samples(&self, axis: usize, cell: Cell) -> Option<usize> {
        if !self.manifold.is_simplex() {
            return Some(self.grid[axis]);
        }
        let reader =
            std::array::from_fn(|b| if b > axis && cell[b] < FEWEST { 0 } else { cell[b] });
        let nearest = std::array::from_fn(|b| if b < axis { FEWEST - 1 } else { cell[b] });
        let filtered = self.cells_inside(axis, nearest);
        (self.contains(reader) && filtered >= FEWEST)
            .then(|| self.cells_inside(axis, cell).clamp(FEWEST, filtered))
    }

    /// The most rows that lie between a row and the last sample of a line that is read for it.
    pub fn overhang(&self) -> usize {
        self.grid[0] - self.cells_inside(0, self.corner(self.dimension()))
    }
}
