//! The images of an image manifold, small, in one tall PNG.

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::{Axis, s};
use pullback_geometry::{Embedding, Geometry, Manifold};
use serde_json::{Value, json};

use super::lattice::Lattice;
use crate::Result;
use crate::image::{Image, Pixels};

/// The longest side of a picture, and the pixels of all that a page holds.
const SIDE: usize = 64;
const PIXELS: usize = 1 << 20;
/// Browsers refuse an image that is much taller than this.
const TALLEST: usize = 1 << 14;

pub(super) fn describe(geometry: &Geometry, manifold: &Manifold, results: usize) -> Result<Value> {
    let (Embedding::Image { .. }, &[channels, height, width]) =
        (&manifold.embedding, manifold.shape())
    else {
        return Ok(Value::Null);
    };
    let shrink = height.max(width).div_ceil(SIDE);
    let size = [width, height].map(|side| side.div_ceil(shrink));
    let count = (PIXELS / (results * size[0] * size[1])).clamp(1, TALLEST / size[1]);
    let lattice = Lattice::new(geometry, count);
    let mut pixels = Vec::new();
    for points in lattice.flat().chunks(16 * manifold.dimension()) {
        let Some(pictures) = manifold.pictures(points)? else { return Ok(Value::Null) };
        for picture in pictures.axis_iter(Axis(0)) {
            for (y, x, color) in ndarray::indices((size[1], size[0], 3)) {
                let span = |n: usize, end: usize| n * shrink..end.min((n + 1) * shrink);
                let patch = picture.slice(s![color % channels, span(y, height), span(x, width)]);
                pixels.push((255.0 * patch.mean().unwrap_or(0.0)).round() as u8);
            }
        }
    }
    let stacked = [size[0], size[1] * lattice.indices.len()];
    let file = Image { bytes: pixels, size: stacked, pixels: Pixels::Rgb }.to_png(None)?;
    Ok(json!({ "png": BASE64_STANDARD.encode(file), "size": size, "indices": lattice.indices }))
}
