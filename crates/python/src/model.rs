//! Models.

use std::convert::identity;
use std::path::PathBuf;

use half::{bf16, f16};
use numpy::{Element, IntoPyArray, PyArrayDyn, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pullback::Precision;
use pullback::engine::{Graph, Network, Tensor, Values};
use pullback::onnx::{OnnxModel, Selection};
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::error::OrRaise;
use crate::watch::{Run, snapshot};

#[pyclass(frozen, module = "pullback._native")]
pub struct Model(pub pullback::Model);

pub fn precision(dtype: Option<&str>) -> PyResult<Option<Precision>> {
    dtype.map(str::parse).transpose().or_raise()
}

/// A weight, in the type that it is to keep. NumPy has no bfloat16, so halves come as their bits.
#[derive(FromPyObject)]
enum Weight<'py> {
    Single(PyReadonlyArrayDyn<'py, f32>),
    Double(PyReadonlyArrayDyn<'py, f64>),
    Half { float16: PyReadonlyArrayDyn<'py, u16> },
    Brain { bfloat16: PyReadonlyArrayDyn<'py, u16> },
}

impl Weight<'_> {
    fn tensor(&self) -> PyResult<Tensor> {
        match self {
            Self::Single(array) => copied(array, identity),
            Self::Double(array) => copied(array, identity),
            Self::Half { float16 } => copied(float16, f16::from_bits),
            Self::Brain { bfloat16 } => copied(bfloat16, bf16::from_bits),
        }
    }
}

fn copied<T: Element + Copy, U>(
    array: &PyReadonlyArrayDyn<T>,
    read: impl Fn(T) -> U,
) -> PyResult<Tensor>
where
    Vec<U>: Into<Values>,
{
    let mut elements = Vec::new();
    let refused = |_| pullback::engine::Error::OutOfMemory { bytes: array.len() * size_of::<U>() };
    elements.try_reserve_exact(array.len()).map_err(refused).or_raise()?;
    let array = array.as_array();
    match array.as_slice() {
        Some(all) => elements.extend(all.iter().map(|&x| read(x))),
        None => elements.extend(array.iter().map(|&x| read(x))),
    }
    Tensor::new(array.shape(), elements).or_raise()
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| pullback::Model::load(path)).map(Self).or_raise()
    }

    /// A model whose larger weights come apart, one at a time, and take so many bytes in all.
    #[staticmethod]
    fn from_parts(
        name: String,
        onnx: &[u8],
        weights: Bound<PyIterator>,
        bytes: f64,
    ) -> PyResult<Self> {
        let (py, help) = (weights.py(), |_| "allow more memory".into());
        pullback::ensure_memory(bytes, "this model", help).or_raise()?;
        let weights = weights.map(|entry| {
            let (name, weight): (String, Weight) = entry?.extract()?;
            Ok((name, weight.tensor()?))
        });
        let weights = weights.collect::<PyResult<_>>()?;
        let model = py.detach(|| OnnxModel::from_parts(onnx, weights)).or_raise()?;
        Ok(Self(pullback::Model::from_onnx(name, model)))
    }

    #[staticmethod]
    fn from_bytes(py: Python, name: String, bytes: &[u8]) -> PyResult<Self> {
        // The bytes are copied, and then decoded.
        let help = |_| "allow more memory".into();
        pullback::ensure_memory(2.0 * bytes.len() as f64, "this model", help).or_raise()?;
        let model = py.detach(|| OnnxModel::from_bytes(bytes)).or_raise()?;
        Ok(Self(pullback::Model::from_onnx(name, model)))
    }

    /// The model whose one layer is its input, under some name.
    #[staticmethod]
    fn identity(layer: String, shape: Vec<usize>) -> PyResult<Self> {
        let network =
            Network { graph: Graph::new(&shape).or_raise()?, layers: vec![(layer, Graph::INPUT)] };
        Ok(Self(pullback::Model::from_network("identity", network)))
    }

    /// The layers that some names and patterns stand for parts of.
    #[staticmethod]
    fn bases(names: Vec<String>, known: Vec<String>) -> PyResult<Vec<String>> {
        Ok(Selection::all(&names, &known).or_raise()?.into_iter().map(|part| part.base).collect())
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.to_bytes()).or_raise()
    }

    fn with_inputs(
        &self,
        vary: Option<&str>,
        fixed: Vec<(String, PyReadonlyArrayDyn<f64>)>,
    ) -> PyResult<Self> {
        let fixed = fixed.into_iter().map(|(name, value)| (name, value.as_array().to_owned()));
        self.0.with_inputs(vary, fixed.collect()).map(Self).or_raise()
    }

    fn at_rest(&self) -> PyResult<Self> {
        self.0.at_rest().map(Self).or_raise()
    }

    fn with_weights(&self, new: Vec<(String, Weight)>) -> PyResult<Self> {
        let help = |_| "allow more memory".into();
        let bytes = self.0.onnx().map_or(0.0, OnnxModel::weight_bytes);
        pullback::ensure_memory(bytes, "a second set of weights", help).or_raise()?;
        let new = new.into_iter().map(|(name, weight)| Ok((name, weight.tensor()?)));
        self.0.with_weights(new.collect::<PyResult<Vec<_>>>()?).map(Self).or_raise()
    }

    fn with_named_weights(&self, names: Vec<String>) -> PyResult<Self> {
        self.0.with_named_weights(&names).map(Self).or_raise()
    }

    fn frozen_weights(&self, shape: Vec<usize>, layers: Vec<String>) -> PyResult<Vec<String>> {
        self.0.frozen_weights(&shape, &layers).or_raise()
    }

    fn unbatched(&self) -> Self {
        Self(self.0.unbatched())
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn input_shape(&self) -> Vec<Option<usize>> {
        self.0.input_shape()
    }

    #[getter]
    fn input_names(&self) -> Vec<String> {
        self.0.onnx().map(OnnxModel::input_names).unwrap_or_default()
    }

    /// Every name of a layer that can be measured, listed or not.
    #[getter]
    fn layer_names(&self) -> Vec<String> {
        self.0.onnx().map(OnnxModel::layer_names).unwrap_or_default()
    }

    /// Each layer's name, and whether it is measured by default.
    #[getter]
    fn layers(&self) -> Vec<(String, bool)> {
        self.0.layers().into_iter().map(|layer| (layer.name, layer.default)).collect()
    }

    fn activations<'py>(
        &self,
        py: Python<'py>,
        layer: &str,
        inputs: Vec<(String, PyReadonlyArrayDyn<f64>)>,
        run: Run,
    ) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        let batches =
            inputs.iter().map(|(_, batch)| snapshot(batch)).collect::<PyResult<Vec<_>>>()?;
        let names = inputs.into_iter().map(|(name, _)| name);
        let inputs = Vec::from_iter(names.zip(batches.iter().map(|batch| batch.view())));
        Ok(run.job(py, |workers| self.0.activations(layer, &inputs, workers))?.into_pyarray(py))
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        batch: PyReadonlyArrayDyn<f64>,
        layers: Vec<String>,
        dtype: Option<&str>,
        run: Run,
    ) -> PyResult<Vec<(String, Bound<'py, PyArrayDyn<f64>>)>> {
        let (batch, dtype) = (snapshot(&batch)?, precision(dtype)?);
        let values =
            run.job(py, |workers| self.0.run_layers(batch.view(), &layers, dtype, workers))?;
        Ok(values.into_iter().map(|(name, values)| (name, values.into_pyarray(py))).collect())
    }
}
