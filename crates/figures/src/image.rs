//! Pixels: of whole figures, and of the rasters in them.

use png::{ColorType, Encoder, PixelDimensions, Unit};

use crate::{Error, Result};

/// What the bytes of an image mean.
pub(crate) enum Pixels {
    /// Indices into these RGB triples.
    Indexed(Vec<[u8; 3]>),
    Rgb,
    Rgba,
}

/// Rows of pixels, from the top.
pub(crate) struct Image {
    pub bytes: Vec<u8>,
    pub size: [usize; 2],
    pub pixels: Pixels,
}

impl Image {
    /// The red, green, blue and opacity of the nth pixel.
    pub fn rgba(&self, n: usize) -> [u8; 4] {
        let opaque = |[red, green, blue]: [u8; 3]| [red, green, blue, u8::MAX];
        match &self.pixels {
            Pixels::Indexed(palette) => opaque(palette[usize::from(self.bytes[n])]),
            Pixels::Rgb => opaque(self.bytes.as_chunks().0[n]),
            Pixels::Rgba => self.bytes.as_chunks().0[n],
        }
    }

    /// The image as a PNG file. A `density` in pixels to a point records the size in print.
    pub fn to_png(&self, density: Option<f64>) -> Result<Vec<u8>> {
        const POINTS_PER_METRE: f64 = 72.0 / 0.0254;
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, self.size[0] as u32, self.size[1] as u32);
        encoder.set_deflate_compression(png::DeflateCompression::Level(3));
        encoder.set_filter(png::Filter::Up);
        match &self.pixels {
            Pixels::Indexed(palette) => {
                encoder.set_color(ColorType::Indexed);
                encoder.set_palette(palette.as_flattened());
            }
            Pixels::Rgb => encoder.set_color(ColorType::Rgb),
            Pixels::Rgba => encoder.set_color(ColorType::Rgba),
        }
        encoder.set_pixel_dims(density.map(|density| {
            let per_metre = (density * POINTS_PER_METRE).round() as u32;
            PixelDimensions { xppu: per_metre, yppu: per_metre, unit: Unit::Meter }
        }));
        let mut writer = encoder.write_header().map_err(Error::render)?;
        writer.write_image_data(&self.bytes).map_err(Error::render)?;
        writer.finish().map_err(Error::render)?;
        Ok(file)
    }
}
