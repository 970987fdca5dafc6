//! Convolutions and transposed convolutions. The graph's own has two axes and constant weights.

use pullback_graph::Convolution;

use super::Operator::{self, One};
use super::normalisation::per_channel;
use super::window::{AutoPad, Window, per_axis};
use super::{Call, call, padding};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::ensure;

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "Conv" => One(convolve),
        "ConvTranspose" => One(convolve_transposed),
        _ => return None,
    })
}

/// The input, the weights and the number of groups.
fn operands(c: &Call, b: &Builder) -> Result<(Id, Id, usize)> {
    let (x, weights, groups) = (c.input(0)?, c.input(1)?, call::length(c.int("group", 1)?)?);
    let fits = b.rank(x) > 2 && b.rank(weights) == b.rank(x) && groups > 0;
    ensure!(fits, "the weights {:?} do not fit the input {:?}", b.shape(weights), b.shape(x));
    Ok((x, weights, groups))
}

fn correlate(b: &mut Builder, x: Id, weights: Id, windows: &[Window], groups: usize) -> Result<Id> {
    if b.varies(weights) {
        return correlate_as_product(b, x, weights, windows, groups);
    }
    if windows.len() > 2 {
        return correlate_by_slabs(b, x, weights, windows, groups);
    }
    let &[rows, columns] = windows else {
        // A line is an image of one row.
        let (x, weights) = (b.unsqueeze(x, 2)?, b.unsqueeze(weights, 2)?);
        let result = correlate(b, x, weights, &[Window::STILL, windows[0]], groups)?;
        return b.squeeze(result, &[2]);
    };
    let how = Convolution {
        strides: [rows.stride, columns.stride],
        dilations: [rows.dilation, columns.dilation],
        padding: [(rows.before, rows.after), (columns.before, columns.after)],
        groups,
    };
    b.conv(x, weights, how)
}

/// Along the first axis, the stops become more samples and the taps become more channels.
fn correlate_by_slabs(
    b: &mut Builder,
    x: Id,
    weights: Id,
    windows: &[Window],
    groups: usize,
) -> Result<Id> {
    let (image, kernel) = (b.shape(x), b.shape(weights));
    let slabs = windows[0].unfold(b, x, 2)?;
    let stops = b.shape(slabs)[2];
    let slabs = swap_second_and_third(b, slabs)?;
    let slabs =
        b.reshape(slabs, &[&[image[0] * stops, image[1] * kernel[2]], &image[3..]].concat())?;
    let weights =
        b.reshape(weights, &[&[kernel[0], kernel[1] * kernel[2]], &kernel[3..]].concat())?;
    let result = correlate(b, slabs, weights, &windows[1..], groups)?;
    let result = b.reshape(result, &[&[image[0], stops], &b.shape(result)[1..]].concat())?;
    swap_second_and_third(b, result)
}

fn swap_second_and_third(b: &mut Builder, x: Id) -> Result<Id> {
    b.transpose(x, &Vec::from_iter([0, 2, 1].into_iter().chain(3..b.rank(x))))
}

/// Each group's weights, as a matrix, times the patch at each stop.
fn correlate_as_product(
    b: &mut Builder,
    mut x: Id,
    weights: Id,
    windows: &[Window],
    groups: usize,
) -> Result<Id> {
    let (image, kernel) = (b.shape(x), b.shape(weights));
    ensure!(
        kernel[1] * groups == image[1],
        "the weights {kernel:?} do not fit the input {image:?}"
    );
    for (index, window) in windows.iter().enumerate().rev() {
        x = window.unfold(b, x, index + 2)?;
    }
    let (taps, stops) = ((3..b.rank(x)).step_by(2), (2..b.rank(x)).step_by(2));
    let space = Vec::from_iter(stops.clone().map(|axis| b.shape(x)[axis]));
    let patches = b.transpose(x, &Vec::from_iter([0, 1].into_iter().chain(taps).chain(stops)))?;
    let depth = kernel[1..].iter().product();
    let patches = b.reshape(patches, &[image[0], groups, depth, space.iter().product()])?;
    let weights = b.reshape(weights, &[groups, kernel[0] / groups, depth])?;
    let product = b.matmul(weights, patches)?;
    b.reshape(product, &[&[image[0], kernel[0]], &space[..]].concat())
}

fn add_bias(c: &Call, b: &mut Builder, x: Id) -> Result<Id> {
    let bias = c.optional(2)?.map(|bias| per_channel(b, bias, x)).transpose()?;
    b.add_bias(x, bias)
}

fn convolve(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, weights, groups) = operands(c, b)?;
    let windows = Window::read(c, &b.shape(x)[2..], &b.shape(weights)[2..])?;
    let result = correlate(b, x, weights, &windows, groups)?;
    add_bias(c, b, result)
}

/// With a stride s, the outputs at r, r + s, r + 2s, … are an ordinary convolution of the input
/// with every s-th tap. All s such phases are computed as channels, then interleaved and cropped,
/// so that no product is spent on inserted zeros.
fn convolve_transposed(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, weights, groups) = operands(c, b)?;
    let (image, kernel) = (b.shape(x), b.shape(weights));
    let windows = Window::explicit(c, &kernel[2..])?;

    // From (inputs, outputs / groups, …) to (outputs, inputs / groups, …).
    let (inputs, outputs, space) = (kernel[0] / groups, kernel[1], kernel[2..].iter().product());
    let weights = b.reshape(weights, &[groups, inputs, outputs, space])?;
    let weights = b.transpose(weights, &[0, 2, 1, 3])?;
    let mut weights = b.reshape(weights, &[&[groups * outputs, inputs], &kernel[2..]].concat())?;
    let mut full = Vec::new();
    for (axis, window) in (2..).zip(&windows) {
        let taps = window.span().div_ceil(window.stride);
        let spread = b.mix(weights, axis, [window.stride * taps, 1], |row| {
            let cell = row / taps + (taps - 1 - row % taps) * window.stride;
            let is_tap = cell.is_multiple_of(window.dilation) && cell < window.span();
            is_tap.then_some((cell / window.dilation, 1.0))
        })?;
        weights = phases_to_channels(b, spread, axis, window.stride)?;
        full.push(Window { taps, before: taps - 1, after: taps - 1, ..Window::STILL });
    }
    let mut result = correlate(b, x, weights, &full, groups)?;
    for (index, window) in windows.iter().enumerate().rev() {
        result = interleave(b, result, index + 2, window.stride)?;
    }
    for (axis, (start, len)) in (2..).zip(crops(c, &image[2..], &windows)?) {
        let after = start + len - b.shape(result)[axis] as i64;
        let zero = b.scalar(0.0)?;
        result = padding::with_constant(b, result, axis, [-start, after], zero)?;
    }
    add_bias(c, b, result)
}

/// Weights (outputs, …, phases × taps, …) as (outputs × phases, …, taps, …).
fn phases_to_channels(b: &mut Builder, weights: Id, axis: usize, phases: usize) -> Result<Id> {
    let mut shape = b.shape(weights);
    let (between, rest) =
        (shape[1..axis].iter().product(), shape[axis..].iter().product::<usize>());
    let split = b.reshape(weights, &[shape[0], between, phases, rest / phases])?;
    let moved = b.transpose(split, &[0, 2, 1, 3])?;
    (shape[0], shape[axis]) = (shape[0] * phases, shape[axis] / phases);
    b.reshape(moved, &shape)
}

/// An image (batch, channels × phases, …, length, …) as (batch, channels, …, length × phases, …).
fn interleave(b: &mut Builder, x: Id, axis: usize, phases: usize) -> Result<Id> {
    let mut shape = b.shape(x);
    let (upto, rest) = (shape[2..=axis].iter().product(), shape[axis + 1..].iter().product());
    let split = b.reshape(x, &[shape[0], shape[1] / phases, phases, upto, rest])?;
    let moved = b.transpose(split, &[0, 1, 3, 2, 4])?;
    (shape[1], shape[axis]) = (shape[1] / phases, shape[axis] * phases);
    b.reshape(moved, &shape)
}

/// For each axis, the start and the length of the part of the full result that is kept.
fn crops(c: &Call, space: &[usize], windows: &[Window]) -> Result<Vec<(i64, i64)>> {
    let (auto_pad, rank) = (AutoPad::read(c)?, space.len());
    let extra = per_axis(c, "output_padding", rank)?.unwrap_or(vec![0; rank]);
    let stated = per_axis(c, "output_shape", rank)?;
    let crop = |(axis, window): (usize, &Window)| {
        let spread = space[axis] * window.stride;
        let full = (spread + window.span() + extra[axis]) as i64 - window.stride as i64;
        match stated.as_ref().map(|shape| shape[axis]).or(auto_pad.is_same().then_some(spread)) {
            Some(len) => (auto_pad.before((full - len as i64).max(0)), len as i64),
            None => (window.before as i64, full - (window.before + window.after) as i64),
        }
    };
    Ok(windows.iter().enumerate().map(crop).collect())
}
