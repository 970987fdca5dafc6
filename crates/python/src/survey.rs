//! Surveys. Python holds the results, and they are borrowed for each call.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArrayDyn};
use pullback::figures::survey_figure;
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::figure::{Figure, Options};
use crate::geometry::Geometry;
use crate::manifold::Manifold;
use crate::watch::detached;

type Table<'py, T> = Bound<'py, PyArrayDyn<T>>;

#[pyclass(frozen, module = "pullback._native")]
pub struct Survey(Vec<Py<Geometry>>);

impl Survey {
    fn borrowed(&self) -> PyResult<pullback::Survey<&pullback::Geometry>> {
        pullback::Survey::new(self.0.iter().map(|result| &result.get().0).collect()).or_raise()
    }
}

#[pymethods]
impl Survey {
    #[new]
    fn new(results: Vec<Py<Geometry>>) -> PyResult<Self> {
        let survey = Self(results);
        survey.borrowed()?;
        Ok(survey)
    }

    #[staticmethod]
    fn check(manifolds: Vec<PyRef<Manifold>>) -> PyResult<()> {
        pullback::check_surveyed(&Vec::from_iter(manifolds.iter().map(|manifold| &*manifold.0)))
            .or_raise()
    }

    /// The results in a file, if it holds a survey.
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Option<Vec<Geometry>>> {
        let is_survey = pullback::Survey::is_in(&path);
        let survey =
            is_survey.then(|| detached(py, || pullback::Survey::load(&path))).transpose()?;
        Ok(survey.map(|survey| survey.into_results().into_iter().map(Geometry).collect()))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let survey = self.borrowed()?;
        detached(py, || survey.save(path))
    }

    fn table(&self, py: Python) -> PyResult<String> {
        let survey = self.borrowed()?;
        Ok(py.detach(|| survey.to_string()))
    }

    /// The means, their standard errors and their counts.
    fn means<'py>(
        &self,
        py: Python<'py>,
        layer: &str,
        field: &str,
    ) -> PyResult<(Table<'py, f64>, Table<'py, f64>, Table<'py, i64>)> {
        let survey = self.borrowed()?;
        let means = detached(py, || survey.means(layer, field.parse()?))?;
        Ok((
            means.mapv(|mean| mean.value).into_pyarray(py),
            means.mapv(|mean| mean.standard_error).into_pyarray(py),
            means.mapv(|mean| mean.count as i64).into_pyarray(py),
        ))
    }

    fn figure(&self, py: Python, options: Options) -> PyResult<Figure> {
        let (survey, options) = (self.borrowed()?, options.parsed()?);
        detached(py, || survey_figure(&survey, &options)).map(Figure)
    }
}
