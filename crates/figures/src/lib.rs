//! Figures fit for a paper. This crate knows how to lay out and draw plain data, as SVG, PNG and
//! PDF that look the same on every machine; it computes no geometry. [`geometry_figure`] gives
//! the figure of a measured result, and a [`Report`] is a page on which to explore it.
//!
//! A [`Figure`] is a grid of [`Panel`]s that hold [`Mark`]s. Panels keep the size that they are
//! given and the page grows around their measured text, so nothing overlaps or is cut off.
//!
//! ```
//! use pullback_figures::{Axis, Color, Figure, Line, Panel, Stroke, Ticks};
//!
//! let angles = (0..=100).map(|i| f64::from(i) * std::f64::consts::TAU / 100.0);
//! let points = angles.map(|angle| [angle, angle.sin()]).collect();
//! let mut panel = Panel::at(0, 0).with(Line::new(points, Stroke::new(Color::series(0))));
//! panel.x = Axis { ticks: Ticks::Pi, ..Axis::labelled("θ") };
//! panel.y = Axis::labelled("sin θ");
//!
//! let figure = Figure { panels: vec![panel], ..Figure::default() };
//! assert!(figure.to_svg()?.contains("2π"));
//! # Ok::<(), pullback_figures::Error>(())
//! ```

mod comparison;
mod directions;
mod draw;
mod error;
mod explorer;
mod frames;
mod geometry;
mod image;
mod model;
mod number;
mod portrait;
mod render;
mod scales;
mod text;
mod ticks;
mod tuning;

pub use comparison::{comparison_figure, comparison_maps_figure};
pub use directions::directions_figure;
pub use error::{Error, Result};
pub use explorer::{Exhibit, Report, ReportOptions};
pub use frames::{has_frames, reshaped, save_frames};
pub use geometry::{Classes, FigureOptions, Quantity, geometry_figure, survey_figure};
pub use model::*;
pub use number::significant;
pub use portrait::{PortraitOptions, portrait_figure};
pub use render::Format;
pub use scales::scales_figure;
pub use tuning::tuning_figure;
