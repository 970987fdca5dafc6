//! PNG encoding, for whole figures and for the rasters in them.

use png::{ColorType, Encoder, PixelDimensions, Unit};

use crate::{Error, Result};

/// What the bytes of an image mean.
pub(crate) enum Pixels {
    /// Indices into these RGB triples.
    Indexed(Vec<u8>),
    Rgb,
    Rgba,
}

/// Encodes rows from the top. A `density` in pixels to a point records the size in print.
pub(crate) fn encode(
    bytes: &[u8],
    size: [usize; 2],
    pixels: Pixels,
    density: Option<f64>,
) -> Result<Vec<u8>> {
    const POINTS_PER_METRE: f64 = 72.0 / 0.0254;
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, size[0] as u32, size[1] as u32);
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::Up);
    match pixels {
        Pixels::Indexed(palette) => {
            encoder.set_color(ColorType::Indexed);
            encoder.set_palette(palette);
        }
        Pixels::Rgb => encoder.set_color(ColorType::Rgb),
        Pixels::Rgba => encoder.set_color(ColorType::Rgba),
    }
    encoder.set_pixel_dims(density.map(|density| {
        let per_metre = (density * POINTS_PER_METRE).round() as u32;
        PixelDimensions { xppu: per_metre, yppu: per_metre, unit: Unit::Meter }
    }));
    let mut writer = encoder.write_header().map_err(Error::render)?;
    writer.write_image_data(bytes).map_err(Error::render)?;
    writer.finish().map_err(Error::render)?;
    Ok(file)
}
