//! Marks that are embedded as images: heat maps, gradients and pictures.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::image::{Image, Pixels};
use crate::{Color, ColorMap, ColorScale};

/// The palette's index of the missing colour. The levels below it are odd in number, so that the
/// middle of a scale has a level of its own and noise about zero stays one colour.
const MISSING: u8 = 255;
const TOP_LEVEL: f64 = 254.0;

fn indexed(levels: Vec<u8>, size: [usize; 2], map: ColorMap) -> Image {
    let colors = (0..MISSING).map(|level| map.at(f64::from(level) / TOP_LEVEL));
    let palette = colors.chain([Color::MISSING]).map(|color| color.rgb).collect();
    Image { bytes: levels, size, pixels: Pixels::Indexed(palette) }
}

/// A colour map from bottom to top.
pub(super) fn gradient(map: ColorMap) -> Image {
    indexed((0..MISSING).rev().collect(), [1, MISSING.into()], map)
}

/// The image of cells indexed by (column, row), at most `limit` pixels wide and high.
///
/// Cells larger than a pixel are repeated, so they stay sharp in viewers that smooth every image.
/// Smaller ones are averaged, and a pixel is grey if half of its cells or more are missing.
pub(super) fn heatmap(cells: ArrayView2<f64>, colors: &ColorScale, limit: [usize; 2]) -> Image {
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
    indexed(levels, [width, rows.len()], colors.map)
}

/// The same for cells that are hatched or clear.
pub(super) fn hatching(cells: ArrayView2<bool>, limit: [usize; 2]) -> Image {
    let (columns, rows) = (bins(cells.nrows(), limit[0]), bins(cells.ncols(), limit[1]));
    let period = (columns.len() / 28).max(4);
    let pixel = |(y, x): (usize, usize)| {
        let is_line = 5 * ((x + y) % period) < period;
        let [red, green, blue] = if is_line { Color::MISSING } else { Color::DOUBTFUL }.rgb;
        [red, green, blue, 255 * u8::from(cells[[columns[x].start, rows[y].start]])]
    };
    let pixels = ndarray::indices((rows.len(), columns.len())).into_iter().flat_map(pixel);
    Image { bytes: pixels.collect(), size: [columns.len(), rows.len()], pixels: Pixels::Rgba }
}

/// The same for cells that have their colours.
pub(super) fn picture(cells: ArrayView2<Color>, limit: [usize; 2]) -> Image {
    let (columns, rows) = (bins(cells.nrows(), limit[0]), bins(cells.ncols(), limit[1]));
    let level = |(y, x, channel): (usize, usize, usize)| {
        let under = columns[x].clone().flat_map(|i| rows[y].clone().map(move |j| [i, j]));
        let sum: usize = under.map(|at| usize::from(cells[at].rgb[channel])).sum();
        (sum / (columns[x].len() * rows[y].len())) as u8
    };
    let levels = ndarray::indices((rows.len(), columns.len(), 3)).into_iter().map(level);
    Image { bytes: levels.collect(), size: [columns.len(), rows.len()], pixels: Pixels::Rgb }
}

/// The cells under each pixel along one side.
fn bins(cells: usize, limit: usize) -> Vec<Range<usize>> {
    let pixels = if cells > limit { limit } else { limit / cells * cells };
    let start = |pixel: usize| pixel * cells / pixels;
    (0..pixels).map(|pixel| start(pixel)..start(pixel + 1).max(start(pixel) + 1)).collect()
}
