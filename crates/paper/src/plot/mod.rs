//! The kinds of panel that the figures share.

mod charts;
pub(crate) mod diagrams;
mod maps;

pub(crate) use charts::{Series, bars, chart, color_of, dots, entry, legend_of, swarm};
pub(crate) use maps::{
    COMPONENTS, curvature_scale, held_out_square, map, matrix, output_scale, relative_metric,
    tidy_axes,
};
use pullback::figures::{Figure, Panel};

/// An empty figure whose panels are squares with this side, in points.
pub(crate) fn sheet(side: f64) -> Figure {
    Figure { column_widths: vec![side], row_heights: vec![side], ..Figure::default() }
}

/// Shorthands for the text of a panel.
pub(crate) trait Captioned {
    fn lettered(self, letter: &str) -> Self;
    fn titled(self, title: impl Into<String>) -> Self;
}

impl Captioned for Panel {
    fn lettered(self, letter: &str) -> Self {
        Self { letter: letter.into(), ..self }
    }

    fn titled(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }
}

/// The letter of a group of panels, for the first of them.
pub(crate) fn first_only(letter: &str, position: usize) -> &str {
    if position == 0 { letter } else { "" }
}
