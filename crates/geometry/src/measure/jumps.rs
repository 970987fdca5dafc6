//! Telling a jump from a kink. Across a jump the slopes never explain the change of the values,
//! however near to each other two points are brought.

use super::chords::{Chord, Sketch, sketch};
use super::examiner::Examiner;
use crate::{Coordinate, Result};

/// How often a segment is halved before a step within it counts as a jump.
const HALVINGS: usize = 10;
/// The cells along each coordinate that given points are taken to stand for.
const CELLS_OF_POINTS: usize = 128;

/// Where a segment is halved. Its very middle is often on the jump, where a division gives NaN.
fn cut([from, to]: &[f64; 2]) -> f64 {
    from + 0.487 * (to - from)
}

/// A piece of a line through a point, across which some layers may jump.
struct Segment {
    point: usize,
    ends: [f64; 2],
    /// The sketch of each layer at each end.
    sketches: [Vec<Sketch>; 2],
    /// The layers whose values have not yet been explained.
    open: Vec<usize>,
}

impl Examiner<'_> {
    /// The (layer, point) pairs of a block that have a jump within a cell along some coordinate.
    /// `layers` are those that can jump, in order.
    pub fn jumps(
        &mut self,
        inputs: &[f64],
        layers: &[usize],
        coordinates: &[Coordinate],
        grid: Option<&[usize]>,
    ) -> Result<Vec<(usize, usize)>> {
        let (k, mut found) = (coordinates.len(), Vec::new());
        let sensitivities = &self.compiled.findings.sensitivities;
        let unexplained = |n: usize, [from, to]: [&[Sketch]; 2], step: f64| {
            Chord::between(from[n], to[n], step, sensitivities[layers[n]].value_noise()).unexplained
        };
        for (axis, coordinate) in coordinates.iter().enumerate() {
            let cell = coordinate.length() / grid.map_or(CELLS_OF_POINTS, |grid| grid[axis]) as f64;
            // A jump at the very end of a range, as of floor x on [0, 1], is not on the manifold.
            let (low, high) = (coordinate.low + cell / 1e3, coordinate.high - cell / 1e3);
            let around = |x: f64| match (coordinate.low..=coordinate.high).contains(&x) {
                true => [(x - cell).max(low), (x + cell).min(high)],
                false => [x - cell, x + cell],
            };
            let mut segments =
                Vec::from_iter(inputs.chunks(k).enumerate().map(|(point, at)| Segment {
                    point,
                    ends: around(at[axis]),
                    sketches: Default::default(),
                    open: (0..layers.len()).collect(),
                }));
            for end in 0..2 {
                let sketches = self.sketches(inputs, axis, &segments, |ends| ends[end], layers)?;
                segments
                    .iter_mut()
                    .zip(sketches)
                    .for_each(|(segment, own)| segment.sketches[end] = own);
            }
            for halving in 0..=HALVINGS {
                segments.retain_mut(|Segment { ends, sketches: [from, to], open, .. }| {
                    open.retain(|&n| unexplained(n, [from, to], ends[1] - ends[0]) > 0.0);
                    !open.is_empty()
                });
                if halving == HALVINGS || segments.is_empty() {
                    break;
                }
                let middles = self.sketches(inputs, axis, &segments, cut, layers)?;
                for (Segment { ends, sketches, open, .. }, middle) in
                    segments.iter_mut().zip(middles)
                {
                    let first = unexplained(open[0], [&sketches[0], &middle], cut(ends) - ends[0]);
                    let second = unexplained(open[0], [&middle, &sketches[1]], ends[1] - cut(ends));
                    let moved = usize::from(first > second);
                    (ends[moved], sketches[moved]) = (cut(ends), middle);
                }
            }
            for Segment { point, open, .. } in segments {
                found.extend(open.iter().map(|&n| (layers[n], point)));
            }
        }
        Ok(found)
    }

    /// The sketches of some layers as (segment, layer), at one place on each segment.
    fn sketches(
        &mut self,
        inputs: &[f64],
        axis: usize,
        segments: &[Segment],
        place: impl Fn(&[f64; 2]) -> f64,
        layers: &[usize],
    ) -> Result<Vec<Vec<Sketch>>> {
        let (k, mut moved) = (self.compiled.request.streams.coordinates, Vec::new());
        for (n, segment) in segments.iter().enumerate() {
            moved.extend(&inputs[segment.point * k..][..k]);
            moved[n * k + axis] = place(&segment.ends);
        }
        let mut sketches = vec![vec![Sketch::default(); layers.len()]; segments.len()];
        self.bench.start(&moved, None, &|_| false)?;
        while let Some((layer, tap)) = self.bench.next_tap() {
            if let Ok(n) = layers.binary_search(&layer) {
                for (point, sketches) in sketches.iter_mut().enumerate() {
                    sketches[n] = sketch(&tap, point, axis);
                }
            }
        }
        Ok(sketches)
    }
}
