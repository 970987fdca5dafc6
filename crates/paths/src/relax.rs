//! Newton's method on the sum of a polyline's chords, Σ |z(xₙ₊₁) − z(xₙ)|.
//!
//! Chords need no inverse metric and no Christoffel symbols, so poles and kinks do them no harm.
//! Nodes move only across the path: free to slide along it, two would drift to either side of a
//! fold, where the chord between them is short and the way between them is not.

use pullback_geometry::Result;
use pullback_geometry::linear::{dot, orthonormalise, reject};

use crate::banded::Banded;
use crate::chart::{Chart, MAX_DIMENSION, Vector, vector};
use crate::chord::Chords;

const MAX_STEPS: usize = 40;
/// The range of the damping, beyond none at all.
const LEAST_DAMPING: f64 = 1e-4;
const MOST_DAMPING: f64 = 1e4;
const CREEPING: f64 = 100.0;

pub(crate) struct Relaxed {
    /// The chords, before a last small step.
    pub chords: Chords,
    /// Their sum, after it.
    pub sum: f64,
    /// An estimate of what further steps could still gain.
    pub slack: f64,
    /// Whether it stopped early, because nodes ran into each other on the inside of a bend.
    pub crowded: bool,
}

/// Moves the inner nodes until a step would gain less than a share of the length. Every step in the
/// chart costs at least `floor` times the path's mean speed.
pub(crate) fn relax(
    mut evaluate: impl FnMut(&[f64]) -> Result<Chords>,
    chart: Chart,
    nodes: &mut Vec<f64>,
    floor: f64,
    tolerance: f64,
) -> Result<Relaxed> {
    let mut chords = evaluate(nodes)?;
    let total = |chords: &Chords| chords.lengths().iter().sum::<f64>();
    let (sum, spacings) = (total(&chords), chart.spacings(nodes));
    if chart.dimension() == 1 || !sum.is_normal() {
        return Ok(Relaxed { chords, sum, slack: 0.0, crowded: false });
    }
    let speed = sum / spacings.iter().sum::<f64>();
    let objective = Objective { chart, floor: (floor * speed).powi(2), least_force: 1e-10 * speed };

    let (mut damping, mut slack) = (0.0_f64, f64::INFINITY);
    let (first, mut crowded) = (nodes.clone(), false);
    'steps: for _ in 0..MAX_STEPS {
        let (model, value) = (objective.model(nodes, &chords), objective.value(nodes, &chords));
        // A small gain proves nothing under a damping that might have been lower.
        let mut least = damping == 0.0;
        loop {
            if let Some(step) = model.step(nodes, damping) {
                slack = step.gain * (1.0 + damping);
                let is_stuck = slack <= tolerance * sum && least;
                // On a saddle, such as the way over a round summit, no force moves the nodes, and
                // near one the damping lets them only creep.
                if is_stuck || damping >= CREEPING {
                    for aside in model.steps_off_saddle(nodes, damping) {
                        let moved = evaluate(&aside)?;
                        let gain = value - objective.value(&aside, &moved);
                        if gain > (2.0 * step.gain).max(0.1 * tolerance * sum) {
                            (*nodes, chords) = (aside, moved);
                            continue 'steps;
                        }
                    }
                }
                if is_stuck {
                    let trusted = damping == 0.0 && step.whole;
                    if trusted {
                        *nodes = step.nodes;
                    }
                    let sum = total(&chords) - if trusted { step.gain } else { 0.0 };
                    return Ok(Relaxed { chords, sum, slack, crowded: false });
                }
                let moved = evaluate(&step.nodes)?;
                if objective.value(&step.nodes, &moved) < value {
                    (*nodes, chords) = (step.nodes, moved);
                    crowded = is_crowded(chart, &first, nodes);
                    if crowded {
                        break 'steps;
                    }
                    damping = if damping > LEAST_DAMPING { damping / 10.0 } else { 0.0 };
                    continue 'steps;
                }
            }
            (damping, least) = ((damping * 10.0).max(LEAST_DAMPING), true);
            if damping > MOST_DAMPING {
                break 'steps;
            }
        }
    }
    Ok(Relaxed { sum: total(&chords), chords, slack, crowded })
}

/// Whether a segment has lost most of its extent along its old direction.
fn is_crowded(chart: Chart, old: &[f64], new: &[f64]) -> bool {
    let k = chart.dimension();
    old.windows(2 * k).zip(new.windows(2 * k)).step_by(k).any(|(old, new)| {
        let [old, new] =
            [old, new].map(|ends| vector(k, |i| (ends[k + i] - ends[i]) / chart.0[i].length()));
        dot(&old[..k], &new) < 0.3 * dot(&old[..k], &old)
    })
}

/// Σ √(|Δz|² + floor·|Δx|²). The floor steadies nodes where the layer is flat.
struct Objective<'a> {
    chart: Chart<'a>,
    floor: f64,
    /// A smaller force is rounding, and holds no node to a pole.
    least_force: f64,
}

/// The objective to second order, in k − 1 directions at each inner node.
struct Model<'a> {
    chart: Chart<'a>,
    directions: Vec<Vector>,
    descent: Vec<f64>,
    hessian: Banded,
    /// The Gauss–Newton matrix, which is positive and has the Hessian's scale in every direction.
    damper: Banded,
}

struct Step {
    nodes: Vec<f64>,
    /// The fall in the objective that the model predicts for the whole step.
    gain: f64,
    /// Whether it was taken whole.
    whole: bool,
}

impl<'a> Objective<'a> {
    fn terms(&self, nodes: &[f64], chords: &Chords) -> Vec<f64> {
        let parts = chords.iter().zip(self.chart.spacings(nodes));
        parts.map(|(chord, s)| (chord.squared_length() + self.floor * s * s).sqrt()).collect()
    }

    fn value(&self, nodes: &[f64], chords: &Chords) -> f64 {
        self.terms(nodes, chords).iter().sum()
    }

    fn model(&self, nodes: &[f64], chords: &Chords) -> Model<'a> {
        let (k, terms) = (self.chart.dimension(), self.terms(nodes, chords));
        let (m, segments) = (k - 1, terms.len());
        let floors = vector(k, |i| self.floor / self.chart.0[i].length().powi(2));
        let inverse =
            |segment: usize| if terms[segment] > 0.0 { terms[segment].recip() } else { 0.0 };
        // The derivative of a segment's term at its end 1, and minus that at its end 0.
        let pull = |segment: usize, end: usize| {
            let (chord, at, inverse) = (chords.get(segment), segment * k, inverse(segment));
            vector(k, |i| {
                (chord.slope(end, i) + floors[i] * (nodes[at + k + i] - nodes[at + i])) * inverse
            })
        };

        let size = (segments - 1) * m;
        let (mut directions, mut descent) = (Vec::with_capacity(size), Vec::with_capacity(size));
        for node in 1..segments {
            let (before, after) = (pull(node - 1, 1), pull(node, 0));
            let force = vector(k, |i| after[i] - before[i]);
            self.push_free_directions(&nodes[(node - 1) * k..][..3 * k], &force, &mut directions);
            descent.extend(directions[(node - 1) * m..].iter().map(|d| dot(&d[..k], &force)));
        }

        let mut hessian = Banded::zeros(size, 2 * m - 1);
        let mut damper = hessian.clone();
        for (segment, chord) in chords.iter().enumerate() {
            let (pulls, inverse) = ([pull(segment, 0), pull(segment, 1)], inverse(segment));
            for ends @ [p, q] in [[0, 0], [1, 0], [1, 1]] {
                if segment + q == 0 || segment + p == segments {
                    continue;
                }
                // The signs of ∂(Δz)/∂x at the two ends, and whether second derivatives enter.
                let (sign, bend) = if p == q { (1.0, 2.0 * p as f64 - 1.0) } else { (-1.0, 0.0) };
                for row in (segment + p - 1) * m..(segment + p) * m {
                    for column in (segment + q - 1) * m..((segment + q) * m).min(row + 1) {
                        let (u, v) = (&directions[row][..k], &directions[column][..k]);
                        let (mut tangents, mut bends) = (0.0, 0.0);
                        for i in 0..k {
                            tangents += floors[i] * u[i] * v[i];
                            for j in 0..k {
                                tangents += u[i] * v[j] * chord.tangents(ends, i, j);
                                bends += u[i] * v[j] * chord.bend(p, i, j);
                            }
                        }
                        let lengthwise = dot(u, &pulls[p]) * dot(v, &pulls[q]);
                        *damper.entry(row, column) += sign * tangents * inverse;
                        if let Some(unfolding) = chords.unfolding(segment).filter(|_| p != q) {
                            let [before, after] = &unfolding.tangents;
                            tangents += dot(v, before) * dot(u, after);
                        }
                        *hessian.entry(row, column) +=
                            (sign * (tangents - lengthwise) + bend * bends) * inverse;
                    }
                }
            }
        }
        for row in (0..size).filter(|&row| directions[row] == Vector::default()) {
            *hessian.entry(row, row) = 1.0;
        }
        Model { chart: self.chart, directions, descent, hessian, damper }
    }

    /// Appends k − 1 directions for the middle one of three nodes: across the path, and along any
    /// end of an interval that the force presses it against. Those that are lacking are zero.
    fn push_free_directions(&self, nodes: &[f64], force: &Vector, directions: &mut Vec<Vector>) {
        let (k, coordinates) = (self.chart.dimension(), self.chart.0);
        let axis = |j: usize| vector(k, |i| f64::from(i == j));
        let mut basis = Basis { k, len: 0, vectors: [Vector::default(); MAX_DIMENSION] };
        basis.extend(vector(k, |i| (nodes[2 * k + i] - nodes[i]) / coordinates[i].length()));
        for (j, c) in coordinates.iter().enumerate().filter(|(_, c)| !c.periodic) {
            let outward = f64::from(nodes[k + j] >= c.high) - f64::from(nodes[k + j] <= c.low);
            if outward != 0.0
                && outward * basis.rest(vector(k, |i| force[i] * coordinates[i].length()))[j]
                    > self.least_force
            {
                basis.extend(axis(j));
            }
        }
        let (held, end) = (basis.len, directions.len() + k - 1);
        (0..k).for_each(|j| basis.extend(axis(j)));
        let free = basis.vectors[held..basis.len].iter();
        directions.extend(free.map(|unit| vector(k, |i| unit[i] * coordinates[i].length())));
        directions.resize(end, Vector::default());
    }
}

impl Model<'_> {
    fn solve(&self, damping: f64, forces: &[f64]) -> Option<Vec<f64>> {
        self.hessian.plus(damping, &self.damper).solve(forces.to_vec())
    }

    /// The damped Newton step, if the damping makes the model convex.
    fn step(&self, nodes: &[f64], damping: f64) -> Option<Step> {
        let amounts = self.solve(damping, &self.descent)?;
        let (nodes, whole) = self.moved(nodes, &self.moves(&amounts));
        Some(Step { nodes, gain: dot(&amounts, &self.descent) / 2.0, whole })
    }

    /// Steps of a few sizes in the direction where the model curves down most, if there is one.
    /// `convex` is a damping that makes the model convex.
    fn steps_off_saddle(&self, nodes: &[f64], mut convex: f64) -> Vec<Vec<f64>> {
        let mut concave = LEAST_DAMPING;
        if convex <= concave || self.solve(concave, &self.descent).is_some() {
            return Vec::new();
        }
        // At the damping where the matrix turns singular, any force moves the nodes that way.
        let forces = Vec::from_iter((0..self.descent.len()).map(|n| 1.0 + (n as f64).sin()));
        for _ in 0..20 {
            let middle = (concave * convex).sqrt();
            *if self.solve(middle, &forces).is_some() { &mut convex } else { &mut concave } =
                middle;
        }
        let Some(amounts) = self.solve(convex, &forces) else { return Vec::new() };
        let (moves, origin) = (self.moves(&amounts), Vector::default());
        let sizes = moves.chunks(self.chart.dimension()).map(|m| self.chart.separation(&origin, m));
        let whole = self.chart.spacings(nodes).iter().sum::<f64>() / sizes.fold(0.0, f64::max);
        let whole = whole.copysign(dot(&amounts, &self.descent));
        let step = |share: f64| Vec::from_iter(moves.iter().map(|x| x * share * whole));
        [0.05, 0.005].map(|share| self.moved(nodes, &step(share)).0).into()
    }

    /// The move of each node, from its amounts along the free directions.
    fn moves(&self, amounts: &[f64]) -> Vec<f64> {
        let k = self.chart.dimension();
        let mut moves = vec![0.0; (amounts.len() / (k - 1) + 2) * k];
        for (n, (direction, amount)) in self.directions.iter().zip(amounts).enumerate() {
            let node = &mut moves[(1 + n / (k - 1)) * k..][..k];
            node.iter_mut().zip(direction).for_each(|(x, d)| *x += amount * d);
        }
        moves
    }

    /// The nodes after as much of some moves as is safe, and whether that is all of them.
    fn moved(&self, nodes: &[f64], moves: &[f64]) -> (Vec<f64>, bool) {
        // No segment may change by much more than the mean spacing, lest it leap a fold.
        let (k, changes) = (self.chart.dimension(), self.chart.spacings(moves));
        let spacing = self.chart.spacings(nodes).iter().sum::<f64>() / changes.len() as f64;
        let share = (2.0 * spacing / changes.iter().fold(0.0, |most, c| c.max(most))).min(1.0);
        let mut moved: Vec<_> = nodes.iter().zip(moves).map(|(x, d)| x + share * d).collect();
        let whole = share == 1.0 && moved.chunks(k).all(|node| self.chart.holds(node, 0.0));
        self.chart.confine(&mut moved);
        (moved, whole)
    }
}

/// Orthonormal vectors, gathered by Gram–Schmidt.
struct Basis {
    k: usize,
    len: usize,
    vectors: [Vector; MAX_DIMENSION],
}

impl Basis {
    fn units(&self) -> impl Iterator<Item = &[f64]> {
        self.vectors[..self.len].iter().map(|unit| &unit[..self.k])
    }

    /// The part of a vector that is normal to all.
    fn rest(&self, mut v: Vector) -> Vector {
        reject(&mut v[..self.k], self.units(), dot);
        v
    }

    fn extend(&mut self, mut v: Vector) {
        if self.len < self.k && orthonormalise(&mut v[..self.k], self.units(), dot) > 1e-6 {
            self.vectors[self.len] = v;
            self.len += 1;
        }
    }
}
