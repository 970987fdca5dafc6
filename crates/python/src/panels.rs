//! A figure's panels as plain Python data, for Matplotlib.

use numpy::ToPyArray;
use pullback::Figure;
use pullback::figures::{
    Axis, Color, ColorScaleId, Coloring, Mark, Panel, Scale, Stroke, Swatch, Ticks,
};
use pullback::ndarray::Array3;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::error::OrRaise;

type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// A dict with the given keys.
macro_rules! dict {
    ($py:expr, $($key:literal: $value:expr),+ $(,)?) => {{
        let dict = pyo3::types::PyDict::new($py);
        $(dict.set_item($key, $value)?;)+
        dict.into_any()
    }};
}

/// A panel's place, and its axes and marks. One with a shaded surface is a picture instead.
pub fn describe<'py>(py: Python<'py>, figure: &Figure, panel: &Panel) -> Object<'py> {
    let place = (panel.place.rows.start, panel.place.columns.start);
    let marks = panel.marks.iter().map(|each| mark(py, figure, each));
    let Some(marks) = marks.collect::<PyResult<Option<Vec<_>>>>()? else {
        let panels = vec![Panel { place: Panel::at(0, 0).place, ..panel.clone() }];
        let Figure { color_scales, column_widths, row_heights, .. } = figure.clone();
        let alone =
            Figure { panels, color_scales, column_widths, row_heights, ..Figure::default() };
        return Ok(dict!(py, "place": place, "png": alone.to_png().or_raise()?));
    };
    let legend = panel.legend.iter().map(|entry| {
        let (Swatch::Line(Stroke { color, .. }) | Swatch::Dot(color) | Swatch::Patch(color)) =
            entry.swatch;
        (rgba(color), &entry.label)
    });
    Ok(dict!(py,
        "place": place,
        "title": &panel.title,
        "x": axis(py, &panel.x, false)?,
        "y": axis(py, &panel.y, true)?,
        "framed": panel.framed,
        "marks": marks,
        "legend": Vec::from_iter(legend),
        "notes": [&panel.message, &panel.note],
    ))
}

fn rgba(Color { rgb: [red, green, blue], alpha }: Color) -> [f64; 4] {
    [red, green, blue, alpha].map(|channel| f64::from(channel) / 255.0)
}

/// Matplotlib's name for a scale, and the width of its linear part.
fn scale(scale: Scale) -> (&'static str, Option<f64>) {
    match scale {
        Scale::Linear => ("linear", None),
        Scale::Log => ("log", None),
        Scale::Symlog { threshold } => ("asinh", Some(threshold / 2.0)),
    }
}

fn axis<'py>(py: Python<'py>, axis: &Axis, is_upright: bool) -> Object<'py> {
    let ticks = match (&axis.ticks, axis.scale) {
        (Ticks::Auto, Scale::Linear) => None,
        _ => Some(axis.placed_ticks(is_upright)),
    };
    Ok(
        dict!(py, "label": &axis.label, "scale": scale(axis.scale), "range": axis.range, "ticks": ticks),
    )
}

/// A mark's kind and its data, if Matplotlib is to draw that kind.
fn mark<'py>(py: Python<'py>, figure: &Figure, mark: &Mark) -> PyResult<Option<Bound<'py, PyAny>>> {
    let colors = |id: &ColorScaleId| -> Object<'py> {
        let colors = &figure.color_scales[id.0];
        let bar = Axis {
            scale: colors.scale,
            range: Some(colors.range),
            ..Axis::labelled(&colors.label)
        };
        Ok(dict!(py,
            "table": Vec::from_iter((0..=255).map(|n| rgba(colors.map.at(f64::from(n) / 255.0)))),
            "missing": rgba(Color::MISSING),
            "axis": axis(py, &bar, true)?,
            "bar": colors.bar,
        ))
    };
    let pen = |stroke: &Stroke| (rgba(stroke.color), stroke.width, stroke.dashed);
    let described = match mark {
        Mark::Heatmap(map) => {
            ("heatmap", map.values.to_pyarray(py), map.x, map.y, colors(&map.colors)?)
                .into_bound_py_any(py)
        }
        Mark::Hatching(map) => {
            ("veil", map.cells.to_pyarray(py), map.x, map.y, rgba(Color::DOUBTFUL))
                .into_bound_py_any(py)
        }
        Mark::Picture(picture) => {
            let (width, height) = picture.pixels.dim();
            let levels = Array3::from_shape_fn((width, height, 3), |(x, y, n)| {
                picture.pixels[(x, y)].rgb[n]
            });
            ("picture", levels.to_pyarray(py), picture.x, picture.y).into_bound_py_any(py)
        }
        Mark::Line(line) => ("line", &line.points, pen(&line.stroke)).into_bound_py_any(py),
        Mark::Band(band) => ("band", &band.spans, rgba(band.fill)).into_bound_py_any(py),
        Mark::ErrorBars(bars) => ("bars", &bars.spans, pen(&bars.stroke)).into_bound_py_any(py),
        Mark::Shape(shape) => {
            ("shape", &shape.points, shape.fill.map(rgba), shape.stroke.as_ref().map(pen))
                .into_bound_py_any(py)
        }
        Mark::Label(label) => {
            ("text", label.at, &label.text, rgba(label.color)).into_bound_py_any(py)
        }
        Mark::Scatter(dots) => match &dots.coloring {
            Coloring::Plain(color) => {
                ("dots", &dots.points, dots.radius, rgba(*color)).into_bound_py_any(py)
            }
            Coloring::Mapped { values, colors: id } => {
                ("colored_dots", &dots.points, dots.radius, values, colors(id)?)
                    .into_bound_py_any(py)
            }
        },
        Mark::Surface(_) | Mark::Bars(_) | Mark::Ellipse(_) => return Ok(None),
    };
    described.map(Some)
}
