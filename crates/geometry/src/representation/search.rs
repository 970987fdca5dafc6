//! Choosing among the valleys that lead from one point to another.
//!
//! The lattice's shortest route is a percent or so too long, and more where the metric is very
//! anisotropic. So every valley within that error of it is relaxed too, and the shortest wins.

use super::chart::Vector;
use super::lattice::{Lattice, Tree};
use super::path::{Path, Refiner};
use crate::Result;

/// The tolerance at which valleys are compared first.
pub(super) const SCREENING: f64 = 2e-3;

/// The shares of the way at which rival valleys are looked for.
const FRONTS: [f32; 11] = [0.5, 0.25, 0.75, 0.1, 0.9, 0.4, 0.6, 0.18, 0.82, 0.32, 0.68];

/// One end of a search.
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub point: &'a [f64],
    /// The lattice's routes from it, if they are at hand. The start must have them.
    pub tree: Option<&'a Tree>,
}

pub(super) struct Search<'a> {
    pub refiner: Refiner<'a>,
    pub lattice: Option<&'a Lattice>,
}

impl Search<'_> {
    pub fn tree(&self, root: &[f64]) -> Option<Tree> {
        self.lattice.map(|lattice| lattice.tree(root, |_, _| true))
    }

    /// The shortest path, with its length to a relative tolerance.
    pub fn shortest(&mut self, from: End, to: End, tolerance: f64) -> Result<Path> {
        let (chart, thorough) = (self.refiner.chart, tolerance < SCREENING);
        let step = chart.step(from.point, to.point);
        let gap = chart.separation(&Vector::default(), &step);
        if gap <= 4.0 * f64::EPSILON {
            return Ok(Path::at_rest(from.point));
        }
        let screening = tolerance.max(SCREENING);
        let mut paths = Vec::new();
        if let (Some(lattice), Some(tree)) = (self.lattice, from.tree) {
            self.follow_valleys(lattice, tree, to, screening, thorough, &mut paths)?;
        }
        // The lattice says little about points that are a few cells apart.
        let near = self.lattice.is_some_and(|lattice| gap * (lattice.cells() as f64) < 4.0);
        let lines = if paths.is_empty() { usize::MAX } else { near.into() };
        for turn in chart.turns(&step).iter().take(lines) {
            let end = (0..chart.dimension()).map(|i| from.point[i] + step[i] + turn[i]);
            let mut line: Vec<_> = from.point.iter().copied().chain(end).collect();
            chart.confine(&mut line);
            paths.push(self.refiner.start(&line, 0.0, screening)?);
        }

        if thorough {
            paths.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
            let (mut finished, bound) = (Vec::new(), paths[0].rank() * (1.0 + 4.0 * SCREENING));
            let mut tried: Vec<&Path> = Vec::new();
            for path in paths.iter().filter(|path| path.rank() <= bound) {
                if !tried.iter().any(|other| path.runs_beside(other, chart)) {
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
        Ok(paths.swap_remove(0))
    }

    /// Relaxes the lattice's shortest route, and then its rivals.
    fn follow_valleys(
        &mut self,
        lattice: &Lattice,
        tree: &Tree,
        to: End,
        tolerance: f64,
        thorough: bool,
        paths: &mut Vec<Path>,
    ) -> Result<()> {
        let Some((last, shortest)) = lattice.arrival(tree, to.point) else { return Ok(()) };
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
            (false, false) => (0.01 + error, 1, 4),
            (true, false) | (false, true) => (0.03 + 2.0 * error, 3, 12),
            (true, true) => (0.08 + 2.0 * error, FRONTS.len(), 32),
        };
        let bound = shortest * (1.0 + margin as f32);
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
        Ok(())
    }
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
