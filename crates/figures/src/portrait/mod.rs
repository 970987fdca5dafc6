//! The picture of one layer: a field on the chart, and the same on the layer's own shape.

pub(crate) mod chart;
mod shape;

use pullback_geometry::Field;
use pullback_paths::{Geodesic, Portrait};

use crate::{
    Color, Error, Figure, FigureOptions, Line, Mark, Quantity, Result, Stroke, geometry_figure,
};

/// What [`portrait_figure`] shows.
#[derive(Debug, Clone, PartialEq)]
pub struct PortraitOptions {
    /// What gives the colours. A field with several components has a row for each.
    pub field: Quantity,
    /// Whether to draw what the layer makes of small circles of the chart.
    pub ellipses: bool,
    /// Paths to draw.
    pub geodesics: Vec<Geodesic>,
}

impl Default for PortraitOptions {
    fn default() -> Self {
        Self { field: Quantity::Stretch, ellipses: true, geodesics: Vec::new() }
    }
}

impl PortraitOptions {
    /// The field that the portrait must hold.
    pub fn measured_field(&self) -> Field {
        if self.field == Quantity::StretchPerNorm { Field::Norm } else { self.field.field() }
    }
}

/// Draws a layer's chart beside the layer in its top three principal components.
pub fn portrait_figure(portrait: &Portrait, options: &PortraitOptions) -> Result<Figure> {
    if options.field == Quantity::RelativeStretch {
        return Err(Error::invalid(
            "the relative stretch takes two layers, and this figure is of one",
            "colour it by \"stretch\", or plot the relative stretch from a result of `measure`",
        ));
    }
    let Portrait { geometry, components } = portrait;
    let fields =
        FigureOptions { fields: vec![options.field], columns: Some(1), ..FigureOptions::default() };
    let mut figure = geometry_figure(geometry, &fields)?;
    (figure.column_widths, figure.row_heights) = (vec![shape::SIDE], vec![shape::SIDE]);
    let coordinates = &geometry.manifold().coordinates;
    if options.geodesics.iter().any(|path| path.points().ncols() != coordinates.len()) {
        return Err(Error::invalid("a geodesic is of another manifold", "draw paths of this one"));
    }
    let has_ellipses = options.ellipses && coordinates.len() > 1;
    let ellipses = if has_ellipses { chart::ellipses(geometry)? } else { Vec::new() };
    for n in 0..figure.panels.len() {
        let shape = shape::panel(&figure.panels[n], coordinates, components, &options.geodesics);
        let chart = &mut figure.panels[n];
        chart.marks.extend(ellipses.iter().cloned());
        let level = chart.y.range.map_or(0.0, |[low, high]| low + 0.03 * (high - low));
        chart.marks.extend(
            options.geodesics.iter().flat_map(|path| chart::path(coordinates, path, level)),
        );
        figure.panels.push(shape);
    }
    if coordinates.len() > 2 && !options.geodesics.is_empty() {
        figure.caption.push_str(" Paths are shown by their first two coordinates.");
    }
    if options.geodesics.iter().any(|path| !path.converged()) {
        figure.caption.push_str(" A path has not converged.");
    }
    Ok(figure)
}

/// A path's line, on a white one that sets it off from any colour.
fn outlined(points: Vec<[f64; 2]>) -> [Mark; 2] {
    let pens = [Stroke { width: 2.4, ..Stroke::new(Color::WHITE) }, Stroke::new(Color::series(1))];
    pens.map(|pen| Line::new(points.clone(), pen).into())
}
