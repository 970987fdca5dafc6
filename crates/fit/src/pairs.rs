//! The geometry between two fits a and b, with the inner product a·b = |(a + b)/2|² − |(a − b)/2|².

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use pullback_geometry::{
    Geometry, Manifold, Model, Result, Settings, Workers, measure_with, student_widening,
};
use pullback_graph::{Network, Precision, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::estimate::Estimate;

/// The pairs of fits that one matrix product mixes.
const PAIRS_AT_A_TIME: usize = 12;
const FEW_SHARES: usize = 4;

/// What to measure of some units.
pub(crate) struct Pairs<'a> {
    pub manifold: &'a Manifold,
    pub estimate: &'a Estimate,
    pub units: Range<usize>,
    pub settings: &'a Settings,
}

impl Pairs<'_> {
    /// The geometry between the two halves.
    pub fn estimate(&self, workers: &mut Workers) -> Result<Geometry> {
        let halves = self.estimate.halves.each_ref().map(|half| half.view());
        self.measure(&halves, &[[vec![1.0], vec![1.0]]], workers)
    }

    /// A layer for each sample of a wild bootstrap, which adds a random multiple of each share's
    /// influence to its own half. So the halves stay apart.
    pub fn resampled(&self, count: usize, seed: u64, workers: &mut Workers) -> Result<Geometry> {
        let (Estimate { halves, influences, .. }, shares) =
            (self.estimate, self.estimate.per_half());
        let tables = halves.iter().zip(influences.axis_chunks_iter(Axis(0), shares)).flat_map(
            |(half, influences)| std::iter::once(half.view()).chain(influences.into_outer_iter()),
        );
        // Few shares say little of the noise.
        let widening = student_widening(2 * shares - 1);
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(1);
        let mut draw = |()| {
            let mut multiples = Array1::from_shape_fn(shares, |_| rng.sample(StandardNormal));
            // The influences add up to a multiple of a − b, whose product with a grows with the
            // units and is no error. Only a half with few shares needs that degree of freedom.
            if shares >= FEW_SHARES {
                let (count, total): (f64, f64) = (shares as f64, multiples.sum());
                multiples = (multiples - total / count) * (count / (count - 1.0)).sqrt();
            }
            Vec::from_iter(std::iter::once(1.0).chain(multiples * widening))
        };
        let pairs: Vec<_> = (0..count).map(|_| [(); 2].map(&mut draw)).collect();
        self.measure(&Vec::from_iter(tables), &pairs, workers)
    }

    /// A layer for each pair, which gives a as weights on the first half of the tables, and b as
    /// weights on the second.
    fn measure(
        &self,
        tables: &[ArrayView2<f64>],
        pairs: &[[Vec<f64>; 2]],
        workers: &mut Workers,
    ) -> Result<Geometry> {
        // Each sign takes whole vectors of units.
        let (units, padded) = (self.units.len(), self.units.len().next_multiple_of(8));
        let mut stacked = Array2::zeros((tables.len() * padded, self.estimate.basis.len()));
        for (n, table) in tables.iter().enumerate() {
            let own = table.slice(s![self.units.clone(), ..]);
            stacked.slice_mut(s![n * padded..n * padded + units, ..]).assign(&own);
        }
        // Each table is expanded once. Mixing the results is far less work than expanding each pair.
        let (mut graph, fits) = self.estimate.basis.expansion(stacked)?;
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
            ..self.settings.clone()
        };
        let model = Model::from_network("fit", Network { graph, layers }).of_coordinates().signed();
        measure_with(Some(&model), self.manifold, &settings, workers)
    }
}
