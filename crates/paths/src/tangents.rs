//! The maps between points and tangent vectors: exp, log and parallel transport.

use std::sync::atomic::AtomicBool;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use pullback_geometry::{Result, Workers, ensure};

use crate::geodesic::Geodesic;
use crate::probe::Probe;
use crate::representation::{BLOCK, Representation, paired};
use crate::shoot::Shooter;
use crate::transport::{along_geodesic, along_polyline, carry};

/// What a vector is transported along.
#[derive(Debug, Clone, Copy)]
pub enum Along<'a> {
    /// A shortest path.
    Geodesic(&'a Geodesic),
    /// Straight steps in the chart through some points, one to a row, each step the short way
    /// round a periodic coordinate.
    Points(ArrayView2<'a, f64>),
}

impl Representation {
    /// Where the geodesics that leave some points at some velocities are after unit time. A row is
    /// NaN if its geodesic leaves an interval or meets a singular metric.
    pub fn exp(
        &self,
        points: ArrayView2<f64>,
        velocities: ArrayView2<f64>,
        workers: &mut Workers,
    ) -> Result<Array2<f64>> {
        let (k, chart) = (self.manifold.dimension(), self.chart());
        let [mut points, velocities] =
            paired(chart.points(points)?, chart.vectors("vector", velocities)?, k)?;
        let operations = self.operations(1000 * points.len() / k);
        let run = self.program()?.block().min(BLOCK) * k;
        let tasks = points.chunks_mut(run).zip(velocities.chunks(run));
        workers.run("shooting", operations, tasks, |queue| {
            let mut probe = self.probe(queue.stop)?;
            for (points, velocities) in queue {
                let ends = self.shooter(&mut probe).exp(points, velocities)?;
                points.copy_from_slice(&ends);
            }
            Ok(())
        })?;
        Ok(self.rows(chart.wrapped(&points).into()))
    }

    /// The velocities with which the shortest paths set out, each as long as its path. A row is
    /// NaN if its path does not converge, or if [`exp`](Self::exp) would not follow it to its end,
    /// as past a corner between kinks. A smooth layer's path may lean on the end of an interval.
    pub fn log(
        &self,
        from: ArrayView2<f64>,
        to: ArrayView2<f64>,
        workers: &mut Workers,
    ) -> Result<Array2<f64>> {
        self.program()?;
        let log = |stop: &AtomicBool, path| self.shooter(&mut self.probe(stop)?).log(&path);
        Ok(self.rows(self.map_paths(from, to, self.tolerance(), workers, log)?.concat()))
    }

    /// Carries vectors from a point to the end of a path, keeping their lengths and angles. They
    /// are NaN if the metric is singular at either end, or the path has not converged.
    pub fn transport(
        &self,
        from: ArrayView1<f64>,
        vectors: ArrayView2<f64>,
        along: Along,
        workers: &mut Workers,
    ) -> Result<Array2<f64>> {
        let (k, chart) = (self.manifold.dimension(), self.chart());
        self.program()?;
        let mut nodes = chart.points(from.insert_axis(Axis(0)))?;
        let mut vectors = chart.vectors("vector", vectors)?;
        match along {
            Along::Geodesic(geodesic) => {
                let path = chart.points(geodesic.points())?;
                let (start, from) = (&path[..k], &nodes[..]);
                ensure!(
                    chart.separation(&vec![0.0; k], &chart.step(from, start)) < 1e-6,
                    "the vector is at {from:?}, and the geodesic starts at {start:?}",
                    "give a geodesic that starts at the vector's point"
                );
                nodes = path;
            }
            Along::Points(points) => {
                ensure!(points.nrows() > 0, "the path has no points", "give at least its end");
                nodes = chart.unwrapped([nodes, chart.points(points)?].concat());
            }
        }
        let operations = self.operations(1000 + 4 * nodes.len());
        workers.run("transporting", operations, std::iter::once(&mut vectors), |queue| {
            let mut probe = self.probe(queue.stop)?;
            for vectors in queue {
                let matrix = match along {
                    Along::Geodesic(path) if path.converged() => {
                        along_geodesic(&mut probe, &nodes, k)?
                    }
                    Along::Geodesic(_) => Array2::from_elem((k, k), f64::NAN),
                    Along::Points(_) => along_polyline(&mut probe, &nodes, k, self.tolerance())?,
                };
                let ends = probe.chords(&[&nodes[..k], &nodes[nodes.len() - k..]].concat())?;
                *vectors = vectors.chunks(k).flat_map(|v| carry(&matrix, ends.get(0), v)).collect();
            }
            Ok(())
        })?;
        Ok(self.rows(vectors))
    }

    fn shooter<'a, 'p>(&'a self, probe: &'a mut Probe<'p>) -> Shooter<'a, 'p> {
        Shooter {
            probe,
            chart: self.chart(),
            kinked: self.is_kinked(),
            tolerance: self.tolerance(),
        }
    }

    fn rows(&self, numbers: Vec<f64>) -> Array2<f64> {
        let k = self.manifold.dimension();
        Array2::from_shape_vec((numbers.len() / k, k), numbers).expect("the rows are whole")
    }
}
