//! The directions at one input.

use std::path::PathBuf;

use numpy::{PyArrayDyn, PyReadonlyArray3, PyReadonlyArrayDyn, ToPyArray};
use pullback::figures::directions_figure;
use pullback::{Direction, DirectionSettings};
use pyo3::prelude::*;

use crate::device::Device;
use crate::error::OrRaise;
use crate::figure::Figure;
use crate::manifold::{ImageDict, Manifold};
use crate::model::{Model, precision};
use crate::watch::{Run, detached, snapshot};

type Array<'py> = Bound<'py, PyArrayDyn<f64>>;

/// The settings of a search, from a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct SettingsDict {
    count: Option<usize>,
    least: bool,
    tolerance: Option<f64>,
    max_products: usize,
    seed: u64,
    dtype: Option<String>,
    ambient: String,
}

#[pyclass(frozen, module = "pullback._native")]
pub struct Input(pullback::Input);

#[pymethods]
impl Input {
    #[new]
    fn new(values: PyReadonlyArrayDyn<f64>) -> PyResult<Self> {
        Ok(Self(snapshot(&values)?.into()))
    }

    #[staticmethod]
    fn picture(
        py: Python,
        picture: PyReadonlyArray3<f64>,
        options: ImageDict,
        model: Option<&Model>,
    ) -> PyResult<Self> {
        let (picture, options, model) =
            (snapshot(&picture)?, options.parsed()?, model.map(|model| &model.0));
        detached(py, || pullback::Input::picture(&picture, &options, model)).map(Self)
    }

    fn values<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.0.values.to_pyarray(py)
    }
}

#[pyclass(frozen, module = "pullback._native")]
pub struct Directions(pullback::Directions);

#[pymethods]
impl Directions {
    #[new]
    fn new(
        py: Python,
        model: &Model,
        input: &Input,
        layer: &str,
        settings: SettingsDict,
        device: Option<Device>,
        run: Run,
    ) -> PyResult<Self> {
        let SettingsDict { count, least, tolerance, max_products, seed, dtype, ambient } = settings;
        let (dtype, ambient) = (precision(dtype.as_deref())?, ambient.parse().or_raise()?);
        let settings =
            DirectionSettings { count, least, tolerance, max_products, seed, dtype, ambient };
        run.job_on(py, device, |workers| {
            pullback::directions(&model.0, input.0.clone(), layer, &settings, workers)
        })
        .map(Self)
    }

    /// The directions in a file or a folder, if it holds any.
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Option<Self>> {
        let load = |file| detached(py, || pullback::Directions::load(file)).map(Self);
        pullback::Directions::file_at(&path).map(load).transpose()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    /// The input, and the vectors.
    fn arrays<'py>(&self, py: Python<'py>) -> (Array<'py>, Array<'py>) {
        (self.0.input().values.to_pyarray(py), self.0.vectors().to_pyarray(py))
    }

    fn each(&self) -> Vec<(f64, f64, bool, bool, bool)> {
        let row = |x: &Direction| (x.stretch, x.residual, x.converged, x.unique, x.below_rounding);
        self.0.each().iter().map(row).collect()
    }

    /// As JSON.
    fn provenance(&self) -> String {
        serde_json::to_string(self.0.provenance()).expect("its keys are text")
    }

    fn manifold(&self, chosen: Vec<usize>, extent: Option<f64>) -> PyResult<Manifold> {
        self.0.manifold(&chosen, extent).map(Manifold).or_raise()
    }

    fn figure(&self, py: Python, shape: Option<Vec<usize>>) -> PyResult<Figure> {
        detached(py, || directions_figure(&self.0, shape.as_deref())).map(Figure)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
