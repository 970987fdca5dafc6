use std::path::PathBuf;

use clap::Args;
use pullback::figures::significant;
use pullback::{Experiment, Outcome, Result, loss_figure};

use crate::options::{OutputFolder, Threads};
use crate::terminal;

/// Train multi-layer perceptrons on a task, over seeds and settings
///
/// Writes runs.json, loss.png and a folder for each run with its ONNX models, and prints how each
/// run ended. An earlier training in the folder is moved to earlier-N inside it.
#[derive(Args)]
#[command(after_help = "Example:\n  pullback train examples/rich-and-lazy.toml --out runs")]
pub struct Train {
    /// A TOML file with a [task], and optionally seeds, [training] and [sweep]
    experiment: PathBuf,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let experiment = Experiment::load(&self.experiment)?;
        let [index, picture] = self.out.prepare(["runs.json", "loss.png"])?;
        let runs = experiment.run(&mut self.threads.workers())?;
        if let Some(earlier) = experiment.save_in(&runs, self.out.claim()?)? {
            terminal::note(format_args!("moved the earlier training to {}", earlier.display()));
        }

        let has_held_out = runs.iter().any(|run| run.held_out_accuracy.is_some());
        let held_out = if has_held_out { "held out" } else { "" };
        let mut rows =
            vec![["run", "seed", "outcome", "loss", "accuracy", held_out, ""].map(String::from)];
        for (position, run) in runs.iter().enumerate() {
            rows.push([
                Experiment::run_name(position),
                run.seed.to_string(),
                run.outcome.name().into(),
                significant(run.final_loss(), 3),
                format!("{:.4}", run.accuracy),
                run.held_out_accuracy.map_or(String::new(), |share| format!("{share:.4}")),
                experiment.variations[position / experiment.seeds.len()].to_string(),
            ]);
        }
        terminal::table(&rows);
        for outcome in [Outcome::Stalled, Outcome::Diverged] {
            let failed = Vec::from_iter(runs.iter().filter(|run| run.outcome == outcome));
            if let Some(advice) = failed.first().and_then(|run| run.advice()) {
                let (count, all, name) = (failed.len(), runs.len(), outcome.name());
                terminal::note(format_args!("warning: {count} of {all} runs {name}; {advice}"));
            }
        }
        loss_figure(&experiment, &runs).save(&picture)?;
        terminal::wrote(&[index, picture, self.out.out.join("run-*")]);
        Ok(())
    }
}
