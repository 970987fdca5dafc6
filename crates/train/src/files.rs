//! The folder that an experiment's runs are saved in.

use std::io::Write;
use std::path::{Path, PathBuf};

use ndarray::ArrayView1;
use ndarray_npy::WriteNpyExt;
use pullback_geometry::{Error, Result, write_atomically};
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
        if !folder.is_dir() {
            return Ok(None);
        }
        let unreadable = Error::file("read", folder);
        let mut runs = Vec::new();
        for entry in folder.read_dir().map_err(&unreadable)? {
            let name = entry.map_err(&unreadable)?.file_name().to_string_lossy().into_owned();
            let is_run = name.strip_prefix("run-").is_some_and(|n| n.parse::<usize>().is_ok());
            if is_run && folder.join(&name).join("loss.npy").is_file() {
                runs.push(name);
            }
        }
        if runs.is_empty() {
            return Ok(None);
        }
        let mut names = (1_u64..).map(|n| folder.join(format!("earlier-{n}")));
        let earlier = names.find(|path| !path.exists()).expect("the names never end");
        std::fs::create_dir(&earlier).map_err(Error::file("create the folder", &earlier))?;
        // The index goes first, so that it never lists runs that have left.
        for name in ["runs.json", "loss.png"].into_iter().chain(runs.iter().map(String::as_str)) {
            let path = folder.join(name);
            if path.exists() {
                std::fs::rename(&path, earlier.join(name)).map_err(Error::file("move", &path))?;
            }
        }
        Ok(Some(earlier))
    }

    /// Writes `runs.json`, and a folder for each run with `model.onnx`, `loss.npy`, any
    /// `penalty.npy` and one `step-N.onnx` for each checkpoint. An earlier training is first
    /// [set aside](Self::set_aside).
    pub fn save(&self, runs: &[Run], folder: &Path) -> Result<()> {
        Self::set_aside(folder)?;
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
        write_atomically(&folder.join("runs.json"), |file| writeln!(file, "{:#}", json!(index)))
    }
}
