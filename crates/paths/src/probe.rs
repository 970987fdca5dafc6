//! Evaluating a layer at points and along polylines. Only inner products leave this file.

use std::sync::atomic::AtomicBool;

use pullback_cpu::{Jets, Program, Workspace, apart, with_lanes};
use pullback_geometry::lanes::{Doubles, append_products, append_rows, dot};
use pullback_geometry::{Error, Result};
use pullback_graph::Streams;

use crate::chart::Chart;
use crate::chord::{Chords, per_chord};

/// One thread's means of evaluating a layer.
pub(crate) struct Probe<'a> {
    workspace: Workspace<'a>,
    streams: Streams,
    block: usize,
    wrapping: Chart<'a>,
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

    /// The inner products of the derivative streams at each point, packed by `pair_index`. The
    /// first of them are the metric.
    pub fn products(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        let (streams, mut table) = (self.streams, Vec::new());
        for block in points.chunks(self.block * streams.coordinates) {
            append_products(
                &mut table,
                &self.jets(block)?,
                streams,
                block.len() / streams.coordinates,
            );
        }
        Ok(table)
    }

    /// The chords between consecutive nodes.
    pub fn chords(&mut self, nodes: &[f64]) -> Result<Chords> {
        let table = with_lanes!(f64, zero => self.chords_in_lanes(zero, nodes))?;
        Ok(Chords::new(self.streams, table))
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
