//! Figures.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::watch::detached;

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

    fn to_svg(&self, py: Python) -> PyResult<String> {
        detached(py, || self.0.to_svg())
    }
}
