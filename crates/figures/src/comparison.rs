//! The figures of a comparison: all pairs of layers, or one pair point by point.

use ndarray::{Array2, ArrayD};
use pullback_geometry::{Comparison, ComparisonMaps, Geometry, Status};

use crate::geometry::panel::{over_line, over_plane};
use crate::geometry::section::Section;
use crate::number::significant;
use crate::{
    Axis, Color, ColorMap, ColorScale, Figure, Heatmap, Label, LegendEntry, Panel, Result, Swatch,
    Ticks,
};

/// With more layers than this along a side, the cells have no room for numbers.
const MOST_LABELLED: usize = 10;

/// The scales of the similarity and of the distance.
fn scales<'a>(distances: impl Iterator<Item = &'a f64>) -> [ColorScale; 2] {
    let largest = distances.filter(|d| d.is_finite()).fold(0.01, |most, d| d.max(most));
    let distance = ColorScale::sequential("distance", [0.0, largest]);
    [
        ColorScale::sequential("similarity", [0.0, 1.0]),
        ColorScale { map: ColorMap::Magma, ..distance },
    ]
}

fn grey(label: String) -> LegendEntry {
    LegendEntry { swatch: Swatch::Patch(Color::MISSING), label }
}

/// Heat maps of the similarity and the distance of every pair of layers. `names` says what the
/// rows and the columns are of.
pub fn comparison_figure(comparison: &Comparison, names: [&str; 2]) -> Figure {
    let (rows, columns) = comparison.distance.dim();
    let side = |count: usize| (28.0 * count as f64).clamp(84.0, 280.0);
    let mut figure = Figure {
        column_widths: vec![side(columns)],
        row_heights: vec![side(rows)],
        ..Figure::default()
    };
    let axis = |label: &str, layers: &[String], range| Axis {
        range: Some(range),
        ticks: Ticks::Named(
            layers.iter().enumerate().map(|(n, name)| (n as f64, name.clone())).collect(),
        ),
        ..Axis::labelled(label)
    };
    let [x, y] = [columns, rows].map(|count| [-0.5, count as f64 - 0.5]);
    let tables = [&comparison.similarity, &comparison.distance];
    let is_curve = tables[0].iter().all(|s| s.is_nan()) && tables[1].iter().any(|d| !d.is_nan());
    for (table, scale) in tables.into_iter().zip(scales(tables[1].iter())).skip(is_curve.into()) {
        let labels = labels(comparison, table, &scale);
        let colors = figure.add_color_scale(scale);
        let heatmap = Heatmap { values: table.t().to_owned(), x, y, colors };
        let mut panel = Panel::at(0, figure.panels.len()).with(heatmap);
        panel.x = axis(names[1], &comparison.columns, x);
        panel.y = Axis {
            bare: !figure.panels.is_empty(),
            ..axis(names[0], &comparison.rows, [y[1], y[0]])
        };
        panel.marks.extend(labels.into_iter().map(Into::into));
        figure.panels.push(panel);
    }
    if comparison.singular.iter().any(|&count| count == comparison.points) {
        figure.legend.push(grey("a layer is singular at every point".into()));
    }
    let partial = comparison.singular.iter().filter(|&&count| count < comparison.points).max();
    if let Some(most) = partial.filter(|&&most| most > 0) {
        figure.caption = format!(
            "* Up to {most} of the {} points are singular, and left out.",
            comparison.points
        );
    }
    figure
}

/// Each cell's number, with a star if it leaves out singular points.
fn labels(comparison: &Comparison, table: &Array2<f64>, scale: &ColorScale) -> Vec<Label> {
    let roomy = table.nrows().max(table.ncols()) <= MOST_LABELLED;
    let cells = table.indexed_iter().filter(|(_, value)| !value.is_nan());
    let label = |((row, column), &value): ((usize, usize), &f64)| {
        let number = if roomy { format!("{value:.2}") } else { String::new() };
        let star = if comparison.singular[(row, column)] > 0 { "*" } else { "" };
        let color = if value < 0.6 * scale.range[1] { Color::WHITE } else { Color::INK };
        Label { color, ..Label::new([column as f64, row as f64], number + star) }
    };
    cells.map(label).filter(|label| !label.text.is_empty()).collect()
}

/// The similarity and the distance of two layers over the points of a result.
pub fn comparison_maps_figure(
    geometry: &Geometry,
    maps: &ComparisonMaps,
    title: &str,
) -> Result<Figure> {
    let bytes = (8 * maps.distance.len() * size_of::<f64>()) as f64;
    pullback_geometry::ensure_memory(bytes, "this figure", |_| "use a coarser grid".into())?;
    let section = Section::new(geometry, &[])?;
    let shown = |map: &ArrayD<f64>| {
        let all: Vec<_> = map.iter().copied().collect();
        section
            .points
            .iter()
            .map(|&point| all.get(point).copied().unwrap_or(f64::NAN))
            .collect::<Vec<_>>()
    };
    let numbers = [&maps.similarity, &maps.distance].map(shown);
    let mut figure = Figure {
        title: title.into(),
        caption: section.caption.clone().unwrap_or_default(),
        ..Figure::default()
    };
    let is_curve = geometry.manifold().dimension() == 1;
    for (numbers, scale) in numbers.iter().zip(scales(numbers[1].iter())).skip(is_curve.into()) {
        let mut panel = Panel { x: section.axes[0].clone(), ..Panel::at(0, figure.panels.len()) };
        (panel.y, panel.marks) = match section.axes.get(1) {
            Some(y) => {
                (y.clone(), over_plane(&section.layout, numbers, figure.add_color_scale(scale)))
            }
            None => {
                let range = [0.0, 1.05 * scale.range[1]];
                let y = Axis { range: Some(range), ..Axis::labelled(scale.label) };
                (y, over_line(&section.layout, numbers, range, Color::series(0)))
            }
        };
        figure.panels.push(panel);
    }
    let is_outside = |&&point: &&usize| geometry.layers()[0].status_at(point) == Status::Outside;
    let outside = section.points.iter().filter(is_outside).count();
    let singular =
        numbers[1].iter().filter(|distance| distance.is_nan()).count().saturating_sub(outside);
    if singular > 0 {
        let percent = significant(100.0 * singular as f64 / (numbers[1].len() - outside) as f64, 2);
        figure.legend.push(grey(format!("{percent}% singular")));
    }
    Ok(figure)
}
