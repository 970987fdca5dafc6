//! A figure and its panels.

use std::ops::Range;

use super::{Axis, Color, ColorScale, ColorScaleId, Mark, Stroke};

/// A grid of panels, with the colour scales that they share.
#[derive(Debug, Clone, PartialEq)]
pub struct Figure {
    /// Text above the grid. Here as everywhere, empty text is left out.
    pub title: String,
    /// The panels. No two may share a cell.
    pub panels: Vec<Panel>,
    /// The scales that marks refer to by [`ColorScaleId`].
    pub color_scales: Vec<ColorScale>,
    /// A legend under the grid.
    pub legend: Vec<LegendEntry>,
    /// Text under the grid and the legend.
    pub caption: String,
    /// The width of each column's data area. The last one repeats.
    pub column_widths: Vec<f64>,
    /// The height of each row's data area. The last one repeats.
    pub row_heights: Vec<f64>,
}

impl Default for Figure {
    fn default() -> Self {
        Self {
            title: String::new(),
            panels: Vec::new(),
            color_scales: Vec::new(),
            legend: Vec::new(),
            caption: String::new(),
            column_widths: vec![108.0],
            row_heights: vec![108.0],
        }
    }
}

impl Figure {
    /// Adds a colour scale, for any number of marks to use.
    pub fn add_color_scale(&mut self, scale: ColorScale) -> ColorScaleId {
        self.color_scales.push(scale);
        ColorScaleId(self.color_scales.len() - 1)
    }
}

/// The cells that a panel covers, counted from the top left.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The rows covered.
    pub rows: Range<usize>,
    /// The columns covered.
    pub columns: Range<usize>,
}

/// One plot: marks on a pair of axes.
#[derive(Debug, Clone, PartialEq)]
pub struct Panel {
    /// Where it sits in the grid.
    pub place: Place,
    /// A bold letter at the top left, for a caption to refer to.
    pub letter: String,
    /// Text above the panel, wrapped to its width.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// Whether to draw the frame and the axes. A diagram or a surface has none.
    pub framed: bool,
    /// Whether to widen one range so that a unit is as long on both linear axes.
    pub equal_aspect: bool,
    /// What is drawn, from back to front.
    pub marks: Vec<Mark>,
    /// Words in the middle of the panel, such as why there is nothing to see.
    pub message: String,
    /// A legend under the panel, where it hides no data.
    pub legend: Vec<LegendEntry>,
    /// Small text under the panel.
    pub note: String,
}

impl Panel {
    /// An empty panel in one cell.
    pub fn at(row: usize, column: usize) -> Self {
        Self::spanning(row..row.saturating_add(1), column..column.saturating_add(1))
    }

    /// An empty panel over a block of cells.
    pub fn spanning(rows: Range<usize>, columns: Range<usize>) -> Self {
        Self {
            place: Place { rows, columns },
            letter: String::new(),
            title: String::new(),
            x: Axis::default(),
            y: Axis::default(),
            framed: true,
            equal_aspect: false,
            marks: Vec::new(),
            message: String::new(),
            legend: Vec::new(),
            note: String::new(),
        }
    }

    /// Adds a mark in front of the others.
    #[must_use]
    pub fn with(mut self, mark: impl Into<Mark>) -> Self {
        self.marks.push(mark.into());
        self
    }
}

/// One item of a legend.
#[derive(Debug, Clone, PartialEq)]
pub struct LegendEntry {
    /// A sample of the mark.
    pub swatch: Swatch,
    /// What the mark means.
    pub label: String,
}

/// A sample of a mark in a legend.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Swatch {
    /// A short line.
    Line(Stroke),
    /// A dot.
    Dot(Color),
    /// A filled square.
    Patch(Color),
}
