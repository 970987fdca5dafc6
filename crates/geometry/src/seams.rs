//! Whether a periodic coordinate closes up, as windows and paths take it to.

use pullback_cpu::{Program, Workspace};
use pullback_graph::Streams;

use crate::lanes::append_products;
use crate::linear::{finite_distance, finite_norm};
use crate::{
    Coordinate, Embedding, Error, Manifold, Pipeline, Result, Workers, ensure, ensure_memory,
};

/// The largest mismatch across a seam, as a share of what is compared. It lets 6.2832 pass for 2π.
const TOLERANCE: f64 = 1e-4;
/// The places along a seam that are tried.
const PLACES: usize = 2;

/// Checks that each layer has one value at both ends of each periodic coordinate, or else a metric
/// that repeats, as a helix has. Returns the coordinates, periodic only where some layer does not
/// repeat: past such an end, it must be evaluated at the wrapped point.
pub fn check_seams(
    manifold: &Manifold,
    pipeline: &Pipeline,
    program: &Program,
) -> Result<Vec<Coordinate>> {
    let (k, coordinates) = (manifold.dimension(), &manifold.coordinates);
    let mut wrapping =
        Vec::from_iter(coordinates.iter().map(|c| Coordinate { periodic: false, ..c.clone() }));
    let streams = Streams { coordinates: k, second_order: true };
    let points = (4 * PLACES * program.block() * streams.count()) as f64;
    for i in (0..k).filter(|&i| coordinates[i].periodic) {
        let loops = Loop::all(coordinates, i);
        if input_repeats(manifold, &loops)? {
            continue;
        }
        let units: usize = pipeline.taps.iter().map(|&tap| pipeline.graph[tap].size()).sum();
        let bytes = program.workspace_bytes() + (4 + k) * units * size_of::<f64>();
        ensure_memory(bytes as f64, "this model", |_| "choose fewer layers, or float32".into())?;
        let operations = pipeline.graph.multiply_adds(&pipeline.taps) * points;
        let task = std::iter::once(&mut wrapping[i].periodic);
        Workers::interruptible().run("checking seams", operations, task, |queue| {
            let mut workspace = program.workspace()?.stopping_on(queue.stop);
            for wraps in queue {
                for each in &loops {
                    *wraps |= !repeats(&mut workspace, each, &pipeline.names, &coordinates[i])?;
                }
            }
            Ok(())
        })?;
    }
    Ok(wrapping)
}

/// Whether the metric of every layer repeats round a loop. Where it does not, the ends must meet.
fn repeats(
    workspace: &mut Workspace,
    Loop { low, inside, high, beyond }: &Loop,
    names: &[String],
    Coordinate { name, low: from, high: to, .. }: &Coordinate,
) -> Result<bool> {
    let [low, inside, high, beyond] =
        [low, inside, high, beyond].map(|point| layers_at(workspace, point, names.len()));
    let (low, inside, high, beyond, mut repeats) = (low?, inside?, high?, beyond?, true);
    for (n, layer) in names.iter().enumerate() {
        let [low, inside, high, beyond] = [&low[n], &inside[n], &high[n], &beyond[n]];
        let rounding = 10.0 * inside.noise;
        let metric = finite_norm(inside.metric.iter().copied());
        if is_within(&inside.metric, &beyond.metric, (TOLERANCE + rounding) * metric) {
            continue;
        }
        let gap = TOLERANCE * finite_distance(&low.value, &inside.value)
            + rounding * finite_norm(low.value.iter().copied());
        ensure!(
            is_within(&low.value, &high.value, gap),
            "the coordinate {name:?} is periodic, but the layer {layer:?} is not the same at its \
             ends, {from} and {to}",
            "give it exactly one period, such as 0 to 2*pi, or make it an interval"
        );
        repeats = false;
    }
    Ok(repeats)
}

/// Four points that differ in one coordinate. `beyond` lies one period after `inside`.
pub(crate) struct Loop {
    pub low: Vec<f64>,
    pub inside: Vec<f64>,
    pub high: Vec<f64>,
    pub beyond: Vec<f64>,
}

impl Loop {
    /// The loops round coordinate i that are tried.
    pub fn all(coordinates: &[Coordinate], i: usize) -> Vec<Self> {
        (0..PLACES).map(|place| Self::new(coordinates, i, place)).collect()
    }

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
pub(crate) fn input_repeats(manifold: &Manifold, loops: &[Loop]) -> Result<bool> {
    // A warp is periodic only over a full turn, and pictures are costly to sample.
    if matches!(manifold.embedding, Embedding::Image { .. }) {
        return Ok(true);
    }
    let points = loops.iter().flat_map(|l| [&l.low, &l.inside, &l.beyond]).flatten();
    let inputs = manifold.embed(&points.copied().collect::<Vec<_>>())?;
    let size = inputs.len() / (3 * loops.len());
    Ok(inputs.chunks(3 * size.max(1)).all(|three| {
        let [low, inside, beyond] = [0, 1, 2].map(|n| &three[n * size..][..size]);
        is_within(inside, beyond, TOLERANCE * finite_distance(low, inside))
    }))
}

/// A layer at one point.
#[derive(Clone, Default)]
struct Sample {
    value: Vec<f64>,
    metric: Vec<f64>,
    noise: f64,
}

fn layers_at(workspace: &mut Workspace, point: &[f64], count: usize) -> Result<Vec<Sample>> {
    let streams = Streams { coordinates: point.len(), second_order: false };
    let (mut samples, mut left) = (vec![Sample::default(); count], count);
    workspace.start(point);
    while left > 0 {
        let (tap, jets) = workspace.next_tap().ok_or(Error::Interrupted)?;
        // The later taps are not layers.
        if tap >= count {
            continue;
        }
        left -= 1;
        let value = Vec::from_iter((0..jets.units()).map(|unit| jets.get(0, unit, 0)));
        let mut metric = Vec::new();
        append_products(&mut metric, &jets, streams, 1);
        samples[tap] = Sample { value, metric, noise: jets.noise() };
    }
    Ok(samples)
}

/// Entries that are undefined on both sides count as equal.
fn is_within(a: &[f64], b: &[f64], gap: f64) -> bool {
    a.iter().zip(b).all(|(a, b)| a.is_finite() == b.is_finite()) && finite_distance(a, b) <= gap
}
