//! Figures.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::error::OrRaise;

#[pyclass(frozen, module = "pullback._native")]
pub struct Figure(pub pullback::Figure);

#[pymethods]
impl Figure {
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).or_raise()
    }

    fn to_png(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.to_png()).or_raise()
    }

    fn to_svg(&self, py: Python) -> PyResult<String> {
        py.detach(|| self.0.to_svg()).or_raise()
    }
}
