//! A strip of images, such as those along a geodesic.

use std::path::Path;

use ndarray::ArrayViewD;
use pullback_geometry::write_signed_png;

use crate::render::png::{self, Pixels};
use crate::{Error, Result};

/// Smaller frames are enlarged to at least this many pixels.
const LEAST_HEIGHT: usize = 96;
const GAP: usize = 4;

/// Whether inputs of this shape are images: (channels, height, width), with one or three channels.
pub fn has_frames(shape: &[usize]) -> bool {
    matches!(shape, [1 | 3, (2..), (2..)])
}

/// Writes images side by side as a PNG file. Values outside [0, 1], such as normalised ones, are
/// scaled to it, all frames alike.
pub fn save_frames(images: ArrayViewD<f64>, path: &Path) -> Result<()> {
    let (&[count @ (1..), channels, height, width], true) =
        (images.shape(), images.shape().get(1..).is_some_and(has_frames))
    else {
        return Err(Error::invalid(
            format!("inputs of shape {:?} are not a batch of images", images.shape()),
            "use a manifold whose inputs have shape (channels, height, width), with 1 or 3 channels",
        ));
    };
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
        return Err(Error::invalid(
            format!("cannot write frames to {path:?}"),
            "end the name with .png",
        ));
    }
    let [low, high] = images.fold([0.0_f64, 1.0], |[low, high], &x| [low.min(x), high.max(x)]);
    let zoom = LEAST_HEIGHT.div_ceil(height);
    let pitch = zoom * width + GAP;
    let size = [count * pitch - GAP, zoom * height];
    let byte = |n: usize| {
        let (x, y) = (n / 3 % size[0], n / 3 / size[0]);
        let value = images.get([x / pitch, n % channels, y / zoom, x % pitch / zoom]);
        value.map_or(u8::MAX, |value| (255.0 * (value - low) / (high - low)).round() as u8)
    };
    let pixels: Vec<_> = (0..3 * size[0] * size[1]).map(byte).collect();
    Ok(write_signed_png(path, &png::encode(&pixels, size, Pixels::Rgb, None)?)?)
}
