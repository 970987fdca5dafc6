//! A graph over the whole chart. Its shortest routes tell which valleys a geodesic may lie in.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use pullback_geometry::Coordinate;
use pullback_graph::{pair_count, pair_index};

use crate::chart::{Chart, Vector, vector};
use crate::chord::squared_norm;
use crate::stencil::{self, Cells, MAX_LATTICE_DIMENSION, extent, offsets, reduced_basis};

const NONE: u32 = u32::MAX;

/// Vertices at the centres of equal cells, each joined to those within a few cells of it. None is
/// on the end of an interval: a route through a pole would stick there.
pub(crate) struct Lattice {
    coordinates: Vec<Coordinate>,
    /// The cells along each coordinate.
    cells: usize,
    /// The packed metric on a grid of twice as many cells.
    metrics: Vec<f64>,
    /// The length that counts as one, so that float32 holds any layer's distances.
    pub unit: f64,
    positions: Vec<Cells>,
    /// For each vertex, where its edges lead and how long they are. The shortest offsets are first.
    edges: Vec<(u32, f32)>,
    degree: usize,
    /// For each vertex, any longer edges along the valleys of a sheared metric.
    shortcuts: Vec<Vec<(u32, f32)>>,
    /// The packed metric, averaged over the chart.
    pub mean_metric: Vec<f64>,
    anisotropic: bool,
}

/// The shortest routes from a point to the vertices.
pub(crate) struct Tree {
    pub root: Vec<f64>,
    pub distances: Vec<f32>,
    parents: Vec<u32>,
}

/// The mean of those packed metrics that are finite.
pub(crate) fn mean_metric<'a>(metrics: impl Iterator<Item = &'a [f64]>, k: usize) -> Vec<f64> {
    let (mut sum, mut count) = (vec![0.0; pair_count(k)], 0.0);
    for metric in metrics.filter(|metric| metric.iter().all(|x| x.is_finite())) {
        sum.iter_mut().zip(metric).for_each(|(sum, x)| *sum += x);
        count += 1.0;
    }
    sum.into_iter().map(|sum| sum / count).collect()
}

impl Lattice {
    pub fn new(coordinates: &[Coordinate], cells: usize, metrics: Vec<f64>) -> Self {
        let k = coordinates.len();
        let mut lattice = Self {
            coordinates: coordinates.to_vec(),
            cells,
            unit: 1.0,
            positions: Vec::new(),
            edges: Vec::new(),
            degree: 0,
            shortcuts: Vec::new(),
            mean_metric: mean_metric(metrics.chunks(pair_count(k)), k),
            metrics,
            anisotropic: false,
        };
        let speeds: Vec<_> = lattice.speeds().filter(|speed| speed.is_normal()).collect();
        if !speeds.is_empty() {
            lattice.unit = speeds.iter().sum::<f64>() / speeds.len() as f64;
        }
        lattice.positions = vec![Cells::default()];
        for i in 0..k {
            let with = |mut position: Cells, n| {
                position[i] = n;
                position
            };
            let side = cells as i32;
            let longer = lattice.positions.iter().flat_map(|&p| (0..side).map(move |n| with(p, n)));
            lattice.positions = longer.collect();
        }

        // On a surface, 32 directions keep routes within 1.3% of straight where it is isotropic.
        let reach = if k == 2 { 3 } else { 1 };
        let forward = stencil::forward(k, reach);
        lattice.degree = 2 * forward.len();
        let mut edges = vec![(0, f32::INFINITY); lattice.positions.len() * lattice.degree];
        for (vertex, &position) in lattice.positions.iter().enumerate() {
            for (n, &offset) in forward.iter().enumerate() {
                let Some(other) = lattice.vertex(position, offset) else { continue };
                let length = lattice.length(position.map(f64::from), offset.map(f64::from));
                edges[vertex * lattice.degree + 2 * n] = (other as u32, length);
                edges[other * lattice.degree + 2 * n + 1] = (vertex as u32, length);
            }
        }
        let lopsided = |edges: &&[(u32, f32)]| {
            let lengths = edges.iter().zip(forward.iter().flat_map(|o| [o, o]));
            let speeds = lengths
                .map(|(edge, o)| edge.1 / (o.iter().map(|n| n * n).sum::<i32>() as f32).sqrt());
            let finite = speeds.filter(|speed| speed.is_finite());
            finite.clone().fold(0.0, f32::max) > 8.0 * finite.fold(f32::MAX, f32::min)
        };
        let anisotropic =
            edges.chunks(lattice.degree).filter(lopsided).count() > lattice.vertices() / 8;
        Self { edges, anisotropic, shortcuts: lattice.shortcuts(reach), ..lattice }
    }

    /// The edges past some reach that lead to a vertex's neighbours in its own reduced basis.
    fn shortcuts(&self, beyond: i32) -> Vec<Vec<(u32, f32)>> {
        let (k, side) = (self.coordinates.len(), 2 * self.cells);
        // Half a period or more would be taken for a step the other way.
        let (reach, neighbours) = ((self.cells as i32 / 2 - 1).min(12), stencil::forward(k, 1));
        let cell = vector(k, |i| self.coordinates[i].length() / self.cells as f64);
        let mut shortcuts = vec![Vec::new(); self.vertices()];
        for (vertex, &position) in self.positions.iter().enumerate() {
            let sample = position[..k].iter().fold(0, |index, &n| index * side + 2 * n as usize);
            let metric = &self.metrics[sample * pair_count(k)..];
            let basis =
                reduced_basis(k, reach, |i, j| metric[pair_index(i, j)] * cell[i] * cell[j]);
            for steps in &neighbours {
                let offset = std::array::from_fn(|i| (0..k).map(|j| steps[j] * basis[j][i]).sum());
                if (beyond + 1..=reach).contains(&extent(offset)) {
                    for offset in [offset, offset.map(|n| -n)] {
                        let Some(other) = self.vertex(position, offset) else { continue };
                        if shortcuts[vertex].iter().all(|&(known, _)| known != other as u32) {
                            let length =
                                self.length(position.map(f64::from), offset.map(f64::from));
                            shortcuts[vertex].push((other as u32, length));
                            shortcuts[other].push((vertex as u32, length));
                        }
                    }
                }
            }
        }
        shortcuts
    }

    /// By what share its routes can be too long even where the metric is isotropic.
    pub fn crookedness(&self) -> f64 {
        [0.01, 0.01, 0.13][self.coordinates.len() - 1]
    }

    /// Whether much of the chart is stretched far more one way than another. Valleys are then
    /// many and narrow, and the lattice misjudges them.
    pub fn is_anisotropic(&self) -> bool {
        self.anisotropic
    }

    /// At each sample, the length that the chart's ranges would have under its metric.
    fn speeds(&self) -> impl Iterator<Item = f64> {
        self.metrics.chunks(pair_count(self.coordinates.len())).map(|metric| {
            let ranges = self.coordinates.iter().map(Coordinate::length).enumerate();
            ranges.map(|(i, range)| metric[pair_index(i, i)] * range * range).sum::<f64>().sqrt()
        })
    }

    /// Whether the metric changes slowly from each sample to the next.
    pub fn is_resolved(&self) -> bool {
        let (speeds, side): (Vec<_>, _) = (self.speeds().collect(), 2 * self.cells);
        (0..self.coordinates.len() as u32).map(|i| side.pow(i)).all(|stride| {
            let pairs = (0..speeds.len()).filter(|n| n / stride % side + 1 < side);
            let jumps = pairs.map(|n| (speeds[n + stride] - speeds[n]).abs());
            jumps.filter(|jump| jump.is_finite()).sum::<f64>()
                < 0.06 * self.unit * speeds.len() as f64
        })
    }

    pub fn cells(&self) -> usize {
        self.cells
    }

    pub fn vertices(&self) -> usize {
        self.positions.len()
    }

    fn vertex(&self, position: Cells, offset: Cells) -> Option<usize> {
        self.coordinates.iter().enumerate().try_fold(0, |index, (i, coordinate)| {
            let (n, side) = (position[i] + offset[i], self.cells as i32);
            let n = if coordinate.periodic { n.rem_euclid(side) } else { n };
            (0..side).contains(&n).then(|| index * side as usize + n as usize)
        })
    }

    fn point(&self, vertex: usize) -> Vector {
        vector(self.coordinates.len(), |i| {
            self.coordinates[i].cell_centre(self.positions[vertex][i] as usize, self.cells)
        })
    }

    /// The length of a straight step, both given in cells, by the midpoint rule.
    fn length(&self, from: [f64; 3], step: [f64; 3]) -> f32 {
        /// Gives flat regions a small length, so that routes cross them straight.
        const FLOOR: f64 = 1e-4;
        let (k, side) = (self.coordinates.len(), 2 * self.cells as i32);
        let extent = step.iter().fold(0.0, |most, x| x.abs().max(most));
        let samples = ((2.0 * extent + 0.5) as usize).max(1);
        let change = vector(k, |i| step[i] * self.coordinates[i].length() / self.cells as f64);
        // Rounding towards zero is quicker than rounding down, and the same far from zero.
        let (mut sum, far) = (0.0, 64 * side);
        for t in (0..samples).map(|n| (n as f64 + 0.5) / samples as f64) {
            let sample = self.coordinates.iter().enumerate().fold(0, |index, (i, coordinate)| {
                let n = (2.0 * (from[i] + t * step[i] + 0.5) + f64::from(far)) as i32 - far;
                let inside = match coordinate.periodic && !(0..side).contains(&n) {
                    true => n.rem_euclid(side),
                    false => n.clamp(0, side - 1),
                };
                index * side + inside
            });
            let metric = &self.metrics[sample as usize * pair_count(k)..];
            sum += squared_norm(&change[..k], |i, j| metric[pair_index(i, j)]).sqrt();
        }
        let floor = FLOOR * step.iter().map(|x| x * x).sum::<f64>().sqrt() / self.cells as f64;
        let length = sum / (samples as f64 * self.unit) + floor;
        if length.is_nan() { f32::INFINITY } else { length as f32 }
    }

    /// The length of the straight line that takes a step from a point.
    pub fn line(&self, from: &[f64], step: &[f64]) -> f64 {
        let cells = |i: usize| step[i] / self.coordinates[i].length() * self.cells as f64;
        let step = std::array::from_fn(|i| if i < from.len() { cells(i) } else { 0.0 });
        f64::from(self.length(self.in_cells(from), step)) * self.unit
    }

    fn in_cells(&self, point: &[f64]) -> [f64; MAX_LATTICE_DIMENSION] {
        let mut at = [0.0; MAX_LATTICE_DIMENSION];
        for (i, coordinate) in self.coordinates.iter().enumerate() {
            at[i] = (coordinate.wrap(point[i]) - coordinate.low) / coordinate.length()
                * self.cells as f64
                - 0.5;
        }
        at
    }

    /// The vertices around a point, with their distances from it.
    fn around(&self, point: &[f64]) -> impl Iterator<Item = (usize, f32)> {
        let at = self.in_cells(point);
        let nearest = at.map(|x| x.round() as i32);
        offsets(point.len(), if point.len() == 2 { 2 } else { 1 }).filter_map(move |offset| {
            let step = std::array::from_fn(|i| f64::from(nearest[i] + offset[i]) - at[i]);
            Some((self.vertex(nearest, offset)?, self.length(at, step)))
        })
    }

    /// Dijkstra's algorithm, through the vertices that `admits` accepts at their distance.
    pub fn tree(&self, root: &[f64], admits: impl Fn(usize, f32) -> bool) -> Tree {
        let mut distances = vec![f32::INFINITY; self.vertices()];
        let (mut parents, mut queue) = (vec![NONE; self.vertices()], BinaryHeap::new());
        // The bits of a positive float are ordered as it is.
        let key =
            |distance: f32, vertex| Reverse(u64::from(distance.to_bits()) << 32 | vertex as u64);
        for (vertex, distance) in self.around(root) {
            distances[vertex] = distance;
            queue.push(key(distance, vertex));
        }
        while let Some(Reverse(entry)) = queue.pop() {
            let (distance, vertex) = (f32::from_bits((entry >> 32) as u32), entry as u32 as usize);
            if distance > distances[vertex] {
                continue;
            }
            let edges = &self.edges[vertex * self.degree..][..self.degree];
            for &(other, length) in edges.iter().chain(&self.shortcuts[vertex]) {
                let (other, distance) = (other as usize, distance + length);
                if distance < distances[other] && admits(other, distance) {
                    (distances[other], parents[other]) = (distance, vertex as u32);
                    queue.push(key(distance, other));
                }
            }
        }
        Tree { root: root.to_vec(), distances, parents }
    }

    /// The last vertex on the shortest route from a tree's root to a point, and the route's length.
    pub fn arrival(&self, tree: &Tree, point: &[f64]) -> Option<(usize, f32)> {
        let arrivals = self.around(point).map(|(v, rest)| (v, tree.distances[v] + rest));
        arrivals.filter(|arrival| arrival.1.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The vertices from one back to the root of a tree.
    pub fn descent(tree: &Tree, vertex: usize) -> Vec<usize> {
        let parent = |&v: &usize| (tree.parents[v] != NONE).then(|| tree.parents[v] as usize);
        std::iter::successors(Some(vertex), parent).collect()
    }

    /// The continuous polyline from one point to another through some vertices.
    pub fn polyline(&self, from: &[f64], vertices: &[usize], to: &[f64]) -> Vec<f64> {
        let (chart, k, mut nodes) = (Chart(&self.coordinates), from.len(), from.to_vec());
        for point in vertices.iter().map(|&v| self.point(v)).chain([vector(k, |i| to[i])]) {
            let last = nodes.len() - k;
            let step = chart.step(&nodes[last..], &point);
            (0..k).for_each(|i| nodes.push(nodes[last + i] + step[i]));
        }
        chart.confine(&mut nodes);
        nodes
    }

    /// The vertices next to one, along an axis or a diagonal.
    pub fn neighbours(&self, vertex: usize) -> impl Iterator<Item = usize> {
        let count = 3_usize.pow(self.coordinates.len() as u32) - 1;
        let edges = self.edges[vertex * self.degree..][..count].iter();
        edges.filter(|edge| edge.1.is_finite()).map(|edge| edge.0 as usize)
    }

    /// Whether two vertices are within some cells of each other along every coordinate.
    pub fn are_within(&self, cells: i32, a: usize, b: usize) -> bool {
        self.coordinates.iter().enumerate().all(|(i, coordinate)| {
            let gap = (self.positions[a][i] - self.positions[b][i]).abs();
            gap <= cells || (coordinate.periodic && self.cells as i32 - gap <= cells)
        })
    }
}
