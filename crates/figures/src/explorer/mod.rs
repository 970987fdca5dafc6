//! The explorer: results in one HTML file that needs nothing else.
//!
//! Ranges, ticks, colours and ellipses are decided here, by the code that draws the figures. The
//! scripts in `page` lay them out and answer the reader.

mod fields;
mod html;
mod lattice;
mod packing;
mod pictures;
mod result;
mod scales;
mod shapes;

use std::io::Write;
use std::path::Path;

use pullback_geometry::{
    Geometry, Manifold, Model, Status, Workers, ensure_memory, write_atomically,
};
use serde_json::json;

use crate::geometry::quantity::Component;
use crate::{Classes, Color, Error, Quantity, Result};

/// The most points, over all layers and results, that a browser is asked to hold.
const MAX_POINTS: usize = 1 << 25;

/// A result to show.
#[derive(Debug, Clone)]
pub struct Exhibit<'a> {
    /// What the page calls it, if there are several. Without one, it goes by any smoothing.
    pub label: String,
    /// The result.
    pub geometry: &'a Geometry,
    /// The model that was measured, which lets the page show each layer's principal components.
    pub model: Option<&'a Model>,
    /// The manifold that was measured. Only a decoder's cannot be rebuilt from the result.
    pub manifold: Option<&'a Manifold>,
}

impl<'a> From<&'a Geometry> for Exhibit<'a> {
    fn from(geometry: &'a Geometry) -> Self {
        Self { label: String::new(), geometry, model: None, manifold: None }
    }
}

/// What a [`Report`] holds.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct ReportOptions {
    /// The heading. By default it names the model and the manifold.
    pub title: Option<String>,
    /// The fields to offer. With none, all that were measured and fit in a file that can be mailed.
    pub fields: Vec<Quantity>,
    /// Names for the classes on each side of a decision boundary. Others go by their numbers.
    pub classes: Classes,
}

/// A page on which to explore one result, or several, such as the checkpoints of a training run.
///
/// ```
/// use pullback_figures::{Report, ReportOptions};
/// use pullback_geometry::{Manifold, Settings, Workers, measure};
///
/// let geometry = measure(None, &Manifold::sphere(), &Settings::on_grid(32))?;
/// let options = ReportOptions::default();
/// let report = Report::new(&[(&geometry).into()], &options, &mut Workers::new(None))?;
/// assert!(report.html().contains("curvature K"));
/// # Ok::<(), pullback_figures::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Report(String);

impl Report {
    /// Makes the page.
    pub fn new(
        exhibits: &[Exhibit],
        options: &ReportOptions,
        workers: &mut Workers,
    ) -> Result<Self> {
        check_size(exhibits, options)?;
        let mut results = Vec::new();
        for (n, exhibit) in exhibits.iter().enumerate() {
            let twin = results.last().filter(|_| shares_inputs(&exhibits[n - 1], exhibit));
            let described =
                result::describe(exhibit, exhibits.len(), twin, &options.classes, workers)?;
            results.push(described);
        }
        let taken = results.iter().map(|result| result.to_string().len()).sum();
        let (fields, omitted) = fields::choose(exhibits, &options.fields, taken)?;
        let statuses = Status::ALL
            .map(|status| json!({ "name": status.name(), "explanation": status.explanation() }));
        Ok(Self(html::page(&json!({
            "title": options.title.clone().unwrap_or_else(|| result::title(exhibits)),
            "results": results,
            "fields": fields,
            "omitted": omitted,
            "statuses": statuses,
            "outside": Status::Outside as u8,
            "colorMaps": scales::color_maps(),
            "missing": Color::MISSING.rgb,
            "doubtful": Color::DOUBTFUL.rgb,
            "series": [Color::series(0).rgb, Color::series(1).rgb],
        }))))
    }

    /// The page as a document.
    pub fn html(&self) -> &str {
        &self.0
    }

    /// Refuses a name that is not that of a page. Call it before long work.
    pub fn check_name(path: &Path) -> Result<()> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("html" | "htm") => Ok(()),
            _ => Err(Error::invalid(
                format!("cannot write a report to {path:?}"),
                "end the name with .html",
            )),
        }
    }

    /// Why a model cannot be used with a saved result whose manifold was a decoder.
    pub fn lost_decoder() -> Error {
        Error::invalid(
            "the result's manifold is a decoder, which its file does not keep",
            "leave the model out, or make the report in Python right after measuring",
        )
    }

    /// Writes the page. The file appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Self::check_name(path.as_ref())?;
        Ok(write_atomically(path.as_ref(), |file| file.write_all(self.0.as_bytes()))?)
    }
}

/// Whether two results have the same shapes and pictures, as blurred ones show only their inputs'.
fn shares_inputs(a: &Exhibit, b: &Exhibit) -> bool {
    let (a, b) = (a.geometry, b.geometry);
    a.smoothing().and(b.smoothing()).is_some()
        && (a.manifold(), a.sampling()) == (b.manifold(), b.sampling())
}

fn check_size(exhibits: &[Exhibit], options: &ReportOptions) -> Result<()> {
    let geometries = exhibits.iter().map(|exhibit| exhibit.geometry);
    match geometries.map(|geometry| geometry.layers().len() * geometry.sampling().count()).sum() {
        0 => Err(Error::invalid("a report needs a result", "give one or more")),
        points @ 1..=MAX_POINTS => {
            // A field takes a double and a few bytes of text for each point, and the text is copied.
            let first = exhibits[0].geometry;
            let fields = Component::all(first, &options.fields).map_or(0, |all| all.len()).max(3);
            let bytes = (16 + 8 * fields) * points + 56 * first.sampling().count();
            let help = |_| "offer fewer fields, or measure fewer layers or a coarser grid".into();
            Ok(ensure_memory(bytes as f64, "this report", help)?)
        }
        points => Err(Error::invalid(
            format!("{points} points over all layers are past a report's limit of {MAX_POINTS}"),
            "measure fewer layers or a coarser grid, or draw a figure",
        )),
    }
}
