//! Layers in their top three principal components.
//!
//! No table of points × units is ever held. A few passes over a sample of the points find a small
//! subspace that holds the top components (subspace iteration on the covariance); one pass over
//! all points projects them on it; the components are then exact within that subspace.

use ndarray::{Array1, Array2, ArrayD, Axis, aview1, linalg::general_mat_mul, s};
use pullback_cpu::{Program, Workspace};
use pullback_graph::Streams;

use crate::linear::{eigen, orthonormalise};
use crate::resources::ensure_memory;
use crate::{Coordinate, Error, Manifold, Pipeline, Result, Sampling, Workers};

/// The dimension of the subspace. The directions beyond three speed the iteration.
const SUBSPACE: usize = 12;
const ITERATIONS: usize = 5;
const SAMPLE: usize = 1024;
/// The sample is summed in this many parts whatever the threads, so that they change no digit.
const PARTS: usize = 4;

/// A layer's points in its top three principal components.
#[derive(Debug, Clone, PartialEq)]
pub struct PrincipalComponents {
    /// The layer's name.
    pub layer: String,
    /// Each point's components about the mean, with shape (…, 3). NaN where the layer is not finite.
    pub positions: ArrayD<f64>,
    /// The share of the layer's variance along each component.
    pub explained: [f64; 3],
}

/// The principal components of every layer of a pipeline, over some points of its manifold.
pub fn principal_components(
    pipeline: &Pipeline,
    manifold: &Manifold,
    sampling: &Sampling,
    workers: &mut Workers,
) -> Result<Vec<PrincipalComponents>> {
    let (k, Pipeline { graph, taps, names, .. }) = (manifold.dimension(), pipeline);
    let sampling = sampling.clone().checked(k)?;
    let (count, units) = (sampling.count(), taps.iter().map(|&tap| graph[tap].size()));
    let numbers =
        (PARTS + 2) as f64 * units.clone().sum::<usize>() as f64 + count as f64 * taps.len() as f64;
    ensure_memory(numbers * (8 * (SUBSPACE + 4)) as f64, "finding principal components", |_| {
        "take fewer layers or points".into()
    })?;
    let program = Program::new(graph, taps, Streams::VALUE, count.min(SAMPLE / PARTS))?;
    let operations =
        graph.multiply_adds(taps) + (2 * SUBSPACE * units.clone().sum::<usize>()) as f64;
    let passes = Passes { program: &program, k, operations };

    let mut sample = spread_sample(&sampling, &manifold.coordinates);
    manifold.confine(&mut sample);
    let mut subspaces: Vec<_> = units.map(Subspace::new).collect();
    // The first pass only finds the mean, without which a large offset would swamp the variance.
    for iteration in 0..=ITERATIONS {
        passes.iterate(&mut subspaces, &sample, iteration > 0, workers)?;
    }
    let mut points = sampling.points(&manifold.coordinates);
    let points = points.as_slice_mut().expect("the points are in row-major order");
    manifold.confine(points);
    let tables = passes.project(&subspaces, points, workers)?;
    let layers = names.iter().zip(tables);
    Ok(layers.map(|(name, table)| top_three(name, table, sampling.shape())).collect())
}

/// Up to [`SAMPLE`] of the points. The golden ratio keeps them from lining up with a grid.
fn spread_sample(sampling: &Sampling, coordinates: &[Coordinate]) -> Vec<f64> {
    let (k, count) = (coordinates.len(), sampling.count());
    let (taken, golden) = (count.min(SAMPLE), (5_f64.sqrt() - 1.0) / 2.0);
    let mut sample = vec![0.0; taken * k];
    for (n, point) in sample.chunks_mut(k).enumerate() {
        let place = (n as f64 + (n as f64 * golden).fract()) * count as f64 / taken as f64;
        sampling.write(coordinates, (place as usize).min(count - 1), point);
    }
    sample
}

/// An origin and orthonormal rows in a layer's space. Rows beyond its rank are zero.
struct Subspace {
    origin: Array1<f64>,
    basis: Array2<f64>,
}

/// Over some points: Σ (Bz)zᵀ, Σ z and their number, for z measured from the origin.
#[derive(Clone)]
struct Sums(Array2<f64>, Array1<f64>, f64);

impl Subspace {
    fn new(units: usize) -> Self {
        // Any start will do that no layer's structure is orthogonal to.
        let scramble = |(row, unit)| ((1 + row + SUBSPACE * unit) as f64).powf(1.5).sin();
        Self {
            origin: Array1::zeros(units),
            basis: Array2::from_shape_fn((SUBSPACE, units), scramble),
        }
    }

    /// Takes the rows of a matrix as the basis, by Gram–Schmidt done twice.
    fn span(&mut self, rows: Array2<f64>) {
        self.basis = rows.as_standard_layout().into_owned();
        let units = self.basis.ncols();
        let entries = self.basis.as_slice_mut().expect("it is in row-major order");
        for b in 0..SUBSPACE {
            let (earlier, later) = entries.split_at_mut(b * units);
            let twice = earlier.chunks(units.max(1)).cycle().take(2 * b);
            let kept = orthonormalise(&mut later[..units], twice, |u, v| aview1(u).dot(&aview1(v)));
            if kept <= 1e-26 || kept.is_nan() {
                later[..units].fill(0.0);
            }
        }
    }
}

struct Passes<'a> {
    program: &'a Program,
    k: usize,
    /// Roughly, for one point.
    operations: f64,
}

impl Passes<'_> {
    /// Hands `visit` each layer's values at a block of points, from the origin, a point to a column.
    fn evaluate(
        workspace: &mut Workspace,
        subspaces: &[Subspace],
        (points, count): (&[f64], usize),
        mut visit: impl FnMut(usize, Array2<f64>),
    ) -> Result<()> {
        workspace.start(points);
        for _ in subspaces {
            let (layer, jets) = workspace.next_tap().ok_or(Error::Interrupted)?;
            let value = |(unit, point)| jets.get(0, unit, point) - subspaces[layer].origin[unit];
            visit(layer, Array2::from_shape_fn((jets.units(), count), value));
        }
        Ok(())
    }

    /// Moves each origin to the sample's mean, and multiplies each basis by its covariance.
    fn iterate(
        &self,
        subspaces: &mut [Subspace],
        sample: &[f64],
        turn: bool,
        workers: &mut Workers,
    ) -> Result<()> {
        let empty =
            |s: &Subspace| Sums(Array2::zeros(s.basis.dim()), Array1::zeros(s.origin.len()), 0.0);
        let mut parts: Vec<Vec<_>> = vec![subspaces.iter().map(empty).collect(); PARTS];
        let count = sample.len() / self.k;
        let tasks = parts.iter_mut().zip(sample.chunks(count.div_ceil(PARTS) * self.k));
        workers.run("finding components", self.operations * count as f64, tasks, |queue| {
            let mut workspace = self.program.workspace()?.stopping_on(queue.stop);
            for (sums, points) in queue {
                for block in points.chunks(self.program.block() * self.k) {
                    Self::evaluate(
                        &mut workspace,
                        subspaces,
                        (block, block.len() / self.k),
                        |layer, mut z| {
                            let Sums(product, total, count) = &mut sums[layer];
                            for mut point in z.columns_mut() {
                                match point.iter().all(|x| x.is_finite()) {
                                    true => *count += 1.0,
                                    false => point.fill(0.0),
                                }
                            }
                            general_mat_mul(
                                1.0,
                                &subspaces[layer].basis.dot(&z),
                                &z.t(),
                                1.0,
                                product,
                            );
                            *total += &z.sum_axis(Axis(1));
                        },
                    )?;
                }
            }
            Ok(())
        })?;
        for (layer, subspace) in subspaces.iter_mut().enumerate() {
            let add = |a: Sums, b: &Sums| Sums(a.0 + &b.0, a.1 + &b.1, a.2 + b.2);
            let Sums(product, total, count) =
                parts.iter().map(|part| &part[layer]).fold(empty(subspace), add);
            subspace.origin += &(total / count.max(1.0));
            if turn {
                subspace.span(product);
            }
        }
        Ok(())
    }

    /// For each layer, a row for each point: its place in the subspace, then its squared distance
    /// from the origin.
    fn project(
        &self,
        subspaces: &[Subspace],
        points: &[f64],
        workers: &mut Workers,
    ) -> Result<Vec<Array2<f64>>> {
        let (count, block) = (points.len() / self.k, self.program.block());
        let mut tables = vec![Array2::zeros((count, SUBSPACE + 1)); subspaces.len()];
        let mut chunks: Vec<_> =
            tables.iter_mut().map(|table| table.axis_chunks_iter_mut(Axis(0), block)).collect();
        let tasks = points.chunks(block * self.k).map(|points| {
            (points, chunks.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>())
        });
        workers.run("projecting", self.operations * count as f64, tasks, |queue| {
            let mut workspace = self.program.workspace()?.stopping_on(queue.stop);
            for (points, mut rows) in queue {
                Self::evaluate(
                    &mut workspace,
                    subspaces,
                    (points, points.len() / self.k),
                    |layer, z| {
                        rows[layer]
                            .slice_mut(s![.., ..SUBSPACE])
                            .assign(&subspaces[layer].basis.dot(&z).t());
                        rows[layer].column_mut(SUBSPACE).assign(&z.pow2().sum_axis(Axis(0)));
                    },
                )?;
            }
            Ok(())
        })?;
        Ok(tables)
    }
}

fn top_three(layer: &str, table: Array2<f64>, shape: &[usize]) -> PrincipalComponents {
    let finite: Vec<_> = (0..table.nrows()).filter(|&n| table[(n, SUBSPACE)].is_finite()).collect();
    let sound = table.select(Axis(0), &finite);
    let means = sound.mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(SUBSPACE + 1));
    let centre = means.slice(s![..SUBSPACE]);
    let centred = &sound.slice(s![.., ..SUBSPACE]) - &centre;
    let (variances, axes) = eigen(centred.t().dot(&centred) / finite.len().max(1) as f64);
    let total = means[SUBSPACE] - centre.dot(&centre);
    let positions = (&table.slice(s![.., ..SUBSPACE]) - &centre).dot(&axes.slice(s![.., ..3]));
    let numbers = positions.iter().map(|&x| if x.is_finite() { x } else { f64::NAN }).collect();
    PrincipalComponents {
        layer: layer.into(),
        positions: ArrayD::from_shape_vec([shape, &[3]].concat(), numbers)
            .expect("three to a point"),
        explained: [0, 1, 2].map(|n| if total > 0.0 { variances[n].max(0.0) / total } else { 0.0 }),
    }
}
