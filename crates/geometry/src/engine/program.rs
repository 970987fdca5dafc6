//! The jet graph of a measurement, loaded on a device, and what is read of it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pullback_graph::{Graph, NodeId, Pole, Precision, Streams, Tensor};

use super::check::{Controls, summary_width};
use super::sketch::{self, SUMS};
use crate::{Device, Pipeline, Read, Result, Runner, ensure};

/// The most numbers that come back for one task, and the most points in it.
const MOST_NUMBERS: usize = 1 << 21;
const MOST_POINTS: usize = 1 << 15;

pub(crate) struct DeviceProgram {
    pub device: Arc<dyn Device>,
    pub streams: Streams,
    /// The points that are handed over together.
    pub block: usize,
    pub(super) layers: Vec<LayerReads>,
    /// The node whose extent each lookout watches.
    pub(super) witnesses: Vec<NodeId>,
    /// The layers and then the lookouts, as indices, in the order in which they are computed.
    pub(super) order: Vec<usize>,
    controls: Controls,
    runner: Box<dyn Runner>,
}

pub(super) struct LayerReads {
    /// Its node for each stream.
    pub jet: Vec<NodeId>,
    /// The inner products of its derivatives, and then the sketches of its value and its slopes.
    pub summary: Vec<Read>,
    pub units: usize,
    pub precision: Precision,
    pub noise: f64,
}

/// What a run has given: a column of `points` numbers for each number that was read.
#[derive(Default)]
pub(super) struct Table {
    numbers: Vec<f64>,
    points: usize,
}

impl Table {
    #[inline(always)]
    pub fn column(&self, column: usize) -> &[f64] {
        &self.numbers[column * self.points..][..self.points]
    }
}

impl DeviceProgram {
    /// Each lookout watches a node, or its distance from a pole.
    pub fn new(
        device: Arc<dyn Device>,
        pipeline: &Pipeline,
        lookouts: &[(NodeId, Option<Pole>)],
        controls: Controls,
        operations_per_point: f64,
    ) -> Result<Self> {
        let (streams, count) = (controls.streams, pipeline.taps.len());
        let taps =
            [pipeline.taps.clone(), lookouts.iter().map(|lookout| lookout.0).collect()].concat();
        let (graph, taps) = pipeline.graph.tidied(&taps)?;
        let (noise, sizes) = (graph.rounding_noise(), graph.jitter_sizes());
        let mut rounded = graph.varying_ancestors(&taps);
        rounded.retain(|id| *id != Graph::INPUT && sizes[id.index()] > 0.0);
        let (mut derived, jets) = graph.jet(&[&taps[..], &rounded].concat(), streams)?;

        // A stream that passes through a node unchanged is not rounded there.
        let mut jitter = Vec::new();
        for (id, jet) in rounded.iter().zip(&jets[taps.len()..]) {
            jitter.extend(jet.iter().flatten().map(|&stream| (stream, sizes[id.index()])));
        }
        jitter.sort_by_key(|&(stream, _)| stream);
        jitter.dedup_by_key(|&mut (stream, _)| stream);

        let mut layers = Vec::new();
        for (&tap, jet) in taps[..count].iter().zip(&jets) {
            let jet = jet.iter().map(|&stream| derived.or_zeros(stream, graph.shape(tap)));
            let jet = jet.collect::<pullback_graph::Result<Vec<_>>>()?;
            let (units, mut summary) = (graph[tap].size(), vec![Read::Products(jet[1..].to_vec())]);
            let weights = derived.constant(Tensor::new(&[units, SUMS], sketch::matrix(units))?)?;
            for &stream in &jet[..=streams.coordinates] {
                let row = derived.reshape(stream, &[1, units])?;
                summary.push(Read::Values(derived.matmul(row, weights)?));
            }
            let (precision, noise) = (graph[tap].precision, noise[tap.index()]);
            layers.push(LayerReads { jet, summary, units, precision, noise });
        }
        let mut witnesses = Vec::new();
        for ((_, pole), jet) in lookouts.iter().zip(&jets[count..]) {
            let value = derived.or_zeros(jet[0], &[])?;
            witnesses.push(derived.formula(value, |x| pole.map_or(x, |pole| pole.distance(x)))?);
        }
        let mut order = Vec::from_iter(0..taps.len());
        order.sort_by_key(|&tap| taps[tap]);

        let fitting = MOST_NUMBERS / (count * summary_width(streams) + 2 * lookouts.len());
        let wanted = (device.task_operations() / operations_per_point) as usize;
        let block = 1 << wanted.min(fitting).clamp(1, MOST_POINTS).ilog2();
        let runner = device.load(derived, jitter)?;
        Ok(Self { device, streams, block, layers, witnesses, order, controls, runner })
    }

    /// The summaries of all layers, and then some more reads of so many numbers. A run that
    /// `checks` takes the control points along, and fails unless they come out as on the CPU.
    pub(super) fn summarise(
        &self,
        inputs: &[f64],
        (more, width): (Vec<Read>, usize),
        seed: Option<u64>,
        checks: bool,
        stop: &AtomicBool,
    ) -> Result<Table> {
        let summaries = self.layers.iter().flat_map(|layer| layer.summary.iter().cloned());
        let reads = Vec::from_iter(summaries.chain(more));
        let width = width + self.layers.len() * summary_width(self.streams);
        if !checks {
            return self.read(inputs, (&reads, width), seed, stop);
        }
        let table =
            self.read(&[inputs, &self.controls.points].concat(), (&reads, width), seed, stop)?;
        let first = inputs.len() / self.streams.coordinates;
        self.controls
            .check(self.device.name(), |column, point| table.column(column)[first + point])?;
        Ok(table)
    }

    pub(super) fn read(
        &self,
        inputs: &[f64],
        (reads, width): (&[Read], usize),
        seed: Option<u64>,
        stop: &AtomicBool,
    ) -> Result<Table> {
        let (points, name) = (inputs.len() / self.streams.coordinates, self.device.name());
        let numbers = self.runner.run(inputs, reads, seed, stop)?;
        ensure!(
            numbers.len() == points * width,
            "the device {name} did not return the numbers that were asked for",
            "measure on the CPU"
        );
        Ok(Table { numbers, points })
    }

    /// The most memory that a block's numbers take when they come back, with their copy.
    pub fn host_bytes(&self) -> usize {
        2 * size_of::<f64>() * self.block * self.layers.len() * summary_width(self.streams)
    }

    /// The numbers in all layers' jets at one point.
    pub(super) fn raw_width(&self) -> usize {
        self.layers.iter().map(|layer| layer.units * self.streams.count()).sum()
    }

    /// The points of which those can come back together.
    pub fn raw_block(&self) -> usize {
        (8 * MOST_NUMBERS / self.raw_width().max(1)).clamp(1, self.block)
    }
}
