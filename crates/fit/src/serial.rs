//! How far the noise is correlated along the rows.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::split::{SHARES, Strands};
use crate::trials::Design;

/// The units' residuals are added into this many series, with scrambled signs.
const MIXTURES: usize = 32;
/// Those, then the sum over the units, then the part along the fitted responses, which is the gain.
pub(crate) const SERIES: usize = MIXTURES + 2;
/// A correlation is found at this many standard errors, and followed outwards down to the second.
const FOUND: f64 = 3.5;
const FOLLOWED: f64 = 1.5;
/// A block is this many times the longest run whose noise is correlated with the next run's.
const MARGIN: usize = 4;

/// Condenses each row's residuals into a few series, with a weight for each unit.
pub(crate) fn condense(
    residuals: &Array2<f64>,
    fitted: &Array2<f64>,
    weights: &Array1<f64>,
) -> Array2<f64> {
    let mut series = Array2::zeros((residuals.nrows(), SERIES));
    for (row, mut out) in series.outer_iter_mut().enumerate() {
        let (mut total, mut gain) = (0.0, 0.0);
        let units = residuals.row(row).into_iter().zip(fitted.row(row)).zip(weights);
        for (unit, ((residual, fitted), weight)) in units.enumerate() {
            let sign =
                [1.0, -1.0][((unit as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 63) as usize];
            out[unit % MIXTURES] += sign * weight * residual;
            (total, gain) = (total + weight * residual, gain + weight * weight * residual * fitted);
        }
        (out[MIXTURES], out[MIXTURES + 1]) = (total, gain);
    }
    series
}

/// The most blocks that the strands can be cut into, given the series at every row.
pub(crate) fn independent_blocks(
    design: &Design,
    strands: &Strands,
    series: &Array2<f64>,
) -> usize {
    let mut sums = Array2::zeros((strands.count, SERIES));
    for (&row, &strand) in design.rows.iter().zip(&strands.of_row) {
        sums.row_mut(strand).scaled_add(1.0, &series.row(row));
    }
    let kinds = [0..MIXTURES, MIXTURES..MIXTURES + 1, MIXTURES + 1..SERIES];
    let longest = kinds.into_iter().filter_map(|kind| reach(sums.slice(s![.., kind]))).max();
    // Every share gets the same number of blocks.
    let rounds = |reach: usize| (strands.count / (MARGIN * reach * 2 * SHARES)).max(1);
    longest.map_or(strands.count, |reach| strands.count.min(2 * SHARES * rounds(reach)))
}

/// The longest runs, of 1, 2, 4, … rows, whose sums are correlated with those of the next run.
fn reach(series: ArrayView2<f64>) -> Option<usize> {
    let (mut sums, mut scores) = (series.to_owned(), Vec::new());
    while sums.nrows() >= SHARES {
        sums -= &sums.mean_axis(Axis(0))?;
        let products = (&sums.slice(s![..-1, ..]) * &sums.slice(s![1.., ..])).sum_axis(Axis(1));
        // The products give their own standard error, which holds for heavy tails too.
        scores.push(products.sum() / products.dot(&products).sqrt());
        sums = &sums.slice(s![..-1;2, ..]) + &sums.slice(s![1..;2, ..]);
    }
    let found = scores.iter().rposition(|&score| score > FOUND)?;
    Some(1 << (found + scores[found + 1..].iter().take_while(|&&score| score > FOLLOWED).count()))
}
