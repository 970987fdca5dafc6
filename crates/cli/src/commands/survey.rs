use std::path::PathBuf;

use clap::Args;
use pullback::{Draw, Manifold, Result, check_surveyed};

use crate::job::Job;
use crate::options::{ModelOptions, OutputFolder, Threads};
use crate::settings::SettingsOptions;
use crate::terminal;

/// Measure over many manifolds, for means with standard errors
///
/// Writes survey.npz and survey.png, and prints the means for each layer. Measurements that take a
/// second or more are kept in the folder, and the same command resumes from them after an interruption.
#[derive(Args)]
#[command(after_help = "Example:\n  pullback survey model.onnx --manifolds pairs/*.toml --out out")]
pub struct Survey {
    #[command(flatten)]
    model: ModelOptions,
    /// TOML files of manifolds with the same coordinates
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    manifolds: Vec<String>,
    #[command(flatten)]
    settings: SettingsOptions,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

impl Survey {
    pub fn run(self) -> Result<()> {
        let manifolds = self.manifolds.iter().map(|text| Ok(Manifold::named_or_loaded(text)?));
        let manifolds = manifolds.collect::<Result<Vec<_>>>()?;
        check_surveyed(&Vec::from_iter(manifolds.iter().map(|manifold| &**manifold)))?;
        let model = self.model.load()?;
        let settings = self.settings.checked(&self.model, manifolds[0].dimension())?;
        let [result, picture] = self.out.prepare(["survey.npz", "survey.png"])?;
        let blocks = |n: usize| -> PathBuf { result.with_extension(format!("{n}.partial")) };

        let (mut workers, mut results) = (self.threads.workers(), Vec::new());
        for (n, manifold) in manifolds.iter().enumerate() {
            let job = Job::new(model.as_ref(), manifold, settings.clone(), &mut workers)?;
            results.push(job.run(&blocks(n), &mut workers)?.0);
        }
        drop(workers);
        let survey = pullback::Survey::new(results)?;
        survey.save(&result)?;
        // A file that stays is harmless: it is only ever used for the same measurement.
        (0..manifolds.len()).for_each(|n| drop(std::fs::remove_file(blocks(n))));
        terminal::print(&survey);
        survey.figure()?.save(&picture)?;
        terminal::wrote(&[result, picture]);
        Ok(())
    }
}
