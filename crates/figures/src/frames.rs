//! A strip of images, such as those along a geodesic.

use std::path::Path;

use ndarray::{ArrayD, ArrayView3, ArrayViewD, Axis};
use pullback_geometry::write_signed_png;

use crate::image::{Image, Pixels};
use crate::{Error, Result};

/// Smaller frames are enlarged to at least this many pixels.
const LEAST_HEIGHT: usize = 96;
const GAP: usize = 4;

/// Whether inputs of this shape are images: (channels, height, width), with one or three channels.
pub fn has_frames(shape: &[usize]) -> bool {
    matches!(shape, [1 | 3, (2..), (2..)])
}

/// An array as (channels, height, width), if it is an image with one or three channels first or
/// last, or with none.
pub(crate) fn as_image(array: ArrayViewD<'_, f64>) -> Option<ArrayView3<'_, f64>> {
    match *array.shape() {
        [1 | 3, (2..), (2..)] => array.into_dimensionality().ok(),
        [(2..), (2..), 1 | 3] => array.permuted_axes(vec![2, 0, 1]).into_dimensionality().ok(),
        [(2..), (2..)] => array.insert_axis(Axis(0)).into_dimensionality().ok(),
        [1, _, _, _] => as_image(array.index_axis_move(Axis(0), 0)),
        _ => None,
    }
}

/// A batch with each of its arrays in the shape of an image, if one is given.
pub fn reshaped(batch: ArrayViewD<f64>, shape: Option<&[usize]>) -> Result<ArrayD<f64>> {
    let (Some(shape), Some((count, own))) = (shape, batch.shape().split_first()) else {
        return Ok(batch.to_owned());
    };
    let images = batch.to_shape([&[*count], shape].concat()).ok();
    let images = images.filter(|images| images.outer_iter().all(|x| as_image(x).is_some()));
    images.map(|images| images.into_owned()).ok_or_else(|| {
        Error::invalid(
            format!("an array of shape {own:?} cannot be an image of shape {shape:?}"),
            "give its height and width, with 1 or 3 channels before or after them if it has any",
        )
    })
}

/// The values that are drawn as black and as white: 0 and 1, unless some lie beyond them.
pub(crate) fn level_range(images: ArrayViewD<f64>) -> [f64; 2] {
    images.fold([0.0_f64, 1.0], |[low, high], &x| [low.min(x), high.max(x)])
}

/// Writes images side by side as a PNG file. Values outside [0, 1], such as normalised ones, are
/// scaled to it, all frames alike.
pub fn save_frames(images: ArrayViewD<f64>, path: &Path) -> Result<()> {
    let frames =
        (images.ndim() > 0).then(|| images.outer_iter().map(as_image).collect::<Option<Vec<_>>>());
    let Some(frames) = frames.flatten().filter(|frames| !frames.is_empty()) else {
        return Err(Error::invalid(
            format!("arrays of shape {:?} are not a batch of images", images.shape()),
            "name a layer that holds images, with 1 or 3 channels; if they are flat, give their shape",
        ));
    };
    let (count, (channels, height, width)) = (frames.len(), frames[0].dim());
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
        return Err(Error::invalid(
            format!("cannot write frames to {path:?}"),
            "end the name with .png",
        ));
    }
    let [low, high] = level_range(images.view());
    let zoom = LEAST_HEIGHT.div_ceil(height);
    let pitch = zoom * width + GAP;
    let size = [count * pitch - GAP, zoom * height];
    let byte = |n: usize| {
        let (x, y) = (n / 3 % size[0], n / 3 / size[0]);
        let value = frames[x / pitch].get([n % channels, y / zoom, x % pitch / zoom]);
        value.map_or(u8::MAX, |value| (255.0 * (value - low) / (high - low)).round() as u8)
    };
    let bytes = (0..3 * size[0] * size[1]).map(byte).collect();
    Ok(write_signed_png(path, &Image { bytes, size, pixels: Pixels::Rgb }.to_png(None)?)?)
}
