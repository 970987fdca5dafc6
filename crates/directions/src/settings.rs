//! Which directions to find, and how well.

use pullback_geometry::{Ambient, Result, ensure};
use pullback_graph::Precision;

/// The most directions that one search finds.
const MAX_COUNT: usize = 512;

/// What [`directions`](crate::directions()) looks for.
#[derive(Debug, Clone, PartialEq)]
pub struct DirectionSettings {
    /// How many directions. By default six, or as many as the input has numbers.
    pub count: Option<usize>,
    /// Whether to find those that are stretched least, and not most.
    pub least: bool,
    /// The residual to reach. By default 1e-8 in float64, and 1e-4 in float32.
    pub tolerance: Option<f64>,
    /// The products with the metric after which a search gives up.
    pub max_products: usize,
    /// The seed of the vectors that the search starts from.
    pub seed: u64,
    /// The type to compute the model in. The default is float64 for small networks, and for large
    /// ones the type of the weights.
    pub dtype: Option<Precision>,
    /// How the layer is measured.
    pub ambient: Ambient,
}

impl Default for DirectionSettings {
    fn default() -> Self {
        Self {
            count: None,
            least: false,
            tolerance: None,
            max_products: 2000,
            seed: 0,
            dtype: None,
            ambient: Ambient::Euclidean,
        }
    }
}

impl DirectionSettings {
    /// The count for an input of this many numbers, if the settings make sense.
    pub(crate) fn checked_count(&self, size: usize) -> Result<usize> {
        let (count, most) = (self.count.unwrap_or(size.min(6)), size.min(MAX_COUNT));
        ensure!(
            (1..=most).contains(&count),
            "cannot find {count} directions at an input of {size} numbers",
            "give a count from 1 to {most}"
        );
        let (tolerance, products) = (self.tolerance.unwrap_or(0.1), self.max_products);
        ensure!(
            tolerance > 0.0 && tolerance <= 0.1,
            "the tolerance is {tolerance}",
            "give one above 0 and at most 0.1"
        );
        ensure!(
            products >= count,
            "{products} products cannot find {count} directions",
            "allow at least one for each direction; a search usually takes ten"
        );
        Ok(count)
    }

    pub(crate) fn tolerance_in(&self, precision: Precision) -> f64 {
        self.tolerance.unwrap_or(if precision == Precision::Float32 { 1e-4 } else { 1e-8 })
    }
}
