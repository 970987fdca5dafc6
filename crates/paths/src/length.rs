//! The length of a given curve in the layer, ∫|Jẋ| dt, by Simpson's rule on pieces that are halved
//! where they disagree with themselves.

use ndarray::ArrayView2;
use pullback_geometry::linear::{distance, norm};
use pullback_geometry::{Result, Workers, ensure};

use crate::chart::{even_shares, subdivide};
use crate::passes::Tracer;
use crate::path::Path;
use crate::representation::{BLOCK, Representation};

/// The fewest pieces that a polyline starts with.
const FEWEST_PIECES: usize = 16;
/// A curve that has not settled after so many rounds, or new pieces, is given up.
const MAX_ROUNDS: usize = 48;
const MAX_PIECES: usize = 1 << 16;

/// A length, and an estimate of its error.
#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub length: f64,
    pub error: f64,
}

/// The part of a curve between two values of its parameter, within one of its sections.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub section: usize,
    pub span: [f64; 2],
}

impl Piece {
    /// Some equal pieces of a section.
    pub fn covering(section: usize, count: usize) -> impl Iterator<Item = Self> {
        let spans = even_shares(count).zip(even_shares(count).skip(1));
        spans.map(move |span| Self { section, span: span.into() })
    }

    fn at(self, share: f64) -> f64 {
        self.span[0] + share * (self.span[1] - self.span[0])
    }

    /// From the speeds at five even places, and the sum of the chords between those.
    fn measure(self, [a, b, c, d, e]: [f64; 5], chords: f64) -> Measured {
        let width = self.span[1] - self.span[0];
        let fine = width * (a + 4.0 * b + 2.0 * c + 4.0 * d + e) / 12.0;
        let coarse = width * (a + 4.0 * c + e) / 6.0;
        // A speed may be infinite where the length is not, as at the rim of a hemisphere.
        if !fine.is_finite() {
            return Measured { length: chords, error: chords };
        }
        // Chords that are longer show a steep wall between two of the places.
        Measured { length: fine, error: (fine - coarse).abs() + (chords - fine).max(0.0) }
    }
}

/// `curve` appends the point and the velocity at a parameter from 0 to 1 of a section.
pub(crate) fn measure(
    tracer: &mut Tracer,
    curve: impl Fn(usize, f64, &mut Vec<f64>),
    mut pending: Vec<Piece>,
    is_kinked: bool,
    tolerance: f64,
) -> Result<Measured> {
    let (mut done, most) = (Vec::new(), pending.len() + MAX_PIECES);
    for round in 1.. {
        for pieces in pending.chunks(BLOCK) {
            let mut states = Vec::new();
            for piece in pieces {
                even_shares(4).for_each(|share| curve(piece.section, piece.at(share), &mut states));
            }
            let (mut speeds, mut chords, mut last) = (Vec::new(), Vec::new(), Vec::new());
            tracer.tangents(&states, |value, tangent| {
                speeds.push(norm(tangent));
                chords.push(distance(&last, value));
                value.clone_into(&mut last);
            })?;
            for (n, piece) in pieces.iter().enumerate() {
                let chords = chords[5 * n + 1..][..4].iter().sum();
                done.push((*piece, piece.measure(speeds.as_chunks().0[n], chords)));
            }
        }
        let length = done.iter().map(|piece| piece.1.length).sum::<f64>();
        let errors = Vec::from_iter(done.iter().map(|piece| piece.1.error));
        // Each kink adds an error of its own, with either sign.
        let (sum, squares) = (errors.iter().sum::<f64>(), norm(&errors));
        let error = if is_kinked { sum.min(2.0 * squares) } else { sum };
        let is_open = error > tolerance * length && length.is_finite();
        if !is_open || round == MAX_ROUNDS || done.len() > most {
            return Ok(Measured { length, error });
        }
        let is_worst = |piece: &mut (_, Measured)| piece.1.error >= 0.5 * sum / errors.len() as f64;
        let halves = |(piece, _): (Piece, _)| {
            [0.0, 0.5].map(|from| Piece { span: [piece.at(from), piece.at(from + 0.5)], ..piece })
        };
        pending = done.extract_if(.., is_worst).flat_map(halves).collect();
    }
    unreachable!("the rounds are bounded")
}

impl Representation {
    /// The length in the layer of straight steps in the chart through some points, each step the
    /// short way round a periodic coordinate. It is NaN if it does not settle, as across a jump.
    pub fn length(&self, points: ArrayView2<f64>, workers: &mut Workers) -> Result<f64> {
        let count = points.nrows();
        ensure!(
            count > 1,
            "a path needs two points or more, and has {count}",
            "give its start and its end"
        );
        let (corners, mut length) = (self.chart().unwrapped(self.chart().points(points)?), 0.0);
        let operations = self.passes()?.operations * (1000 + 10 * count) as f64;
        workers.run("measuring", operations, std::iter::once(&mut length), |queue| {
            let mut tracer = self.tracer(queue.stop)?;
            for length in queue {
                *length = self.polyline_length(&mut tracer, &corners)?;
            }
            Ok(())
        })?;
        Ok(length)
    }

    fn polyline_length(&self, tracer: &mut Tracer, corners: &[f64]) -> Result<f64> {
        let (k, tolerance) = (self.manifold.dimension(), self.finest_tolerance());
        let steps = corners.len() / k - 1;
        let pieces =
            (0..steps).flat_map(|step| Piece::covering(step, FEWEST_PIECES.div_ceil(steps)));
        let line = |step: usize, t: f64, state: &mut Vec<f64>| {
            let ends = corners[step * k..].iter().zip(&corners[(step + 1) * k..][..k]);
            state.extend(ends.clone().map(|(a, b)| a * (1.0 - t) + b * t));
            state.extend(ends.map(|(a, b)| b - a));
        };
        let Measured { length, error } =
            measure(tracer, line, pieces.collect(), self.is_kinked(), tolerance / 2.0)?;
        Ok(if error <= tolerance * length && length.is_finite() { length } else { f64::NAN })
    }

    /// A path, or the straight line between its ends if that is shorter.
    pub(crate) fn or_straight(
        &self,
        tracer: &mut Tracer,
        ends: [&[f64]; 2],
        path: Path,
    ) -> Result<Path> {
        let (chart, k) = (self.chart(), self.manifold.dimension());
        let line = chart.unwrapped(ends.concat());
        // Its chords, which are quicker to find, fall short of its length.
        let (chords, _) = tracer.chords(&subdivide(&line, k, |_| BLOCK - 1))?;
        if path.rank() < chords.iter().sum::<f64>() * (1.0 - self.finest_tolerance()) {
            return Ok(path);
        }
        let length = self.polyline_length(tracer, &line)?;
        if length.is_nan() || path.rank() <= length {
            return Ok(path);
        }
        let nodes = subdivide(&line, k, |_| path.chords.len());
        Ok(Path { chords: tracer.chords(&nodes)?.0, nodes, length, ..path })
    }
}
