use std::path::PathBuf;

use clap::Args;
use pullback::{Draw, Field, Measurement, Result, Sampling, Settings, evaluate_constant};

use crate::options::{Counts, NameList, OutputFolder, Subject, Threads, read_points};
use crate::terminal;

/// Measure the metric and curvature of a model's layers over a manifold of inputs
///
/// Writes geometry.npz and geometry.png, and prints a summary of each layer. A long run keeps its
/// finished blocks in the folder, and the same command resumes it after an interruption.
#[derive(Args)]
#[command(
    after_help = "Example:\n  pullback measure model.onnx --manifold torus --grid 128 --out out"
)]
pub struct Measure {
    #[command(flatten)]
    subject: Subject,
    /// The cells along every coordinate, or along each, as in 64,128 [default: 128 for a surface]
    #[arg(long, value_name = "COUNT")]
    grid: Vec<Counts>,
    /// A .npy file of points, one to a row, in place of a grid
    #[arg(long, value_name = "FILE", conflicts_with = "grid")]
    points: Option<PathBuf>,
    /// The layers, separated by commas [default: those that `pullback layers` stars]
    #[arg(long, alias = "layer", value_name = "NAMES")]
    layers: Vec<NameList>,
    /// Measure the metric alone, which is faster and allows up to 64 coordinates
    #[arg(long)]
    no_curvature: bool,
    /// Average curvature under a Gaussian this wide, in coordinate units; 0 is pointwise
    /// [default: six cells behind a kink such as ReLU, and 0 elsewhere]
    #[arg(long, value_name = "WIDTH", value_delimiter = ',', allow_negative_numbers = true)]
    scale: Option<Vec<String>>,
    /// More fields to compute: christoffel, ricci, riemann
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fields: Vec<String>,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

impl Measure {
    pub fn run(self) -> Result<()> {
        let (model, manifold) = self.subject.load()?;
        let widths = |scale: &Vec<String>| {
            scale.iter().flat_map(|widths| widths.split('×')).map(evaluate_constant).collect()
        };
        let settings = Settings {
            sampling: match &self.points {
                Some(path) => Sampling::Points(read_points(path, manifold.dimension())?),
                None => Sampling::Grid(Counts::join(self.grid)),
            },
            layers: (!self.layers.is_empty()).then(|| NameList::join(self.layers)),
            dtype: self.subject.dtype,
            ambient: self.subject.ambient,
            curvature: !self.no_curvature,
            scale: self.scale.as_ref().map(widths).transpose()?,
            fields: self
                .fields
                .iter()
                .map(|name| name.parse::<Field>())
                .collect::<std::result::Result<_, _>>()?,
        };
        let mut workers = self.threads.workers();
        let measurement =
            Measurement::planned_by(model.as_ref(), &manifold, settings, &mut workers)?;
        measurement.check_memory(&workers)?;
        let [result, picture] = self.out.prepare(["geometry.npz", "geometry.png"])?;
        let blocks = result.with_extension("partial");

        let (geometry, blocks) = measurement.run_resumably(&blocks, &mut workers)?;
        drop(workers);
        geometry.save(&result)?;
        blocks.discard();
        terminal::print(&geometry);
        geometry.figure()?.save(&picture)?;
        terminal::wrote(&[result, picture]);
        Ok(())
    }
}
