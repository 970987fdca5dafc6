//! The arguments that say what to measure, and where.

use std::path::PathBuf;

use clap::Args;
use pullback::{Field, Result, Sampling, Settings, evaluate_constant};

use crate::options::{Counts, ModelOptions, NameList, read_points};

#[derive(Args)]
pub struct SettingsOptions {
    /// The cells along every coordinate, or along each, as in 64,128 [default: 128 for a surface]
    #[arg(long, value_name = "COUNT")]
    grid: Vec<Counts>,
    /// A .npy file of points, one to a row, in place of a grid
    #[arg(long, value_name = "FILE", conflicts_with = "grid")]
    points: Option<PathBuf>,
    /// The layers, separated by commas [default: those that `pullback layers` stars]
    #[arg(long, alias = "layer", value_name = "NAMES")]
    layers: Vec<NameList>,
    /// Measure the metric alone, which is faster and allows up to 512 coordinates
    #[arg(long)]
    no_curvature: bool,
    /// Average curvature under a Gaussian this wide, in coordinate units; 0 is pointwise
    /// [default: six cells behind a kink such as ReLU, and 0 elsewhere]
    #[arg(long, value_name = "WIDTH", allow_negative_numbers = true)]
    scale: Option<Vec<String>>,
    /// Blur each layer over the manifold with a Gaussian this wide, in coordinate units, and measure
    /// the blurred layer; without --grid, the grid is chosen to suit
    #[arg(long, value_name = "WIDTH", allow_negative_numbers = true)]
    smoothing: Option<Vec<String>>,
    /// More fields to compute: norm, christoffel, ricci, riemann
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fields: Vec<String>,
}

/// One width, or one for each coordinate: `0.2,pi/8`, or `0.2×0.4` as a summary advises.
pub fn widths(texts: &[String]) -> Result<Vec<f64>> {
    let each = texts.iter().flat_map(|text| text.split([',', '×']));
    each.map(|width| Ok(evaluate_constant(width)?)).collect()
}

impl SettingsOptions {
    /// The settings for a manifold with k coordinates.
    pub fn checked(self, model: &ModelOptions, k: usize) -> Result<Settings> {
        Ok(Settings {
            sampling: match &self.points {
                Some(path) => Sampling::Points(read_points(path, k)?),
                None => Sampling::Grid(Counts::join(self.grid)),
            },
            layers: (!self.layers.is_empty()).then(|| NameList::join(self.layers)),
            dtype: model.dtype,
            ambient: model.ambient,
            curvature: !self.no_curvature,
            scale: self.scale.as_deref().map(widths).transpose()?,
            smoothing: self.smoothing.as_deref().map(widths).transpose()?,
            fields: self
                .fields
                .iter()
                .map(|name| name.parse::<Field>())
                .collect::<std::result::Result<_, _>>()?,
        })
    }
}
