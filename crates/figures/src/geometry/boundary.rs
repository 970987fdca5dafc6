//! Where a classifier's prediction changes, and the names of the classes on each side.

use std::collections::BTreeMap;

use pullback_geometry::{Field, Geometry};

use super::section::{Layout, Section};
use crate::{Color, ColorScale, Label, Line, Mark, Panel, Result, Stroke};

/// The share of the manifold that a class needs in order to be named, on a map and along a curve.
const NAMED_SHARE: [f64; 2] = [0.02, 0.08];
const LONGEST_NAME: usize = 16;

/// The names of some classes, by their numbers.
pub type Classes = BTreeMap<usize, String>;

/// A class's name, or else its number.
pub(crate) fn name_of(class: f64, names: &Classes) -> String {
    let name = names.get(&(class as usize)).cloned().unwrap_or_else(|| class.to_string());
    match name.chars().count() > LONGEST_NAME {
        true => name.chars().take(LONGEST_NAME - 1).chain(['…']).collect(),
        false => name,
    }
}

/// The predictions on the cells of a section.
pub(super) struct Boundary<'a> {
    classes: Vec<f64>,
    counts: [usize; 2],
    ranges: [[f64; 2]; 2],
    names: &'a Classes,
}

impl<'a> Boundary<'a> {
    pub const PEN: Stroke = Stroke { width: 0.6, ..Stroke::thin(Color::INK) };

    /// There is one if some layer predicts, on a grid.
    pub fn of(geometry: &Geometry, section: &Section, names: &'a Classes) -> Result<Option<Self>> {
        let (Some(layer), &Layout::Grid { counts, ranges, .. }) =
            (geometry.predictor(), &section.layout)
        else {
            return Ok(None);
        };
        let classes = layer.component(Field::Prediction, &[], &section.points)?;
        Ok(Some(Self { classes, counts, ranges, names }))
    }

    /// The place along an axis of some number of cells.
    fn at(&self, axis: usize, cells: f64) -> f64 {
        let [low, high] = self.ranges[axis];
        low + (high - low) * cells / self.counts[axis] as f64
    }

    /// Draws over a map of two coordinates, whose cells have these numbers and colours.
    pub fn over_map(&self, panel: &mut Panel, numbers: &[f64], colors: &ColorScale) {
        let [columns, rows] = self.counts;
        let (mut edges, mut regions) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (n, &class) in self.classes.iter().enumerate().filter(|cell| !cell.1.is_nan()) {
            let (i, j) = (n / rows, n % rows);
            regions.entry(class as usize).or_default().push([i as f64, j as f64]);
            let corner = |i: usize, j: usize| [self.at(0, i as f64), self.at(1, j as f64)];
            let sides = [
                (i + 1 < columns, n + rows, corner(i + 1, j)),
                (j + 1 < rows, n + 1, corner(i, j + 1)),
            ];
            for (has_neighbour, neighbour, end) in sides {
                if has_neighbour && (self.classes[neighbour] - class).abs() > 0.0 {
                    edges.extend([end, corner(i + 1, j + 1), [f64::NAN; 2]]);
                }
            }
        }
        panel.marks.extend(outlined(edges));
        let on_manifold: usize = regions.values().map(Vec::len).sum();
        for (class, cells) in regions {
            let count = cells.len() as f64;
            if count >= NAMED_SHARE[0] * on_manifold as f64 {
                // The region's own cell that is nearest to its centre, which may lie outside it.
                let centre = [0, 1].map(|d| cells.iter().map(|cell| cell[d]).sum::<f64>() / count);
                let distance = |cell: &&[f64; 2]| (cell[0] - centre[0]).hypot(cell[1] - centre[1]);
                let &[i, j] = cells
                    .iter()
                    .min_by(|a, b| distance(a).total_cmp(&distance(b)))
                    .unwrap_or(&centre);
                let level =
                    colors.scale.fraction(colors.range)(numbers[i as usize * rows + j as usize]);
                let label = Label::new(
                    [self.at(0, i + 0.5), self.at(1, j + 0.5)],
                    name_of(class as f64, self.names),
                );
                let color = if level < 0.6 { Color::WHITE } else { Color::INK };
                panel.marks.push(Label { color, ..label }.into());
            }
        }
    }

    /// Draws upright lines through a panel whose horizontal axis is the one coordinate, with the
    /// names just above it.
    pub fn over_curve(&self, panel: &mut Panel, height: f64) {
        const RISE: f64 = 6.0;
        let ([low, high], scale) = (panel.y.range.unwrap_or([0.0, 1.0]), panel.y.scale);
        let top = scale.inverse(
            scale.forward(high) + (scale.forward(high) - scale.forward(low)) * RISE / height,
        );
        let (mut edges, mut first, mut before) = (Vec::new(), 0.0, f64::NAN);
        for run in self.classes.chunk_by(|a, b| a == b) {
            let (x, len) = (self.at(0, first), run.len() as f64);
            if (run[0] - before).abs() > 0.0 {
                edges.extend([[x, low], [x, high], [f64::NAN; 2]]);
            }
            if len >= NAMED_SHARE[1] * self.classes.len() as f64 && !run[0].is_nan() {
                let place = [self.at(0, first + len / 2.0), top];
                panel.marks.push(Label::new(place, name_of(run[0], self.names)).into());
            }
            (first, before) = (first + len, run[0]);
        }
        panel.marks.extend(outlined(edges));
    }
}

/// A dark line on a white one, which sets it off from any colour.
fn outlined(points: Vec<[f64; 2]>) -> [Mark; 2] {
    let pens = [Stroke { width: 1.6, ..Stroke::new(Color::WHITE) }, Boundary::PEN];
    pens.map(|pen| Line::new(points.clone(), pen).into())
}
