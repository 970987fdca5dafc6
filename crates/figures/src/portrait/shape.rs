//! A layer in its top three principal components, with paths on it.

use ndarray::Array2;
use pullback_geometry::{Coordinate, PrincipalComponents};
use pullback_paths::Geodesic;

use super::{chart, outlined};
use crate::{Color, Line, Mark, Panel, Stroke, Surface, View};

/// The side of a panel.
pub(super) const SIDE: f64 = 170.0;
/// The share of its panel that a [`Surface`] fills.
const FILLED: f64 = 0.98;

/// The panel to the right of a chart's, in the chart's colours.
pub(super) fn panel(
    chart: &Panel,
    coordinates: &[Coordinate],
    components: &PrincipalComponents,
    paths: &[Geodesic],
) -> Panel {
    let (shape, view) = (components.positions.shape(), View::default());
    let counts = (shape[0], if coordinates.len() > 1 { shape[1] } else { 1 });
    let numbers = components.positions.as_slice().expect("positions are in row-major order");
    let positions = Array2::from_shape_fn(counts, |(i, j)| {
        [0, 1, 2].map(|d| numbers[3 * (i * counts.1 + j) + d])
    });
    let periodic = [0, 1].map(|i| coordinates.get(i).is_some_and(|c| c.periodic));
    let seen = Seen::new(positions.mapv(|position| view.project(position)), periodic);

    let mut panel = Panel { framed: false, ..Panel::at(chart.place.rows.start, 1) };
    [panel.x.range, panel.y.range] =
        seen.centre.map(|x| Some([-0.5, 0.5].map(|side| x + side * seen.extent / FILLED)));
    panel.title = "top three principal components".into();
    panel.note =
        format!("{:.0}% of the variance", 100.0 * components.explained.iter().sum::<f64>());
    match chart.marks.first() {
        Some(Mark::Heatmap(map)) if components.explained[1] > 1e-9 => {
            let (values, colors) = (map.values.clone(), map.colors);
            panel.marks.push(Surface { positions, values, periodic, colors, view }.into());
        }
        _ => {
            let closing = seen.vertices.first().filter(|_| periodic[0]);
            let points = seen.vertices.iter().chain(closing).map(|&[x, y, _]| [x, y]);
            panel.marks.push(Line::new(points.collect(), Stroke::new(Color::series(0))).into());
        }
    }
    // With more coordinates, a path leaves the slice that is shown.
    for path in paths.iter().filter(|_| coordinates.len() <= 2) {
        let points: Vec<_> =
            chart::shares(coordinates, path).into_iter().map(|at| seen.at(at)).collect();
        let behind = Stroke { dashed: true, width: 0.7, ..Stroke::new(Color::series(1)) };
        panel
            .marks
            .push(Line::new(points.iter().map(|&[x, y, _]| [x, y]).collect(), behind).into());
        let visible = |&at: &[f64; 3]| if seen.hides(at) { [f64::NAN; 2] } else { [at[0], at[1]] };
        panel.marks.extend(outlined(points.iter().map(visible).collect()));
    }
    panel
}

/// A grid of vertices as the viewer sees them.
struct Seen {
    vertices: Array2<[f64; 3]>,
    periodic: [bool; 2],
    centre: [f64; 2],
    /// The longer side of the box around them.
    extent: f64,
}

impl Seen {
    fn new(vertices: Array2<[f64; 3]>, periodic: [bool; 2]) -> Self {
        let ends = [0, 1].map(|d| {
            vertices.fold([f64::MAX, f64::MIN], |[low, high], at| [low.min(at[d]), high.max(at[d])])
        });
        let extent = ends.iter().fold(0.0, |most, [low, high]| (high - low).max(most));
        let centre = ends.map(|[low, high]| (low + high) / 2.0);
        Self { vertices, periodic, centre, extent: if extent > 0.0 { extent } else { 1.0 } }
    }

    /// The point at some shares of the coordinates' ranges, by bilinear interpolation.
    fn at(&self, shares: [f64; 2]) -> [f64; 3] {
        let [rows, columns] = [0, 1].map(|axis| {
            let count = self.vertices.shape()[axis] as f64;
            let place = shares[axis] * count - 0.5;
            let inside = |n: f64| {
                if self.periodic[axis] { n.rem_euclid(count) } else { n.clamp(0.0, count - 1.0) }
            };
            [place.floor(), place.floor() + 1.0]
                .map(|n| (inside(n) as usize, 1.0 - (place - n).abs()))
        });
        [0, 1, 2].map(|d| {
            let corners =
                rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)));
            corners
                .map(|(row, column)| row.1 * column.1 * self.vertices[(row.0, column.0)][d])
                .sum()
        })
    }

    /// Whether another sheet of a surface lies in front of a point.
    fn hides(&self, [x, y, height]: [f64; 3]) -> bool {
        let covers = |at: &[f64; 3]| {
            at[2] > height + 0.05 * self.extent
                && (at[0] - x).abs().max((at[1] - y).abs()) < 0.012 * self.extent
        };
        self.vertices.ncols() > 1 && self.vertices.iter().any(covers)
    }
}
