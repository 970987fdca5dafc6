//! The one pass over the grid, a few rows at a time. A row is all the points that share their first
//! coordinate, and it is held only while a window still needs it.

use std::ops::Range;
use std::time::Instant;

use pullback_cpu::zeros;
use pullback_graph::Streams;

use super::aliasing::{self, Finding, STENCIL, Sample};
use super::blur::Blur;
use super::errors::Estimates;
use super::filter::{Fit, reach};
use super::lattice::{Cell, Lattice};
use super::seams::closures;
use super::source::Source;
use crate::linear::finite_norm;
use crate::measure::lines::{Lines, Sketches};
use crate::measure::record::Part;
use crate::measure::reduce::reducer;
use crate::statistics::weighted_median;
use crate::{Ambient, Field, Layer, Progress, Result, Settings, Workers, ensure_memory};

/// The numbers at each point that judging a layer takes.
const JUDGING_NUMBERS: usize = 16;

pub(super) struct Sweep<'a> {
    lattice: &'a Lattice<'a>,
    smoothings: &'a [Vec<f64>],
    streams: Streams,
    /// The rows that are sampled together, and those on each side that the widest window reaches.
    rows_at_once: usize,
    reach: usize,
    samples: Vec<Sample>,
    tracks: Vec<Track<'a>>,
}

/// One layer on its way through the sweep.
struct Track<'a> {
    outline: Layer,
    closes: Vec<bool>,
    /// Its values in each row. A row that is not there yet, or no longer needed, is empty.
    held: Vec<Vec<f64>>,
    /// The next row to measure, and the next to let go.
    next: usize,
    oldest: usize,
    /// Its values at the samples off the grid, and what those have shown so far.
    off_grid: Vec<f64>,
    findings: Vec<Finding>,
    /// For each smoothing, a blur for each fit, with its fields.
    blurs: Vec<(Blur<'a>, Layer)>,
}

impl<'a> Sweep<'a> {
    /// Refuses a sweep that memory cannot hold, and takes the samples off the grid.
    pub fn new(
        lattice: &'a Lattice<'a>,
        smoothings: &'a [Vec<f64>],
        settings: &Settings,
        source: &mut Source,
        workers: &mut Workers,
    ) -> Result<Self> {
        let streams =
            Streams { coordinates: lattice.dimension(), second_order: settings.curvature };
        let widest = smoothings.iter().map(|widths| widths[0]).fold(0.0, f64::max);
        let rows_in_a_batch = (source.batch / lattice.stride(0)).max(1);
        let mut sweep = Self {
            lattice,
            smoothings,
            streams,
            rows_at_once: lattice.grid[0].div_ceil(lattice.grid[0].div_ceil(rows_in_a_batch)),
            reach: reach(widest, lattice.step(0)) + 1,
            samples: aliasing::samples(lattice),
            tracks: Vec::new(),
        };
        sweep.check_memory(settings, source, workers)?;

        let closures = closures(lattice.manifold, source, workers)?;
        let places = sweep.samples.iter().flat_map(|at| lattice.place(at.first, at.past));
        let off_grid = source.values_at(&Vec::from_iter(places), workers)?;
        for (n, (closes, off_grid)) in closures.into_iter().zip(off_grid).enumerate() {
            let (outline, mut fields) = (source.layers[n].clone(), settings.stored_fields());
            fields.extend(settings.fields.iter().filter(|&&field| field == Field::Norm));
            fields.extend(
                [Field::Prediction, Field::Confidence].iter().filter(|_| source.predicts[n]),
            );
            let mut blurs = Vec::new();
            for widths in smoothings {
                for &fit in fits(&closes) {
                    let blur = Blur::new(lattice, streams, &outline, (widths, &closes), fit);
                    blurs.push((blur, outline.with_room(&fields, settings.sampling.count())?));
                }
            }
            let rows = lattice.grid[0];
            // The rows on both sides of a seam wait for each other.
            let next = if closes[0] { sweep.reach.min(rows) } else { 0 };
            let (held, findings) = (vec![Vec::new(); rows], Vec::new());
            let oldest = 2 * next;
            sweep.tracks.push(Track {
                outline,
                closes,
                held,
                next,
                oldest,
                off_grid,
                findings,
                blurs,
            });
        }
        Ok(sweep)
    }

    fn check_memory(&self, settings: &Settings, source: &Source, workers: &Workers) -> Result<()> {
        let (lattice, k) = (self.lattice, self.streams.coordinates);
        let closes = Vec::from_iter(lattice.manifold.coordinates.iter().map(|c| c.periodic));
        let windows = if closes[0] { 4 * self.reach } else { 2 * self.reach + lattice.overhang() };
        let rows = lattice.grid[0].min(windows + self.rows_at_once);
        let units: usize = source.layers.iter().map(|layer| layer.units).sum();
        let largest =
            source.layers.iter().max_by_key(|layer| layer.units).unwrap_or(&source.layers[0]);
        let blur =
            Blur::new(lattice, self.streams, largest, (&self.smoothings[0], &closes), Fit::CUBIC);
        let held = (rows * lattice.stride(0) + self.samples.len()) as f64 * units as f64
            + blur.scratch() as f64 * workers.threads() as f64;

        let numbers =
            4 + settings.stored_fields().iter().map(|field| field.width(k)).sum::<usize>();
        let copies = 3 * self.smoothings.len() * source.layers.len();
        let fields = settings.sampling.count() as f64 * (copies * numbers + JUDGING_NUMBERS) as f64;
        let (name, bytes) = (&largest.name, (held + fields) * size_of::<f64>() as f64);
        let what = match held > fields {
            true => format!("holding {rows} rows of the grid, with {units} units at each point,"),
            false => "this measurement".into(),
        };
        ensure_memory(bytes + source.bytes as f64, &what, |_| match held > fields {
            true => format!(
                "measure fewer layers, or a part or a mean of the largest, as in \"{name}[mean]\"; or use a coarser grid"
            ),
            false => "measure fewer layers, or use a coarser grid or a wider smoothing".into(),
        })
    }

    /// The layers at each smoothing.
    pub fn run(mut self, source: &mut Source, workers: &mut Workers) -> Result<Vec<Vec<Layer>>> {
        let (count, started) = (self.lattice.grid[0], Instant::now());
        let total = count * self.lattice.stride(0);
        let progress =
            |done| Progress { stage: "measuring", done, total, elapsed: started.elapsed() };
        for first in (0..count).step_by(self.rows_at_once) {
            let rows = first..count.min(first + self.rows_at_once);
            self.sample(rows.clone(), source, workers, &progress)?;
            self.examine(&rows);
            let sampled = progress(rows.end * self.lattice.stride(0));
            workers.within(sampled, |workers| self.measure(rows.end, workers))?;
        }

        let mut results = vec![Vec::new(); self.smoothings.len()];
        for Track { outline, closes, off_grid, findings, blurs, .. } in self.tracks {
            let rounding = rounding(&off_grid, outline.units);
            let hidden = aliasing::hidden_detail(&findings);
            let mut layers = blurs.into_iter().map(|blur| blur.1);
            for (result, widths) in results.iter_mut().zip(self.smoothings) {
                crate::check_interrupt()?;
                let layers = layers.by_ref().take(fits(&closes).len()).collect();
                result.push(
                    Estimates::new(self.lattice, widths, &closes, layers, rounding).judged(hidden),
                );
            }
        }
        Ok(results)
    }

    /// Runs the model on the points of some rows that are on the manifold.
    fn sample(
        &mut self,
        rows: Range<usize>,
        source: &mut Source,
        workers: &mut Workers,
        progress: &dyn Fn(usize) -> Progress,
    ) -> Result<()> {
        let (lattice, stride) = (self.lattice, self.lattice.stride(0));
        for track in &mut self.tracks {
            for row in &mut track.held[rows.clone()] {
                *row = zeros(stride * track.outline.units)?;
            }
        }
        let points = rows.start * stride..rows.end * stride;
        let points = Vec::from_iter(points.filter(|&point| lattice.contains(lattice.cell(point))));
        for batch in points.chunks(source.even_batch(points.len())) {
            let places =
                batch.iter().flat_map(|&point| lattice.place(lattice.cell(point), [0.0; 3]));
            let places = Vec::from_iter(places);
            let layers = workers.within(progress(batch[0]), |w| source.batch_at(&places, w))?;
            for (Track { held, outline, .. }, values) in self.tracks.iter_mut().zip(layers) {
                for (point, values) in batch.iter().zip(values.chunks(outline.units)) {
                    held[point / stride][point % stride * outline.units..][..outline.units]
                        .copy_from_slice(values);
                }
            }
        }
        Ok(())
    }

    /// Looks at the samples off the grid whose stencils end in some rows.
    fn examine(&mut self, rows: &Range<usize>) {
        let (lattice, k) = (self.lattice, self.streams.coordinates);
        for Track { outline, held, off_grid, findings, .. } in &mut self.tracks {
            let at = |cell: Cell| {
                let point: usize = (1..k).map(|axis| cell[axis] * lattice.stride(axis)).sum();
                &held[cell[0]][point * outline.units..][..outline.units]
            };
            let embed =
                |x: f64| if outline.ambient == Ambient::Euclidean { x } else { 2.0 * x.sqrt() };
            for (sample, values) in self.samples.iter().zip(off_grid.chunks(outline.units)) {
                if rows.contains(&(sample.first[0] + STENCIL - 1)) {
                    findings.push(sample.examine(k, values, at, embed));
                }
            }
        }
    }

    /// Measures the rows whose windows are complete once so many are `sampled`, and lets go of the
    /// rows that no other window needs.
    fn measure(&mut self, sampled: usize, workers: &mut Workers) -> Result<()> {
        let (lattice, k, stride) = (self.lattice, self.streams.coordinates, self.lattice.stride(0));
        let is_last = sampled == lattice.grid[0];
        let end = if is_last { sampled } else { sampled.saturating_sub(self.reach) };
        let no_lines = Lines::default();
        let (sketches, mut tasks, mut operations) =
            (Sketches::new(&no_lines, 0.0), Vec::new(), 0.0);
        for Track { outline, closes, held, next, blurs, .. } in &mut self.tracks {
            let seam = if is_last && closes[0] { self.reach.min(sampled) } else { 0 };
            for (blur, layer) in blurs {
                let (mut rest, together) =
                    (Part::of(layer, 0, k, None, &sketches), blur.tile().div_ceil(stride));
                for ready in [0..seam, *next..end].into_iter().filter(|rows| !rows.is_empty()) {
                    operations +=
                        (ready.len() * stride * (outline.units + 64) * 8 * self.reach) as f64;
                    rest.split_off_front(ready.start * stride - rest.first);
                    for first in ready.clone().step_by(together) {
                        let rows = first..ready.end.min(first + together);
                        tasks.push((
                            &*blur,
                            &*held,
                            rest.split_off_front(rows.len() * stride),
                            rows,
                        ));
                    }
                }
            }
            *next = end.max(*next);
        }
        workers.run("blurring", operations, tasks.into_iter(), |mut queue| {
            let (mut reducer, stop) =
                (reducer(self.streams, &lattice.manifold.coordinates), queue.stop);
            queue.try_for_each(|(blur, held, mut part, rows)| {
                blur.measure(held, rows, &mut part, &mut *reducer, stop)
            })
        })?;

        for Track { held, next, oldest, .. } in &mut self.tracks {
            while *oldest + self.reach + lattice.overhang() < *next {
                held[*oldest] = Vec::new();
                *oldest += 1;
            }
        }
        Ok(())
    }
}

/// A change that rounding could make to a layer, from its values at some points. A function does
/// not say what it computes in, but its numbers show it.
fn rounding(values: &[f64], units: usize) -> f64 {
    const NOISE: f64 = 64.0;
    let is_single = values.iter().all(|&x| x.is_nan() || f64::from(x as f32) == x);
    let epsilon = if is_single { f64::from(f32::EPSILON) } else { f64::EPSILON };
    let lengths = values.chunks(units).map(|point| (finite_norm(point.iter().copied()), 1.0));
    NOISE * epsilon * weighted_median(lengths)
}

/// The fits of a layer, in the order in which [`Estimates`] takes them. Without ends it needs no cubic.
fn fits(closes: &[bool]) -> &'static [Fit] {
    &[Fit::QUADRATIC, Fit::COARSE, Fit::CUBIC][..if closes.contains(&false) { 3 } else { 2 }]
}
