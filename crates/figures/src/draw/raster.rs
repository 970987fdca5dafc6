//! Marks that are embedded as PNG images: heat maps, gradients and dense scatters.

use std::ops::Range;

use ndarray::ArrayView2;
use resvg::tiny_skia::{FillRule, Paint, PathBuilder, Pixmap, Transform};

use super::canvas::{Point, Rect};
use crate::render::png::{self, Pixels};
use crate::{Color, ColorMap, ColorScale, Error, Result};

/// The palette's index of the missing colour. The levels below it are odd in number, so that the
/// middle of a scale has a level of its own and noise about zero stays one colour.
const MISSING: u8 = 255;
const TOP_LEVEL: f64 = 254.0;

fn indexed(levels: &[u8], size: [usize; 2], map: ColorMap) -> Result<Vec<u8>> {
    let colors = (0..MISSING).map(|level| map.at(f64::from(level) / TOP_LEVEL));
    let palette = colors.chain([Color::MISSING]).flat_map(|color| color.rgb).collect();
    png::encode(levels, size, Pixels::Indexed(palette), None)
}

/// A colour map from bottom to top.
pub(super) fn gradient(map: ColorMap) -> Result<Vec<u8>> {
    let levels: Vec<u8> = (0..MISSING).rev().collect();
    indexed(&levels, [1, levels.len()], map)
}

/// The image of cells indexed by (column, row), at most `limit` pixels wide and high.
///
/// Cells larger than a pixel are repeated, so they stay sharp in viewers that smooth every image.
/// Smaller ones are averaged, and a pixel is grey if half of its cells or more are missing.
pub(super) fn heatmap(
    cells: ArrayView2<f64>,
    colors: &ColorScale,
    limit: [usize; 2],
) -> Result<Vec<u8>> {
    let (columns, rows) = (bins(cells.nrows(), limit[0]), bins(cells.ncols(), limit[1]));
    let fraction = colors.scale.fraction(colors.range);
    let level = |column: &Range<usize>, row: &Range<usize>| {
        let (mut sum, mut present) = (0.0, 0);
        for i in column.clone() {
            for at in row.clone().map(|j| fraction(cells[[i, j]])).filter(|at| !at.is_nan()) {
                sum += at.clamp(0.0, 1.0);
                present += 1;
            }
        }
        match 2 * present > column.len() * row.len() {
            true => (sum / present as f64 * TOP_LEVEL).round() as u8,
            false => MISSING,
        }
    };
    let width = columns.len();
    let mut levels = vec![0; width * rows.len()];
    for (x, column) in columns.iter().enumerate() {
        for (y, row) in rows.iter().enumerate() {
            let pixel = y * width + x;
            levels[pixel] = match () {
                () if x > 0 && columns[x - 1] == *column => levels[pixel - 1],
                () if y > 0 && rows[y - 1] == *row => levels[pixel - width],
                () => level(column, row),
            };
        }
    }
    indexed(&levels, [width, rows.len()], colors.map)
}

/// The same for cells that are hatched or clear.
pub(super) fn hatching(cells: ArrayView2<bool>, limit: [usize; 2]) -> Result<Vec<u8>> {
    let (columns, rows) = (bins(cells.nrows(), limit[0]), bins(cells.ncols(), limit[1]));
    let period = (columns.len() / 28).max(4);
    let pixel = |(y, x): (usize, usize)| {
        let is_line = 5 * ((x + y) % period) < period;
        let [red, green, blue] = if is_line { Color::MISSING } else { Color::DOUBTFUL }.rgb;
        [red, green, blue, 255 * u8::from(cells[[columns[x].start, rows[y].start]])]
    };
    let pixels = ndarray::indices((rows.len(), columns.len())).into_iter().flat_map(pixel);
    png::encode(&Vec::from_iter(pixels), [columns.len(), rows.len()], Pixels::Rgba, None)
}

/// The same for cells that have their colours.
pub(super) fn picture(cells: ArrayView2<Color>, limit: [usize; 2]) -> Result<Vec<u8>> {
    let (columns, rows) = (bins(cells.nrows(), limit[0]), bins(cells.ncols(), limit[1]));
    let level = |(y, x, channel): (usize, usize, usize)| {
        let under = columns[x].clone().flat_map(|i| rows[y].clone().map(move |j| [i, j]));
        let sum: usize = under.map(|at| usize::from(cells[at].rgb[channel])).sum();
        (sum / (columns[x].len() * rows[y].len())) as u8
    };
    let levels = ndarray::indices((rows.len(), columns.len(), 3)).into_iter().map(level);
    png::encode(&Vec::from_iter(levels), [columns.len(), rows.len()], Pixels::Rgb, None)
}

/// The cells under each pixel along one side.
fn bins(cells: usize, limit: usize) -> Vec<Range<usize>> {
    let pixels = if cells > limit { limit } else { limit / cells * cells };
    let start = |pixel: usize| pixel * cells / pixels;
    (0..pixels).map(|pixel| start(pixel)..start(pixel + 1).max(start(pixel) + 1)).collect()
}

/// The image of dots over a rectangle of the page.
pub(super) fn dots(
    dots: impl Iterator<Item = (Point, Color)>,
    radius: f64,
    rect: Rect,
    size: [usize; 2],
) -> Result<Vec<u8>> {
    let mut pixmap = Pixmap::new(size[0] as u32, size[1] as u32)
        .ok_or_else(|| Error::render("a panel has no area"))?;
    let zoom = [size[0] as f64 / rect.width(), size[1] as f64 / rect.height()].map(|z| z as f32);
    if let Some(circle) = PathBuilder::from_circle(0.0, 0.0, radius as f32) {
        let mut paint = Paint::default();
        for ([x, y], Color { rgb: [red, green, blue], alpha }) in dots {
            paint.set_color_rgba8(red, green, blue, alpha);
            let place = Transform::from_scale(zoom[0], zoom[1])
                .pre_translate((x - rect.left) as f32, (y - rect.top) as f32);
            pixmap.fill_path(&circle, &paint, FillRule::Winding, place, None);
        }
    }
    png::encode(&pixmap.take_demultiplied(), size, Pixels::Rgba, None)
}
