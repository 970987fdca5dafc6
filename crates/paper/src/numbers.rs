//! The numbers behind each panel, read from the figure itself so that the two cannot disagree.

use ndarray::Array2;
use pullback::figures::*;
use serde::Serialize;

/// One panel. Seven digits keep the maps small.
#[derive(Serialize)]
pub(crate) struct PanelNumbers<'a> {
    panel: &'a str,
    row: usize,
    column: usize,
    title: &'a str,
    x: &'a str,
    y: &'a str,
    data: Vec<Data<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Data<'a> {
    /// The first axis of the values is x.
    Map {
        quantity: &'a str,
        x: [f64; 2],
        y: [f64; 2],
        values: Vec<Vec<f32>>,
    },
    Line {
        series: Option<&'a str>,
        points: &'a [[f64; 2]],
    },
    Dots {
        series: Option<&'a str>,
        points: &'a [[f64; 2]],
    },
    Bars {
        series: Option<&'a str>,
        points: &'a [[f64; 2]],
    },
    /// Each x with the low and high end of its error bar.
    Spread {
        series: Option<&'a str>,
        spans: &'a [(f64, [f64; 2])],
    },
}

pub(crate) fn of(figure: &Figure) -> Vec<PanelNumbers<'_>> {
    let mut letter = "";
    let mut panels = Vec::new();
    for panel in &figure.panels {
        letter = if panel.letter.is_empty() { letter } else { &panel.letter };
        let shown =
            panel.marks.iter().filter(|mark| panel.framed || matches!(mark, Mark::Surface(_)));
        panels.push(PanelNumbers {
            panel: letter,
            row: panel.place.rows.start,
            column: panel.place.columns.start,
            title: &panel.title,
            x: &panel.x.label,
            y: &panel.y.label,
            data: shown.filter_map(|mark| data(figure, panel, mark)).collect(),
        });
    }
    panels.retain(|panel| !panel.data.is_empty());
    panels
}

fn data<'a>(figure: &'a Figure, panel: &'a Panel, mark: &'a Mark) -> Option<Data<'a>> {
    let series = |color: Color| {
        let has_color = |entry: &&LegendEntry| match entry.swatch {
            Swatch::Line(Stroke { color: own, .. }) | Swatch::Dot(own) | Swatch::Patch(own) => {
                own.rgb == color.rgb
            }
        };
        panel.legend.iter().chain(&figure.legend).find(has_color).map(|entry| entry.label.as_str())
    };
    let map = |values: &Array2<f64>, colors: ColorScaleId, x, y| Data::Map {
        quantity: &figure.color_scales[colors.0].label,
        x,
        y,
        values: values
            .outer_iter()
            .map(|row| row.iter().map(|&value| value as f32).collect())
            .collect(),
    };
    let turn = [0.0, std::f64::consts::TAU];
    Some(match mark {
        Mark::Heatmap(Heatmap { values, x, y, colors }) => map(values, *colors, *x, *y),
        Mark::Surface(Surface { values, colors, .. }) => map(values, *colors, turn, turn),
        Mark::Line(Line { points, stroke, .. }) => {
            Data::Line { series: series(stroke.color), points }
        }
        Mark::Scatter(Scatter { points, coloring: Coloring::Plain(color), .. }) => {
            Data::Dots { series: series(*color), points }
        }
        Mark::Bars(Bars { points, fill, .. }) => Data::Bars { series: series(*fill), points },
        Mark::Band(Band { spans, fill: color })
        | Mark::ErrorBars(ErrorBars { spans, stroke: Stroke { color, .. } }) => {
            Data::Spread { series: series(*color), spans }
        }
        _ => return None,
    })
}
