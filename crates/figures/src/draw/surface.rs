//! Shaded surfaces, painted with a depth buffer so that they may pass through themselves.

use ndarray::Array2;

use crate::image::{Image, Pixels};
use crate::{Color, ColorScale, Surface};

/// Samples along each side of a pixel, to smooth the outline.
const SAMPLES: usize = 2;
/// The direction of the light: from the upper left of the viewer.
const LIGHT: [f64; 3] = [-0.36, 0.48, 0.8];
/// The brightness of a face that the light grazes. It is high so that colours can still be read.
const AMBIENT: f64 = 0.58;

#[derive(Clone, Copy)]
struct Vertex {
    /// Samples to the right and down, and the height towards the viewer.
    at: [f64; 3],
    normal: [f64; 3],
    /// The place on the colour scale.
    fraction: f64,
}

#[derive(Clone, Copy)]
struct Sample {
    height: f32,
    fraction: f32,
    brightness: f32,
}

/// The image of a surface, as large as fits in `size` pixels.
pub(super) fn render(surface: &Surface, colors: &ColorScale, size: [usize; 2]) -> Image {
    let [width, height] = size.map(|side| side * SAMPLES);
    let vertices = vertices(surface, colors, [width, height]);
    let mut samples = Array2::from_elem((height, width), None);
    let (rows, columns) = vertices.dim();
    let quads = |count: usize, periodic: bool| 0..count.saturating_sub(usize::from(!periodic));
    for i in quads(rows, surface.periodic[0]) {
        for j in quads(columns, surface.periodic[1]) {
            let corner = |di: usize, dj: usize| vertices[[(i + di) % rows, (j + dj) % columns]];
            paint(&mut samples, [corner(0, 0), corner(1, 0), corner(1, 1)]);
            paint(&mut samples, [corner(0, 0), corner(1, 1), corner(0, 1)]);
        }
    }

    let palette: Vec<_> = (0..=254).map(|level| colors.map.at(f64::from(level) / 254.0)).collect();
    let mut pixels = Vec::with_capacity(4 * size[0] * size[1]);
    for block in samples.exact_chunks((SAMPLES, SAMPLES)) {
        let (mut sum, mut covered) = ([0.0; 3], 0);
        for sample in block.iter().flatten() {
            let color = match sample.fraction {
                missing if missing.is_nan() => Color::MISSING,
                fraction => palette[(fraction * 254.0).round() as usize],
            };
            sum = [0, 1, 2].map(|c| sum[c] + f32::from(color.rgb[c]) * sample.brightness);
            covered += 1;
        }
        pixels.extend(sum.map(|channel| (channel / covered.max(1) as f32).round() as u8));
        pixels.push((255 * covered / block.len()) as u8);
    }
    Image { bytes: pixels, size, pixels: Pixels::Rgba }
}

/// The vertices as the viewer sees them, centred and scaled to fill the image.
fn vertices(surface: &Surface, colors: &ColorScale, size: [usize; 2]) -> Array2<Vertex> {
    let seen = surface.positions.mapv(|position| surface.view.project(position));
    let ends = [0, 1, 2].map(|d| {
        let values = seen.iter().map(|at| at[d]).filter(|value| value.is_finite());
        values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
    });
    let fit = |d: usize| 0.98 * size[d] as f64 / (ends[d][1] - ends[d][0]);
    let zoom = fit(0).min(fit(1));
    let seen = seen.mapv(|at| [0, 1, 2].map(|d| (at[d] - (ends[d][0] + ends[d][1]) / 2.0) * zoom));

    let fraction = colors.scale.fraction(colors.range);
    Array2::from_shape_fn(seen.dim(), |(i, j)| {
        let [u, v] = [0, 1].map(|axis| {
            let count = seen.shape()[axis];
            let [before, after] = [count - 1, 1].map(|step| {
                let mut index = [i, j];
                let moved = (index[axis] + step) % count;
                if surface.periodic[axis] || moved.abs_diff(index[axis]) == 1 {
                    index[axis] = moved;
                }
                if seen[index][0].is_finite() { seen[index] } else { seen[[i, j]] }
            });
            [0, 1, 2].map(|d| after[d] - before[d])
        });
        let [x, y, z] = seen[[i, j]];
        Vertex {
            at: [size[0] as f64 / 2.0 + x, size[1] as f64 / 2.0 - y, z],
            normal: unit(
                [0, 1, 2]
                    .map(|d| u[(d + 1) % 3] * v[(d + 2) % 3] - u[(d + 2) % 3] * v[(d + 1) % 3]),
            ),
            fraction: fraction(surface.values[[i, j]]).clamp(0.0, 1.0),
        }
    })
}

/// Paints a triangle over the samples that it is in front of.
fn paint(samples: &mut Array2<Option<Sample>>, corners: [Vertex; 3]) {
    let [a, b, c] = corners.map(|corner| corner.at);
    let area = |p: [f64; 3], q: [f64; 3], [x, y]: [f64; 2]| {
        (p[0] - x) * (q[1] - y) - (p[1] - y) * (q[0] - x)
    };
    let total = area(a, b, [c[0], c[1]]);
    if !total.is_normal() {
        return;
    }
    let (edges, share) = ([[b, c], [c, a], [a, b]], total.recip());
    // The weight of each corner is linear along a row, and inside the triangle none is negative.
    let slopes = edges.map(|[p, q]| (p[1] - q[1]) * share);
    let extent = |d: usize| [a[d].min(b[d]).min(c[d]), a[d].max(b[d]).max(c[d])];
    let span = |[low, high]: [f64; 2], limit: usize| {
        low.ceil() as usize..((high + 1.0) as usize).min(limit)
    };
    let (heights, fractions) = ([a[2], b[2], c[2]], corners.map(|corner| corner.fraction));
    let normals = [0, 1, 2].map(|d| corners.map(|corner| corner.normal[d]));
    for y in span(extent(1), samples.nrows()) {
        let starts = edges.map(|[p, q]| area(p, q, [0.0, y as f64]) * share);
        let inside = starts.iter().zip(slopes).fold(extent(0), |[low, high], (start, slope)| {
            let end = -(start + 1e-9) / slope;
            if slope.is_sign_positive() { [low.max(end), high] } else { [low, high.min(end)] }
        });
        for x in span(inside, samples.ncols()) {
            let weights = [0, 1, 2].map(|k| starts[k] + slopes[k] * x as f64);
            let height = dot(weights, heights) as f32;
            if samples[[y, x]].is_some_and(|front| front.height >= height) {
                continue;
            }
            // Beside a missing value, the nearest vertex decides, as a cell of a heat map would.
            let nearest =
                (0..3).fold(0, |best, k| if weights[k] > weights[best] { k } else { best });
            let blended = dot(weights, fractions);
            let fraction = if blended.is_nan() { fractions[nearest] } else { blended };
            let normal = unit(normals.map(|along| dot(weights, along)));
            let brightness = AMBIENT + (1.0 - AMBIENT) * dot(normal, LIGHT).abs();
            samples[[y, x]] =
                Some(Sample { height, fraction: fraction as f32, brightness: brightness as f32 });
        }
    }
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The vector at unit length, or zero if it has no direction.
fn unit(vector: [f64; 3]) -> [f64; 3] {
    let length = dot(vector, vector).sqrt();
    if length.is_normal() { vector.map(|component| component * length.recip()) } else { [0.0; 3] }
}
