//! Measuring geometry and jets.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyReadonlyArray2};
use pullback::{Sampling, Settings};
use pyo3::prelude::*;

use crate::device::Device;
use crate::error::OrRaise;
use crate::geometry::Geometry;
use crate::manifold::Manifold;
use crate::model::{Model, precision};
use crate::watch::Run;

/// The settings of a measurement, from a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SettingsDict<'py> {
    grid: Vec<usize>,
    points: Option<PyReadonlyArray2<'py, f64>>,
    layers: Option<Vec<String>>,
    dtype: Option<String>,
    ambient: String,
    curvature: bool,
    scale: Option<Vec<f64>>,
    fields: Vec<String>,
}

impl SettingsDict<'_> {
    pub fn parse(self) -> PyResult<Settings> {
        Ok(Settings {
            sampling: self.points.map_or(Sampling::Grid(self.grid), |points| {
                Sampling::Points(points.as_array().to_owned())
            }),
            layers: self.layers,
            dtype: precision(self.dtype.as_deref())?,
            ambient: self.ambient.parse().or_raise()?,
            curvature: self.curvature,
            scale: self.scale,
            smoothing: None,
            fields: self
                .fields
                .iter()
                .map(|name| name.parse().or_raise())
                .collect::<PyResult<_>>()?,
        })
    }
}

#[pyclass(frozen, module = "pullback._native")]
pub struct Measurement(pullback::Measurement);

#[pymethods]
impl Measurement {
    #[new]
    fn new(
        py: Python,
        model: Option<&Model>,
        manifold: &Manifold,
        settings: SettingsDict,
        device: Option<Device>,
        run: Run,
    ) -> PyResult<Self> {
        let (model, settings) = (model.map(|model| &model.0), settings.parse()?);
        run.job_on(py, device, |workers| {
            pullback::Measurement::planned_by(model, &manifold.0, settings, workers)
        })
        .map(Self)
    }

    fn run(&self, py: Python, checkpoint: Option<PathBuf>, run: Run) -> PyResult<Geometry> {
        let geometry = run.job(py, |workers| match &checkpoint {
            None => self.0.run(workers),
            Some(path) => self.0.run_resumably(path, workers).map(|(geometry, blocks)| {
                blocks.discard();
                geometry
            }),
        });
        geometry.map(Geometry)
    }

    fn shares(&self, most: usize) -> PyResult<Vec<(usize, usize)>> {
        self.0.check_memory(&pullback::Workers::new(Some(1))).or_raise()?;
        Ok(self.0.shares(most).into_iter().map(|points| (points.start, points.end)).collect())
    }

    fn run_share(&self, py: Python, start: usize, end: usize, run: Run) -> PyResult<Vec<u8>> {
        run.job(py, |workers| self.0.run_share(start..end, workers))
    }

    /// The result, from an iterator over the bytes of all shares.
    fn assemble(&self, py: Python, shares: &Bound<PyAny>, run: Run) -> PyResult<Geometry> {
        let mut assembly = self.0.assembly().or_raise()?;
        for share in shares.try_iter()? {
            assembly.insert(share?.extract()?).or_raise()?;
        }
        run.job(py, |workers| assembly.finish(workers)).map(Geometry)
    }
}

type Array<'py> = Bound<'py, numpy::PyArrayDyn<f64>>;

/// A layer's name, its value, Jacobian and Hessian, and the type that they were computed in.
type NamedJet<'py> = (String, [Array<'py>; 3], &'static str);

#[pyfunction]
#[allow(clippy::too_many_arguments, reason = "they are those of the Python function")]
pub fn jets<'py>(
    py: Python<'py>,
    model: Option<&Model>,
    manifold: &Manifold,
    points: PyReadonlyArray2<f64>,
    layers: Vec<String>,
    order: usize,
    dtype: Option<&str>,
    device: Option<Device>,
    run: Run,
) -> PyResult<Vec<NamedJet<'py>>> {
    let (model, dtype, points) =
        (model.map(|model| &model.0), precision(dtype)?, points.as_array().to_owned());
    let jets = run.job_on(py, device, |workers| {
        pullback::jets(model, &manifold.0, points, &layers, order, dtype, workers)
    })?;
    let convert = |(name, jet): (String, pullback::Jet)| {
        let arrays = [jet.value.into_dyn(), jet.jacobian.into_dyn(), jet.hessian.into_dyn()];
        (name, arrays.map(|array| array.into_pyarray(py)), jet.dtype.name())
    };
    Ok(jets.into_iter().map(convert).collect())
}
