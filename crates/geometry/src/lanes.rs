//! Sums over jets, in the lanes that they lie in.

use pullback_cpu::{Jets, with_lanes};
use pullback_graph::{Streams, pair_count};

pub use crate::point::{Doubles, dot};

/// Appends the inner products of the derivative streams at each of the first points of a block,
/// packed by `pair_index`. The first of them are the metric.
pub fn append_products(table: &mut Vec<f64>, jets: &Jets, streams: Streams, points: usize) {
    with_lanes!(f64, zero => products_in_lanes(zero, table, jets, streams, points))
}

#[inline(always)]
fn products_in_lanes<V: Doubles>(
    zero: V,
    table: &mut Vec<f64>,
    jets: &Jets,
    streams: Streams,
    points: usize,
) {
    let mut products = vec![zero; pair_count(streams.count() - 1)];
    for first in (0..points).step_by(V::LEN) {
        jets.group(zero, first).inner_products(streams, &mut products);
        append_rows(table, &products, points - first);
    }
}

/// Appends a row for each of the first lanes.
#[inline(always)]
pub fn append_rows<V: Doubles>(table: &mut Vec<f64>, columns: &[V], rows: usize) {
    for lane in 0..rows.min(V::LEN) {
        table.extend(columns.iter().map(|column| column.lanes()[lane]));
    }
}
