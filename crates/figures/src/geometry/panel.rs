//! One quantity of one layer, as a heat map, a line or a scatter.

use ndarray::Array2;
use pullback_geometry::Field;

use super::quantity::Component;
use super::range;
use super::section::{Layout, Section};
use super::values::{Reason, Values};
use crate::number::significant;
use crate::{
    Axis, Color, ColorScale, ColorScaleId, Coloring, Figure, Heatmap, LegendEntry, Line, Mark,
    Panel, Scale, Scatter, Shape, Stroke, Swatch, Ticks,
};

/// The scale for panels that share one.
pub(crate) fn color_scale(component: &Component, group: &[Values]) -> ColorScale {
    let numbers = || group.iter().flat_map(|values| values.numbers.iter().copied());
    let label = &component.label;
    let colors = if component.is_signed() {
        let (limit, scale) = range::signed(numbers());
        ColorScale::diverging(label, limit, scale)
    } else {
        let scale = match component.field() {
            Field::MeanCurvature | Field::CurvatureError => range::for_heavy_tail(numbers()),
            _ => Scale::Linear,
        };
        ColorScale {
            scale,
            ..ColorScale::sequential(label, range::magnitudes(numbers(), group[0].tolerance))
        }
    };
    ColorScale { bar: !group.iter().all(Values::is_blank), ..colors }
}

/// The panels of layers that share a scale, not yet placed.
pub(super) fn draw(
    section: &Section,
    component: &Component,
    group: &[Values],
    figure: &mut Figure,
) -> Vec<Panel> {
    let colors = color_scale(component, group);
    let (y, id) = match section.axes.get(1) {
        Some(axis) => (axis.clone(), Some(figure.add_color_scale(colors))),
        None => (value_axis(&colors, group), None),
    };
    let color = Color::series(component.field().needs_curvature().into());
    let panels = group.iter().map(|values| {
        let mut panel = Panel { x: section.axes[0].clone(), y: y.clone(), ..Panel::at(0, 0) };
        panel.marks = match id {
            Some(colors) => vec![over_plane(&section.layout, &values.numbers, colors)],
            None => over_line(&section.layout, &values.numbers, y.range.unwrap_or_default(), color),
        };
        annotate(&mut panel, component, values);
        panel
    });
    panels.collect()
}

/// The vertical axis of a line. Unlike a colour, a line has to show its extremes.
pub(crate) fn value_axis(colors: &ColorScale, group: &[Values]) -> Axis {
    let numbers = || group.iter().flat_map(|values| values.numbers.iter().copied());
    let range =
        numbers().fold(colors.range, |[low, high], number| [low.min(number), high.max(number)]);
    let scale = match colors.scale {
        Scale::Linear => Scale::Linear,
        _ => range::for_heavy_tail(numbers()),
    };
    let [low, high] = range.map(|end| scale.forward(end));
    let padding = 0.05 * (high - low);
    let range = Some([low - padding, high + padding].map(|end| scale.inverse(end)));
    let ticks = if colors.bar { Ticks::Auto } else { Ticks::None };
    Axis { scale, range, ticks, ..Axis::labelled(&colors.label) }
}

pub(crate) fn over_plane(layout: &Layout, numbers: &[f64], colors: ColorScaleId) -> Mark {
    match layout {
        &Layout::Grid { counts, ranges: [x, y] } => {
            let values = Array2::from_shape_fn(counts, |(i, j)| numbers[i * counts[1] + j]);
            Heatmap { values, x, y, colors }.into()
        }
        Layout::Scattered(points) => {
            dots(points.clone(), Coloring::Mapped { values: numbers.to_vec(), colors })
        }
    }
}

/// The values against the one coordinate, with grey stripes or dots where they are marked.
pub(crate) fn over_line(
    layout: &Layout,
    numbers: &[f64],
    [low, high]: [f64; 2],
    color: Color,
) -> Vec<Mark> {
    match layout {
        &Layout::Grid { ranges: [[start, end], _], .. } => {
            let x = |cell: f64| start + (end - start) * cell / numbers.len() as f64;
            let (mut marks, mut first) = (Vec::new(), 0.0);
            for run in numbers.chunk_by(|a, b| a.is_nan() == b.is_nan()) {
                let next = first + run.len() as f64;
                if run[0].is_nan() {
                    let stripe = Shape::rectangle(
                        [x(first), x(next)],
                        [low, high],
                        Stroke::thin(Color::MISSING),
                    );
                    marks.push(Shape { fill: Some(Color::MISSING), ..stripe }.into());
                }
                first = next;
            }
            let points = numbers.iter().enumerate().map(|(cell, &y)| [x(cell as f64 + 0.5), y]);
            marks.push(Line::new(points.collect(), Stroke::new(color)).into());
            marks
        }
        Layout::Scattered(points) => {
            let (marked, sound): (Vec<_>, _) = points
                .iter()
                .zip(numbers)
                .map(|(at, &y)| [at[0], y])
                .partition(|at| at[1].is_nan());
            let on_the_axis = marked.iter().map(|at| [at[0], low]).collect();
            vec![
                dots(on_the_axis, Coloring::Plain(Color::MISSING)),
                dots(sound, Coloring::Plain(color)),
            ]
        }
    }
}

/// Dots that are smaller the more there are.
fn dots(points: Vec<[f64; 2]>, coloring: Coloring) -> Mark {
    let largest = if matches!(coloring, Coloring::Plain(_)) { 1.2 } else { 2.5 };
    let radius = (55.0 / (points.len() as f64).sqrt()).clamp(0.5, largest);
    Scatter { points, radius, coloring }.into()
}

/// Says in words what the colours cannot.
fn annotate(panel: &mut Panel, component: &Component, values: &Values) {
    if values.is_blank() {
        let reasons: Vec<_> = values.reasons().map(Reason::explanation).collect();
        panel.message = format!("Every point is marked: {}.", reasons.join("; "));
        return;
    }
    let entry = |&(reason, share): &(Reason, f64)| {
        let percent = match 100.0 * share {
            percent if percent > 99.0 => "over 99".into(),
            percent => significant(percent, 2),
        };
        LegendEntry {
            swatch: Swatch::Patch(Color::MISSING),
            label: format!("{percent}% {}", reason.name()),
        }
    };
    panel.legend = values.marked.iter().map(entry).collect();
    match values.constant {
        Some(0.0) => add_note(panel, "zero to within rounding".into()),
        Some(constant) => add_note(panel, format!("constant at {}", significant(constant, 4))),
        None => {}
    }
    if let Some(scale) = values.layer.scale().filter(|_| component.is_intrinsic_curvature()) {
        let mut widths: Vec<_> = scale.iter().map(|&width| significant(width, 2)).collect();
        widths.dedup();
        add_note(panel, format!("averaged at scale {}", widths.join(" × ")));
    }
}

pub(crate) fn add_note(panel: &mut Panel, line: String) {
    if !panel.note.is_empty() {
        panel.note.push('\n');
    }
    panel.note.push_str(&line);
}
