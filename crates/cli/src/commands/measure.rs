use clap::Args;
use pullback::{Checkpoint, Draw, Result};

use crate::job::Job;
use crate::options::{OutputFolder, Subject, Threads};
use crate::settings::SettingsOptions;
use crate::terminal;

/// Measure the metric and curvature of a model's layers over a manifold of inputs
///
/// Writes geometry.npz and geometry.png, and prints a summary of each layer. A long run without
/// smoothing keeps its finished blocks in the folder, and the same command resumes it after an interruption.
#[derive(Args)]
#[command(
    after_help = "Example:\n  pullback measure model.onnx --manifold torus --grid 128 --out out"
)]
pub struct Measure {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    settings: SettingsOptions,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

impl Measure {
    pub fn run(self) -> Result<()> {
        let (model, manifold) = self.subject.load()?;
        let settings = self.settings.checked(&self.subject.model, manifold.dimension())?;
        let mut workers = self.threads.workers();
        let job = Job::new(model.as_ref(), &manifold, settings, &mut workers)?;
        let [result, picture] = self.out.prepare(["geometry.npz", "geometry.png"])?;

        let (geometry, blocks) = job.run(&result.with_extension("partial"), &mut workers)?;
        drop(workers);
        geometry.save(&result)?;
        blocks.into_iter().for_each(Checkpoint::discard);
        terminal::print(&geometry);
        geometry.figure()?.save(&picture)?;
        terminal::wrote(&[result, picture]);
        Ok(())
    }
}
