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
use ndarray::{Array2, ArrayView2, s};
use pullback_jet::{Graph, Network, NodeId, Precision, Tensor};
use regression::Data;
use support::Support;
pub use table::{Columns, Recording};
use trials::Design;
pub use trials::Trials;

use crate::{Geometry, Manifold, Model, Result, Sampling, Settings, Workers, ensure, measure_with};

/// The name of a fit's one layer.
const LAYER: &str = "response";
/// The pairs of fits that one matrix product mixes.
const PAIRS_AT_A_TIME: usize = 12;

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
    let (estimate, basis) = (Estimate::new(&data, &choice, options.whiten, workers)?, choice.basis);
    Ok(Fit {
        model: model_of(&basis, estimate.pooled.clone())?,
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

/// The graph of the fits with these coefficients, one row for each, and their node.
fn expansion(basis: &Basis, coefficients: Array2<f64>) -> Result<(Graph, NodeId)> {
    let (mut graph, shape) = (basis.graph.clone(), coefficients.shape().to_vec());
    let weights =
        graph.constant(Tensor::new(&shape, coefficients.into_iter().collect::<Vec<_>>())?)?;
    let weights = graph.transpose(weights, &[1, 0])?;
    let fits = graph.matmul(basis.output, weights)?;
    Ok((graph, fits))
}

fn model_of(basis: &Basis, coefficients: Array2<f64>) -> Result<Model> {
    let (graph, response) = expansion(basis, coefficients)?;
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
        let halves = self.estimate.halves.each_ref().map(|half| half.view());
        let mut geometry =
            self.measure_between(&halves, &[[vec![1.0], vec![1.0]]], &settings, workers)?;
        if self.options.bootstrap > 0 {
            self.add_intervals(&mut geometry, &settings, workers)?;
        }
        self.support.mark(&mut geometry);
        Ok(geometry)
    }

    /// A layer for each pair of fits a and b, with the inner product a·b = |(a + b)/2|² − |(a − b)/2|².
    /// A pair gives a as weights on the first half of the tables, and b as weights on the second.
    fn measure_between(
        &self,
        tables: &[ArrayView2<f64>],
        pairs: &[[Vec<f64>; 2]],
        settings: &Settings,
        workers: &mut Workers,
    ) -> Result<Geometry> {
        // Each sign takes whole vectors of units.
        let (units, padded) = (tables[0].nrows(), tables[0].nrows().next_multiple_of(8));
        let mut stacked = Array2::zeros((tables.len() * padded, self.basis.len()));
        for (n, table) in tables.iter().enumerate() {
            stacked.slice_mut(s![n * padded..n * padded + units, ..]).assign(table);
        }
        // Each table is expanded once. Mixing the results is far less work than expanding each pair.
        let (mut graph, fits) = expansion(&self.basis, stacked)?;
        let (fits, mut layers) = (graph.reshape(fits, &[tables.len(), padded])?, Vec::new());
        for pairs in pairs.chunks(PAIRS_AT_A_TIME) {
            let row = |[a, b]: &[Vec<f64>; 2], sign: f64| -> Vec<f64> {
                a.iter().map(|a| a / 2.0).chain(b.iter().map(|b| sign * b / 2.0)).collect()
            };
            let rows: Vec<_> =
                pairs.iter().flat_map(|pair| [row(pair, 1.0), row(pair, -1.0)]).collect();
            let weights =
                graph.constant(Tensor::new(&[rows.len(), tables.len()], rows.concat())?)?;
            let mixed = graph.matmul(weights, fits)?;
            for n in 0..pairs.len() {
                layers.push((layers.len().to_string(), graph.slice(mixed, 0, 2 * n, 1, 2)?));
            }
        }
        let settings = Settings {
            layers: Some(layers.iter().map(|layer| layer.0.clone()).collect()),
            dtype: Some(Precision::Float64),
            ..settings.clone()
        };
        let mut model = Model::from_network("fit", Network { graph, layers }).of_coordinates();
        model.is_signed = true;
        let mut geometry = measure_with(Some(&model), &self.manifold, &settings, workers)?;
        for layer in &mut geometry.layers {
            (layer.name, layer.units) = (LAYER.into(), units);
        }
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
