//! Shortest paths and their lengths: in pairs, as a matrix, or as a field.

use std::sync::atomic::AtomicBool;

use ndarray::{Array1, Array2, ArrayD, ArrayView1, ArrayView2, Axis};
use pullback_cpu::zeros;
use pullback_geometry::{Result, Sampling, Workers, ensure_memory};

use crate::geodesic::Geodesic;
use crate::latent;
use crate::lattice::Tree;
use crate::passes::Tracer;
use crate::path::Path;
use crate::representation::{Representation, paired};
use crate::search::{End, SCREENING, Search};

/// A distance that has not converged is marked.
fn distance(path: &Path) -> f64 {
    if path.converged { path.length } else { f64::NAN }
}

/// One thread's means of finding paths.
struct Finder<'a> {
    representation: &'a Representation,
    /// With few coordinates.
    search: Option<Search<'a>>,
    /// Where there is no lattice, and paths start as straight lines.
    tracer: Option<Tracer<'a>>,
}

impl Finder<'_> {
    fn shortest(&mut self, from: End, to: End, tolerance: f64) -> Result<Path> {
        let (layer, chart) = (self.representation, self.representation.chart());
        let path = match (&mut self.search, &mut self.tracer) {
            (Some(search), _) => search.shortest(from, to, tolerance)?,
            (None, Some(tracer)) => {
                let line = chart.unwrapped([from.point, to.point].concat());
                latent::shortest(tracer, chart, &line, layer.is_kinked(), tolerance)?
            }
            (None, None) => unreachable!("many coordinates have no lattice"),
        };
        match &mut self.tracer {
            Some(tracer) if path.length != 0.0 => {
                layer.or_straight(tracer, [from.point, to.point], path)
            }
            _ => Ok(path),
        }
    }
}

impl Representation {
    /// The shortest paths between pairs of points.
    pub fn geodesics(
        &self,
        from: ArrayView2<f64>,
        to: ArrayView2<f64>,
        workers: &mut Workers,
    ) -> Result<Vec<Geodesic>> {
        self.map_paths(from, to, self.tolerance(), workers, |_, path| Ok(Geodesic::new(path)))
    }

    /// The lengths of the [`geodesics`](Self::geodesics), and NaN for those that do not converge.
    pub fn distances(
        &self,
        from: ArrayView2<f64>,
        to: ArrayView2<f64>,
        workers: &mut Workers,
    ) -> Result<Array1<f64>> {
        Ok(self
            .map_paths(from, to, self.tolerance(), workers, |_, path| Ok(distance(&path)))?
            .into())
    }

    /// The distances from one point to the cell centres of a grid, to a relative tolerance that is
    /// 0.002 by default.
    pub fn distance_field(
        &self,
        from: ArrayView1<f64>,
        grid: &[usize],
        tolerance: Option<f64>,
        workers: &mut Workers,
    ) -> Result<ArrayD<f64>> {
        let (k, tolerance) = (self.manifold.dimension(), self.bulk_tolerance(tolerance)?);
        let grid = Sampling::Grid(grid.to_vec()).checked(k)?;
        let bytes = grid.count() as f64 * ((4 * k + 3) * size_of::<f64>()) as f64;
        ensure_memory(bytes, "this distance field", |_| "use a coarser grid".into())?;
        let sized = "the grid has this many points";
        let targets = grid.points(&self.manifold.coordinates);
        let targets = targets.into_shape_with_order((grid.count(), k)).expect(sized);
        let from = from.insert_axis(Axis(0));
        let field = self
            .map_paths(from, targets.view(), tolerance, workers, |_, path| Ok(distance(&path)))?;
        Ok(ArrayD::from_shape_vec(grid.shape(), field).expect(sized))
    }

    /// The distances between all points, to a relative tolerance that is 0.002 by default.
    pub fn distance_matrix(
        &self,
        points: ArrayView2<f64>,
        tolerance: Option<f64>,
        workers: &mut Workers,
    ) -> Result<Array2<f64>> {
        let (count, tolerance) = (points.nrows(), self.bulk_tolerance(tolerance)?);
        let points = self.chart().points(points)?;
        let points: Vec<_> = points.chunks(self.manifold.dimension()).collect();
        self.prepare(workers)?;
        let vertices = self.lattice.get().map_or(0, |lattice| lattice.vertices());
        ensure_memory(
            8.0 * count as f64 * (count + vertices) as f64,
            "this distance matrix",
            |share| format!("take at most {:.0} points", (share * count as f64).floor()),
        )?;

        let mut trees: Vec<Option<Tree>> = points.iter().map(|_| None).collect();
        let tasks = trees.iter_mut().zip(&points);
        workers.run("routing", 1e3 * (count * vertices) as f64, tasks, |queue| {
            queue.for_each(|(tree, point)| *tree = self.tree(point));
            Ok(())
        })?;
        let end = |n: usize| End { point: points[n], tree: trees[n].as_ref() };
        let mut matrix = zeros(count * count)?;
        // The longest rows go first, so that the threads finish together.
        let rows = matrix.chunks_mut(count.max(1)).enumerate().rev();
        workers.run("finding paths", self.operations(50 * count * count), rows, |queue| {
            let mut finder = self.finder(queue.stop)?;
            for (i, row) in queue {
                for j in 0..i {
                    row[j] = distance(&finder.shortest(end(i), end(j), tolerance)?);
                }
            }
            Ok(())
        })?;
        for i in 0..count {
            (0..i).for_each(|j| matrix[j * count + i] = matrix[i * count + j]);
        }
        Ok(Array2::from_shape_vec((count, count), matrix).expect("the matrix is square"))
    }

    fn bulk_tolerance(&self, tolerance: Option<f64>) -> Result<f64> {
        self.checked_tolerance(tolerance.unwrap_or(self.tolerance().max(SCREENING)))
    }

    fn tree(&self, root: &[f64]) -> Option<Tree> {
        self.lattice.get().map(|lattice| lattice.tree(root, |_, _| true))
    }

    fn finder<'a>(&'a self, stop: &'a AtomicBool) -> Result<Finder<'a>> {
        Ok(Finder {
            representation: self,
            search: self.has_few_coordinates().then(|| self.search(stop)).transpose()?,
            tracer: self.is_local().then(|| self.tracer(stop)).transpose()?,
        })
    }

    /// Finds the shortest path for each pair of points, and keeps what `keep` makes of it.
    pub(crate) fn map_paths<T: Send>(
        &self,
        from: ArrayView2<f64>,
        to: ArrayView2<f64>,
        tolerance: f64,
        workers: &mut Workers,
        keep: impl Fn(&AtomicBool, Path) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (k, chart) = (self.manifold.dimension(), self.chart());
        let [from, to] = paired(chart.points(from)?, chart.points(to)?, k)?;
        self.prepare(workers)?;
        let mut kept: Vec<_> = from.chunks(k).map(|_| None).collect();
        let operations = self.operations(2000 * kept.len());
        let tasks = kept.iter_mut().zip(from.chunks(k).zip(to.chunks(k)));
        workers.run("finding paths", operations, tasks, |queue| {
            let (stop, mut tree) = (queue.stop, None::<Tree>);
            let mut finder = self.finder(stop)?;
            for (kept, (from, to)) in queue {
                tree = tree.filter(|tree| tree.root == from).or_else(|| self.tree(from));
                let ends =
                    [End { point: from, tree: tree.as_ref() }, End { point: to, tree: None }];
                let path = finder.shortest(ends[0], ends[1], tolerance)?;
                *kept = Some(keep(stop, path)?);
            }
            Ok(())
        })?;
        Ok(kept.into_iter().flatten().collect())
    }
}
