//! Telling a jump from a kink. Across a jump the slopes never explain the change of the values,
//! however near to each other two points are brought.

use super::chords::{Chord, Sketch, sketch};
use super::examiner::Examiner;
use crate::Coordinate;

/// How often a segment is halved before a step within it counts as a jump.
const HALVINGS: usize = 10;
/// The cells along each coordinate that given points are taken to stand for.
const CELLS_OF_POINTS: usize = 128;

/// Where a segment is halved. Its very middle is often on the jump, where a division gives NaN.
fn cut([from, to]: &[f64; 2]) -> f64 {
    from + 0.487 * (to - from)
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
    ) -> Vec<(usize, usize)> {
        let (k, mut found) = (coordinates.len(), Vec::new());
        let sensitivities = &self.compiled.findings.sensitivities;
        for (axis, coordinate) in coordinates.iter().enumerate() {
            let cell = coordinate.length() / grid.map_or(CELLS_OF_POINTS, |grid| grid[axis]) as f64;
            // A jump at the very end of a range, as of floor x on [0, 1], is not on the manifold.
            let (low, high) = (coordinate.low + cell / 1e3, coordinate.high - cell / 1e3);
            let around = |x: f64| match (coordinate.low..=coordinate.high).contains(&x) {
                true => [(x - cell).max(low), (x + cell).min(high)],
                false => [x - cell, x + cell],
            };
            let mut segments: Vec<_> = inputs.chunks(k).map(|point| around(point[axis])).collect();
            let mut sketches_at = |place: &dyn Fn(&[f64; 2]) -> f64, segments: &[[f64; 2]]| {
                self.sketches(inputs, axis, segments.iter().map(place), layers)
            };
            let mut ends = [0, 1].map(|end| sketches_at(&|segment| segment[end], &segments));
            let chord = |ends: [&Vec<Vec<Sketch>>; 2], n: usize, point: usize, step: f64| {
                Chord::between(
                    ends[0][point][n],
                    ends[1][point][n],
                    step,
                    sensitivities[layers[n]].value_noise(),
                )
            };
            // For each point, the layers whose values have not yet been explained.
            let mut open = vec![Vec::from_iter(0..layers.len()); segments.len()];
            for halving in 0..=HALVINGS {
                for (point, (open, [from, to])) in open.iter_mut().zip(&segments).enumerate() {
                    open.retain(|&n| chord(ends.each_ref(), n, point, to - from).unexplained > 0.0);
                }
                if halving == HALVINGS || open.iter().all(Vec::is_empty) {
                    break;
                }
                let middles = sketches_at(&cut, &segments);
                for (point, segment) in segments.iter_mut().enumerate() {
                    let Some(&n) = open[point].first() else { continue };
                    let halves = [[&ends[0], &middles], [&middles, &ends[1]]];
                    let steps = [cut(segment) - segment[0], segment[1] - cut(segment)];
                    let [first, second] =
                        [0, 1].map(|half| chord(halves[half], n, point, steps[half]).unexplained);
                    let moved = usize::from(first > second);
                    segment[moved] = cut(segment);
                    ends[moved][point].clone_from(&middles[point]);
                }
            }
            for (point, open) in open.iter().enumerate() {
                found.extend(open.iter().map(|&n| (layers[n], point)));
            }
        }
        found
    }

    /// The sketches of some layers as (point, layer), with one coordinate of each point replaced.
    fn sketches(
        &mut self,
        inputs: &[f64],
        axis: usize,
        places: impl Iterator<Item = f64>,
        layers: &[usize],
    ) -> Vec<Vec<Sketch>> {
        let (k, mut moved) = (self.compiled.request.streams.coordinates, inputs.to_vec());
        moved.chunks_mut(k).zip(places).for_each(|(point, place)| point[axis] = place);
        let mut sketches = vec![vec![Sketch::default(); layers.len()]; inputs.len() / k];
        self.workspace.start(&moved);
        while let Some((tap, jets)) = self.workspace.next_tap() {
            if let Ok(n) = layers.binary_search(&tap) {
                for (point, sketches) in sketches.iter_mut().enumerate() {
                    sketches[n] = sketch(&jets, point, axis);
                }
            }
        }
        sketches
    }
}
