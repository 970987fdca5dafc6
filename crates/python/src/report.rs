//! The explorer.

use std::path::PathBuf;

use pullback::figures::{self, Exhibit, ReportOptions};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::geometry::Geometry;
use crate::manifold::Manifold;
use crate::model::Model;
use crate::watch::{Run, detached};

type ExhibitTuple = (String, Py<Geometry>, Option<Py<Model>>, Option<Py<Manifold>>);

#[pyclass(frozen, module = "pullback._native")]
pub struct Report(figures::Report);

#[pymethods]
impl Report {
    #[new]
    fn new(
        py: Python,
        exhibits: Vec<ExhibitTuple>,
        title: Option<String>,
        fields: Vec<String>,
        classes: figures::Classes,
        run: Run,
    ) -> PyResult<Self> {
        let fields = fields.iter().map(|name| name.parse().or_raise()).collect::<PyResult<_>>()?;
        let exhibits = exhibits.iter().map(|(label, geometry, model, manifold)| Exhibit {
            label: label.clone(),
            geometry: &geometry.get().0,
            model: model.as_ref().map(|model| &model.get().0),
            manifold: manifold.as_ref().map(|manifold| &manifold.get().0),
        });
        let (exhibits, options) =
            (exhibits.collect::<Vec<_>>(), ReportOptions { title, fields, classes });
        run.job(py, |workers| figures::Report::new(&exhibits, &options, workers)).map(Self)
    }

    #[staticmethod]
    fn check_path(path: PathBuf) -> PyResult<()> {
        figures::Report::check_name(&path).or_raise()?;
        pullback::check_writable(&path).or_raise()
    }

    /// The manifold of a saved result, on whose inputs a PyTorch module is converted.
    #[staticmethod]
    fn manifold_of(geometry: &Geometry) -> PyResult<Manifold> {
        let manifold = geometry.0.manifold().rebuild().or_raise()?;
        manifold.map(Manifold).ok_or_else(figures::Report::lost_decoder).or_raise()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn html(&self) -> &str {
        self.0.html()
    }
}
