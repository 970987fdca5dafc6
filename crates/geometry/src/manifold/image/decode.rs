//! Reading a picture's file.

use std::io::Cursor;
use std::path::Path;

use ndarray::{Array3, Axis};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::{Error, Result, ensure, ensure_memory};

/// A PNG or JPEG file as red, green and blue from 0 to 1: upright, and on white if transparent.
pub fn read_picture(path: &Path) -> Result<Array3<f64>> {
    let file = std::fs::read(path).map_err(Error::file("read", path))?;
    let mut levels =
        if file.starts_with(b"\x89PNG") { png(&file, path) } else { jpeg(&file, path) }?;
    // EXIF numbers the eight ways to lie: 1 to 4 as they are or mirrored, and 5 to 8 transposed.
    let lie = orientation(&file).unwrap_or(1);
    if matches!(lie, 5..=8) {
        levels.swap_axes(0, 1);
    }
    for (axis, mirrored) in [[3, 4, 7, 8], [2, 3, 6, 7]].iter().enumerate() {
        if mirrored.contains(&lie) {
            levels.invert_axis(Axis(axis));
        }
    }
    let (height, width, channels) = levels.dim();
    Ok(Array3::from_shape_fn((3, height, width), |(color, y, x)| {
        let level = |channel| f64::from(levels[[y, x, channel]]) / f64::from(u16::MAX);
        let opacity = if channels % 2 == 0 { level(channels - 1) } else { 1.0 };
        level(if channels < 3 { 0 } else { color }) * opacity + (1.0 - opacity)
    }))
}

/// Levels of 16 bits as (row, column, channel): grey or three colours, and then any opacity.
type Levels = Array3<u16>;

fn png(file: &[u8], path: &Path) -> Result<Levels> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(undecodable(path))?;
    let size = [reader.info().height, reader.info().width].map(|side| side as usize);
    let len = reader.output_buffer_size().unwrap_or(usize::MAX);
    ensure_room(size, len, path)?;
    let mut bytes = vec![0; len];
    let frame = reader.next_frame(&mut bytes).map_err(undecodable(path))?;
    let levels = match frame.bit_depth {
        png::BitDepth::Sixteen => {
            bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect()
        }
        _ => widened(&bytes),
    };
    Levels::from_shape_vec((size[0], size[1], frame.color_type.samples()), levels)
        .map_err(undecodable(path))
}

fn jpeg(file: &[u8], path: &Path) -> Result<Levels> {
    let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::RGB);
    let options =
        options.set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(undecodable(path))?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    ensure_room([height, width], 3 * height * width, path)?;
    let bytes = decoder.decode().map_err(undecodable(path))?;
    Levels::from_shape_vec((height, width, 3), widened(&bytes)).map_err(undecodable(path))
}

fn orientation(file: &[u8]) -> Option<u32> {
    let tags =
        exif::Reader::new().continue_on_error(true).read_from_container(&mut Cursor::new(file));
    let tags = tags.or_else(|error| error.distill_partial_result(drop)).ok()?;
    tags.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?.value.get_uint(0)
}

fn widened(bytes: &[u8]) -> Vec<u16> {
    bytes.iter().map(|&byte| u16::from_ne_bytes([byte; 2])).collect()
}

fn ensure_room([height, width]: [usize; 2], decoded_bytes: usize, path: &Path) -> Result<()> {
    let name = path.display().to_string();
    ensure!(
        decoded_bytes <= 512 << 20,
        "{name} has {width}×{height} pixels, which is past the limit of 512 MiB",
        "shrink the picture first"
    );
    // A pixel is held as four levels of 16 bits, and as three doubles.
    let bytes = 32.0 * height as f64 * width as f64;
    ensure_memory(bytes, &name, |_| "shrink the picture first".into())
}

fn undecodable<Cause: std::fmt::Display>(path: &Path) -> impl Fn(Cause) -> Error {
    move |cause| {
        let message = format!("cannot decode {}: {}", path.display(), cause.to_string().trim());
        Error::invalid(message, "give a PNG or JPEG file")
    }
}
