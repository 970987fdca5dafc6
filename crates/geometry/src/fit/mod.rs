//! Geometry from recorded responses, where there is no network to differentiate.
//!
//! The responses are fitted by a smooth basis expansion, which is an ordinary graph for the engine.
//! Squaring a noisy derivative inflates the metric, so the trials are split in two and every inner
//! product is taken between the fits of the two halves, whose noise is independent.

mod basis;
mod estimate;
mod intervals;
mod regression;
mod smoothness;
mod support;
mod table;
mod trials;
mod whiten;

use basis::Basis;
use estimate::Estimate;
use ndarray::{Array2, Axis, s};
use pullback_jet::{Network, Tensor};
use regression::Data;
use support::Support;
pub use table::{Columns, Recording};
use trials::Design;
pub use trials::Trials;

use crate::{Geometry, Manifold, Model, Result, Sampling, Settings, Workers, ensure, measure_with};

/// The name of a fit's one layer.
const LAYER: &str = "response";

/// How to [`fit`].
#[derive(Debug, Clone, PartialEq)]
pub struct FitOptions {
    /// Whether to whiten by a shrunk noise covariance, which gives the linear Fisher information.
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

/// Smooth tuning curves for every unit.
pub struct Fit {
    manifold: Manifold,
    options: FitOptions,
    basis: Basis,
    estimate: Estimate,
    support: Support,
    model: Model,
    /// The share of the variance of held-out responses that the fit explains.
    pub variance_explained: f64,
    /// The same for each unit.
    pub unit_variance_explained: Vec<f64>,
    /// The frequency at which the fit halves a signal, in cycles over a coordinate's range.
    pub cutoff: f64,
    /// For each unit, the responses that were missing and left out.
    pub missing: Vec<usize>,
}

/// Fits responses at known coordinates of a manifold, whose embedding is not used.
pub fn fit(
    manifold: &Manifold,
    trials: Trials,
    options: &FitOptions,
    workers: &mut Workers,
) -> Result<Fit> {
    let samples = options.bootstrap;
    ensure!(
        samples == 0 || (40..=10_000).contains(&samples),
        "the bootstrap has {samples} samples",
        "use 40 to 10,000, or 0 for no intervals"
    );
    let design = Design::new(&manifold.coordinates, trials, options.seed)?;
    let data = Data::new(trials, &design)?;
    let choice = smoothness::cross_validate(&data, workers)?;
    let basis = Basis::new(&design, choice.cutoff)?;
    let estimate = Estimate::new(&data, &basis, choice.cutoff, options.whiten, workers)?;
    Ok(Fit {
        model: as_model(&basis, &estimate.pooled)?,
        support: Support::new(&design, trials.points, choice.cutoff.min(basis.highest_frequency())),
        manifold: manifold.clone(),
        options: options.clone(),
        basis,
        estimate,
        variance_explained: choice.explained,
        unit_variance_explained: choice.unit_explained,
        cutoff: choice.cutoff,
        missing: data.missing(),
    })
}

/// The model with these coefficients, one row for each unit.
fn as_model(basis: &Basis, coefficients: &Array2<f64>) -> Result<Model> {
    let (mut graph, functions) = (basis.graph.clone(), basis.output);
    let weights = graph.constant(Tensor::new(
        coefficients.shape(),
        coefficients.iter().copied().collect::<Vec<_>>(),
    )?)?;
    let weights = graph.transpose(weights, &[1, 0])?;
    let response = graph.matmul(functions, weights)?;
    Ok(Model::from_network("fit", Network { graph, layers: vec![(LAYER.into(), response)] })
        .of_coordinates())
}

impl Fit {
    /// The fit to all trials, as a model of the coordinates with the layer `"response"`. Its metric
    /// is positive, as geodesics need, but holds the noise that [`measure`](Self::measure) removes.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The geometry without noise bias, with 95% intervals. Only the sampling, `curvature` and
    /// `fields` of the settings apply.
    pub fn measure(&self, settings: &Settings, workers: &mut Workers) -> Result<Geometry> {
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
        let mut geometry = self.measure_halves(&self.estimate.halves, &settings, workers)?;
        if self.options.bootstrap > 0 {
            self.add_intervals(&mut geometry, &settings, workers)?;
        }
        self.support.mark(&mut geometry);
        Ok(geometry)
    }

    /// The geometry whose inner products are a·b = |(a + b)/2|² − |(a − b)/2|².
    fn measure_halves(
        &self,
        [a, b]: &[Array2<f64>; 2],
        settings: &Settings,
        workers: &mut Workers,
    ) -> Result<Geometry> {
        // Each sign takes whole vectors of units.
        let (units, padded) = (a.nrows(), a.nrows().next_multiple_of(8));
        let mut both = Array2::zeros((2 * padded, a.len_of(Axis(1))));
        both.slice_mut(s![..units, ..]).assign(&((a + b) / 2.0));
        both.slice_mut(s![padded..padded + units, ..]).assign(&((a - b) / 2.0));
        let mut model = as_model(&self.basis, &both)?;
        model.is_signed = true;
        let mut geometry = measure_with(Some(&model), &self.manifold, settings, workers)?;
        geometry.layers[0].units = units;
        Ok(geometry)
    }
}

impl std::fmt::Display for Fit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "fit of {} units, smoothed to {:.1} cycles: {:.1}% of the held-out variance explained, {} missing responses left out",
            self.missing.len(),
            self.cutoff.min(self.basis.highest_frequency()),
            100.0 * self.variance_explained,
            self.missing.iter().sum::<usize>(),
        )
    }
}
