//! Figures.

use std::path::PathBuf;

use pullback::FigureOptions;
use pullback::figures::Classes;
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::panels;
use crate::watch::detached;

/// The options of a result's figure, from a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    layers: Vec<String>,
    fields: Vec<String>,
    slice: Vec<(String, f64)>,
    shared_colors: bool,
    columns: Option<usize>,
    depth: Option<bool>,
    classes: Classes,
}

impl Options {
    pub fn parsed(self) -> PyResult<FigureOptions> {
        let Self { layers, fields, slice, shared_colors, columns, depth, classes } = self;
        let fields = fields.iter().map(|name| name.parse().or_raise()).collect::<PyResult<_>>()?;
        Ok(FigureOptions { layers, fields, slice, shared_colors, columns, depth, classes })
    }
}

#[pyclass(frozen, module = "pullback._native")]
pub struct Figure(pub pullback::Figure);

#[pymethods]
impl Figure {
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn to_png(&self, py: Python) -> PyResult<Vec<u8>> {
        detached(py, || self.0.to_png())
    }

    fn panels<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.panels.iter().map(|panel| panels::describe(py, &self.0, panel)).collect()
    }

    fn to_svg(&self, py: Python) -> PyResult<String> {
        detached(py, || self.0.to_svg())
    }
}
