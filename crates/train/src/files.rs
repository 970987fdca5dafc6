//! The folder that an experiment's runs are saved in.

use std::io::Write;
use std::path::{Path, PathBuf};

use ndarray::ArrayView1;
use ndarray_npy::WriteNpyExt;
use pullback_geometry::{Error, Folder, Result, write_atomically};
use serde_json::json;

use crate::{Experiment, Run};

impl Experiment {
    /// The folder of one of the runs, by its position.
    pub fn run_name(position: usize) -> String {
        format!("run-{position}")
    }

    /// Moves any training that was saved in a folder into a new `earlier-N` inside it, and returns
    /// where that is. Whatever else was put in a run's folder goes with it.
    pub fn set_aside(folder: &Path) -> Result<Option<PathBuf>> {
        if folder.is_dir() { set_aside(&Folder::claim(folder)?) } else { Ok(None) }
    }

    /// Writes `runs.json`, and a folder for each run with `model.onnx`, `loss.npy`, any
    /// `penalty.npy` and one `step-N.onnx` for each checkpoint. An earlier training is first
    /// [set aside](Self::set_aside).
    pub fn save(&self, runs: &[Run], folder: &Path) -> Result<()> {
        self.save_in(runs, &Folder::claim(folder)?).map(drop)
    }

    /// [`save`](Self::save) in a folder that was claimed before the training. It returns where an
    /// earlier training went.
    pub fn save_in(&self, runs: &[Run], folder: &Folder) -> Result<Option<PathBuf>> {
        let (earlier, folder) = (set_aside(folder)?, folder.path());
        let mut index = Vec::new();
        for (position, run) in runs.iter().enumerate() {
            let name = Self::run_name(position);
            let own = folder.join(&name);
            std::fs::create_dir_all(&own).map_err(Error::file("create the folder", &own))?;
            let save_curve = |name: &str, values: &[f64]| {
                write_atomically(&own.join(name), |file| {
                    ArrayView1::from(values).write_npy(file).map_err(std::io::Error::other)
                })
            };
            // This comes first: it marks the folder as a run's, also if saving is cut short.
            save_curve("loss.npy", &run.loss)?;
            if !run.recipe.penalty.is_empty() {
                save_curve("penalty.npy", &run.penalty)?;
            }
            run.network.save(&own.join("model.onnx"))?;
            for kept in &run.checkpoints {
                kept.network.save(&own.join(format!("step-{}.onnx", kept.step)))?;
            }
            index.push(json!({
                "folder": name,
                "task": self.task.name(),
                "seed": run.seed,
                "settings": run.recipe,
                "outcome": run.outcome,
                "accuracy": run.accuracy,
                "held_out_accuracy": run.held_out_accuracy,
                "final_loss": run.final_loss(),
                "checkpoints": Vec::from_iter(run.checkpoints.iter().map(|kept| kept.step)),
            }));
        }
        write_atomically(&folder.join("runs.json"), |file| writeln!(file, "{:#}", json!(index)))?;
        Ok(earlier)
    }
}

fn set_aside(folder: &Folder) -> Result<Option<PathBuf>> {
    let (unreadable, mut runs) = (Error::file("read", folder.path()), Vec::new());
    for entry in folder.path().read_dir().map_err(&unreadable)? {
        let entry = entry.map_err(&unreadable)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_run = name.strip_prefix("run-").is_some_and(|n| n.parse::<usize>().is_ok());
        // A model without its losses is not ours, but it must not be overwritten either.
        if is_run && ["loss.npy", "model.onnx"].iter().any(|file| entry.path().join(file).exists())
        {
            runs.push(name);
        }
    }
    // The index goes first, so that it never lists runs that have left.
    let names = ["runs.json", "loss.png"].into_iter().chain(runs.iter().map(String::as_str));
    (!runs.is_empty()).then(|| folder.set_aside(names)).transpose()
}
