//! Whether a periodic coordinate closes up, as windows and paths take it to.

use pullback_jet::{Program, Streams, Workspace};

use crate::linear::dot;
use crate::{Coordinate, Embedding, Manifold, Pipeline, Result, ensure};

/// The largest mismatch across a seam, as a share of what is compared. It lets 6.2832 pass for 2π.
const TOLERANCE: f64 = 1e-4;
/// The places along a seam that are tried.
const PLACES: usize = 2;

/// Checks that each layer has one value at both ends of each periodic coordinate, or else a metric
/// that repeats, as a helix has. Returns the coordinates, periodic only where some layer does not
/// repeat: past such an end, it must be evaluated at the wrapped point.
pub(crate) fn check_seams(
    manifold: &Manifold,
    pipeline: &Pipeline,
    program: &Program,
) -> Result<Vec<Coordinate>> {
    let (k, coordinates) = (manifold.dimension(), &manifold.coordinates);
    let mut wrapping =
        Vec::from_iter(coordinates.iter().map(|c| Coordinate { periodic: false, ..c.clone() }));
    for i in (0..k).filter(|&i| coordinates[i].periodic) {
        let loops: Vec<_> = (0..PLACES).map(|place| Loop::new(coordinates, i, place)).collect();
        if input_repeats(manifold, &loops)? {
            continue;
        }
        let mut workspace = program.workspace()?;
        for Loop { low, inside, high, beyond } in &loops {
            let [low, inside, high, beyond] =
                [low, inside, high, beyond].map(|point| layers_at(&mut workspace, point));
            for (n, layer) in pipeline.names.iter().enumerate() {
                let [low, inside, high, beyond] = [&low[n], &inside[n], &high[n], &beyond[n]];
                let rounding = 10.0 * inside.noise;
                let metric = norm(inside.metric.iter().copied());
                if is_within(&inside.metric, &beyond.metric, (TOLERANCE + rounding) * metric) {
                    continue;
                }
                let gap = TOLERANCE * distance(&low.value, &inside.value)
                    + rounding * norm(low.value.iter().copied());
                let Coordinate { name, low: from, high: to, .. } = &coordinates[i];
                ensure!(
                    is_within(&low.value, &high.value, gap),
                    "the coordinate {name:?} is periodic, but the layer {layer:?} is not the same \
                     at its ends, {from} and {to}",
                    "give it exactly one period, such as 0 to 2*pi, or make it an interval"
                );
                wrapping[i].periodic = true;
            }
        }
    }
    Ok(wrapping)
}

/// Four points that differ in one coordinate. `beyond` lies one period after `inside`.
struct Loop {
    low: Vec<f64>,
    inside: Vec<f64>,
    high: Vec<f64>,
    beyond: Vec<f64>,
}

impl Loop {
    fn new(coordinates: &[Coordinate], i: usize, place: usize) -> Self {
        // Multiples of the golden ratio avoid the points that a symmetry would single out.
        let share =
            |j: usize| ((1 + j + 7 * place) as f64 * std::f64::consts::GOLDEN_RATIO).fract();
        let at = |along: f64| {
            let shares = (0..coordinates.len()).map(|j| if j == i { along } else { share(j) });
            coordinates.iter().zip(shares).map(|(c, share)| c.low + share * c.length()).collect()
        };
        Self { low: at(0.0), inside: at(share(i)), high: at(1.0), beyond: at(1.0 + share(i)) }
    }
}

/// The usual case, which spares running the model.
fn input_repeats(manifold: &Manifold, loops: &[Loop]) -> Result<bool> {
    // A warp is periodic only over a full turn, and pictures are costly to sample.
    if matches!(manifold.embedding, Embedding::Image { .. }) {
        return Ok(true);
    }
    let points = loops.iter().flat_map(|l| [&l.low, &l.inside, &l.beyond]).flatten();
    let inputs = manifold.embed(&points.copied().collect::<Vec<_>>())?;
    let size = inputs.len() / (3 * loops.len());
    Ok(inputs.chunks(3 * size.max(1)).all(|three| {
        let [low, inside, beyond] = [0, 1, 2].map(|n| &three[n * size..][..size]);
        is_within(inside, beyond, TOLERANCE * distance(low, inside))
    }))
}

/// A layer at one point.
#[derive(Default)]
struct Sample {
    value: Vec<f64>,
    metric: Vec<f64>,
    noise: f64,
}

fn layers_at(workspace: &mut Workspace, point: &[f64]) -> Vec<Sample> {
    let streams = Streams { coordinates: point.len(), second_order: false };
    let mut samples = Vec::new();
    workspace.start(point);
    while let Some((tap, jets)) = workspace.next_tap() {
        let stream = |s| Vec::from_iter((0..jets.units()).map(|unit| jets.get(s, unit, 0)));
        let tangents = Vec::from_iter((0..point.len()).map(|i| stream(streams.first(i))));
        let pairs = (0..point.len()).flat_map(|j| (0..=j).map(move |i| (i, j)));
        let metric = pairs.map(|(i, j)| dot(&tangents[i], &tangents[j])).collect();
        samples.resize_with(samples.len().max(tap + 1), Sample::default);
        samples[tap] = Sample { value: stream(0), metric, noise: jets.noise() };
    }
    samples
}

fn norm(entries: impl Iterator<Item = f64>) -> f64 {
    entries.filter(|x| x.is_finite()).map(|x| x * x).sum::<f64>().sqrt()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    norm(a.iter().zip(b).map(|(a, b)| a - b))
}

/// Entries that are undefined on both sides count as equal.
fn is_within(a: &[f64], b: &[f64], gap: f64) -> bool {
    a.iter().zip(b).all(|(a, b)| a.is_finite() == b.is_finite()) && distance(a, b) <= gap
}
