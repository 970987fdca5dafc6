//! A few lines of a grid along which values are compared with slopes. A step that hides between
//! two cells leaves the metric smooth at both, but it crosses these lines.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::chords::{Chord, Sketch, sketch};
use crate::engine::Tap;
use crate::{Coordinate, Field, Layer, Status};

/// About how many stations the lines along one axis have together, and the most on one line.
const STATIONS: usize = 1024;
const MOST_ON_A_LINE: usize = 256;
const FEWEST_LINES: usize = 3;
/// The share of the lines' length that may be missing from the metric.
const MISSING_SHARE: f64 = 0.01;
const WORDS: usize = size_of::<Sketch>() / size_of::<f64>();

/// Where the lines of a grid run.
#[derive(Default)]
pub(super) struct Lines {
    /// The axis of each line.
    axes: Vec<usize>,
    /// The points at which sketches are kept, in order, each with its line.
    stations: Vec<(usize, usize)>,
}

impl Lines {
    pub fn new(grid: &[usize]) -> Self {
        let (points, mut lines) = (grid.iter().product::<usize>(), Self::default());
        for (axis, &cells) in grid.iter().enumerate().filter(|(_, cells)| **cells > 1) {
            let (period, all) = (grid[axis + 1..].iter().product::<usize>(), points / cells);
            let count = (STATIONS / cells).min(all / 4).max(FEWEST_LINES).min(all);
            for n in 0..count {
                let place = n as f64 + ((n + 1) as f64 * std::f64::consts::GOLDEN_RATIO).fract();
                let line = (place * all as f64 / count as f64) as usize;
                let start = line / period * period * cells + line % period;
                let along = (0..cells).step_by(cells.div_ceil(MOST_ON_A_LINE));
                lines.stations.extend(along.map(|cell| (start + cell * period, lines.axes.len())));
                lines.axes.push(axis);
            }
        }
        lines.stations.sort();
        lines
    }

    /// The stations among some points, given the first station that is not before them.
    pub fn onward(&self, first: usize, points: &Range<usize>) -> Range<usize> {
        first..first + self.stations[first..].iter().take_while(|at| at.0 < points.end).count()
    }

    /// The stations among some points.
    pub fn among(&self, points: &Range<usize>) -> Range<usize> {
        let before = |point: usize| self.stations.partition_point(|station| station.0 < point);
        before(points.start)..before(points.end)
    }
}

/// One layer's sketches at the stations. Threads share it, as bits.
pub(super) struct Sketches<'a> {
    lines: &'a Lines,
    /// The relative error of the layer's values.
    noise: f64,
    words: Vec<AtomicU64>,
}

impl<'a> Sketches<'a> {
    pub fn new(lines: &'a Lines, noise: f64) -> Self {
        let words = (0..lines.stations.len() * WORDS).map(|_| AtomicU64::new(0));
        Self { lines, noise, words: words.collect() }
    }

    /// The numbers of the stations among some points.
    pub fn among(&self, points: &Range<usize>) -> &[AtomicU64] {
        let stations = self.lines.among(points);
        &self.words[stations.start * WORDS..stations.end * WORDS]
    }

    /// Keeps the sketches at some stations of a block that begins with the point `first`.
    pub fn record(&self, tap: &Tap, first: usize, stations: Range<usize>) {
        for station in stations {
            let (point, line) = self.lines.stations[station];
            let sketch = sketch(tap, point - first, self.lines.axes[line]);
            for (word, number) in self.words[station * WORDS..].iter().zip(sketch.as_flattened()) {
                word.store(number.to_bits(), Relaxed);
            }
        }
    }

    /// For each axis, whether the layer's values travel further along it than its metric says.
    pub fn hidden_steps(&self, layer: &Layer, coordinates: &[Coordinate]) -> Vec<bool> {
        let (k, metric) = (coordinates.len(), &layer.fields[&Field::Metric]);
        let (mut latest, mut sums) = (vec![None; self.lines.axes.len()], vec![[0.0; 2]; k]);
        for (&(point, line), words) in self.lines.stations.iter().zip(self.words.chunks(WORDS)) {
            if layer.status_at(point) == Status::Outside {
                continue;
            }
            let mut here = Sketch::default();
            for (number, word) in here.as_flattened_mut().iter_mut().zip(words) {
                *number = f64::from_bits(word.load(Relaxed));
            }
            let Some((earlier, there)) = latest[line].replace((point, here)) else { continue };
            let (axis, cells) = (self.lines.axes[line], layer.shape[self.lines.axes[line]]);
            let (cell, stride) =
                (coordinates[axis].length() / cells as f64, cells.div_ceil(MOST_ON_A_LINE));
            let Chord { length, expected, mut unexplained } =
                Chord::between(there, here, cell * stride as f64, self.noise);
            // The points between two stations may have seen it. No chord is longer than its path.
            if unexplained > 0.0 && stride > 1 {
                let between = (earlier..=point).step_by((point - earlier) / stride);
                let path: f64 =
                    between.map(|n| cell * metric[n * k * k + axis * (k + 1)].sqrt()).sum();
                unexplained = unexplained.min(length - 2.0 * path).max(0.0);
            }
            sums[axis] = [sums[axis][0] + unexplained, sums[axis][1] + expected];
        }
        sums.iter().map(|[unexplained, expected]| *unexplained > MISSING_SHARE * expected).collect()
    }
}
