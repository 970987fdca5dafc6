//! A finished fit, and what can be asked of it.

use std::ops::Range;

use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, s};
use pullback_geometry::{
    Coordinate, Field, Geometry, Manifold, Model, Result, Sampling, Settings, Workers, ensure,
};
use pullback_graph::Network;

use crate::estimate::Estimate;
use crate::marks::Findings;
use crate::pairs::Pairs;
use crate::permutation::Test;
use crate::support::Support;
use crate::trials::Trials;
use crate::{difference, intervals};

/// The bootstrap samples behind a test of two fits.
const TEST_SAMPLES: usize = 199;

/// How to [`fit`](crate::fit()).
#[derive(Debug, Clone, PartialEq)]
pub struct FitOptions {
    /// Whether to measure in units of the noise, which makes the metric the linear Fisher information.
    pub whiten: bool,
    /// The bootstrap samples behind each interval. Zero gives no intervals.
    pub bootstrap: usize,
    /// The seed for splitting and resampling the trials.
    pub seed: u64,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self { whiten: false, bootstrap: 100, seed: 0 }
    }
}

/// Smooth tuning curves for every unit. A list for each unit runs through the time steps, if any.
pub struct Fit {
    pub(crate) manifold: Manifold,
    pub(crate) options: FitOptions,
    pub(crate) estimate: Estimate,
    pub(crate) support: Support,
    pub(crate) layers: Vec<Findings>,
    pub(crate) model: Model,
    /// The model before any whitening.
    pub(crate) tuning: Model,
    pub(crate) test: Test,
    /// Whether the blocks are longer than a row, or than a group, because the noise asked for it.
    pub(crate) is_correlated: bool,
    /// The share of the variance of held-out responses that the coordinates explain.
    pub variance_explained: f64,
    /// The same for each unit.
    pub unit_variance_explained: Vec<f64>,
    /// The frequency at which the sharpest units' fits halve a signal, in cycles over a range.
    pub cutoff: f64,
    /// For each unit, the responses that were missing and left out.
    pub missing: Vec<usize>,
    /// The rows that were left out because a coordinate was not known.
    pub lost: usize,
    /// The mean number of rows in the blocks that were split and resampled. It is 1 for independent
    /// trials.
    pub block_length: f64,
}

/// The fit to all trials plus each unit's mean, with a layer for each range of units.
pub(crate) fn model_of(
    estimate: &Estimate,
    means: &Array1<f64>,
    layers: &[(String, Range<usize>)],
) -> Result<Model> {
    // The first function is the constant 1.
    let mut coefficients = estimate.pooled.clone();
    coefficients.column_mut(0).scaled_add(1.0, means);
    let (mut graph, all) = estimate.basis.expansion(coefficients)?;
    let layer = |(name, units): &(String, Range<usize>)| {
        Ok((name.clone(), graph.slice(all, 0, units.start, 1, units.len())?))
    };
    let layers = layers.iter().map(layer).collect::<Result<_>>()?;
    Ok(Model::from_network("fit", Network { graph, layers }).of_coordinates())
}

impl Fit {
    /// The fit to all trials, as a model of the coordinates with the layers of a result. Its metric
    /// is positive, as geodesics need, but holds the noise that [`measure`](Self::measure) removes.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The coordinates of its manifold.
    pub fn coordinates(&self) -> &[Coordinate] {
        &self.manifold.coordinates
    }

    /// The geometry without noise bias, with 95% intervals. Only the sampling, `curvature` and
    /// `fields` of the settings apply.
    pub fn measure(&self, settings: &Settings, workers: &mut Workers) -> Result<Geometry> {
        ensure!(
            !settings.fields.contains(&Field::Norm),
            "a fit has no norm",
            "leave that field out"
        );
        let sampling = match &settings.sampling {
            // Every bootstrap sample is measured too, and a fit has no fine detail.
            Sampling::Grid(counts) if counts.is_empty() => {
                Sampling::Grid(vec![[256, 64, 16][self.manifold.dimension() - 1]])
            }
            given => given.clone(),
        };
        let settings = Settings {
            sampling,
            curvature: settings.curvature,
            fields: settings.fields.clone(),
            ..Settings::default()
        };
        let mut results = Vec::new();
        for findings in &self.layers {
            let pairs = self.pairs(findings, &settings);
            let mut geometry = pairs.estimate(workers)?;
            self.support.mark(&mut geometry);
            findings.mark(&mut geometry, self.cutoff);
            if self.options.bootstrap > 0 {
                let mut samples =
                    pairs.resampled(self.options.bootstrap, self.options.seed, workers)?;
                self.support.mark(&mut samples);
                intervals::add(&mut geometry, &samples, findings.is_undersampled)?;
            }
            results.push(geometry);
        }
        let mut all = results.remove(0);
        results.into_iter().for_each(|result| all.append(result));
        Ok(all)
    }

    fn pairs<'a>(&'a self, findings: &Findings, settings: &'a Settings) -> Pairs<'a> {
        let (manifold, estimate) = (&self.manifold, &self.estimate);
        Pairs { manifold, estimate, settings, units: findings.units.clone() }
    }

    /// The fitted mean responses at some points, one to a row, with the shape (points, time steps,
    /// units). They are never whitened, and are NaN far from all trials.
    pub fn tuning(&self, points: ArrayView2<f64>, workers: &mut Workers) -> Result<Array3<f64>> {
        Sampling::Points(points.to_owned()).checked(self.manifold.dimension())?;
        let names: Vec<_> = self.layers.iter().map(|layer| layer.name.clone()).collect();
        let layers = self.tuning.run_layers(points.into_dyn(), &names, None, workers)?;
        let mut curves = Array3::zeros((points.nrows(), names.len(), self.layers[0].units.len()));
        for (mut curves, (_, values)) in curves.axis_iter_mut(Axis(1)).zip(layers) {
            curves.assign(&values);
        }
        for (n, point) in points.outer_iter().enumerate() {
            if !self.support.has_trials_near(&point.to_vec()) {
                curves.slice_mut(s![n, .., ..]).fill(f64::NAN);
            }
        }
        Ok(curves)
    }

    /// One column's mean response in each cell of a grid, in row-major order: the trials' mean
    /// coordinates, and then the response. A cell with no trials has NaN.
    pub fn cell_means(&self, trials: Trials, column: usize, grid: &[usize]) -> Array2<f64> {
        let k = self.manifold.dimension();
        let mut sums = Array2::zeros((grid.iter().product(), k + 2));
        for (point, &response) in trials.points.outer_iter().zip(trials.responses.column(column)) {
            let wrapped = self.coordinates().iter().zip(point).map(|(range, &x)| range.wrap(x));
            let values = Array1::from_iter(wrapped.chain([response, 1.0]));
            let axes = self.coordinates().iter().zip(grid).zip(&values);
            let cell = axes.fold(0, |cell, ((range, &count), x)| {
                cell * count
                    + (((x - range.low) / range.length() * count as f64) as usize).min(count - 1)
            });
            if !values.sum().is_nan() {
                sums.row_mut(cell).scaled_add(1.0, &values);
            }
        }
        &sums.slice(s![.., ..-1]) / &sums.slice(s![.., -1..])
    }

    /// The test of whether the responses depend on the coordinates at all.
    pub fn test(&self) -> &Test {
        &self.test
    }

    /// The test of whether another fit has the same metric, wherever both have trials.
    pub fn test_against(&self, other: &Self, workers: &mut Workers) -> Result<Test> {
        ensure!(
            self.coordinates() == other.coordinates(),
            "the two fits have different coordinates",
            "fit both on the same manifold"
        );
        ensure!(
            self.options.whiten == other.options.whiten,
            "only one of the two fits is whitened",
            "whiten both, or neither"
        );
        let (ours, theirs) = (self.layers.len(), other.layers.len());
        ensure!(
            ours == theirs,
            "one fit has {ours} time steps, and the other {theirs}",
            "fit the same time steps"
        );
        let count = [64, 16, 6][self.manifold.dimension() - 1];
        let settings = Settings { curvature: false, ..Settings::on_grid(count) };
        let mut metrics = |fit: &Self, layer: usize, seed: u64| {
            let findings = &fit.layers[layer];
            ensure!(
                !findings.is_undersampled,
                "a fit's tuning is too sharp for its conditions, so its metric is not known",
                "sample the coordinates more finely"
            );
            let pairs = fit.pairs(findings, &settings);
            let mut estimate = pairs.estimate(workers)?;
            fit.support.mark(&mut estimate);
            Ok([estimate, pairs.resampled(TEST_SAMPLES, seed, workers)?])
        };
        let mut distances = Vec::new();
        for (layer, findings) in self.layers.iter().enumerate() {
            // The two must be resampled independently, even if their seeds are the same.
            let seed = self.options.seed;
            let both: [Result<_>; 2] = [metrics(self, layer, seed), metrics(other, layer, !seed)];
            let [ours, theirs] = both;
            distances.push((findings.name.clone(), difference::distances(&ours?, &theirs?)?));
        }
        Ok(Test::new("equal metrics", distances))
    }
}

impl std::fmt::Display for Fit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "fit of {} units", self.layers[0].units.len())?;
        if self.layers.len() > 1 {
            write!(out, " at {} time steps", self.layers.len())?;
        }
        let explained = 100.0 * self.variance_explained;
        write!(out, ", smoothed to {:.1} cycles: ", self.cutoff)?;
        write!(out, "{explained:.1}% of the held-out variance explained")?;
        match (self.is_correlated, self.block_length) {
            (true, rows) => write!(
                out,
                "; the noise is correlated along the rows, so they are split in blocks of {rows:.0}"
            )?,
            (false, 1.0) => write!(out, "; the trials are independent")?,
            (false, rows) => write!(out, "; split by groups of about {rows:.0} trials")?,
        }
        let missing = self.missing.iter().sum();
        for (count, what) in
            [(missing, "missing responses"), (self.lost, "rows with lost coordinates")]
        {
            if count > 0 {
                write!(out, "; {count} {what} left out")?;
            }
        }
        if self.layers.iter().any(|layer| layer.is_undersampled) {
            write!(out, "; the tuning is too sharp for the conditions that were sampled")?;
        }
        if self.layers.iter().all(|layer| layer.is_untuned) {
            write!(out, "; no tuning was found")?;
        }
        Ok(())
    }
}
