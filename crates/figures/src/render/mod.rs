//! Figures as files. Each format draws the same canvas, so all three look alike.

mod outline;
mod pdf;
pub(crate) mod pixels;
mod svg;

use std::io::Write;
use std::path::Path;

use crate::draw::Page;
use crate::draw::canvas::Canvas;
use crate::{Error, Figure, Result};

/// Pixels to a point in a PNG (360 to the inch), and in the rasters of an SVG or a PDF (576).
const PNG_DENSITY: f64 = 5.0;
const VECTOR_DENSITY: f64 = 8.0;
/// A page that would have more pixels than this gets a lower density.
const MAX_PIXELS: f64 = 32e6;

/// A file format for figures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Pixels, 360 to the inch.
    Png,
    /// Vector graphics that need no font.
    Svg,
    /// Vector graphics with the font embedded.
    Pdf,
}

impl Format {
    /// The format that a file's extension names. Call it early to refuse a name before long work.
    pub fn from_path(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("png") => Ok(Self::Png),
            Some("svg") => Ok(Self::Svg),
            Some("pdf") => Ok(Self::Pdf),
            _ => Err(Error::UnknownFormat { path: path.into() }),
        }
    }
}

impl Figure {
    /// Writes the figure as PNG, SVG or PDF, by the extension of `path`. The file appears whole or
    /// not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let bytes = match Format::from_path(path)? {
            Format::Png => self.to_png()?,
            Format::Svg => self.to_svg()?.into_bytes(),
            Format::Pdf => self.to_pdf()?,
        };
        Ok(pullback_geometry::write_atomically(path, |file| file.write_all(&bytes))?)
    }

    /// The figure as an SVG document that needs no font and no other file.
    pub fn to_svg(&self) -> Result<String> {
        svg::document(&self.canvas(VECTOR_DENSITY)?.0)
    }

    /// The figure as a PNG file, at 360 pixels to the inch unless it is very large.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let (canvas, density) = self.canvas(PNG_DENSITY)?;
        pixels::paint(&canvas, density)?.to_png(Some(density))
    }

    /// The figure as a PDF file of one page, with text that can be selected.
    pub fn to_pdf(&self) -> Result<Vec<u8>> {
        pdf::file(&self.canvas(VECTOR_DENSITY)?.0)
    }

    /// The drawing, and the pixels to a point of its rasters, which are at most `density`.
    fn canvas(&self, density: f64) -> Result<(Canvas, f64)> {
        let page = Page::lay_out(self)?;
        let area = page.bounds().width() * page.bounds().height();
        let density = density.min((MAX_PIXELS / area).sqrt());
        // A pixel is held as RGBA and as RGB, and once more in the raster that it shows.
        let bytes = 12.0 * area * density.min(PNG_DENSITY).powi(2);
        let help = |_| "draw fewer layers or fields".into();
        pullback_geometry::ensure_memory(bytes, "rendering this figure", help)?;
        Ok((page.paint(density)?, density))
    }
}
