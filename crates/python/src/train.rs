//! Training.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2, ToPyArray};
use pullback::{Experiment, GeometryError, Perceptron, Recipe, Target, write_atomically};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::geometry::Geometry;
use crate::model::Model;
use crate::task::Task;
use crate::watch::Run;

/// (ONNX file, step, weights, biases)
type Network<'py> =
    (Vec<u8>, usize, Vec<Bound<'py, PyArray2<f64>>>, Vec<Bound<'py, PyArray1<f64>>>);

/// One run, as a dict.
#[derive(IntoPyObject)]
pub struct Trained<'py> {
    seed: u64,
    settings: String,
    outcome: &'static str,
    advice: Option<&'static str>,
    loss: Bound<'py, PyArray1<f64>>,
    penalty: Bound<'py, PyArray1<f64>>,
    accuracy: f64,
    held_out_accuracy: Option<f64>,
    model: Network<'py>,
    checkpoints: Vec<Network<'py>>,
}

/// What a penalty is to match.
#[derive(FromPyObject)]
pub enum Matched<'py> {
    Model(PyRef<'py, Model>),
    Measured(PyRef<'py, Geometry>),
    File(PathBuf),
}

fn network<'py>(py: Python<'py>, step: usize, network: &Perceptron) -> PyResult<Network<'py>> {
    let weights = network.weights().map(|weights| weights.to_pyarray(py)).collect();
    let biases = network.biases().map(|bias| bias.to_pyarray(py)).collect();
    Ok((network.to_onnx().or_raise()?, step, weights, biases))
}

/// Trains every combination. `settings` is the JSON of the fixed ones and of the lists to sweep, in
/// which each penalty's target is a key of `targets`.
#[pyfunction]
pub fn train<'py>(
    py: Python<'py>,
    task: &Task,
    settings: &str,
    targets: HashMap<String, Matched<'py>>,
    seeds: Vec<u64>,
    run: Run,
) -> PyResult<Vec<Trained<'py>>> {
    let (fixed, lists): (_, Vec<_>) = serde_json::from_str(settings)
        .map_err(|cause| {
            GeometryError::invalid(
                format!("a setting is out of range: {cause}"),
                "give finite numbers",
            )
        })
        .or_raise()?;
    let variations = Recipe::default().with(&fixed).and_then(|recipe| recipe.variations(&lists));
    let experiment = Experiment { task: task.0.clone(), variations: variations.or_raise()?, seeds };
    let experiment = experiment
        .with_targets(|key| match &targets[key] {
            Matched::Model(model) => Ok(model.0.clone().into()),
            Matched::Measured(result) => Ok(result.0.clone().into()),
            Matched::File(path) => Target::load(path),
        })
        .or_raise()?;
    let converted = |run: pullback::Run| {
        let checkpoints = run.checkpoints.iter().map(|kept| network(py, kept.step, &kept.network));
        Ok(Trained {
            seed: run.seed,
            settings: serde_json::json!(run.recipe).to_string(),
            outcome: run.outcome.name(),
            advice: run.advice(),
            accuracy: run.accuracy,
            held_out_accuracy: run.held_out_accuracy,
            model: network(py, run.loss.len(), &run.network)?,
            checkpoints: checkpoints.collect::<PyResult<_>>()?,
            penalty: run.penalty.into_pyarray(py),
            loss: run.loss.into_pyarray(py),
        })
    };
    run.job(py, |workers| experiment.run(workers))?.into_iter().map(converted).collect()
}

#[pyfunction]
pub fn write_file(py: Python, path: PathBuf, bytes: &[u8]) -> PyResult<()> {
    py.detach(|| write_atomically(&path, |file| file.write_all(bytes))).or_raise()
}
