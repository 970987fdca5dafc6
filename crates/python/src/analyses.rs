//! Analyses of models and of their geometry.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArrayDyn};
use pullback::analyses::{self, BoundaryStretch, Noise};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::geometry::Geometry;
use crate::manifold::Manifold;
use crate::model::Model;
use crate::task::Task;
use crate::watch::{Run, snapshot};

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// A namespace for the analyses.
#[pyclass(frozen, module = "pullback._native")]
pub struct Analyses;

#[pymethods]
impl Analyses {
    #[staticmethod]
    fn participation_ratio(py: Python, activity: PyReadonlyArray2<f64>) -> PyResult<(f64, f64)> {
        let activity = snapshot(&activity)?;
        let ratio = py.detach(|| analyses::participation_ratio(activity.view())).or_raise()?;
        Ok((ratio.singular_values, ratio.variances))
    }

    #[staticmethod]
    fn layer_participation_ratio(
        py: Python,
        model: &Model,
        manifold: &Manifold,
        layer: &str,
        points: usize,
        run: Run,
    ) -> PyResult<(f64, f64)> {
        let ratio = run.job(py, |workers| {
            analyses::layer_participation_ratio(&model.0, &manifold.0, layer, points, workers)
        })?;
        Ok((ratio.singular_values, ratio.variances))
    }

    #[staticmethod]
    fn gram<'py>(
        py: Python<'py>,
        model: &Model,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, Vector<'py>)> {
        let gram = py.detach(|| analyses::gram(&model.0)).or_raise()?;
        Ok((gram.matrix.into_pyarray(py), gram.eigenvalues.into_pyarray(py)))
    }

    #[staticmethod]
    fn accuracy(
        py: Python,
        model: &Model,
        task: &Task,
        noise: (f64, f64, u64),
        points: Option<usize>,
    ) -> PyResult<f64> {
        let (coordinates, embedding, seed) = noise;
        let noise = Noise { coordinates, embedding, seed };
        py.detach(|| analyses::accuracy(&model.0, &task.0, noise, points)).or_raise()
    }

    #[staticmethod]
    fn posterior<'py>(
        task: &Task,
        points: PyReadonlyArray2<'py, f64>,
        noise: f64,
    ) -> PyResult<Vector<'py>> {
        let (py, points) = (points.py(), snapshot(&points)?);
        Ok(py
            .detach(|| analyses::posterior(&task.0, points.view(), noise))
            .or_raise()?
            .into_pyarray(py))
    }

    #[staticmethod]
    fn concentration(
        py: Python,
        geometry: &Geometry,
        labels: Option<PyReadonlyArrayDyn<i64>>,
    ) -> PyResult<Vec<f64>> {
        let Some(labels) = labels else {
            return py.detach(|| analyses::predicted_concentration(&geometry.0)).or_raise();
        };
        let labels = snapshot(&labels)?;
        py.detach(|| analyses::concentration(&geometry.0, labels.view())).or_raise()
    }

    #[staticmethod]
    fn boundary_stretch(py: Python, geometry: &Geometry, task: &Task) -> PyResult<Vec<[f64; 3]>> {
        let layers = py.detach(|| analyses::boundary_stretch(&geometry.0, &task.0)).or_raise()?;
        let numbers = |layer: BoundaryStretch| {
            [layer.input_boundaries, layer.task_boundaries, layer.inactive_over_active]
        };
        Ok(layers.into_iter().map(numbers).collect())
    }
}
