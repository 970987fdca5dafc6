//! Checking the trials, and splitting them into halves and groups.

use ndarray::ArrayView2;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::{Coordinate, Error, Result, ensure};

/// The groups in each half, which the bootstrap resamples.
pub(super) const GROUPS: usize = 16;
const MAX_COORDINATES: usize = 3;
pub(super) const FEWEST_TRIALS: usize = 12;
/// Coordinates this close, as a share of their range, are the same, or at the range's end.
const SAME: f64 = 1e-4;

/// Recorded responses, one trial to a row.
#[derive(Debug, Clone, Copy)]
pub struct Trials<'a> {
    /// The coordinates, with shape (trials, k).
    pub points: ArrayView2<'a, f64>,
    /// With shape (trials, units). NaN is a missing response.
    pub responses: ArrayView2<'a, f64>,
}

/// Where the trials lie, and how they are split.
pub(super) struct Design {
    pub coordinates: Vec<Coordinate>,
    /// The distinct values along each coordinate.
    pub levels: Vec<usize>,
    /// The distinct points.
    pub conditions: usize,
    /// The group of each trial. The first [`GROUPS`] make one half.
    pub groups: Vec<usize>,
}

impl Design {
    pub fn new(
        coordinates: &[Coordinate],
        Trials { points, responses }: Trials,
        seed: u64,
    ) -> Result<Self> {
        let (k, (count, columns), (rows, units)) =
            (coordinates.len(), points.dim(), responses.dim());
        ensure!(
            k <= MAX_COORDINATES,
            "a fit has up to {MAX_COORDINATES} coordinates, and the manifold has {k}",
            "hold some of them fixed"
        );
        ensure!(
            columns == k && rows == count && units > 0,
            "the points have shape ({count}, {columns}), and the responses ({rows}, {units})",
            "give points (trials, {k}) and responses (trials, units), with one trial to a row"
        );
        ensure!(
            count >= FEWEST_TRIALS,
            "there are {count} trials",
            "give at least {FEWEST_TRIALS}"
        );
        for (coordinate, values) in coordinates.iter().zip(points.columns()) {
            values
                .iter()
                .enumerate()
                .try_for_each(|(trial, &value)| check_range(coordinate, trial, value))?;
        }

        let key = |trial: usize| -> [u32; MAX_COORDINATES] {
            std::array::from_fn(|axis| {
                coordinates.get(axis).map_or(0, |coordinate| {
                    let steps =
                        ((points[(trial, axis)] - coordinate.low) / coordinate.length() / SAME)
                            .round() as u32;
                    if coordinate.periodic { steps % (1.0 / SAME).round() as u32 } else { steps }
                })
            })
        };
        let mut sorted: Vec<_> = (0..count).map(|trial| (key(trial), trial)).collect();
        sorted.sort_unstable();
        let distinct = |axis: usize| {
            sorted.iter().map(|(key, _)| key[axis]).collect::<std::collections::HashSet<_>>().len()
        };
        let levels: Vec<_> = (0..k).map(distinct).collect();
        for (Coordinate { name, periodic, .. }, &levels) in coordinates.iter().zip(&levels) {
            let needed = 2 + usize::from(*periodic);
            ensure!(
                levels >= needed,
                "the coordinate {name:?} takes {levels} distinct values",
                "a slope needs at least {needed}"
            );
        }

        // Neighbours go to different halves and groups, so that each covers the whole manifold.
        let (mut rng, mut groups) = (ChaCha8Rng::seed_from_u64(seed), vec![0; count]);
        let mut order: [usize; GROUPS] = std::array::from_fn(|group| group);
        for neighbours in sorted.chunks_mut(2 * GROUPS) {
            order.shuffle(&mut rng);
            for (pair, group) in neighbours.chunks_mut(2).zip(order) {
                pair.shuffle(&mut rng);
                pair.iter()
                    .enumerate()
                    .for_each(|(half, &(_, trial))| groups[trial] = half * GROUPS + group);
            }
        }
        let conditions =
            sorted.iter().map(|(key, _)| key).collect::<std::collections::HashSet<_>>().len();
        Ok(Self { coordinates: coordinates.to_vec(), levels, conditions, groups })
    }
}

fn check_range(coordinate: &Coordinate, trial: usize, value: f64) -> Result<()> {
    let Coordinate { name, low, high, periodic } = coordinate;
    // Tables often round the end of a range, as in 6.284 for 2π.
    let slack = 2.0 * SAME * coordinate.length();
    if (low - slack..=high + slack).contains(&value) {
        return Ok(());
    }
    let help = if !value.is_finite() {
        "leave out the trials whose coordinates are not known".into()
    } else if coordinate.is_angle() && value.abs() > 2.0 * high.abs().max(low.abs()) {
        "if these are degrees, convert them to radians, or declare the coordinate's range in degrees".into()
    } else if *periodic {
        format!(
            "check for degrees in place of radians; if they are radians, declare the range that they have, or wrap them into [{low}, {high})"
        )
    } else {
        "check the units, or declare a wider range".into()
    };
    Err(Error::invalid(
        format!("trial {trial} has {name} = {value}, outside the range from {low} to {high}"),
        help,
    ))
}
