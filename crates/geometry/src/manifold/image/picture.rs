//! A picture's pixels: fitting them to a model's input.

use ndarray::{Array3, Axis};
use pullback_cpu::Evaluate;
use pullback_graph::{Graph, SparseRows, Tensor};

use super::{Edge, ImageOptions};
use crate::Result;

/// The weights of red, green and blue in grey (ITU-R BT.601).
const LUMA: [f64; 3] = [0.299, 0.587, 0.114];
/// How many pixels away the spline's interpolation filter has fallen below the last digit.
const SPLINE_REACH: isize = 28;

/// The mean grey of a picture.
pub(super) fn mean_grey(picture: &Array3<f64>) -> f64 {
    let means = picture.outer_iter().map(|channel| channel.mean().unwrap_or(0.0));
    match picture.len_of(Axis(0)) {
        3 => means.zip(LUMA).map(|(mean, weight)| mean * weight).sum(),
        channels => means.sum::<f64>() / channels as f64,
    }
}

/// The whole picture with the result's channels, resized so that its pixels are the result's.
pub(super) fn fit(picture: &Array3<f64>, options: &ImageOptions) -> Result<Array3<f64>> {
    let ((own, height, width), size) = (picture.dim(), &options.size);
    let zoom = (size[0] as f64 / height as f64).max(size[1] as f64 / width as f64) / options.crop;
    // The margins are whole pixels, so that the unwarped result falls on pixel centres.
    let fitted = |own: usize, shown: usize| {
        shown + 2 * ((own as f64 * zoom - shown as f64) / 2.0).round() as usize
    };
    let channels = match (own, options.channels) {
        (3, Some(1)) => SparseRows::from_iter([LUMA.into_iter().enumerate()]),
        (_, wanted) => (0..wanted.unwrap_or(own)).map(|channel| [(channel % own, 1.0)]).collect(),
    };
    let filters = [
        (1, resize(height, fitted(height, size[0]), zoom)),
        (2, resize(width, fitted(width, size[1]), zoom)),
        (0, channels),
    ];
    let fitted = filtered(picture, filters)?;
    let shape = fitted.shape();
    Ok(Array3::from_shape_vec((shape[0], shape[1], shape[2]), fitted.to_vec())
        .expect("a tensor fills its shape"))
}

/// Linear interpolation about the centre, widened when shrinking so that nothing aliases.
fn resize(from: usize, to: usize, zoom: f64) -> SparseRows {
    let radius = zoom.recip().max(1.0);
    let row = |pixel: usize| {
        let centre = ((pixel as f64 + 0.5 - to as f64 / 2.0) / zoom + from as f64 / 2.0 - 0.5)
            .clamp(0.0, from as f64 - 1.0);
        let taps = ((centre - radius).ceil() as usize..from.min((centre + radius) as usize + 1))
            .map(move |tap| (tap, (1.0 - (tap as f64 - centre).abs() / radius).max(0.0)));
        let total: f64 = taps.clone().map(|tap| tap.1).sum();
        taps.map(move |(tap, weight)| (tap, weight / total))
    };
    (0..to).map(row).collect()
}

/// The coefficients of the cubic B-spline through the blurred picture. Unless the edge is a
/// mirror, they have a margin beyond which the last one repeats.
pub(super) fn spline_coefficients(picture: &Array3<f64>, options: &ImageOptions) -> Result<Tensor> {
    let blur_reach = (6.0 * options.blur).ceil() as isize;
    let gaussian =
        |at: isize| if at == 0 { 1.0 } else { (-0.5 * (at as f64 / options.blur).powi(2)).exp() };
    let total: f64 = (-blur_reach..=blur_reach).map(gaussian).sum();
    // Sampling the B-spline gives [1, 4, 1] / 6, whose inverse is √3·(√3 − 2)^|n|.
    let inverse = |at: isize| 3_f64.sqrt() * (3_f64.sqrt() - 2.0).powi(at.abs() as i32);
    let reach = blur_reach + SPLINE_REACH;
    let kernel: Vec<f64> = (-reach..=reach)
        .map(|at| (-blur_reach..=blur_reach).map(|n| gaussian(n) * inverse(at - n) / total).sum())
        .collect();

    let filter = |len: usize| -> SparseRows {
        let (len, margin) =
            (len as isize, if options.edge == Edge::Reflect { 0 } else { reach + 1 });
        let source = move |at: isize| match options.edge {
            Edge::Reflect => Some(at.rem_euclid(2 * len).min((-1 - at).rem_euclid(2 * len))),
            Edge::Nearest => Some(at.clamp(0, len - 1)),
            Edge::Zero => (0..len).contains(&at).then_some(at),
        };
        let row = |pixel: isize| {
            (pixel - reach..)
                .zip(&kernel)
                .filter_map(move |(at, &weight)| Some((source(at)? as usize, weight)))
        };
        (-margin..len + margin).map(row).collect()
    };
    filtered(picture, [1, 2].map(|axis| (axis, filter(picture.shape()[axis]))))
}

fn filtered<const N: usize>(
    picture: &Array3<f64>,
    filters: [(usize, SparseRows); N],
) -> Result<Tensor> {
    let mut graph = Graph::new(&[1])?;
    let mut node = graph
        .constant(Tensor::new(picture.shape(), picture.iter().copied().collect::<Vec<_>>())?)?;
    for (axis, rows) in filters {
        node = graph.mix(node, axis, rows)?;
    }
    Ok(graph.computed(node)?)
}
