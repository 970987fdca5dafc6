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
    /// Result files, or folders that hold geometry.npz; a slider runs through them, numbered ones in order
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
        let exhibits = in_order(&self.results).into_iter().map(|n| Exhibit {
            label: label(&self.results[n], &self.results),
            model: models.get(n).or(models.first()),
            ..(&results[n].0).into()
        });
        let options = ReportOptions { title: self.title, fields, classes: self.classes.numbered() };
        figures::Report::new(&exhibits.collect::<Vec<_>>(), &options, &mut self.threads.workers())?
            .save(&out)?;
        terminal::wrote(&[out]);
        Ok(())
    }
}

/// The indices of the paths. A shell lists step-10000 before step-2500, so neighbours that differ
/// only in their numbers and are in alphabetical order go by those numbers. Any other order was chosen.
fn in_order(paths: &[PathBuf]) -> Vec<usize> {
    let names = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
    let (words, numbers): (Vec<_>, Vec<_>) =
        names.iter().map(|name| words_and_numbers(name)).unzip();
    // In most locales the alphabet skips punctuation.
    let letters = |n: usize| names[n].replace(|symbol: char| !symbol.is_alphanumeric(), "");
    let mut order = Vec::from_iter(0..paths.len());
    for series in order.chunk_by_mut(|&a, &b| words[a] == words[b]) {
        if series.is_sorted_by_key(|&n| &names[n]) || series.is_sorted_by_key(|&n| letters(n)) {
            series
                .sort_by(|&a, &b| numbers[a].partial_cmp(&numbers[b]).expect("digits are no NaN"));
        }
    }
    order
}

/// A name without its numbers, and those. A dash before a number is no sign.
fn words_and_numbers(mut name: &str) -> (String, Vec<f64>) {
    let (mut words, mut numbers) = (String::new(), Vec::new());
    while let Some(start) = name.find(|symbol: char| symbol.is_ascii_digit()) {
        let number = |end| Some((name.get(start..end)?.parse::<f64>().ok()?, end));
        let (number, end) = (start..=name.len()).rev().find_map(number).expect("a digit is one");
        words.push_str(&name[..start]);
        numbers.push(number);
        name = &name[end..];
    }
    ((words + name).replace('.', ""), numbers)
}

/// The part of a path that tells it from the others. The rest is not the reader's to see.
fn label(path: &Path, all: &[PathBuf]) -> String {
    let mut folders = path.ancestors().skip(1);
    let shared = folders.find(|folder| all.iter().all(|other| other.starts_with(folder)));
    let own = shared.and_then(|folder| path.strip_prefix(folder).ok());
    own.or(path.file_name().map(Path::new)).unwrap_or(path).display().to_string()
}

#[test]
fn numbers_are_put_in_order_unless_an_order_was_chosen() {
    let order = |names: &str| in_order(&Vec::from_iter(names.split(' ').map(PathBuf::from)));
    assert_eq!(order("m/0.npz m/10000.npz m/2500.npz m/last.npz"), [0, 2, 1, 3]);
    assert_eq!(order("lazy-10 lazy-9 rich-10 rich-9"), [1, 0, 3, 2]);
    assert_eq!(order("noise-0.25 noise-0.5 noise-10 noise-2"), [0, 1, 3, 2]);
    assert_eq!(order("lr-0.01 lr-1e-3 lr-1e-4 lr-3e-4"), [2, 3, 1, 0]);
    assert_eq!(order("100.npz 10.npz 20.npz"), [1, 2, 0]);
    assert_eq!(order("step-2500 step-0"), [0, 1]);
    assert_eq!(order("rich lazy"), [0, 1]);
}
