//! Evaluating a layer at points and along polylines. Only inner products leave this file.

use std::sync::atomic::AtomicBool;

use ndarray::Array2;
use pullback_cpu::{Jets, Program, Workspace, apart, with_lanes};
use pullback_graph::{Streams, pair_count, pair_index};

use super::chart::Chart;
use super::crease::{Unfolding, unfoldings};
use crate::point::{Doubles, dot};
use crate::{Error, Result};

/// One thread's means of evaluating a layer.
pub(super) struct Probe<'a> {
    workspace: Workspace<'a>,
    streams: Streams,
    block: usize,
    wrapping: Chart<'a>,
}

/// What the segments of a polyline become in the layer.
pub(super) struct Chords {
    streams: Streams,
    table: Vec<f64>,
    unfoldings: Vec<Option<Box<Unfolding>>>,
}

/// The chord d = z(x₁) − z(x₀) of one segment. An `end` is 0 or 1.
#[derive(Clone, Copy)]
pub(super) struct Chord<'a> {
    streams: Streams,
    row: &'a [f64],
}

/// The numbers of a chord that belong to one of its ends.
fn per_end(streams: Streams) -> usize {
    streams.count() - 1 + pair_count(streams.coordinates)
}

fn per_chord(streams: Streams) -> usize {
    1 + 2 * per_end(streams) + streams.coordinates.pow(2)
}

impl Chords {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Chord<'_>> {
        self.table.chunks(per_chord(self.streams)).map(|row| Chord { streams: self.streams, row })
    }

    pub fn get(&self, segment: usize) -> Chord<'_> {
        let width = per_chord(self.streams);
        Chord { streams: self.streams, row: &self.table[segment * width..][..width] }
    }

    /// Unfolds the creases that the segments between some nodes cross.
    pub fn unfold(&mut self, nodes: &[f64]) {
        let (streams, per_end) = (self.streams, per_end(self.streams));
        self.unfoldings = unfoldings(self, nodes, streams.coordinates);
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
pub(super) fn squared_norm(v: &[f64], metric: impl Fn(usize, usize) -> f64) -> f64 {
    let mut sum = 0.0;
    for j in 0..v.len() {
        sum += v[j] * v[j] * metric(j, j);
        (0..j).for_each(|i| sum += 2.0 * v[i] * v[j] * metric(i, j));
    }
    sum.abs()
}

impl<'a> Probe<'a> {
    pub fn new(
        program: &'a Program,
        streams: Streams,
        wrapping: Chart<'a>,
        stop: &'a AtomicBool,
    ) -> Result<Self> {
        let workspace = program.workspace()?.stopping_on(stop);
        Ok(Self { workspace, streams, block: program.block(), wrapping })
    }

    fn jets(&mut self, points: &[f64]) -> Result<Jets<'_>> {
        self.workspace.start(&self.wrapping.wrapped(points));
        Ok(self.workspace.next_tap().ok_or(Error::Interrupted)?.1)
    }

    /// The inner products of the derivative streams at each point, packed by [`pair_index`]. The
    /// first of them are the metric.
    pub fn products(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        with_lanes!(f64, zero => self.products_in_lanes(zero, points))
    }

    #[inline(always)]
    fn products_in_lanes<V: Doubles>(&mut self, zero: V, points: &[f64]) -> Result<Vec<f64>> {
        let (streams, k) = (self.streams, self.streams.coordinates);
        let (mut products, mut table) = (vec![zero; pair_count(streams.count() - 1)], Vec::new());
        for block in points.chunks(self.block * k) {
            let (jets, count) = (self.jets(block)?, block.len() / k);
            for first in (0..count).step_by(V::LEN) {
                jets.group(zero, first).inner_products(streams, &mut products);
                append_rows(&mut table, &products, count - first);
            }
        }
        Ok(table)
    }

    /// The chords between consecutive nodes.
    pub fn chords(&mut self, nodes: &[f64]) -> Result<Chords> {
        let table = with_lanes!(f64, zero => self.chords_in_lanes(zero, nodes))?;
        Ok(Chords { streams: self.streams, table, unfoldings: Vec::new() })
    }

    #[inline(always)]
    fn chords_in_lanes<V: Doubles>(&mut self, zero: V, nodes: &[f64]) -> Result<Vec<f64>> {
        let (streams, k, block) = (self.streams, self.streams.coordinates, self.block);
        let count = nodes.len() / k;
        let mut table = Vec::with_capacity(count * per_chord(streams));
        let mut ends = Ends { derivatives: [Vec::new(), Vec::new()], chord: Vec::new() };
        let (mut values, mut previous, mut row) = (Vec::new(), Vec::new(), Vec::new());
        if block == 1 {
            // The lanes hold units, and each node is kept until the next has been evaluated.
            for node in nodes.chunks(k) {
                let jets = self.jets(node)?;
                std::mem::swap(&mut values, &mut previous);
                copy_values(&jets, 1, V::LEN, &mut values);
                ends.derivatives.swap(0, 1);
                jets.group(zero, 0).copy_derivatives(&mut ends.derivatives[1]);
                if !previous.is_empty() {
                    ends.subtract(zero, &previous, &values, V::LEN, jets.units().div_ceil(V::LEN));
                    apart!(zero => ends.multiply(zero, k, &mut row));
                    table.extend(row.iter().map(|sum| sum.sum()));
                }
            }
            return Ok(table);
        }
        // The lanes hold points. Blocks overlap by a node, and a segment ends one lane further on.
        for start in (0..count - 1).step_by(block - 1) {
            let segments = (count - 1 - start).min(block - 1);
            let jets = self.jets(&nodes[start * k..][..(segments + 1) * k])?;
            copy_values(&jets, block, V::LEN, &mut values);
            for first in (0..segments).step_by(V::LEN) {
                for end in 0..2 {
                    jets.group(zero, first + end).copy_derivatives(&mut ends.derivatives[end]);
                }
                ends.subtract(zero, &values[first..], &values[first + 1..], block, jets.units());
                apart!(zero => ends.multiply(zero, k, &mut row));
                append_rows(&mut table, &row, segments - first);
            }
        }
        Ok(table)
    }
}

/// A vector of segments: the derivative streams at both ends, and the chord between them.
struct Ends<V> {
    derivatives: [Vec<V>; 2],
    chord: Vec<V>,
}

impl<V: Doubles> Ends<V> {
    #[inline(always)]
    fn subtract(&mut self, zero: V, from: &[f64], to: &[f64], step: usize, len: usize) {
        self.chord.clear();
        for at in (0..len).map(|n| n * step) {
            self.chord.push(zero.load(&to[at..][..V::LEN]) - zero.load(&from[at..][..V::LEN]));
        }
    }

    /// The inner products, in the order that [`Chord`] reads.
    #[inline(always)]
    fn multiply(&self, zero: V, k: usize, row: &mut Vec<V>) {
        let len = self.chord.len();
        let tangent = |end: usize, i: usize| &self.derivatives[end][i * len..][..len];
        row.clear();
        row.push(dot(zero, &self.chord, &self.chord));
        for end in 0..2 {
            for stream in self.derivatives[end].chunks(len) {
                row.push(dot(zero, stream, &self.chord));
            }
            for j in 0..k {
                for i in 0..=j {
                    row.push(dot(zero, tangent(end, i), tangent(end, j)));
                }
            }
        }
        for n in 0..k * k {
            row.push(dot(zero, tangent(0, n / k), tangent(1, n % k)));
        }
    }
}

/// A block's values, unit after unit, followed by zeros.
fn copy_values(jets: &Jets, block: usize, padding: usize, values: &mut Vec<f64>) {
    values.resize(jets.units() * block + padding, 0.0);
    for (unit, row) in values.chunks_mut(block).take(jets.units()).enumerate() {
        row.iter_mut().enumerate().for_each(|(point, value)| *value = jets.get(0, unit, point));
    }
}

/// Appends a row for each of the first lanes.
#[inline(always)]
fn append_rows<V: Doubles>(table: &mut Vec<f64>, columns: &[V], rows: usize) {
    for lane in 0..rows.min(V::LEN) {
        table.extend(columns.iter().map(|column| column.lanes()[lane]));
    }
}
