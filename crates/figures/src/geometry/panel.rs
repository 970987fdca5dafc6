//! One quantity of one layer, as a heat map, a line or a scatter.

use ndarray::Array2;
use pullback_geometry::{Field, Status};

use super::doubt::DOUBTFUL_LAYERS;
use super::quantity::Component;
use super::range;
use super::section::{Layout, Section};
use super::values::{Reason, Values};
use crate::number::significant;
use crate::{
    Axis, Band, Color, ColorScale, ColorScaleId, Coloring, ErrorBars, Figure, Hatching, Heatmap,
    LegendEntry, Line, Mark, Panel, Scale, Scatter, Shape, Stroke, Swatch, Ticks,
};

const BAND_OPACITY: f64 = 0.25;

/// The scale for panels that share one.
pub(crate) fn color_scale(component: &Component, group: &[Values]) -> ColorScale {
    let numbers = || group.iter().flat_map(Values::sure);
    let label = &component.label;
    let colors = if component.is_signed() {
        let (limit, scale) = range::signed(numbers());
        ColorScale::diverging(label, limit, scale)
    } else {
        let scale = match component.field() {
            Field::MeanCurvature | Field::CurvatureError | Field::MetricError => {
                range::for_heavy_tail(numbers())
            }
            _ => Scale::Linear,
        };
        let intervals = group.iter().flat_map(|values| values.intervals.iter().flatten());
        let range =
            range::beyond_noise(range::magnitudes(numbers(), group[0].tolerance), intervals);
        ColorScale { scale, ..ColorScale::sequential(label, range) }
    };
    ColorScale { bar: numbers().next().is_some(), ..colors }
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
            Some(colors) => {
                let map = over_plane(&section.layout, &values.numbers, colors);
                map.into_iter().chain(hatching(&section.layout, &values.doubtful)).collect()
            }
            None => {
                let range = y.range.unwrap_or_default();
                let mut marks = over_line(&section.layout, &values.numbers, range, color);
                if let Some(intervals) = &values.intervals {
                    marks.insert(marks.len() - 1, band(&section.layout, intervals, range, color));
                } else if let Layout::Grid { ranges: [x, _], .. } = section.layout {
                    let cells = values.doubtful.iter().copied();
                    marks.splice(
                        ..0,
                        stripes(cells, values.numbers.len(), [x, range], Color::DOUBTFUL),
                    );
                }
                marks
            }
        };
        annotate(&mut panel, component, values, id.is_none().then_some(color));
        panel
    });
    panels.collect()
}

/// The vertical axis of a line. Unlike a colour, a line has to show its extremes.
pub(crate) fn value_axis(colors: &ColorScale, group: &[Values]) -> Axis {
    let numbers = || group.iter().flat_map(Values::sure);
    // Of what is in doubt it shows the bulk, since noise can be huge at the edge of a fit.
    let loose = group.iter().flat_map(|values| {
        let doubted = values.numbers.iter().zip(&values.doubtful).filter(|pair| *pair.1);
        values.intervals.iter().flatten().flatten().chain(doubted.map(|pair| pair.0))
    });
    let mut loose: Vec<_> = loose.copied().filter(|number| number.is_finite()).collect();
    let bulk =
        (!loose.is_empty()).then(|| [0.04, 0.96].map(|share| range::quantile(&mut loose, share)));
    let start = bulk.filter(|[low, high]| !colors.bar && low < high).unwrap_or(colors.range);
    let shown = numbers().chain(bulk.into_iter().flatten());
    let range = shown.fold(start, |[low, high], number| [low.min(number), high.max(number)]);
    let scale = match colors.scale {
        Scale::Linear => Scale::Linear,
        _ => range::for_heavy_tail(numbers()),
    };
    let [low, high] = range.map(|end| scale.forward(end));
    let padding = 0.05 * (high - low);
    let range = Some([low - padding, high + padding].map(|end| scale.inverse(end)));
    let ticks = if colors.bar || bulk.is_some() { Ticks::Auto } else { Ticks::None };
    Axis { scale, range, ticks, ..Axis::labelled(&colors.label) }
}

pub(crate) fn over_plane(layout: &Layout, numbers: &[f64], colors: ColorScaleId) -> Vec<Mark> {
    match layout {
        Layout::Grid { counts, ranges: [x, y], heights } => {
            let values = Array2::from_shape_fn(*counts, |(i, j)| numbers[i * counts[1] + j]);
            let map = Heatmap { values, x: *x, y: *y, colors }.into();
            let is_cut = heights.iter().any(|&height| height < counts[1]);
            [map]
                .into_iter()
                .chain(is_cut.then(|| blank_above(heights, counts[1], [*x, *y])))
                .collect()
        }
        Layout::Scattered(points) => {
            vec![dots(points.clone(), Coloring::Mapped { values: numbers.to_vec(), colors })]
        }
    }
}

/// Bare paper over the cells that lie above some height in each column.
fn blank_above(heights: &[usize], rows: usize, [x, y]: [[f64; 2]; 2]) -> Mark {
    let at = |[low, high]: [f64; 2], cell: usize, count: usize| {
        low + (high - low) * cell as f64 / count as f64
    };
    let steps = heights.iter().enumerate().flat_map(|(column, &height)| {
        [column, column + 1].map(|side| [at(x, side, heights.len()), at(y, height, rows)])
    });
    let points = steps.chain([[x[1], y[1]], [x[0], y[1]]]).collect();
    Shape { points, fill: Some(Color::WHITE), stroke: Some(Stroke::thin(Color::WHITE)) }.into()
}

/// The values against the one coordinate, with grey stripes or dots where they are marked.
pub(crate) fn over_line(
    layout: &Layout,
    numbers: &[f64],
    [low, high]: [f64; 2],
    color: Color,
) -> Vec<Mark> {
    match layout {
        Layout::Grid { ranges: [[start, end], _], heights, .. } => {
            let x = |cell: f64| start + (end - start) * cell / numbers.len() as f64;
            let marked = numbers[..heights.iter().sum()].iter().map(|number| number.is_nan());
            let mut marks =
                stripes(marked, numbers.len(), [[*start, *end], [low, high]], Color::MISSING);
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

/// A stripe over each run of the cells that are chosen, of so many along the axis.
fn stripes(
    chosen: impl Iterator<Item = bool>,
    cells: usize,
    [[start, end], y]: [[f64; 2]; 2],
    color: Color,
) -> Vec<Mark> {
    let (mut marks, mut first) = (Vec::new(), 0);
    for run in Vec::from_iter(chosen).chunk_by(|a, b| a == b) {
        let x = [first, first + run.len()].map(|n| start + (end - start) * n as f64 / cells as f64);
        let stripe = Shape { fill: Some(color), ..Shape::rectangle(x, y, Stroke::thin(color)) };
        marks.extend(run[0].then(|| stripe.into()));
        first += run.len();
    }
    marks
}

/// What hides the doubtful points of a map, if there are any.
pub(super) fn hatching(layout: &Layout, doubtful: &[bool]) -> Option<Mark> {
    doubtful.contains(&true).then(|| match layout {
        &Layout::Grid { counts, ranges: [x, y], .. } => {
            let cells = Array2::from_shape_fn(counts, |(i, j)| doubtful[i * counts[1] + j]);
            Hatching { cells, x, y }.into()
        }
        Layout::Scattered(points) => {
            let hidden = points.iter().zip(doubtful).filter(|pair| *pair.1).map(|pair| *pair.0);
            let (coloring, radius) =
                (Coloring::Plain(Color::DOUBTFUL), dot_radius(points.len(), 2.5));
            Scatter { points: hidden.collect(), radius, coloring }.into()
        }
    })
}

/// The intervals along the one coordinate, cut off at the ends of the axis.
fn band(layout: &Layout, intervals: &[[f64; 2]], [low, high]: [f64; 2], color: Color) -> Mark {
    let ends = intervals.iter().map(|ends| ends.map(|end| end.clamp(low, high)));
    let fill = color.with_opacity(BAND_OPACITY);
    match layout {
        &Layout::Grid { ranges: [[start, end], _], .. } => {
            let x =
                |cell: usize| start + (end - start) * (cell as f64 + 0.5) / intervals.len() as f64;
            Band { spans: (0..).map(x).zip(ends).collect(), fill }.into()
        }
        Layout::Scattered(points) => {
            let spans = points.iter().map(|at| at[0]).zip(ends).collect();
            ErrorBars { spans, stroke: Stroke::new(fill) }.into()
        }
    }
}

/// Dots that are smaller the more there are.
fn dots(points: Vec<[f64; 2]>, coloring: Coloring) -> Mark {
    let largest = if matches!(coloring, Coloring::Plain(_)) { 1.2 } else { 2.5 };
    Scatter { radius: dot_radius(points.len(), largest), points, coloring }.into()
}

fn dot_radius(count: usize, largest: f64) -> f64 {
    (55.0 / (count as f64).sqrt()).clamp(0.5, largest)
}

/// Says in words what the colours cannot. `line` is the colour of a panel that shows one.
pub(super) fn annotate(
    panel: &mut Panel,
    component: &Component,
    values: &Values,
    line: Option<Color>,
) {
    if values.is_blank() {
        let reasons: Vec<_> = values.reasons().map(Reason::explanation).collect();
        panel.message = format!("Every point is marked: {}.", reasons.join("; "));
        return;
    }
    let entry = |color: Color, share: f64, what: &str| {
        let percent = match 100.0 * share {
            100.0 => "100".into(),
            percent if percent > 99.0 => "over 99".into(),
            percent => significant(percent, 2),
        };
        LegendEntry { swatch: Swatch::Patch(color), label: format!("{percent}% {what}") }
    };
    let marked = values.marked.iter();
    panel.legend =
        marked.map(|&(reason, share)| entry(Color::MISSING, share, reason.name())).collect();
    let verdict = DOUBTFUL_LAYERS.into_iter().find(|&status| values.layer.share(status) > 0.0);
    match line {
        Some(color) if values.intervals.is_some() => panel.legend.push(LegendEntry {
            swatch: Swatch::Patch(color.with_opacity(BAND_OPACITY)),
            label: "95% interval".into(),
        }),
        _ if values.is_blurred && values.intervals.is_none() && values.doubted() > 0.0 => {
            panel.legend.push(entry(Color::DOUBTFUL, values.doubted(), "swamped by error"));
        }
        None if values.doubted() > 0.0 => {
            let what = verdict.map_or("within noise", Status::name);
            panel.legend.push(entry(Color::DOUBTFUL, values.doubted(), what));
        }
        _ => {}
    }
    if let Some(status) = verdict {
        add_note(panel, format!("{}: {}", status.name(), status.explanation()));
    }
    if values.left_out > 0.0 {
        let percent = significant(100.0 * values.left_out, 2);
        add_note(panel, format!("{percent}% of the values are marked, and left out"));
    }
    match values.constant {
        Some(0.0) if values.layer.scale().is_some() || values.is_blurred => {
            add_note(panel, "zero to within its error".into())
        }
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
