//! Tasks.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::manifold::Manifold;

#[pyclass(frozen, module = "pullback._native")]
pub struct Task(pub pullback::Task);

#[pyfunction]
pub fn product_manifold(circles: usize, intervals: usize) -> PyResult<Manifold> {
    pullback::product_manifold(circles, intervals).map(Manifold).or_raise()
}

#[pymethods]
impl Task {
    #[staticmethod]
    fn gate(name: &str, manifold: &Manifold) -> PyResult<Self> {
        pullback::Task::gate(name, &manifold.0).map(Self).or_raise()
    }

    #[staticmethod]
    fn formula(formula: &str, manifold: &Manifold) -> PyResult<Self> {
        pullback::Task::formula(formula, &manifold.0).map(Self).or_raise()
    }

    #[staticmethod]
    fn data(
        points: PyReadonlyArray2<f64>,
        labels: PyReadonlyArray1<f64>,
        manifold: Option<&Manifold>,
    ) -> PyResult<Self> {
        let manifold = manifold.map(|manifold| &manifold.0);
        pullback::Task::data(points.as_array(), labels.as_array(), manifold).map(Self).or_raise()
    }

    fn with_boundaries(&self, alphas: Vec<f64>) -> PyResult<Self> {
        self.0.clone().with_boundaries(&alphas).map(Self).or_raise()
    }

    fn holding_out(&self, ranges: Vec<[f64; 2]>) -> PyResult<Self> {
        self.0.clone().holding_out(&ranges).map(Self).or_raise()
    }

    fn embedded_in(&self, dimension: usize, seed: u64) -> PyResult<Self> {
        self.0.clone().embedded_in(dimension, seed).map(Self).or_raise()
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn classes(&self) -> usize {
        self.0.classes()
    }

    #[getter]
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    #[getter]
    fn manifold(&self) -> Option<Manifold> {
        self.0.manifold().cloned().map(Manifold)
    }

    fn labels<'py>(
        &self,
        points: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        Ok(self.0.labels(points.as_array()).or_raise()?.into_pyarray(points.py()))
    }
}
