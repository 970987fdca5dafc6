use std::path::{Path, PathBuf};

use clap::Args;
use pullback::figures::{self, Exhibit, ReportOptions};
use pullback::{GeometryError, Result, check_writable};

use crate::options::{ClassNames, InputOptions, Threads, hold_folder, load_result};
use crate::terminal;

/// Write saved results as a page to explore, in one HTML file
#[derive(Args)]
#[command(after_help = "Example:\n  pullback report out --model model.onnx")]
pub struct Report {
    /// Result files, or folders that hold geometry.npz; a slider runs through them
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// The page to write [default: the first result's name with .html]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The ONNX file that was measured, to show the layers' shapes; once, or once for each result
    #[arg(long, value_name = "FILE")]
    model: Vec<PathBuf>,
    /// The fields to offer, separated by commas [default: all that fit in 25 MB]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fields: Vec<String>,
    /// The heading [default: the names of the model and the manifold]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    classes: ClassNames,
    #[command(flatten)]
    inputs: InputOptions,
    #[command(flatten)]
    threads: Threads,
}

impl Report {
    pub fn run(self) -> Result<()> {
        if self.model.len() > 1 && self.model.len() != self.results.len() {
            let (models, results) = (self.model.len(), self.results.len());
            let problem = format!("there are {models} models for {results} results");
            return Err(GeometryError::invalid(problem, "give one, or one for each").into());
        }
        let fields = self.fields.iter().map(|name| Ok(name.parse()?)).collect::<Result<_>>()?;
        let _held = hold_folder(&self.results[0], self.out.as_deref())?;
        let results =
            self.results.iter().map(|path| load_result(path)).collect::<Result<Vec<_>>>()?;
        let out = self.out.unwrap_or_else(|| results[0].1.with_extension("html"));
        figures::Report::check_name(&out)?;
        check_writable(&out)?;

        let models =
            self.model.iter().map(|path| self.inputs.load(path)).collect::<Result<Vec<_>>>()?;
        let exhibits =
            results.iter().zip(&self.results).enumerate().map(|(n, ((geometry, _), path))| {
                Exhibit {
                    label: label(path, &self.results),
                    model: models.get(n).or(models.first()),
                    ..geometry.into()
                }
            });
        let options = ReportOptions { title: self.title, fields, classes: self.classes.numbered() };
        figures::Report::new(&exhibits.collect::<Vec<_>>(), &options, &mut self.threads.workers())?
            .save(&out)?;
        terminal::wrote(&[out]);
        Ok(())
    }
}

/// The part of a path that tells it from the others. The rest is not the reader's to see.
fn label(path: &Path, all: &[PathBuf]) -> String {
    let mut folders = path.ancestors().skip(1);
    let shared = folders.find(|folder| all.iter().all(|other| other.starts_with(folder)));
    let own = shared.and_then(|folder| path.strip_prefix(folder).ok());
    own.or(path.file_name().map(Path::new)).unwrap_or(path).display().to_string()
}
