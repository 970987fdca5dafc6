//! The points of a result that a panel shows, and where it shows them.

use pullback_geometry::{Coordinate, Geometry, ManifoldInfo, Sampling, Status, Survey};

use crate::{Axis, Error, Result, Ticks, number};

pub(crate) struct Section {
    /// The one or two coordinates that vary, as axes.
    pub axes: Vec<Axis>,
    /// The flat index in the result of each point shown.
    pub points: Vec<usize>,
    pub layout: Layout,
    /// What has become of the other coordinates.
    pub caption: Option<String>,
}

pub(crate) enum Layout {
    /// Cells that fill the ranges of the axes. With one axis, the second count is 1. `heights`
    /// counts the cells of each column that are on the manifold, which for a simplex is not all.
    Grid { counts: [usize; 2], ranges: [[f64; 2]; 2], heights: Vec<usize> },
    /// The position of each point. With one axis, the second number is 0.
    Scattered(Vec<[f64; 2]>),
}

impl Section {
    pub fn new(geometry: &Geometry, slice: &[(String, f64)]) -> Result<Self> {
        let mut section = match geometry.sampling() {
            Sampling::Grid(counts) => Self::of_grid(geometry.manifold(), counts, slice)?,
            Sampling::Points(points) if slice.is_empty() => {
                Self::of_points(geometry.manifold(), points)
            }
            Sampling::Points(_) => {
                return Err(Error::invalid(
                    "a result on given points cannot be sliced",
                    "leave the slice out, or measure on a grid",
                ));
            }
        };
        let is_inside = |&point: &usize| geometry.layers()[0].status_at(point) != Status::Outside;
        let inside = Vec::from_iter(section.points.iter().map(is_inside));
        if !inside.contains(&true) {
            return Err(Error::invalid(
                "the slice misses the simplex",
                "hold coordinates at values that add up to less than 1",
            ));
        }
        match &mut section.layout {
            Layout::Grid { counts, heights, .. } => {
                *heights =
                    inside.chunks(counts[1]).map(|column| column.partition_point(|&x| x)).collect();
            }
            Layout::Scattered(places) => {
                places
                    .iter_mut()
                    .zip(inside)
                    .filter(|place| !place.1)
                    .for_each(|place| *place.0 = [f64::NAN; 2]);
            }
        }
        Ok(section)
    }

    /// Goes back to numbers on the axes unless all results have the same labels.
    pub fn keep_labels_shared_by(&mut self, survey: &Survey<&Geometry>) {
        let labels = &survey.first().manifold().labels;
        if survey.results().iter().any(|result| result.manifold().labels != *labels) {
            let named = self.axes.iter_mut().filter(|axis| matches!(axis.ticks, Ticks::Named(_)));
            named.for_each(|axis| axis.ticks = Ticks::Auto);
        }
    }

    fn of_grid(manifold: &ManifoldInfo, counts: &[usize], slice: &[(String, f64)]) -> Result<Self> {
        let coordinates = &manifold.coordinates;
        let held = held_cells(coordinates, counts, slice)?;
        let mut shown: Vec<_> = (0..counts.len()).filter(|&d| held[d].is_none()).collect();
        if shown.iter().any(|&d| counts[d] > 1) {
            shown.retain(|&d| counts[d] > 1);
        }
        shown.truncate(2);
        if shown.is_empty() {
            return Err(Error::invalid(
                "the slice holds every coordinate fixed",
                "leave one or two free",
            ));
        }

        let stride = |d: usize| counts[d + 1..].iter().product::<usize>();
        let (mut points, mut places) = (vec![0], Vec::new());
        for d in (0..counts.len()).filter(|d| !shown.contains(d)) {
            let cell = held[d]
                .unwrap_or(counts[d] / if manifold.is_simplex() { counts.len() + 1 } else { 2 });
            points[0] += cell * stride(d);
            places.push(describe(&coordinates[d], cell, counts[d]));
        }
        let (mut sizes, mut ranges) = ([1; 2], [[0.0, 1.0]; 2]);
        for (axis, &d) in shown.iter().enumerate() {
            let step = stride(d);
            points = points
                .iter()
                .flat_map(|first| (0..counts[d]).map(move |i| first + i * step))
                .collect();
            (sizes[axis], ranges[axis]) = (counts[d], [coordinates[d].low, coordinates[d].high]);
        }
        Ok(Self {
            axes: shown
                .iter()
                .zip(ranges)
                .map(|(&d, range)| labelled_axis(manifold, d, range))
                .collect(),
            points,
            layout: Layout::Grid { counts: sizes, ranges, heights: vec![sizes[1]; sizes[0]] },
            caption: (!places.is_empty()).then(|| format!("Slice at {}.", places.join(", "))),
        })
    }

    fn of_points(manifold: &ManifoldInfo, points: &ndarray::Array2<f64>) -> Self {
        let coordinates = &manifold.coordinates;
        let axes =
            (0..coordinates.len().min(2)).map(|d| axis_around(manifold, d, points.column(d)));
        let positions = points.rows().into_iter().map(|row| [row[0], *row.get(1).unwrap_or(&0.0)]);
        Self {
            axes: axes.collect(),
            points: (0..points.nrows()).collect(),
            layout: Layout::Scattered(positions.collect()),
            caption: (coordinates.len() > 2).then(|| {
                format!(
                    "All points are shown, by the first two of their {} coordinates.",
                    coordinates.len()
                )
            }),
        }
    }
}

/// For each coordinate, the cell that the slice holds it at.
fn held_cells(
    coordinates: &[Coordinate],
    counts: &[usize],
    slice: &[(String, f64)],
) -> Result<Vec<Option<usize>>> {
    let mut cells = vec![None; coordinates.len()];
    for (name, value) in slice {
        let names = coordinates.iter().map(|coordinate| &coordinate.name);
        let d = (names.clone().position(|known| known == name)).ok_or_else(|| {
            pullback_geometry::Error::unknown("the manifold", "coordinate", name, names)
        })?;
        let Coordinate { low, high, periodic, .. } = coordinates[d];
        let along = (value - low) / (high - low);
        let along = if periodic { along.rem_euclid(1.0) } else { along };
        if !(0.0..=1.0).contains(&along) {
            return Err(Error::invalid(
                format!("the slice at {name} = {value} lies outside the manifold"),
                format!("give a value from {low} to {high}"),
            ));
        }
        let cell = ((along * counts[d] as f64) as usize).min(counts[d] - 1);
        if cells[d].replace(cell).is_some() {
            return Err(Error::invalid(
                format!("the slice names {name:?} twice"),
                "give it one value",
            ));
        }
    }
    Ok(cells)
}

/// A cell's centre, with digits enough to tell it from its neighbours.
fn describe(coordinate: &Coordinate, cell: usize, count: usize) -> String {
    let value = coordinate.cell_centre(cell, count);
    let cells_from_zero = value.abs() / coordinate.length() * count as f64;
    let digits = (cells_from_zero.log10().ceil() + 1.0).clamp(3.0, 16.0) as usize;
    let in_pi = number::fraction_of_pi(value).filter(|_| coordinate.is_angle());
    let value = if cells_from_zero < 1e-9 { 0.0 } else { value };
    format!("{} = {}", coordinate.name, in_pi.unwrap_or_else(|| number::significant(value, digits)))
}

/// The axis of one coordinate for given values. Those in a small part of its range get a close-up.
pub(crate) fn axis_around(
    manifold: &ManifoldInfo,
    d: usize,
    values: ndarray::ArrayView1<f64>,
) -> Axis {
    let coordinate = &manifold.coordinates[d];
    let [low, high] =
        values.fold([f64::MAX, f64::MIN], |[low, high], &v| [low.min(v), high.max(v)]);
    let [low, high] = match high - low {
        spread if spread > 1e-9 * high.abs() && spread < coordinate.length() / 2.0 => [low, high],
        _ => [low.min(coordinate.low), high.max(coordinate.high)],
    };
    let padding = 0.03 * (high - low);
    labelled_axis(manifold, d, [low - padding, high + padding])
}

/// The axis of one coordinate, whose ticks are the manifold's labels if any are in the range.
pub(crate) fn labelled_axis(manifold: &ManifoldInfo, d: usize, range: [f64; 2]) -> Axis {
    let (plain, labels) = (axis(&manifold.coordinates[d], range), manifold.labels_along(d));
    match labels.iter().any(|label| (range[0]..=range[1]).contains(&label.0)) {
        true => Axis { ticks: Ticks::Named(labels.to_vec()), ..plain },
        false => plain,
    }
}

pub(crate) fn axis(coordinate: &Coordinate, range: [f64; 2]) -> Axis {
    let ticks = if coordinate.is_angle() { Ticks::Pi } else { Ticks::Auto };
    Axis { range: Some(range), ticks, ..Axis::labelled(&coordinate.name) }
}
