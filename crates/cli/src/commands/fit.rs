use std::path::PathBuf;

use clap::Args;
use pullback::figures::tuning_figure;
use pullback::{Columns, Draw, FitOptions, Manifold, Recording, Result, Sampling, Settings, fit};

use crate::options::{Counts, OutputFolder, Threads};
use crate::terminal;

/// Measure the geometry of recorded responses, without noise bias and with intervals
///
/// Writes geometry.npz and geometry.png, as `pullback measure` does, and the fitted curves as
/// tuning.png.
#[derive(Args)]
#[command(
    after_help = "Example:\n  pullback fit trials.csv --manifold circle --ignore trial --out out"
)]
pub struct Fit {
    /// A CSV or TSV table with a column for each coordinate and unit, a .npz file with `points`
    /// and `responses`, or a .npy file of points
    trials: PathBuf,
    /// A .npy file of responses, to go with one of points
    responses: Option<PathBuf>,
    /// circle, torus, plane, sphere, or a TOML file; only its coordinates are used
    #[arg(long, value_name = "NAME|FILE")]
    manifold: String,
    /// The cells along every coordinate, or along each [default: 64 for a surface]
    #[arg(long, value_name = "COUNT")]
    grid: Vec<Counts>,
    /// The table's columns that are units [default: all but the coordinates]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    units: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    ignore: Vec<String>,
    /// The column, or the array of a .npz file, that labels trials which may share noise, such as laps
    #[arg(long, value_name = "NAME", conflicts_with = "responses")]
    groups: Option<String>,
    /// Measure in units of the noise, which gives the linear Fisher information
    #[arg(long)]
    whiten: bool,
    /// The bootstrap samples behind each interval; 0 gives none
    #[arg(long, value_name = "COUNT", default_value_t = FitOptions::default().bootstrap)]
    bootstrap: usize,
    /// The seed for splitting and resampling the trials
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

impl Fit {
    pub fn run(self) -> Result<()> {
        let manifold = Manifold::named_or_loaded(&self.manifold)?;
        let recording = match &self.responses {
            Some(responses) => Recording::load_arrays(&self.trials, responses)?,
            None => Recording::load(
                &self.trials,
                &manifold.coordinates,
                &Columns { units: self.units, ignore: self.ignore, groups: self.groups },
            )?,
        };
        let [result, picture, curves] =
            self.out.prepare(["geometry.npz", "geometry.png", "tuning.png"])?;
        let mut workers = self.threads.workers();
        let options =
            FitOptions { whiten: self.whiten, bootstrap: self.bootstrap, seed: self.seed };
        let fit = fit(&manifold, recording.trials(), &options, &mut workers)?;
        let geometry = fit.measure(
            &Settings { sampling: Sampling::Grid(Counts::join(self.grid)), ..Settings::default() },
            &mut workers,
        )?;
        let tuning = tuning_figure(&fit, recording.trials(), &recording.units, &[], &mut workers)?;
        drop(workers);
        geometry.save(&result)?;
        terminal::print(format_args!("{fit}\n{}\n{geometry}", fit.test()));
        geometry.figure()?.save(&picture)?;
        tuning.save(&curves)?;
        terminal::wrote(&[result, picture, curves]);
        Ok(())
    }
}
