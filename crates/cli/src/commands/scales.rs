use clap::Args;
use pullback::figures::{Exhibit, Report, ReportOptions, scales_figure};
use pullback::{Geometry, Result};

use crate::options::{OutputFolder, Subject, Threads};
use crate::settings::{SettingsOptions, widths};
use crate::terminal;

/// Measure at several smoothings, from one pass over the model
///
/// Writes scale0.npz, scale1.npz and so on, scales.png with each layer's length or area against the
/// smoothing, and scales.html, in which a slider runs through them.
#[derive(Args)]
#[command(
    after_help = "Example:\n  pullback scales model.onnx --manifold torus --smoothings 0.1 0.2 0.4 --out out"
)]
pub struct Scales {
    #[command(flatten)]
    subject: Subject,
    /// Two or more, separated by spaces; each is one width, or one for each coordinate as in 0.2,0.05
    #[arg(long, value_name = "WIDTH", required = true, num_args = 2..)]
    #[arg(conflicts_with = "smoothing", allow_negative_numbers = true)]
    smoothings: Vec<String>,
    #[command(flatten)]
    settings: SettingsOptions,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

impl Scales {
    pub fn run(self) -> Result<()> {
        let (model, manifold) = self.subject.load()?;
        let settings = self.settings.checked(&self.subject.model, manifold.dimension())?;
        let smoothings = self.smoothings.chunks(1).map(widths).collect::<Result<Vec<_>>>()?;
        let (name, count) = (|n: usize| format!("scale{n}.npz"), smoothings.len());
        let mut files = Vec::new();
        for n in 0..count {
            files.extend(self.out.prepare([&name(n)])?);
        }
        for stale in (count..).map(name).take_while(|name| self.out.out.join(name).exists()) {
            self.out.retire(&stale, |path| Geometry::load(path).is_ok())?;
        }
        let [picture, page] = self.out.prepare(["scales.png", "scales.html"])?;

        let mut workers = self.threads.workers();
        let scales =
            pullback::scales(model.as_ref(), &manifold, &smoothings, &settings, &mut workers)?;
        scales.results().iter().zip(&files).try_for_each(|(result, path)| result.save(path))?;
        scales_figure(&scales, &[])?.save(&picture)?;
        let exhibits = Vec::from_iter(scales.results().iter().map(Exhibit::from));
        Report::new(&exhibits, &ReportOptions::default(), &mut workers)?.save(&page)?;
        drop(workers);
        terminal::print(&scales);
        files.extend([picture, page]);
        terminal::wrote(&files);
        Ok(())
    }
}
