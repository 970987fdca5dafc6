//! The folder that an experiment's runs are saved in.

use std::io::Write;
use std::path::Path;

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

    /// Writes `runs.json`, and a folder for each run with `model.onnx`, `loss.npy`, any
    /// `penalty.npy` and one `step-N.onnx` for each checkpoint.
    pub fn save(&self, runs: &[Run], folder: &Path) -> Result<()> {
        let mut index = Vec::new();
        for (position, run) in runs.iter().enumerate() {
            let name = Self::run_name(position);
            let own = folder.join(&name);
            std::fs::create_dir_all(&own).map_err(Error::file("create the folder", &own))?;
            run.network.save(&own.join("model.onnx"))?;
            for kept in &run.checkpoints {
                kept.network.save(&own.join(format!("step-{}.onnx", kept.step)))?;
            }
            let save_curve = |name: &str, values: &[f64]| {
                write_atomically(&own.join(name), |file| {
                    ArrayView1::from(values).write_npy(file).map_err(std::io::Error::other)
                })
            };
            save_curve("loss.npy", &run.loss)?;
            if !run.recipe.penalty.is_empty() {
                save_curve("penalty.npy", &run.penalty)?;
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
