//! Fits of recorded responses.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pullback::{Columns, FitOptions, Recording, Trials};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::geometry::Geometry;
use crate::manifold::Manifold;
use crate::measure::SettingsDict;
use crate::model::Model;
use crate::watch::Run;

#[pyclass(frozen, module = "pullback._native")]
pub struct Fit(pullback::Fit);

#[pymethods]
impl Fit {
    #[new]
    fn new(
        py: Python,
        manifold: &Manifold,
        points: PyReadonlyArray2<f64>,
        responses: PyReadonlyArray2<f64>,
        options: (bool, usize, u64),
        run: Run,
    ) -> PyResult<Self> {
        let (whiten, bootstrap, seed) = options;
        let (points, responses) = (points.as_array(), responses.as_array());
        let trials = Trials { points: points.view(), responses: responses.view() };
        run.job(py, |workers| {
            pullback::fit(&manifold.0, trials, &FitOptions { whiten, bootstrap, seed }, workers)
        })
        .map(Self)
    }

    /// The points and the responses in one file, or in two.
    #[staticmethod]
    fn read<'py>(
        py: Python<'py>,
        manifold: &Manifold,
        path: PathBuf,
        responses: Option<PathBuf>,
        units: Vec<String>,
        ignore: Vec<String>,
    ) -> PyResult<[Bound<'py, PyArray2<f64>>; 2]> {
        let recording = py.detach(|| match &responses {
            Some(responses) => Recording::load_arrays(&path, responses),
            None => Recording::load(&path, &manifold.0.coordinates, &Columns { units, ignore }),
        });
        let Recording { points, responses } = recording.or_raise()?;
        Ok([points, responses].map(|array| array.into_pyarray(py)))
    }

    fn measure(&self, py: Python, settings: SettingsDict, run: Run) -> PyResult<Geometry> {
        let settings = settings.parse()?;
        run.job(py, |workers| self.0.measure(&settings, workers)).map(Geometry)
    }

    fn model(&self) -> Model {
        Model(self.0.model().clone())
    }

    /// The variance explained in all and for each unit, and each unit's missing responses.
    fn statistics(&self) -> (f64, &[f64], &[usize]) {
        (self.0.variance_explained, &self.0.unit_variance_explained, &self.0.missing)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
