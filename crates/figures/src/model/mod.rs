//! The figure as plain data. Lengths on the page are in points, 72 to the inch.

mod axis;
mod color;
mod figure;
mod mark;
mod validate;

pub use axis::{Axis, Scale, Ticks};
pub use color::{Color, ColorMap, ColorScale, ColorScaleId};
pub use figure::{Figure, LegendEntry, Panel, Place, Swatch};
pub use mark::{
    Align, Band, Bars, Coloring, Ellipse, ErrorBars, Hatching, Heatmap, Label, Line, Mark, Picture,
    Scatter, Shape, Stroke, Surface, View,
};
