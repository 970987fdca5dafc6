//! From rows of a layer's values to the jets of its blur, one axis after another, and on to fields.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pullback_cpu::HeldJets;
use pullback_graph::rules::{chain, taylor};
use pullback_graph::{Function, Streams};

use super::filter::{Filters, Fit};
use super::lattice::{Cell, Lattice, MOST_COORDINATES};
use crate::engine::{LANES, Tap};
use crate::measure::record::Part;
use crate::measure::reduce::{Job, Reduce};
use crate::{Ambient, Error, Field, Layer, Result};

/// About how many numbers of each stream are reduced together.
const TILE_NUMBERS: usize = 1 << 11;

/// How often a stream has been differentiated along each axis.
type Orders = [usize; MOST_COORDINATES];

/// One way to blur one layer.
pub(super) struct Blur<'a> {
    lattice: &'a Lattice<'a>,
    streams: Streams,
    units: usize,
    is_fisher: bool,
    filters: Vec<Filters>,
    /// The streams before each axis is filtered, and after the last.
    stages: Vec<Vec<Orders>>,
    /// Where each of the [`Streams`] is among those of the last stage.
    places: Vec<usize>,
}

/// The samples of each stream along the axis that is filtered next.
type Lines<'a, 's> = &'a dyn Fn(usize, usize) -> &'s [f64];

impl<'a> Blur<'a> {
    pub fn new(
        lattice: &'a Lattice,
        streams: Streams,
        layer: &Layer,
        (widths, closes): (&[f64], &[bool]),
        fit: Fit,
    ) -> Self {
        let (k, highest) = (lattice.dimension(), 1 + usize::from(streams.second_order));
        let mut stages = vec![vec![Orders::default()]];
        for axis in 0..k {
            let further = |&orders: &Orders| {
                (0..=highest - orders.iter().sum::<usize>()).map(move |order| {
                    std::array::from_fn(|a| if a == axis { order } else { orders[a] })
                })
            };
            stages.push(stages[axis].iter().flat_map(further).collect());
        }
        let mut places = vec![0; streams.count()];
        for (place, orders) in stages[k].iter().enumerate() {
            let axes = (0..k).flat_map(|axis| std::iter::repeat_n(axis, orders[axis]));
            places[match axes.collect::<Vec<_>>()[..] {
                [i] => streams.first(i),
                [i, j] => streams.second(i, j),
                _ => 0,
            }] = place;
        }
        let filters = (0..k).map(|a| Filters::new(fit, widths[a], lattice.step(a), closes[a]));
        let (units, is_fisher) = (layer.units, layer.ambient != Ambient::Euclidean);
        Self { lattice, streams, units, is_fisher, filters: filters.collect(), stages, places }
    }

    /// The points whose jets are reduced together.
    pub fn tile(&self) -> usize {
        (TILE_NUMBERS / self.units).max(1).next_multiple_of(LANES)
    }

    fn stage_len(&self, axis: usize) -> usize {
        self.stages[axis + 1].len() * self.lattice.stride(axis) * self.units
    }

    /// The numbers that a thread holds while it works.
    pub fn scratch(&self) -> usize {
        (0..self.filters.len()).map(|axis| self.stage_len(axis)).sum::<usize>()
            + 3 * self.tile() * self.streams.count() * self.units
    }

    /// Fills in the fields of some rows, from the `held` rows of values around them.
    pub fn measure(
        &self,
        held: &[Vec<f64>],
        rows: Range<usize>,
        part: &mut Part,
        reducer: &mut dyn Reduce,
        stop: &AtomicBool,
    ) -> Result<()> {
        let buffers = (0..self.filters.len()).map(|a| Ok(pullback_cpu::zeros(self.stage_len(a))?));
        let mut buffers = buffers.collect::<Result<Vec<Vec<f64>>>>()?;
        // The padding keeps the points of a tile out of each other's places in the cache.
        let (width, points) = (self.streams.count() * self.units + LANES, part.status.len());
        let (mut tile, mut done, suspects) = (Vec::new(), 0, vec![0.0; self.tile()]);
        let mut take = |jets: &[f64]| {
            let start = tile.len();
            for place in &self.places {
                tile.extend_from_slice(&jets[place * self.units..][..self.units]);
            }
            self.finish_point(&mut tile[start..], part, part.first + done + start / width);
            tile.resize(start + width, 0.0);
            let count = tile.len() / width;
            if count == self.tile() || done + count == points {
                let number = |stream, unit, point| tile[point * width + stream * self.units + unit];
                let mut jets = HeldJets::new(self.streams, self.units, count, number)?;
                let tap = Tap::Jets(jets.jets());
                let job = Job { part: Some((part, done)), ..Job::untried(&tap, count, &suspects) };
                reducer.reduce(job, &mut |_, _| ());
                done += count;
                tile.clear();
            }
            if stop.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
        };
        self.along(0, rows, Cell::default(), &|_, row| &held[row], &mut buffers, &mut take)
    }

    /// Filters along an axis for some of its places, and for each of them along the later axes.
    fn along(
        &self,
        axis: usize,
        places: Range<usize>,
        mut cell: Cell,
        lines: Lines,
        buffers: &mut [Vec<f64>],
        take: &mut dyn FnMut(&[f64]) -> Result<()>,
    ) -> Result<()> {
        let (lattice, [out, later @ ..]) = (self.lattice, buffers) else { return Ok(()) };
        let len = lattice.stride(axis) * self.units;
        // Only on a simplex do the lines of one axis differ in length.
        let piece = if lattice.manifold.is_simplex() { self.units } else { len };
        for place in places {
            cell[axis] = place;
            for start in (0..len).step_by(piece) {
                let own = lattice.cell(start / self.units);
                let whole = std::array::from_fn(|a| if a > axis { own[a] } else { cell[a] });
                let Some(samples) = lattice.samples(axis, whole) else { continue };
                let filter = self.filters[axis].at(place, samples);
                let mut outs =
                    Vec::from_iter(out.chunks_mut(len).map(|x| &mut x[start..][..piece]));
                let mut outs = &mut outs[..];
                let families = self.stages[axis + 1].chunk_by(|a, b| a[..axis] == b[..axis]);
                for (stream, family) in families.enumerate() {
                    let outs = outs.split_off_mut(..family.len()).unwrap_or_default();
                    filter.apply(|sample| &lines(stream, sample)[start..][..piece], outs);
                }
            }
            match lattice.grid.get(axis + 1) {
                None => take(out)?,
                Some(&count) => {
                    let (out, each) = (&*out, len / count);
                    let lines = |stream, sample| &out[stream * len + sample * each..][..each];
                    self.along(axis + 1, 0..count, cell, &lines, later, take)?;
                }
            }
        }
        Ok(())
    }

    /// Takes blurred probabilities to 2√p, and records what follows from a point's values.
    fn finish_point(&self, jets: &mut [f64], part: &mut Part, point: usize) {
        let units = self.units;
        if self.is_fisher {
            let likeliest =
                (0..units).rev().max_by(|&a, &b| jets[a].total_cmp(&jets[b])).unwrap_or(0);
            let is_lost = jets[..units].iter().any(|p| p.is_nan());
            let [class, p] =
                if is_lost { [f64::NAN; 2] } else { [likeliest as f64, jets[likeliest]] };
            part.fill(point, class, |field| field == Field::Prediction);
            part.fill(point, p, |field| field == Field::Confidence);
            let cells = std::cell::Cell::from_mut(&mut *jets).as_slice_of_cells();
            for unit in 0..units {
                // Below this the root's second derivative overflows, and the class adds nothing.
                let [root, slope, bend] = match cells[unit].get() {
                    ..1e-180 => [0.0; 3],
                    p => taylor(Function::Sqrt, p, || 0.0).map(|term| 2.0 * term),
                };
                let at = |stream: usize| &cells[stream * units + unit];
                at(0).set(root);
                chain(
                    self.streams,
                    slope,
                    bend,
                    |stream| at(stream).get(),
                    |stream, x| at(stream).set(x),
                );
            }
        }
        if part.fields.iter().any(|entry| entry.0 == Field::Norm) {
            let norm = crate::linear::dot(&jets[..units], &jets[..units]).sqrt();
            part.fill(point, norm, |field| field == Field::Norm);
        }
    }
}
