//! One thread's block of points on a device, handed over one tap at a time as the kernels' are.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pullback_cpu::{HeldJets, Jets, Lanes};
use pullback_graph::{Precision, Streams, pair_count, pair_index};

use super::check::summary_width;
use super::program::{DeviceProgram, LayerReads, Table};
use super::sketch::SUMS;
use crate::{Read, Result};

/// The lanes of the widest vector of doubles.
pub(crate) const LANES: usize = 8;

pub(crate) struct DeviceWorkspace<'a> {
    program: &'a DeviceProgram,
    stop: &'a AtomicBool,
    /// Whether some thread has taken the control points along in this job.
    is_checked: &'a AtomicBool,
    table: Table,
    points: usize,
    /// For each tap, its first column if it was read.
    columns: Vec<Option<usize>>,
    /// For each layer, the stand-ins for its streams if any were asked for.
    factors: Vec<Option<HeldJets>>,
    /// The first of each [`LANES`] points that have them, in order.
    factored: Vec<usize>,
    next: usize,
}

/// What has come back of one tap.
#[derive(Clone, Copy)]
pub(crate) struct Reduced<'a> {
    table: &'a Table,
    column: usize,
    points: usize,
    streams: Streams,
    factors: Option<(Jets<'a>, &'a [usize])>,
    pub units: usize,
    pub precision: Precision,
    pub noise: f64,
}

impl<'a> DeviceWorkspace<'a> {
    pub fn new(
        program: &'a DeviceProgram,
        stop: &'a AtomicBool,
        is_checked: &'a AtomicBool,
    ) -> Self {
        let (table, columns, factors, factored) = Default::default();
        Self { program, stop, is_checked, table, points: 0, columns, factors, factored, next: 0 }
    }

    /// Runs a block, reading every layer and the lookouts that are watched.
    pub fn start(
        &mut self,
        inputs: &[f64],
        seed: Option<u64>,
        watches: &dyn Fn(usize) -> bool,
    ) -> Result<()> {
        let DeviceProgram { layers, witnesses, streams, .. } = self.program;
        let (width, mut extents) = (summary_width(*streams), Vec::new());
        self.columns = (0..layers.len()).map(|layer| Some(layer * width)).collect();
        for (n, &witness) in witnesses.iter().enumerate() {
            self.columns.push(watches(n).then_some(layers.len() * width + 2 * extents.len()));
            extents.extend(watches(n).then_some(Read::Extent(witness)));
        }
        let (checks, width) =
            (seed.is_none() && !self.is_checked.swap(true, Relaxed), 2 * extents.len());
        self.table = self.program.summarise(inputs, (extents, width), seed, checks, self.stop)?;
        self.factors = layers.iter().map(|_| None).collect();
        (self.points, self.next) = (inputs.len() / streams.coordinates, 0);
        Ok(())
    }

    /// Runs some points of the block again, for what stands in for their streams. `wanted` has the
    /// points for each layer.
    pub fn fetch_streams(
        &mut self,
        inputs: &[f64],
        seed: Option<u64>,
        wanted: &[Vec<usize>],
    ) -> Result<()> {
        let DeviceProgram { layers, streams, .. } = self.program;
        let (k, count) = (streams.coordinates, streams.count() - 1);
        self.factored = wanted.iter().flatten().map(|point| point - point % LANES).collect();
        self.factored.sort();
        self.factored.dedup();
        if self.factored.is_empty() {
            return Ok(());
        }
        let runs = self
            .factored
            .iter()
            .map(|&first| &inputs[first * k..inputs.len().min((first + LANES) * k)]);
        let inputs = runs.collect::<Vec<_>>().concat();
        let wanted = Vec::from_iter((0..layers.len()).filter(|&layer| !wanted[layer].is_empty()));
        let reads = Vec::from_iter(
            wanted.iter().map(|&layer| Read::Factor(layers[layer].jet[1..].to_vec())),
        );
        let table = self.program.read(
            &inputs,
            (&reads, reads.len() * pair_count(count)),
            seed,
            self.stop,
        )?;
        for (n, layer) in wanted.into_iter().enumerate() {
            let number = |stream: usize, unit: usize, point: usize| match unit < stream {
                true => table.column(n * pair_count(count) + pair_index(unit, stream - 1))[point],
                false => 0.0,
            };
            self.factors[layer] = Some(HeldJets::new(*streams, count, inputs.len() / k, number)?);
        }
        Ok(())
    }

    /// Writes the jets at some inputs to one array for each layer, as (point, unit, stream).
    pub fn fill(&mut self, inputs: &[f64], jets: &mut [&mut [f64]]) -> Result<()> {
        let DeviceProgram { layers, streams, .. } = self.program;
        let reads = layers.iter().flat_map(|layer| &layer.jet).copied().map(Read::Values);
        let (count, checks) = (streams.count(), !self.is_checked.swap(true, Relaxed));
        let reads = (reads.collect(), self.program.raw_width());
        let table = self.program.summarise(inputs, reads, None, checks, self.stop)?;
        let mut columns = layers.len() * summary_width(*streams)..;
        for (&LayerReads { units, .. }, jets) in layers.iter().zip(jets) {
            for (at, column) in (0..count * units).zip(&mut columns) {
                let places =
                    jets[at % units * count + at / units..].iter_mut().step_by(units * count);
                places.zip(table.column(column)).for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
    }

    /// The next tap that was read, and its index.
    pub fn next_tap(&mut self) -> Option<(usize, Reduced<'_>)> {
        let order = &self.program.order;
        self.next += order[self.next..].iter().position(|&tap| self.columns[tap].is_some())? + 1;
        Some((order[self.next - 1], self.tap(order[self.next - 1])))
    }

    /// A tap that was read.
    pub fn tap(&mut self, tap: usize) -> Reduced<'_> {
        let about = |layer: &LayerReads| (layer.units, layer.precision, layer.noise);
        let (units, precision, noise) =
            self.program.layers.get(tap).map_or((0, Precision::Float64, 0.0), about);
        let factors = self.factors.get_mut(tap).and_then(Option::as_mut);
        Reduced {
            table: &self.table,
            column: self.columns[tap].unwrap_or_default(),
            points: self.points,
            streams: self.program.streams,
            factors: factors.map(|held| (held.jets(), &self.factored[..])),
            units,
            precision,
            noise,
        }
    }
}

impl<'a> Reduced<'a> {
    /// Jets with the same inner products as a layer's from this point on, and that point's place in them.
    #[inline]
    pub fn streams(&self, first: usize) -> Option<(Jets<'a>, usize)> {
        let (jets, factored) = self.factors?;
        Some((jets, factored.binary_search(&(first - first % LANES)).ok()? * LANES + first % LANES))
    }

    /// One number of a layer's summary, for the vector of points from `first` on.
    #[inline(always)]
    fn vector<V: Lanes<Scalar = f64>>(&self, zero: V, number: usize, first: usize) -> V {
        let rest = &self.table.column(self.column + number)[first..self.points];
        if rest.len() >= V::LEN {
            return zero.load(rest);
        }
        zero.load(&std::array::from_fn::<_, LANES, _>(|lane| rest[lane.min(rest.len() - 1)]))
    }

    /// Sets the inner products of a layer's derivatives.
    #[inline(always)]
    pub fn products<V: Lanes<Scalar = f64>>(&self, zero: V, first: usize, products: &mut [V]) {
        for n in 0..products.len() {
            products[n] = self.vector(zero, n, first);
        }
    }

    /// A sum of a layer's values, which shows whether they are finite.
    #[inline(always)]
    pub fn value_sum<V: Lanes<Scalar = f64>>(&self, zero: V, first: usize) -> V {
        self.vector(zero, pair_count(self.streams.count() - 1), first)
    }

    /// The sketch of a layer's value, or of one of its slopes.
    pub fn sketch(&self, stream: usize, point: usize) -> [f64; SUMS] {
        let first = self.column + pair_count(self.streams.count() - 1) + SUMS * stream;
        std::array::from_fn(|n| self.table.column(first + n)[point])
    }

    /// The least and the greatest of what a lookout watches.
    pub fn extent(&self, point: usize) -> [f64; 2] {
        [0, 1].map(|end| self.table.column(self.column + end)[point])
    }
}
