//! The weights of a multi-layer perceptron.

use std::path::Path;

use ndarray::{Array2, ArrayView1, ArrayView2, s};
use pullback_geometry::{Model, Result, write_atomically};
use pullback_graph::{Precision, Tensor};
use pullback_onnx::{OnnxModel, write_perceptron};

use crate::random::{Purpose, generator, normal};
use crate::{Activation, Recipe, Task};

/// A classifier with one logit for two classes, and else one for each class.
#[derive(Debug, Clone, PartialEq)]
pub struct Perceptron {
    /// Each layer as an array (inputs + 1, outputs), whose last row is the bias.
    pub layers: Vec<Array2<f64>>,
    /// The function of every hidden unit.
    pub activation: Activation,
    /// The type that it was trained in, and is saved in.
    pub dtype: Precision,
}

/// The number of inputs, of units in each hidden layer, and of logits.
pub(crate) fn widths(task: &Task, recipe: &Recipe) -> Vec<usize> {
    let logits = if task.classes() == 2 { 1 } else { task.classes() };
    [&[task.input_size()], &recipe.hidden[..], &[logits]].concat()
}

impl Perceptron {
    pub(crate) fn initial(task: &Task, recipe: &Recipe, seed: u64) -> Self {
        let (mut generator, widths) = (generator(seed, Purpose::Weights), widths(task, recipe));
        let layers = widths.array_windows().map(|&[inputs, outputs]| {
            let weight_std = recipe.weight_std.unwrap_or((inputs as f64).sqrt().recip());
            Array2::from_shape_fn((inputs + 1, outputs), |(input, _)| {
                normal(&mut generator) * if input < inputs { weight_std } else { recipe.bias_std }
            })
        });
        Self { layers: layers.collect(), activation: recipe.activation, dtype: recipe.dtype }
    }

    /// The weights of each layer, with shape (inputs, outputs).
    pub fn weights(&self) -> impl Iterator<Item = ArrayView2<'_, f64>> {
        self.layers.iter().map(|layer| layer.slice(s![..-1, ..]))
    }

    /// The bias of each layer.
    pub fn biases(&self) -> impl Iterator<Item = ArrayView1<'_, f64>> {
        self.layers.iter().map(|layer| layer.slice(s![-1, ..]))
    }

    /// The model to measure, with the layers `input`, `hidden0`, …, `logit` and `output`.
    pub fn model(&self) -> Result<Model> {
        Ok(Model::from_onnx("perceptron", OnnxModel::from_bytes(&self.to_onnx()?)?))
    }

    /// Writes it as an ONNX file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let bytes = self.to_onnx()?;
        write_atomically(path, |file| std::io::Write::write_all(file, &bytes))
    }

    /// The contents of its ONNX file.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let tensor = |shape: &[usize], values: Vec<f64>| match self.dtype {
            Precision::Float32 => {
                Tensor::new(shape, values.iter().map(|&value| value as f32).collect::<Vec<_>>())
            }
            Precision::Float64 => Tensor::new(shape, values),
        };
        let layers = self.weights().zip(self.biases()).map(|(weights, bias)| {
            let weights = tensor(weights.shape(), weights.iter().copied().collect())?;
            Ok((weights, tensor(bias.shape(), bias.to_vec())?))
        });
        Ok(write_perceptron(&layers.collect::<Result<Vec<_>>>()?, self.activation.function())?)
    }
}
