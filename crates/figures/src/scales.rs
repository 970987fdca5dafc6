//! The size of each layer against the scale at which one looks.

use std::borrow::Borrow;

use pullback_geometry::{Geometry, Scales};

use crate::geometry::panel::add_note;
use crate::{
    Axis, Color, ColorMap, Coloring, ErrorBars, Figure, LegendEntry, Line, Panel, Result, Scale,
    Scatter, Stroke, Swatch,
};

/// More layers than this take their colours from a map, in their order.
const PALETTE: usize = 8;

/// Draws the length, area or volume of some layers against the smoothing, or with none of all.
///
/// A smooth layer gives a level line, and a rough one a line that keeps rising to the left.
pub fn scales_figure(scales: &Scales<impl Borrow<Geometry>>, layers: &[String]) -> Result<Figure> {
    sizes_figure(scales.results().iter().map(Borrow::<Geometry>::borrow).collect(), layers)
}

fn sizes_figure(mut results: Vec<&Geometry>, layers: &[String]) -> Result<Figure> {
    results.sort_by(|a, b| width(a).total_cmp(&width(b)));
    let (first, k) = (results[0], results[0].manifold().dimension());
    let positions = match layers {
        [] => (0..first.layers().len()).collect(),
        _ => layers.iter().map(|name| Ok(first.position(name)?)).collect::<Result<Vec<_>>>()?,
    };
    let is_even =
        |result: &&Geometry| result.smoothing().is_some_and(|x| x.iter().all(|&w| w == x[0]));
    let label =
        if results.iter().all(is_even) { "smoothing σ" } else { "smoothing σ (geometric mean)" };
    let logarithmic = |label: &str| Axis { scale: Scale::Log, ..Axis::labelled(label) };
    let (x, y) = (logarithmic(label), logarithmic(first.manifold().name_of_size()));
    let mut panel = Panel { x, y, ..Panel::at(0, 0) };

    let (mut has_unresolved, mut missing) = (false, Vec::new());
    for (n, &position) in positions.iter().enumerate() {
        let color = match positions.len() {
            ..=PALETTE => Color::series(n),
            count => ColorMap::Viridis.at(0.9 * n as f64 / (count - 1) as f64),
        };
        let (mut points, mut spans, mut unresolved) = (Vec::new(), Vec::new(), Vec::new());
        for result in &results {
            let summary = result.summary(&result.layers()[position]);
            let Some(area) = summary.area.filter(|&area| area > 0.0) else { continue };
            let factor = (1.0 + summary.metric_error.unwrap_or(0.0)).powi(k as i32);
            points.push([width(result), area]);
            spans.push((width(result), [area / factor, area * factor]));
            unresolved.extend((summary.resolved == Some(false)).then_some([width(result), area]));
        }
        let name = first.layers()[position].name();
        if points.is_empty() {
            missing.push(name);
            continue;
        }
        has_unresolved |= !unresolved.is_empty();
        panel = panel
            .with(ErrorBars { spans, stroke: Stroke::thin(color) })
            .with(Line::new(points.clone(), Stroke::new(color)))
            .with(Scatter { points, radius: 2.0, coloring: Coloring::Plain(color) })
            .with(Scatter {
                points: unresolved,
                radius: 1.3,
                coloring: Coloring::Plain(Color::WHITE),
            });
        panel
            .legend
            .push(LegendEntry { swatch: Swatch::Line(Stroke::new(color)), label: name.into() });
    }
    add_note(&mut panel, "Bars show the estimated error.".into());
    if has_unresolved {
        add_note(&mut panel, "At open dots the grid does not resolve the layer.".into());
    }
    if !missing.is_empty() {
        let size = first.manifold().name_of_size();
        add_note(&mut panel, format!("No {size} in {}.", missing.join(", ")));
    }
    Ok(Figure {
        panels: vec![panel],
        column_widths: vec![200.0],
        row_heights: vec![140.0],
        ..Figure::default()
    })
}

/// The geometric mean of a result's smoothing over the coordinates.
fn width(result: &Geometry) -> f64 {
    let widths = result.smoothing().unwrap_or_default();
    widths.iter().product::<f64>().powf(1.0 / widths.len() as f64)
}
