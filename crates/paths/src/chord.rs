//! The inner products that describe the segments of a polyline in a layer.

use ndarray::Array2;
use pullback_graph::{Streams, pair_count, pair_index};

use crate::chart::Vector;

/// What the segments of a polyline become in the layer.
pub(crate) struct Chords {
    streams: Streams,
    table: Vec<f64>,
    unfoldings: Vec<Option<Box<Unfolding>>>,
}

/// The chord d = z(x₁) − z(x₀) of one segment. An `end` is 0 or 1.
#[derive(Clone, Copy)]
pub(crate) struct Chord<'a> {
    streams: Streams,
    row: &'a [f64],
}

/// What unfolding adds to the numbers of a [`Chord`].
pub(crate) struct Unfolding {
    pub squared_length: f64,
    pub slopes: [Vector; 2],
    /// To ∂ᵢz at end 0 times ∂ⱼz at end 1, it adds entry i of the first times entry j of the second.
    pub tangents: [Vector; 2],
}

/// The numbers of a chord that belong to one of its ends.
fn per_end(streams: Streams) -> usize {
    streams.count() - 1 + pair_count(streams.coordinates)
}

pub(crate) fn per_chord(streams: Streams) -> usize {
    1 + 2 * per_end(streams) + streams.coordinates.pow(2)
}

impl Chords {
    /// From a row of [`per_chord`] numbers for each segment.
    pub fn new(streams: Streams, table: Vec<f64>) -> Self {
        Self { streams, table, unfoldings: Vec::new() }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Chord<'_>> {
        self.table.chunks(per_chord(self.streams)).map(|row| Chord { streams: self.streams, row })
    }

    pub fn get(&self, segment: usize) -> Chord<'_> {
        let width = per_chord(self.streams);
        Chord { streams: self.streams, row: &self.table[segment * width..][..width] }
    }

    /// Adds to each segment what unfolding its crease does.
    pub fn unfold(&mut self, unfoldings: Vec<Option<Box<Unfolding>>>) {
        let (streams, per_end) = (self.streams, per_end(self.streams));
        self.unfoldings = unfoldings;
        for (row, change) in self.table.chunks_mut(per_chord(streams)).zip(&self.unfoldings) {
            let Some(change) = change else { continue };
            row[0] += change.squared_length;
            for (end, i) in (0..2 * streams.coordinates).map(|n| (n % 2, n / 2)) {
                row[end * per_end + streams.first(i)] += change.slopes[end][i];
            }
        }
    }

    /// How a segment has been unfolded, if it has.
    pub fn unfolding(&self, segment: usize) -> Option<&Unfolding> {
        self.unfoldings.get(segment)?.as_deref()
    }

    pub fn lengths(&self) -> Vec<f64> {
        self.iter().map(|chord| chord.squared_length().sqrt()).collect()
    }
}

impl Chord<'_> {
    /// d·d
    pub fn squared_length(self) -> f64 {
        self.row[0]
    }

    /// ∂ᵢz·d
    pub fn slope(self, end: usize, i: usize) -> f64 {
        self.row[end * per_end(self.streams) + self.streams.first(i)]
    }

    /// ∂ᵢⱼz·d
    pub fn bend(self, end: usize, i: usize, j: usize) -> f64 {
        self.row[end * per_end(self.streams) + self.streams.second(i, j)]
    }

    /// ∂ᵢz at one end times ∂ⱼz at the same end, which is the metric, or at the other.
    pub fn tangents(self, ends: [usize; 2], i: usize, j: usize) -> f64 {
        let (k, per_end) = (self.streams.coordinates, per_end(self.streams));
        match ends {
            [0, 1] => self.row[1 + 2 * per_end + i * k + j],
            [1, 0] => self.row[1 + 2 * per_end + j * k + i],
            [end, _] => self.row[end * per_end + self.streams.count() + pair_index(i, j)],
        }
    }

    pub fn tangent_matrix(self, ends: [usize; 2]) -> Array2<f64> {
        let k = self.streams.coordinates;
        Array2::from_shape_fn((k, k), |(i, j)| self.tangents(ends, i, j))
    }
}

/// vᵀgv, for a metric given entry by entry.
pub(crate) fn squared_norm(v: &[f64], metric: impl Fn(usize, usize) -> f64) -> f64 {
    let mut sum = 0.0;
    for j in 0..v.len() {
        sum += v[j] * v[j] * metric(j, j);
        (0..j).for_each(|i| sum += 2.0 * v[i] * v[j] * metric(i, j));
    }
    sum.abs()
}
