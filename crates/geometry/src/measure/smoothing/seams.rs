//! Whether a filter may cross the seam of a periodic coordinate, from a layer's values alone.

use super::source::Source;
use crate::linear::finite_distance;
use crate::seams::{Loop, input_repeats};
use crate::{Coordinate, Manifold, Result, Workers, ensure};

/// A short step, as a share of the period. It lets 6.2832 pass for 2π.
const STEP: f64 = 1e-4;
/// A gap of up to this many such steps is none, which allows for noise and for rounding.
const STEPS: f64 = 8.0;
/// The same as a share of a long chord.
const TOLERANCE: f64 = 1e-3;

/// For each layer and each coordinate, whether the layer closes up. One that does not must repeat
/// its shape, as a helix does, and the coordinate is then an interval for it.
pub(super) fn closures(
    manifold: &Manifold,
    source: &mut Source,
    workers: &mut Workers,
) -> Result<Vec<Vec<bool>>> {
    let periodic = Vec::from_iter(manifold.coordinates.iter().map(|c| c.periodic));
    let mut closes = vec![periodic.clone(); source.layers.len()];
    for (axis, coordinate) in manifold.coordinates.iter().enumerate().filter(|c| c.1.periodic) {
        let loops = Loop::all(&manifold.coordinates, axis);
        if input_repeats(manifold, &loops)? {
            continue;
        }
        let past = |point: &[f64]| {
            let mut moved = point.to_vec();
            moved[axis] += STEP * coordinate.length();
            moved
        };
        let points = loops.into_iter().flat_map(|Loop { low, inside, high, beyond }| {
            [past(&low), past(&past(&low)), past(&high), low, high, inside, beyond].concat()
        });
        let values = source.values_at(&Vec::from_iter(points), workers)?;
        for ((values, layer), closes) in values.iter().zip(&source.layers).zip(&mut closes) {
            let samples = Vec::from_iter(values.chunks(layer.units));
            let [mut gap, mut step, mut chord, mut mismatch] = [0.0; 4];
            for &[start, next, again, low, high, inside, beyond] in samples.as_chunks().0 {
                // A layer may jump right at the seam, or meet itself there and not repeat.
                gap += finite_distance(start, again).min(finite_distance(low, high));
                step += finite_distance(start, next);
                chord += finite_distance(start, inside);
                mismatch += (finite_distance(start, inside) - finite_distance(again, beyond)).abs();
            }
            closes[axis] = gap <= STEPS * step + TOLERANCE * chord;
            let (Coordinate { name, low, high, .. }, layer) = (coordinate, &layer.name);
            ensure!(
                closes[axis] || (chord > 0.0 && mismatch <= TOLERANCE * chord),
                "the coordinate {name:?} is periodic, but the layer {layer:?} is not the same at its \
                 ends, {low} and {high}",
                "give it exactly one period, such as 0 to 2*pi, or make it an interval"
            );
        }
    }
    Ok(closes)
}
