//! Metric ellipses and paths on the chart.

use std::f64::consts::TAU;

use pullback_geometry::{Coordinate, Field, Geometry, Layer};
use pullback_paths::Geodesic;

use super::outlined;
use crate::{Color, Coloring, Mark, Result, Scatter, Shape, Stroke};

/// The ellipses along each side.
const ELLIPSES: usize = 12;
/// The points that a path is drawn through.
const PATH_POINTS: usize = 600;

/// An ellipse's centre, and the entries a, b, d of the symmetric matrix that makes it of the unit
/// circle, in shares of the first two coordinates' ranges.
type Ellipse = ([f64; 2], [f64; 3]);

/// Tissot's ellipses: √g applied to equal circles of the panel, all at one scale. Each is long in
/// the direction that the layer stretches. `slice` counts the cells of any further coordinates.
pub(crate) fn tissot(geometry: &Geometry, layer: &Layer, slice: usize) -> Result<Vec<Ellipse>> {
    let coordinates = &geometry.manifold().coordinates;
    let (k, counts) = (coordinates.len(), geometry.sampling().shape());
    let slices: usize = counts[2..].iter().product();
    let metric = layer.field(Field::Metric)?;
    let metric = metric.as_slice().expect("fields are in row-major order");
    let ranges = [0, 1].map(|i| coordinates[i].length());
    let root = |n: usize| {
        let cells = [(n / ELLIPSES, 0), (n % ELLIPSES, 1)]
            .map(|(n, i)| (2 * n + 1) * counts[i] / (2 * ELLIPSES));
        let g = &metric[((cells[0] * counts[1] + cells[1]) * slices + slice) * k * k..];
        let [a, b, d] = [(0, 0), (0, 1), (1, 1)].map(|(i, j)| g[i * k + j] * ranges[i] * ranges[j]);
        // √g = (g + √det g) / √(tr g + 2√det g)
        let area = (a * d - b * b).max(0.0).sqrt();
        let root = [a + area, b, d + area].map(|x| x / (a + d + 2.0 * area).sqrt());
        ([0, 1].map(|i| coordinates[i].cell_centre(cells[i], counts[i])), root)
    };
    let roots: Vec<_> =
        (0..ELLIPSES * ELLIPSES).map(root).filter(|(_, root)| root[0].is_finite()).collect();
    let longest = roots.iter().map(|&(_, [a, b, d])| (a + d + (a - d).hypot(2.0 * b)) / 2.0);
    let scale = 0.48 / (ELLIPSES as f64 * longest.fold(0.0, f64::max));
    Ok(roots.into_iter().map(|(centre, root)| (centre, root.map(|x| x * scale))).collect())
}

/// The ellipses of a result's first layer.
pub(super) fn ellipses(geometry: &Geometry) -> Result<Vec<Mark>> {
    let ranges = [0, 1].map(|i| geometry.manifold().coordinates[i].length());
    let ellipse = |([x, y], [a, b, d]): Ellipse| {
        let points = (0..32).map(|n| {
            let (sin, cos) = (TAU * f64::from(n) / 32.0).sin_cos();
            [x + ranges[0] * (a * cos + b * sin), y + ranges[1] * (b * cos + d * sin)]
        });
        let (fill, pen) =
            (Color::WHITE.with_opacity(0.55), Stroke { width: 0.3, ..Stroke::thin(Color::INK) });
        Shape { points: points.collect(), fill: Some(fill), stroke: Some(pen) }.into()
    };
    Ok(tissot(geometry, &geometry.layers()[0], 0)?.into_iter().map(ellipse).collect())
}

/// A path's first two coordinates, each as a share of its range. They run on past a seam.
pub(super) fn shares(coordinates: &[Coordinate], path: &Geodesic) -> Vec<[f64; 2]> {
    let share = |point: ndarray::ArrayView1<f64>| {
        [0, 1].map(|i| coordinates.get(i).map_or(0.5, |c| (point[i] - c.low) / c.length()))
    };
    let nodes = path.points();
    let dense = if nodes.nrows() < PATH_POINTS / 4 {
        path.evenly_spaced(PATH_POINTS)
    } else {
        nodes.to_owned()
    };
    dense.rows().into_iter().map(share).collect()
}

/// A path with a dot at each end, and a gap at each seam. A curve's is drawn at a given height.
pub(super) fn path(coordinates: &[Coordinate], path: &Geodesic, level: f64) -> Vec<Mark> {
    let (mut points, mut sheet) = (Vec::new(), None);
    for shares in shares(coordinates, path) {
        let periodic = |i: usize| coordinates.get(i).is_some_and(|c| c.periodic);
        let turns = [0, 1].map(|i| if periodic(i) { (shares[i] + 1e-9).floor() } else { 0.0 });
        if sheet.replace(turns).is_some_and(|last| last != turns) {
            points.push([f64::NAN; 2]);
        }
        points.push([0, 1].map(|i| {
            coordinates.get(i).map_or(level, |c| c.low + (shares[i] - turns[i]) * c.length())
        }));
    }
    let ends = vec![points[0], points[points.len() - 1]];
    let dots = [(2.6, Color::WHITE), (1.9, Color::series(1))].map(|(radius, color)| {
        Scatter { points: ends.clone(), radius, coloring: Coloring::Plain(color) }.into()
    });
    outlined(points).into_iter().chain(dots).collect()
}
