//! Models.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArrayDyn, PyReadonlyArrayDyn};
use pullback::Precision;
use pullback::onnx::OnnxModel;
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::watch::{Run, snapshot};

#[pyclass(frozen, module = "pullback._native")]
pub struct Model(pub pullback::Model);

pub fn precision(dtype: Option<&str>) -> PyResult<Option<Precision>> {
    dtype.map(str::parse).transpose().or_raise()
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python, path: PathBuf, name: Option<String>) -> PyResult<Self> {
        let model = py.detach(|| pullback::Model::load(path)).or_raise()?;
        Ok(Self(match name {
            Some(name) => model.named(name),
            None => model,
        }))
    }

    #[staticmethod]
    fn from_bytes(py: Python, name: String, bytes: &[u8]) -> PyResult<Self> {
        // The bytes are copied, and then decoded.
        let help = |_| "allow more memory".into();
        pullback::ensure_memory(2.0 * bytes.len() as f64, "this model", help).or_raise()?;
        let model = py.detach(|| OnnxModel::from_bytes(bytes)).or_raise()?;
        Ok(Self(pullback::Model::from_onnx(name, model)))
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

    /// Each layer's name, and whether it is measured by default.
    #[getter]
    fn layers(&self) -> Vec<(String, bool)> {
        self.0.layers().into_iter().map(|layer| (layer.name, layer.default)).collect()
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
