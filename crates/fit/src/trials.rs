//! Checking the trials, and finding where they lie.

use std::collections::HashSet;
use std::f64::consts::TAU;
use std::ops::Range;

use ndarray::{ArrayView2, Axis};
use pullback_geometry::{Coordinate, Error, Result, ensure};

const MAX_COORDINATES: usize = 3;
pub(crate) const FEWEST_TRIALS: usize = 12;
/// Coordinates this close, as a share of their range, are the same, or at the range's end.
const SAME: f64 = 1e-4;
/// The name of a fit's layer.
const LAYER: &str = "response";

/// Recorded responses, one trial or time bin to a row, in the order of recording.
#[derive(Debug, Clone, Copy)]
pub struct Trials<'a> {
    /// The coordinates, with shape (trials, k). A row with NaN is left out.
    pub points: ArrayView2<'a, f64>,
    /// With shape (trials, units). NaN is a missing response.
    pub responses: ArrayView2<'a, f64>,
    /// How many time steps a row holds, if it has any: all units at the first, then at the next.
    pub times: Option<usize>,
    /// A label for each trial. Trials with the same one may share noise, as those of a lap do.
    pub groups: Option<&'a [usize]>,
}

impl<'a> Trials<'a> {
    /// Trials with no time steps and no groups.
    pub fn new(points: ArrayView2<'a, f64>, responses: ArrayView2<'a, f64>) -> Self {
        Self { points, responses, times: None, groups: None }
    }

    /// The same trials for a shorter time, which array views do not allow by themselves.
    pub(crate) fn reborrow<'b>(self) -> Trials<'b>
    where
        'a: 'b,
    {
        let Self { points, responses, times, groups } = self;
        Trials { points: points.reborrow(), responses: responses.reborrow(), times, groups }
    }

    /// The name of each layer, and its columns of the responses.
    pub(crate) fn layers(&self) -> Vec<(String, Range<usize>)> {
        let Some(times) = self.times else {
            return vec![(LAYER.into(), 0..self.responses.ncols())];
        };
        let units = self.responses.ncols() / times;
        let layer = |time| (format!("{LAYER}[{time}]"), time * units..(time + 1) * units);
        (0..times).map(layer).collect()
    }

    /// What a message calls a column of the responses.
    pub(crate) fn describe(&self, column: usize) -> String {
        match self.times.map(|times| self.responses.ncols() / times) {
            Some(units) => format!("unit {} at time {}", column % units, column / units),
            None => format!("unit {column}"),
        }
    }

    fn check_shapes(&self, k: usize) -> Result<()> {
        let ((count, columns), (rows, units)) = (self.points.dim(), self.responses.dim());
        ensure!(
            k <= MAX_COORDINATES,
            "a fit has up to {MAX_COORDINATES} coordinates, and the manifold has {k}",
            "hold some of them fixed"
        );
        ensure!(
            columns == k && rows == count && units > 0,
            "the points have shape ({count}, {columns}), and the responses ({rows}, {units})",
            "give points (trials, {k}) and responses (trials, units), with one trial to a row"
        );
        let (times, labels) = (self.times.unwrap_or(1), self.groups.map_or(count, <[_]>::len));
        ensure!(
            units.is_multiple_of(times),
            "{units} responses in a row do not make {times} time steps",
            "give every unit at every time step"
        );
        ensure!(
            labels == count,
            "the groups have {labels} labels for {count} trials",
            "give one label for each trial"
        );
        Ok(())
    }
}

/// A point in steps of [`SAME`] from the start of each range.
pub(crate) type Key = [u16; MAX_COORDINATES];

/// Where the trials lie.
pub(crate) struct Design {
    pub coordinates: Vec<Coordinate>,
    /// The rows whose coordinates are known, and the point of each.
    pub rows: Vec<usize>,
    pub keys: Vec<Key>,
    /// The cell of each in a coarse grid, and the rows in each cell.
    pub cells: Vec<usize>,
    pub occupancy: Vec<f64>,
    /// The coordinates of the first row.
    pub first_point: Vec<f64>,
    /// The distinct values along each coordinate.
    pub levels: Vec<usize>,
    /// The distinct points.
    pub conditions: usize,
}

impl Design {
    /// The steps of a [`Key`] in a coordinate's range.
    const STEPS: usize = (1.0 / SAME) as usize;

    pub fn new(coordinates: &[Coordinate], trials: Trials) -> Result<Self> {
        trials.check_shapes(coordinates.len())?;
        let points = trials.points;
        let is_known = |&row: &usize| !points.row(row).iter().any(|value| value.is_nan());
        let rows: Vec<_> = (0..points.nrows()).filter(is_known).collect();
        let count = rows.len();
        ensure!(
            count >= FEWEST_TRIALS,
            "there are {count} trials at known coordinates",
            "give at least {FEWEST_TRIALS}"
        );
        for (coordinate, values) in coordinates.iter().zip(points.axis_iter(Axis(1))) {
            check_range(coordinate, rows.iter().map(|&row| (row, values[row])))?;
        }

        let key = |&row: &usize| -> Key {
            std::array::from_fn(|axis| {
                let Some(coordinate) = coordinates.get(axis) else { return 0 };
                let offset = coordinate.wrap(points[(row, axis)]) - coordinate.low;
                let steps = (offset / coordinate.length() / SAME).round() as usize;
                (if coordinate.periodic { steps % Self::STEPS } else { steps }) as u16
            })
        };
        let keys: Vec<_> = rows.iter().map(key).collect();
        let conditions: HashSet<_> = keys.iter().collect();
        let distinct = |axis| conditions.iter().map(|key| key[axis]).collect::<HashSet<u16>>();
        let levels: Vec<_> =
            (0..coordinates.len()).map(|axis: usize| distinct(axis).len()).collect();
        for (Coordinate { name, periodic, .. }, &levels) in coordinates.iter().zip(&levels) {
            let needed = 2 + usize::from(*periodic);
            ensure!(
                levels >= needed,
                "the coordinate {name:?} takes {levels} distinct values",
                "a slope needs at least {needed}"
            );
        }
        let (k, along) = (coordinates.len(), [32_usize, 10, 5][coordinates.len() - 1]);
        let place = |step: u16| (usize::from(step) * along / Self::STEPS).min(along - 1);
        let cell = |key: &Key| key[..k].iter().fold(0, |cell, &step| cell * along + place(step));
        let (cells, mut occupancy) =
            (Vec::from_iter(keys.iter().map(cell)), vec![0.0; along.pow(k as u32)]);
        cells.iter().for_each(|&cell| occupancy[cell] += 1.0);
        Ok(Self {
            cells,
            occupancy,
            coordinates: coordinates.to_vec(),
            first_point: points.row(rows[0]).to_vec(),
            conditions: conditions.len(),
            rows,
            keys,
            levels,
        })
    }

    /// Whether most rows lie near the one before, as along an animal's path.
    pub fn is_path(&self) -> bool {
        let is_near = |pair: &&[Key]| {
            pair[0].iter().zip(pair[1]).all(|(a, b)| usize::from(a.abs_diff(b)) < Self::STEPS / 8)
        };
        2 * self.keys.windows(2).filter(is_near).count() > self.keys.len()
    }
}

/// Checks the values of one coordinate, each with its row.
fn check_range(
    coordinate: &Coordinate,
    values: impl Iterator<Item = (usize, f64)> + Clone,
) -> Result<()> {
    let (Coordinate { name, low, high, periodic }, length) = (coordinate, coordinate.length());
    let largest = values.clone().fold(0.0, |largest, (_, value)| value.abs().max(largest));
    ensure!(
        !([90.0, 180.0, 360.0].contains(&length) && largest < 1.001 * TAU),
        "{name} runs from {low} to {high}, and no trial has it beyond ±{largest:.2}",
        "if these are radians, convert them to degrees, or declare the range that the trials cover"
    );
    // Tables often round the end of a range, as in 6.284 for 2π.
    let slack = 2.0 * SAME * length;
    let first_outside = |start: f64| {
        values.clone().find(|(_, value)| !(start - slack..=start + length + slack).contains(value))
    };
    let Some((trial, value)) = first_outside(*low) else { return Ok(()) };
    // Angles are counted from zero, or both ways from it.
    if *periodic && [0.0, -length / 2.0].into_iter().any(|start| first_outside(start).is_none()) {
        return Ok(());
    }
    let help = if value.is_infinite() {
        "write NaN where a coordinate is not known".into()
    } else if coordinate.is_angle() && largest > 2.0 * high.abs().max(low.abs()) {
        "if these are degrees, convert them to radians, or declare the coordinate's range in degrees".into()
    } else if *periodic {
        format!(
            "the values span more than one period; check their units, or wrap them into [{low}, {high})"
        )
    } else {
        "check the units, or declare a wider range; write NaN where tracking was lost".into()
    };
    Err(Error::invalid(
        format!("trial {trial} has {name} = {value}, outside the range from {low} to {high}"),
        help,
    ))
}
