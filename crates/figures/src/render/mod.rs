//! Figures as files. PNG and PDF are both made from the SVG, so all three look alike.

pub(crate) mod png;
mod svg;

use std::io::Write;
use std::path::Path;

use krilla::page::PageSettings;
use krilla_svg::{SurfaceExt, SvgSettings};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg;

use crate::draw::Page;
use crate::text::Weight;
use crate::{Error, Figure, Result};
use svg::{Lettering, Svg};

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
        Ok(self.document(VECTOR_DENSITY, Lettering::Outlines)?.svg)
    }

    /// The figure as a PNG file, at 360 pixels to the inch unless it is very large.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let Document { svg, size, density } = self.document(PNG_DENSITY, Lettering::Outlines)?;
        let tree = parse(&svg, usvg::Options::default())?;
        let size = size.map(|side| (side * density).ceil() as usize);
        let mut pixmap = Pixmap::new(size[0] as u32, size[1] as u32)
            .ok_or_else(|| Error::render("the page has no area"))?;
        pixmap.fill(resvg::tiny_skia::Color::WHITE);
        let zoom = Transform::from_scale(density as f32, density as f32);
        resvg::render(&tree, zoom, &mut pixmap.as_mut());
        let mut rgb = vec![[0; 3]; size[0] * size[1]];
        for (rgb, &[red, green, blue, _]) in rgb.iter_mut().zip(pixmap.data().as_chunks().0) {
            *rgb = [red, green, blue];
        }
        png::encode(rgb.as_flattened(), size, png::Pixels::Rgb, Some(density))
    }

    /// The figure as a PDF file of one page, with text that can be selected.
    pub fn to_pdf(&self) -> Result<Vec<u8>> {
        let svg = self.document(VECTOR_DENSITY, Lettering::Font)?.svg;
        let mut options = usvg::Options::default();
        for weight in [Weight::Regular, Weight::Bold] {
            let font = usvg::fontdb::Source::Binary(std::sync::Arc::new(weight.font_file()));
            options.fontdb_mut().load_font_source(font);
        }
        let tree = parse(&svg, options)?;
        let size = krilla::geom::Size::from_wh(tree.size().width(), tree.size().height())
            .ok_or_else(|| Error::render("the page has no area"))?;
        let mut document = krilla::Document::new();
        let mut page = document.start_page_with(PageSettings::new(size));
        let mut surface = page.surface();
        let drawn = surface.draw_svg(&tree, size, SvgSettings::default());
        surface.finish();
        page.finish();
        drawn.ok_or_else(|| Error::render("the drawing does not convert to PDF"))?;
        document.finish().map_err(Error::render)
    }

    fn document(&self, density: f64, lettering: Lettering) -> Result<Document> {
        let page = Page::lay_out(self)?;
        let size = [page.bounds().width(), page.bounds().height()];
        let density = density.min((MAX_PIXELS / (size[0] * size[1])).sqrt());
        // A pixel is held as RGBA and as RGB, and once more in the raster that it shows.
        let bytes = 12.0 * size[0] * size[1] * density.min(PNG_DENSITY).powi(2);
        let help = |_| "draw fewer layers or fields".into();
        pullback_geometry::ensure_memory(bytes, "rendering this figure", help)?;
        let svg = Svg { canvas: &page.paint(density)?, lettering }.to_string();
        Ok(Document { svg, size, density })
    }
}

/// An SVG with its size in points and the pixels to a point of its rasters.
struct Document {
    svg: String,
    size: [f64; 2],
    density: f64,
}

fn parse(svg: &str, options: usvg::Options) -> Result<usvg::Tree> {
    // At 72 dots to the inch, a unit of the tree is a point.
    usvg::Tree::from_str(svg, &usvg::Options { dpi: 72.0, ..options }).map_err(Error::render)
}
