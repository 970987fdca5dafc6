//! The box of coordinates, with its seams and ends.

use std::borrow::Cow;

use ndarray::ArrayView2;
use pullback_geometry::{Coordinate, Error, Result, ensure};

/// The most coordinates for which a layer's second derivatives are taken.
pub(crate) const MAX_DIMENSION: usize = 8;

/// Coordinates or components, of which the first k count.
pub(crate) type Vector = [f64; MAX_DIMENSION];

pub(crate) fn vector(k: usize, component: impl Fn(usize) -> f64) -> Vector {
    let mut vector = Vector::default();
    (0..k).for_each(|i| vector[i] = component(i));
    vector
}

/// Paths in a chart are continuous: they run on past a seam and do not jump back.
#[derive(Clone, Copy)]
pub(crate) struct Chart<'a>(pub &'a [Coordinate]);

impl Chart<'_> {
    pub fn dimension(self) -> usize {
        self.0.len()
    }

    /// The step from one point to another, the short way round each periodic coordinate.
    pub fn step(self, from: &[f64], to: &[f64]) -> Vector {
        vector(self.dimension(), |i| to[i] - from[i] - self.whole_turns(i, to[i] - from[i]))
    }

    /// The whole periods that are nearest to a step along a coordinate.
    fn whole_turns(self, i: usize, step: f64) -> f64 {
        let period = self.0[i].length();
        if self.0[i].periodic { period * (step / period).round() } else { 0.0 }
    }

    /// Points as a path, each step of which goes the short way round.
    pub fn unwrapped(self, mut points: Vec<f64>) -> Vec<f64> {
        let k = self.dimension();
        for at in k..points.len() {
            points[at] -= self.whole_turns(at % k, points[at] - points[at - k]);
        }
        points
    }

    /// What to add to a step to go another way: nothing, then each period against the step.
    pub fn turns(self, step: &[f64]) -> Vec<Vector> {
        let k = self.dimension();
        let turn = |j: usize| {
            vector(k, |i| if i == j { -self.0[j].length().copysign(step[j]) } else { 0.0 })
        };
        [Vector::default()]
            .into_iter()
            .chain((0..k).filter(|&j| self.0[j].periodic).map(turn))
            .collect()
    }

    /// The distance between two points when each coordinate's range counts as one.
    pub fn separation(self, a: &[f64], b: &[f64]) -> f64 {
        let squares = self.0.iter().enumerate().map(|(i, c)| ((b[i] - a[i]) / c.length()).powi(2));
        squares.sum::<f64>().sqrt()
    }

    /// The separations of consecutive nodes.
    pub fn spacings(self, nodes: &[f64]) -> Vec<f64> {
        let points = nodes.chunks(self.dimension());
        points.clone().zip(points.skip(1)).map(|(a, b)| self.separation(a, b)).collect()
    }

    /// A polyline of as many nodes with its sharp turns back cut off, if it has any.
    pub fn without_hairpins(self, nodes: &[f64]) -> Option<Vec<f64>> {
        let (k, mut kept) = (self.dimension(), Vec::<&[f64]>::new());
        for node in nodes.chunks(k) {
            while let [.., before, at] = kept[..] {
                let [a, b, c] =
                    [(before, at), (at, node), (before, node)].map(|(p, q)| self.separation(p, q));
                // By the law of cosines, the turn is of more than 120°.
                if c * c >= a * a + b * b - a * b {
                    break;
                }
                kept.pop();
            }
            kept.push(node);
        }
        let (cut, segments) = (kept.concat(), nodes.len() / k - 1);
        (cut.len() < nodes.len()).then(|| along(&cut, &self.spacings(&cut), even_shares(segments)))
    }

    /// Whether a point is finite and, to within a share of each range, inside the intervals.
    pub fn holds(self, point: &[f64], slack: f64) -> bool {
        self.0.iter().zip(point).all(|(c, &x)| {
            let slack = slack * c.length();
            x.is_finite() && (c.periodic || (c.low - slack..=c.high + slack).contains(&x))
        })
    }

    /// Moves points that lie past the end of an interval back to it.
    pub fn confine(self, points: &mut [f64]) {
        for (x, c) in points.iter_mut().zip(self.0.iter().cycle()).filter(|(_, c)| !c.periodic) {
            *x = x.clamp(c.low, c.high);
        }
    }

    /// Brings periodic coordinates into their ranges.
    pub fn wrapped(self, points: &[f64]) -> Cow<'_, [f64]> {
        if self.0.iter().all(|c| !c.periodic) {
            return points.into();
        }
        points.iter().zip(self.0.iter().cycle()).map(|(&x, c)| c.wrap(x)).collect()
    }

    /// A user's vectors, one after another.
    pub fn vectors(self, what: &str, rows: ArrayView2<f64>) -> Result<Vec<f64>> {
        let (k, given) = (self.dimension(), rows.ncols());
        ensure!(
            given == k,
            "a {what} has {given} numbers, and the manifold has {k} coordinates",
            "give one number for each coordinate"
        );
        ensure!(
            rows.iter().all(|x| x.is_finite()),
            "a {what} holds NaN or infinity",
            "give finite numbers"
        );
        Ok(rows.iter().copied().collect())
    }

    /// A user's points, one after another.
    pub fn points(self, rows: ArrayView2<f64>) -> Result<Vec<f64>> {
        /// An end that was rounded to float32 still counts as the end.
        const SLACK: f64 = 1e-6;
        let mut points = self.vectors("point", rows)?;
        for (&x, c) in points.iter().zip(self.0.iter().cycle()) {
            if !Chart(std::slice::from_ref(c)).holds(&[x], SLACK) {
                return Err(Error::invalid(
                    format!("a point with {} = {x} lies outside the manifold", c.name),
                    format!("give a value from {} to {}", c.low, c.high),
                ));
            }
        }
        self.confine(&mut points);
        Ok(points)
    }
}

/// The points of a polyline at some ascending shares of the total of its segments' weights.
pub(crate) fn along(nodes: &[f64], weights: &[f64], shares: impl Iterator<Item = f64>) -> Vec<f64> {
    let (k, total) = (nodes.len() / (weights.len() + 1), weights.iter().sum::<f64>());
    let (mut points, mut segment, mut passed) = (Vec::new(), 0, 0.0);
    for share in shares {
        while segment + 1 < weights.len() && passed + weights[segment] < share * total {
            passed += weights[segment];
            segment += 1;
        }
        let (at, t) = match share {
            ..=0.0 => (0, 0.0),
            1.0.. => (weights.len() - 1, 1.0),
            _ => (segment, ((share * total - passed) / weights[segment]).min(1.0)),
        };
        let ends = nodes[at * k..].iter().zip(&nodes[(at + 1) * k..][..k]);
        points.extend(ends.map(|(&a, &b)| if t == 1.0 { b } else { a + t * (b - a) }));
    }
    points
}

/// 0, 1/n, …, 1.
pub(crate) fn even_shares(segments: usize) -> impl Iterator<Item = f64> {
    (0..=segments).map(move |n| n as f64 / segments as f64)
}

/// A polyline with each segment cut into some number of equal parts.
pub(crate) fn subdivide(nodes: &[f64], k: usize, parts: impl Fn(usize) -> usize) -> Vec<f64> {
    let mut finer = Vec::with_capacity(2 * nodes.len());
    for (n, (a, b)) in nodes.chunks(k).zip(nodes.chunks(k).skip(1)).enumerate() {
        for t in even_shares(parts(n)).take(parts(n)) {
            finer.extend(a.iter().zip(b).map(|(a, b)| a + t * (b - a)));
        }
    }
    finer.extend(&nodes[nodes.len() - k..]);
    finer
}
