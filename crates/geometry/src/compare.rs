//! Comparing the metrics that layers give the same points.
//!
//! At a point, the eigenvalues λ of g₁v = λg₂v say how much longer, squared, each direction is for
//! one layer than for the other. They depend on neither the coordinates nor the layers' widths.

use std::fmt;
use std::path::Path;

use ndarray::{Array2, ArrayD};

use crate::linear::{eigen, orthonormal_frame};
use crate::result::log_volume;
use crate::{Error, Field, Geometry, Layer, Result, Status, Workers, ensure, save_arrays};

/// Two results, layer by layer: a row for each layer of the first, a column for each of the second.
#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    /// The layers of the first result.
    pub rows: Vec<String>,
    /// The layers of the second.
    pub columns: Vec<String>,
    /// The mean of [`ComparisonMaps::similarity`] over the points that have one.
    pub similarity: Array2<f64>,
    /// The mean of [`ComparisonMaps::distance`] over the same points.
    pub distance: Array2<f64>,
    /// The points that are left out of the means, because a metric is singular or not finite.
    pub singular: Array2<usize>,
    /// All points.
    pub points: usize,
}

impl Comparison {
    /// Writes the three matrices as an `.npz` file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let singular = self.singular.mapv(|count| count as f64);
        let tables = [
            ("similarity", &self.similarity),
            ("distance", &self.distance),
            ("singular", &singular),
        ];
        save_arrays(path, &tables.map(|(name, table)| (name, table.view().into_dyn())))
    }
}

impl fmt::Display for Comparison {
    /// A line for each pair of layers.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let header = ["first", "second", "similarity", "distance", "singular points"];
        let mut rows = vec![header.map(String::from)];
        rows.extend(self.singular.indexed_iter().map(|(at @ (row, column), singular)| {
            [
                self.rows[row].clone(),
                self.columns[column].clone(),
                format!("{:.3}", self.similarity[at]),
                format!("{:.3}", self.distance[at]),
                singular.to_string(),
            ]
        }));
        writeln!(formatter, "{}", crate::text::columns(&rows, |column| column >= 2))
    }
}

/// Two layers, point by point. Both maps are NaN where either metric is singular.
#[derive(Debug, Clone, PartialEq)]
pub struct ComparisonMaps {
    /// √(λmin/λmax): 1 where one metric is a multiple of the other. NaN on a curve, where it always is.
    pub similarity: ArrayD<f64>,
    /// √Σlog²λ, after each metric is scaled to unit total volume.
    pub distance: ArrayD<f64>,
}

/// Compares every layer of one result with every layer of another on the same points.
pub fn compare(a: &Geometry, b: &Geometry, workers: &mut Workers) -> Result<Comparison> {
    check_points(a, b)?;
    let (shape, points) = ((a.layers.len(), b.layers.len()), a.layers[0].points_inside());
    let outside = a.sampling.count() - points;
    let mut means = Array2::from_elem(shape, (0.0, 0.0, 0));
    let operations = 1e3 * (means.len() * points) as f64;
    workers.run("comparing", operations, means.iter_mut().enumerate(), |queue| {
        for (n, means) in queue {
            let maps = maps(&a.layers[n / shape.1], &b.layers[n % shape.1]);
            let singular = maps.distance.iter().filter(|x| x.is_nan()).count() - outside;
            *means = (mean(maps.similarity.iter()), mean(maps.distance.iter()), singular);
        }
        Ok(())
    })?;
    let names = |geometry: &Geometry| geometry.layers.iter().map(|l| l.name.clone()).collect();
    Ok(Comparison {
        rows: names(a),
        columns: names(b),
        similarity: means.mapv(|means| means.0),
        distance: means.mapv(|means| means.1),
        singular: means.mapv(|means| means.2),
        points,
    })
}

/// Compares one layer of each result at every point.
pub fn compare_layers(a: (&Geometry, &str), b: (&Geometry, &str)) -> Result<ComparisonMaps> {
    check_points(a.0, b.0)?;
    Ok(maps(a.0.layer(a.1)?, b.0.layer(b.1)?))
}

fn check_points(a: &Geometry, b: &Geometry) -> Result<()> {
    // The points of both, and then the maps of a few pairs of layers at a time.
    let numbers = a.sampling.count().max(b.sampling.count()) * (2 * a.manifold.dimension() + 4);
    crate::ensure_memory(8.0 * numbers as f64, "this comparison", |_| "use a coarser grid".into())?;
    let (first, second) = (a.points(), b.points());
    let (shape, other) = (first.shape(), second.shape());
    ensure!(
        shape == other,
        "the results are on different points, of shapes {shape:?} and {other:?}",
        "measure both on one manifold, with the same grid or points"
    );
    let ranges = a.manifold.coordinates.iter().map(|coordinate| coordinate.length()).cycle();
    match first
        .iter()
        .zip(&second)
        .zip(ranges)
        .find(|((x, y), range)| (*x - *y).abs() > 1e-6 * range)
    {
        None => Ok(()),
        Some(((x, y), _)) => Err(Error::invalid(
            format!(
                "the results are on different points: one has a coordinate {x} where the other has {y}"
            ),
            "measure both on one manifold, with the same grid or points",
        )),
    }
}

/// The mean of the numbers that are not NaN.
fn mean<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    let (sum, count) =
        values.filter(|x| !x.is_nan()).fold((0.0, 0.0), |(s, n), x| (s + x, n + 1.0));
    sum / count
}

/// A layer's metrics, with what is needed to trust and to scale them.
struct Metrics<'a> {
    layer: &'a Layer,
    entries: &'a [f64],
    stretches: &'a [f64],
    /// The logarithm of the factor by which the metric exceeds one of unit mean volume.
    log_scale: f64,
}

impl<'a> Metrics<'a> {
    fn of(layer: &'a Layer) -> Self {
        let (k, stretches) = (layer.dimension, &layer.fields[&Field::Stretches]);
        // Volumes are taken relative to the largest, since they may be out of float64's range.
        let mut logs = Vec::from_iter(stretches.chunks_exact(k).map(log_volume));
        logs.retain(|&log| log < f64::INFINITY);
        let largest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let share = logs.iter().map(|log| (log - largest).exp()).sum::<f64>() / logs.len() as f64;
        let log_scale = 2.0 * (largest + share.ln()) / k as f64;
        Self { layer, entries: &layer.fields[&Field::Metric], stretches, log_scale }
    }

    /// The metric at a point with the logarithm of its determinant, if it is regular.
    fn at(&self, point: usize) -> Option<(&'a [f64], f64)> {
        /// Below this share of the diagonal, the stored entries have lost the smallest eigenvalue.
        const LEAST_EIGENVALUE: f64 = 1e-13;
        let k = self.layer.dimension;
        let (metric, stretches) =
            (&self.entries[point * k * k..][..k * k], &self.stretches[point * k..][..k]);
        let log_determinant = 2.0 * log_volume(stretches);
        let log_diagonal: f64 = metric.iter().step_by(k + 1).map(|g| g.ln()).sum();
        // det g / Π gᵢᵢ sees past the coordinates' units, but is tiny whenever there are many.
        let kept = log_determinant - log_diagonal > LEAST_EIGENVALUE.ln()
            || (stretches[k - 1] / stretches[0]).powi(2) > LEAST_EIGENVALUE;
        // Under a window, the mark also covers the regular points beside a singular one.
        let is = |status: Status| self.layer.status[point] == status as u8;
        let marked = is(Status::Jump) || (is(Status::Singular) && self.layer.scale.is_none());
        (log_determinant.is_finite() && kept && !marked).then_some((metric, log_determinant))
    }
}

fn maps(a: &Layer, b: &Layer) -> ComparisonMaps {
    let (k, first, second) = (a.dimension, Metrics::of(a), Metrics::of(b));
    let mut similarity = ArrayD::from_elem(&a.shape[..], f64::NAN);
    let (mut distance, mut logs) = (similarity.clone(), vec![0.0; k]);
    for (point, (similarity, distance)) in similarity.iter_mut().zip(&mut distance).enumerate() {
        let (Some(g), Some(h)) = (first.at(point), second.at(point)) else { continue };
        log_eigenvalues(g, h, &mut logs);
        let shift = first.log_scale - second.log_scale;
        *distance = logs.iter().map(|log| (log - shift).powi(2)).sum::<f64>().sqrt();
        if k > 1 && !distance.is_nan() {
            *similarity = ((logs[k - 1] - logs[0]) / 2.0).exp();
        }
    }
    ComparisonMaps { similarity, distance }
}

/// log λ for gv = λhv, in descending order. Each metric comes with its log det.
fn log_eigenvalues((g, log_g): (&[f64], f64), (h, log_h): (&[f64], f64), logs: &mut [f64]) {
    let k = logs.len();
    let middle = (log_g - log_h) / k as f64;
    match (g, h) {
        ([_], _) => logs[0] = middle,
        ([g11, g12, _, g22], [h11, h12, ..]) => {
            // In an orthonormal frame of h, g is [[p, q], [q, r]]; its eigenvalues differ by
            // hypot(p − r, 2q), which has no cancellation when they are equal.
            let (shear, pivot) = (h12 / h11, (log_h - h11.ln()).exp());
            let p = g11 / h11;
            let q = (g12 - shear * g11) / (log_h / 2.0).exp();
            let r = (g22 - shear * (2.0 * g12 - shear * g11)) / pivot;
            let spread = ((p - r).hypot(2.0 * q) / (2.0 * middle.exp())).asinh();
            (logs[0], logs[1]) = (middle + spread, middle - spread);
        }
        _ => {
            let [g, h] = [g, h].map(|m| Array2::from_shape_fn((k, k), |(i, j)| m[i * k + j]));
            let frame = orthonormal_frame(&h);
            let (values, _) = eigen(frame.t().dot(&g).dot(&frame));
            logs.iter_mut().zip(values).for_each(|(log, value)| *log = value.ln());
        }
    }
}
