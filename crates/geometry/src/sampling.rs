//! The points of a manifold at which it is measured.

use ndarray::{Array2, ArrayD};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Coordinate, Error, Result, ensure};

/// The most points in one measurement.
const MAX_POINTS: usize = 1 << 32;

/// Where to measure.
#[derive(Debug, Clone, PartialEq)]
pub enum Sampling {
    /// The centres of the cells of a grid, with one count for all coordinates or one for each.
    /// The first coordinate is on the first axis. With no count, the grid has about 16,000 points.
    Grid(Vec<usize>),
    /// Any points, one to a row.
    Points(Array2<f64>),
}

impl Default for Sampling {
    fn default() -> Self {
        Self::Grid(Vec::new())
    }
}

impl Sampling {
    /// This sampling with a count for each of `k` coordinates, or the reason why it does not fit.
    pub fn checked(self, k: usize) -> Result<Self> {
        match &self {
            Self::Grid(counts) => {
                let default = [512, 128, 24, 10, 6, 5, 4, 3].get(k - 1).copied();
                ensure!(
                    default.is_some() || !counts.is_empty(),
                    "there is no default grid for {k} coordinates",
                    "give the points to measure, or a count for each coordinate"
                );
                let counts = per_coordinate(
                    "grid",
                    if counts.is_empty() { default.as_slice() } else { counts },
                    k,
                )?;
                ensure!(
                    !counts.contains(&0),
                    "the grid {counts:?} has no points",
                    "give counts of 1 or more"
                );
                match counts.iter().try_fold(1_usize, |total, &count| total.checked_mul(count)) {
                    Some(..=MAX_POINTS) => Ok(Self::Grid(counts)),
                    _ => Err(Error::TooLarge {
                        message: format!(
                            "the grid {counts:?} is past the limit of {MAX_POINTS} points"
                        ),
                        help: "use a coarser grid; a single count applies to every coordinate"
                            .into(),
                    }),
                }
            }
            Self::Points(points) => {
                let (count, columns) = points.dim();
                ensure!(
                    columns == k && count > 0,
                    "the points have shape ({count}, {columns}), and the manifold has {k} coordinates",
                    "give an array of shape (points, {k}) with at least one row"
                );
                if let Some(((row, _), value)) =
                    points.indexed_iter().find(|(_, value)| !value.is_finite())
                {
                    return Err(Error::invalid(
                        format!("point {row} has the coordinate {value}"),
                        "give finite coordinates",
                    ));
                }
                Ok(self)
            }
        }
    }

    /// The counts, if this is a grid.
    pub fn grid(&self) -> Option<&[usize]> {
        match self {
            Self::Grid(counts) => Some(counts),
            Self::Points(_) => None,
        }
    }

    /// The shape of a field with one number at each point.
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Grid(counts) => counts,
            Self::Points(points) => &points.shape()[..1],
        }
    }

    /// The number of points.
    pub fn count(&self) -> usize {
        self.shape().iter().product()
    }

    /// Writes the coordinates of the points from `first` on, one point after another.
    pub fn write(&self, coordinates: &[Coordinate], first: usize, out: &mut [f64]) {
        let k = coordinates.len();
        match self {
            Self::Points(points) => {
                out.iter_mut()
                    .enumerate()
                    .for_each(|(n, out)| *out = points[(first + n / k, n % k)]);
            }
            Self::Grid(counts) => {
                // Along an axis, the cell changes once every `period` points.
                let mut period = 1;
                for axis in (0..k).rev() {
                    let (count, coordinate) = (counts[axis], &coordinates[axis]);
                    let (low, width) = (coordinate.low, coordinate.length() / count as f64);
                    let centre = |cell: usize| low + (cell as i64 as f64 + 0.5) * width;
                    let (mut cell, mut rest) = (first / period % count, &mut *out);
                    // A run has one cell throughout or, along the last axis, goes to its end.
                    let mut len = if period == 1 { count - cell } else { period - first % period };
                    while let Some(run) =
                        rest.split_off_mut(..rest.len().min(len * k)).filter(|run| !run.is_empty())
                    {
                        let places = run[axis..].iter_mut().step_by(k);
                        if period == 1 {
                            places.zip(cell..).for_each(|(place, cell)| *place = centre(cell));
                            (cell, len) = (0, count);
                        } else {
                            let centre = centre(cell);
                            places.for_each(|place| *place = centre);
                            (cell, len) = (if cell + 1 == count { 0 } else { cell + 1 }, period);
                        }
                    }
                    period *= count;
                }
            }
        }
    }

    /// The coordinates of all points, with shape (…, k).
    pub fn points(&self, coordinates: &[Coordinate]) -> ArrayD<f64> {
        let mut points = ArrayD::zeros([self.shape(), &[coordinates.len()]].concat());
        self.write(coordinates, 0, points.as_slice_mut().expect("a new array is contiguous"));
        points
    }
}

/// Points all over a manifold at which to try a model, one after another. They are always the same.
pub(crate) fn scattered(coordinates: &[Coordinate], count: usize) -> Vec<f64> {
    let mut generator = ChaCha8Rng::seed_from_u64(0);
    let each = coordinates.iter().cycle().take(count * coordinates.len());
    each.map(|coordinate| coordinate.low + coordinate.length() * generator.random::<f64>())
        .collect()
}

/// One value for each of `k` coordinates, from one for all or one for each.
pub(crate) fn per_coordinate<T: Copy>(name: &str, values: &[T], k: usize) -> Result<Vec<T>> {
    let given = values.len();
    ensure!(
        given == 1 || given == k,
        "the {name} has {given} entries, and the manifold has {k} coordinates",
        "give one number, or one for each coordinate"
    );
    Ok(values.iter().copied().cycle().take(k).collect())
}
