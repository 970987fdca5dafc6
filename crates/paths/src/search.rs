//! Choosing among the valleys that lead from one point to another.
//!
//! The lattice's shortest route is a percent or so too long, and more where the metric is very
//! anisotropic. So every valley within that error of it is relaxed too, as is each straight line
//! that winds another way and promises as much, and the shortest wins.

use std::cmp::Ordering;

use pullback_geometry::Result;
use pullback_graph::{pair_count, pair_index};

use crate::chart::{Chart, Vector, along, even_shares, vector};
use crate::lattice::{Lattice, Tree, mean_metric};
use crate::path::{Path, ROUGH, Refiner};
use crate::windings::Windings;

/// The tolerance at which valleys are compared first.
pub(crate) const SCREENING: f64 = 2e-3;

/// The segments that a straight line starts with, for each range that it crosses.
const LINE_DENSITY: f64 = 10.0;

/// Where more valleys than this turn up, others are likely to have been missed.
const MOST_VALLEYS: usize = 2;

/// The most rivals that are refined to the full tolerance.
const MOST_FINISHED: usize = 6;

/// The shares of the way at which rival valleys are looked for.
const FRONTS: [f32; 11] = [0.5, 0.25, 0.75, 0.1, 0.9, 0.4, 0.6, 0.18, 0.82, 0.32, 0.68];

/// One end of a search.
#[derive(Clone, Copy)]
pub(crate) struct End<'a> {
    pub point: &'a [f64],
    /// The lattice's routes from it, if they are at hand. The start must have them.
    pub tree: Option<&'a Tree>,
}

pub(crate) struct Search<'a> {
    refiner: Refiner<'a>,
    lattice: Option<(&'a Lattice, Windings<'a>)>,
}

impl<'a> Search<'a> {
    pub fn new(refiner: Refiner<'a>, lattice: Option<&'a Lattice>) -> Self {
        let windings = |mean: &[f64]| Windings::new(refiner.chart, |i, j| mean[pair_index(i, j)]);
        Self { lattice: lattice.map(|lattice| (lattice, windings(&lattice.mean_metric))), refiner }
    }

    /// The shortest path, with its length to a relative tolerance.
    pub fn shortest(&mut self, from: End, to: End, tolerance: f64) -> Result<Path> {
        let (chart, thorough) = (self.refiner.chart, tolerance < SCREENING);
        let step = chart.step(from.point, to.point);
        if chart.separation(&Vector::default(), &step) <= 4.0 * f64::EPSILON {
            return Ok(Path::at_rest(from.point));
        }
        let screening = tolerance.max(SCREENING);
        let (mut paths, mut foreseen) = (Vec::new(), None);
        if let (&Some((lattice, _)), Some(tree)) = (&self.lattice, from.tree) {
            foreseen = self.follow_valleys(lattice, tree, to, screening, thorough, &mut paths)?;
        }
        for turn in self.promising_turns(from.point, &step, &paths)? {
            let end = (0..chart.dimension()).map(|i| from.point[i] + step[i] + turn[i]);
            let mut line: Vec<_> = from.point.iter().copied().chain(end).collect();
            chart.confine(&mut line);
            paths.push(self.refiner.start(&line, LINE_DENSITY, screening)?);
        }

        let mut is_rugged = false;
        if let Some(&(lattice, _)) = self.lattice.as_ref().filter(|_| chart.dimension() > 1) {
            paths.sort_by(by_length);
            if lattice.is_anisotropic() || valleys(&paths, chart).len() > 1 {
                let bent = self.try_sideways(&mut paths, lattice.cells(), screening)?;
                // Sharp corners between kinks part valleys that are narrower than any lattice.
                let has_corners = self.refiner.kinked && lattice.is_anisotropic();
                is_rugged =
                    has_corners || thorough && self.has_many_valleys(paths.iter().chain(&bent))?;
            }
        }

        if thorough {
            paths.sort_by(by_length);
            let (mut finished, bound) = (Vec::new(), paths[0].rank() * (1.0 + 4.0 * SCREENING));
            let mut tried: Vec<&Path> = Vec::new();
            for path in paths.iter().filter(|path| path.rank() <= bound) {
                if tried.len() < MOST_FINISHED
                    && !tried.iter().any(|other| path.runs_beside(other, chart))
                {
                    finished.push(self.refiner.refine(path.nodes.clone(), tolerance)?);
                    tried.push(path);
                }
            }
            paths = finished;
        }
        // Of two that tie, the one that converged is the better answer.
        let rank = |path: &Path| path.rank() * if path.converged { 1.0 } else { 1.0 + tolerance };
        paths.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        paths.extend(self.refiner.around_pole(&paths[0], tolerance)?);
        paths.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        let best = paths.swap_remove(0);
        // A lattice that promises more than any path keeps is blind to something on the way.
        let sees = |(lattice, _): &(&Lattice, _)| {
            foreseen
                .is_some_and(|length| length > 0.97 * best.rank() || is_near(lattice, chart, &step))
        };
        let is_only_way = matches!(chart.0, [only] if !only.periodic);
        let is_global = is_only_way || self.lattice.as_ref().is_some_and(sees) && !is_rugged;
        Ok(Path { local: !is_global, ..best })
    }

    /// Bends parts of the first path aside by two cells, to find the valleys that the lattice cannot
    /// tell from its own. One that is shorter goes first, and the rest are returned.
    fn try_sideways(
        &mut self,
        paths: &mut Vec<Path>,
        cells: usize,
        tolerance: f64,
    ) -> Result<Vec<Path>> {
        const SEGMENTS: usize = 30;
        const ROUNDS: usize = 3;
        let (chart, k, mut tried) =
            (self.refiner.chart, self.refiner.chart.dimension(), Vec::new());
        for _ in 0..ROUNDS {
            let nodes =
                along(&paths[0].nodes, &chart.spacings(&paths[0].nodes), even_shares(SEGMENTS));
            for (i, coordinate) in chart.0.iter().enumerate() {
                for (middle, aside) in
                    [0.2, 0.5, 0.8].into_iter().flat_map(|t| [(t, 2.0), (t, -2.0)])
                {
                    let (mut bent, aside) =
                        (nodes.clone(), aside * coordinate.length() / cells as f64);
                    for (node, t) in bent.chunks_mut(k).zip(even_shares(SEGMENTS)) {
                        node[i] += aside * (t / middle).min((1.0 - t) / (1.0 - middle));
                    }
                    chart.confine(&mut bent);
                    tried.push(self.refiner.refine(bent, tolerance)?);
                }
            }
            tried.sort_by(by_length);
            let is_shorter =
                |path: &Path| path.length + path.error < paths[0].length - paths[0].error;
            let Some(shorter) = tried.iter().position(is_shorter) else { break };
            paths.insert(0, tried.remove(shorter));
        }
        Ok(tried)
    }

    /// Whether some paths lie in many valleys, and did not just stop at different places in one.
    fn has_many_valleys<'p>(&mut self, paths: impl Iterator<Item = &'p Path>) -> Result<bool> {
        let rough = valleys(paths, self.refiner.chart);
        if rough.len() <= MOST_VALLEYS {
            return Ok(false);
        }
        let settle = |path: &&Path| self.refiner.refine(path.nodes.clone(), ROUGH);
        let settled = rough.iter().take(MOST_FINISHED).map(settle).collect::<Result<Vec<_>>>()?;
        Ok(valleys(&settled, self.refiner.chart).len() > MOST_VALLEYS)
    }

    /// The turns to add to a step, for the straight lines that may beat the paths found so far.
    fn promising_turns(
        &mut self,
        from: &[f64],
        step: &Vector,
        paths: &[Path],
    ) -> Result<Vec<Vector>> {
        let (chart, k) = (self.refiner.chart, from.len());
        let best = paths.iter().map(Path::rank).fold(f64::INFINITY, f64::min);
        let Some((lattice, windings)) = self.lattice.as_ref().filter(|_| !paths.is_empty()) else {
            let line = Vec::from_iter(
                even_shares(15).flat_map(|t| (0..k).map(move |i| from[i] + t * step[i])),
            );
            let table = self.refiner.probe.products(&line)?;
            let metrics = table.chunks(table.len() / 16).map(|row| &row[..pair_count(k)]);
            let (mean, mut turns) = (mean_metric(metrics, k), chart.turns(step));
            for turn in Windings::new(chart, |i, j| mean[pair_index(i, j)]).turns(step) {
                if turns.iter().all(|known| chart.separation(known, &turn) > 0.5) {
                    turns.push(turn);
                }
            }
            return Ok(turns);
        };
        let near = is_near(lattice, chart, step);
        let mut turns = windings.turns(step);
        turns.retain(|turn| {
            let whole = vector(k, |i| step[i] + turn[i]);
            let end = vector(k, |i| from[i] + whole[i]);
            let margin =
                if paths.iter().any(|path| path.ends_at(&end, chart)) { 0.99 } else { 1.1 };
            !(near && *turn == Vector::default()) && lattice.line(from, &whole) < margin * best
        });
        turns.extend(near.then(Vector::default));
        Ok(turns)
    }

    /// Relaxes the lattice's shortest route, and then its rivals. Gives that route's length.
    fn follow_valleys(
        &mut self,
        lattice: &Lattice,
        tree: &Tree,
        to: End,
        tolerance: f64,
        thorough: bool,
        paths: &mut Vec<Path>,
    ) -> Result<Option<f64>> {
        let Some((last, shortest)) = lattice.arrival(tree, to.point) else { return Ok(None) };
        let density = lattice.cells() as f64 / if thorough { 1.0 } else { 3.0 };
        let mut follow = |route: &[usize]| {
            self.refiner.start(&lattice.polyline(&tree.root, route, to.point), density, tolerance)
        };
        let mut routes = vec![Lattice::descent(tree, last)];
        routes[0].reverse();
        paths.push(follow(&routes[0])?);

        // What the first route lost in relaxing shows how wrong the lattice is hereabouts.
        let error = (f64::from(shortest) * lattice.unit / paths[0].length - 1.0).abs().min(0.5);
        let (margin, fronts, most) = match (thorough, lattice.is_anisotropic() || error > 0.02) {
            (false, false) => (error, 1, 4),
            (true, false) => (0.02 + 2.0 * error, 3, 12),
            (_, true) => (0.07 + 2.0 * error, FRONTS.len(), 32),
        };
        let bound = shortest * (1.0 + (lattice.crookedness() + margin) as f32);
        let grown;
        let back = match to.tree {
            Some(back) => back,
            None => {
                grown = lattice.tree(to.point, |v, rest| tree.distances[v] + rest <= bound);
                &grown
            }
        };
        let totals = tree.distances.iter().zip(&back.distances).map(|(a, b)| a + b);
        let mut corridor: Vec<_> = totals.enumerate().filter(|vertex| vertex.1 <= bound).collect();
        corridor.retain(|vertex| vertex.1 > 0.0);
        for &front in &FRONTS[..fronts] {
            for pass in passes(lattice, [tree, back], &corridor, front) {
                let known = routes
                    .iter()
                    .flatten()
                    .any(|&v| lattice.are_within(if fronts > 3 { 1 } else { 2 }, v, pass));
                if !known && routes.len() < most {
                    let mut route = Lattice::descent(tree, pass);
                    route.reverse();
                    route.extend(&Lattice::descent(back, pass)[1..]);
                    paths.push(follow(&route)?);
                    routes.push(route);
                }
            }
        }
        Ok(Some(f64::from(shortest) * lattice.unit))
    }
}

/// The lattice says little about points that are a few cells apart.
fn is_near(lattice: &Lattice, chart: Chart, step: &Vector) -> bool {
    chart.separation(&Vector::default(), step) * (lattice.cells() as f64) < 4.0
}

fn by_length(a: &Path, b: &Path) -> Ordering {
    a.rank().total_cmp(&b.rank())
}

/// One path of each length, among those that wind as the shortest does and nearly match it.
fn valleys<'p>(paths: impl IntoIterator<Item = &'p Path>, chart: Chart) -> Vec<&'p Path> {
    let mut paths = Vec::from_iter(paths);
    paths.sort_by(|a, b| by_length(a, b));
    let best = paths[0];
    paths.retain(|path| path.rank() <= 1.05 * best.rank() && path.ends_at(best.end(chart), chart));
    paths.dedup_by(|longer, kept| longer.rank() <= kept.rank() * (1.0 + SCREENING));
    paths
}

/// Where valleys cross the front that lies a share of the way along, the lowest first. `corridor`
/// has the vertices worth trying, with the length of the best route through each.
fn passes(
    lattice: &Lattice,
    trees: [&Tree; 2],
    corridor: &[(usize, f32)],
    share: f32,
) -> Vec<usize> {
    /// Valleys with a lower ridge between them, relative to the length, are one.
    const RIDGE: f32 = 1e-3;
    let is_past = |v: usize| trees[0].distances[v] * (1.0 - share) >= trees[1].distances[v] * share;
    let is_before = |v: usize| !is_past(v) && trees[1].distances[v].is_finite();
    let on_front = |&(v, _): &(usize, f32)| is_past(v) && lattice.neighbours(v).any(is_before);
    let mut front: Vec<_> = corridor.iter().copied().filter(on_front).collect();
    front.sort_by(|a, b| a.1.total_cmp(&b.1));

    let (mut passes, mut flooded) = (Vec::new(), vec![false; front.len()]);
    for seed in 0..front.len() {
        if std::mem::replace(&mut flooded[seed], true) {
            continue;
        }
        let level = front.partition_point(|vertex| vertex.1 <= front[seed].1 * (1.0 + RIDGE));
        let (mut basin, mut explored, mut drains) = (vec![seed], 0, false);
        while let Some(&at) = basin.get(explored) {
            explored += 1;
            for other in (0..level).filter(|&n| lattice.are_within(2, front[at].0, front[n].0)) {
                match std::mem::replace(&mut flooded[other], true) {
                    true => drains = drains || !basin.contains(&other),
                    false => basin.push(other),
                }
            }
        }
        passes.extend((!drains).then_some(front[seed].0));
    }
    passes
}
