//! Measuring with smoothing. Python holds the results, and they are borrowed for each call.

use numpy::ndarray::ArrayD;
use numpy::{IntoPyArray, PyReadonlyArrayDyn};
use pullback::figures::scales_figure;
use pullback::{BlackBox, Outputs};
use pyo3::prelude::*;

use crate::device::{Device, failed};
use crate::error::OrRaise;
use crate::figure::Figure;
use crate::geometry::Geometry;
use crate::manifold::Manifold;
use crate::measure::SettingsDict;
use crate::model::Model;
use crate::watch::{Run, detached, snapshot};

/// A `pullback._function.Function`.
#[derive(FromPyObject)]
pub struct Function {
    name: String,
    device: Option<String>,
    layers_at: Py<PyAny>,
}

impl Function {
    fn call(&self, py: Python, batch: ArrayD<f64>) -> PyResult<Outputs> {
        let layers = self.layers_at.bind(py).call1((batch.into_pyarray(py),))?;
        let layers: Vec<(String, PyReadonlyArrayDyn<f64>)> = layers.extract()?;
        layers.into_iter().map(|(name, values)| Ok((name, snapshot(&values)?))).collect()
    }

    fn black_box(&self) -> BlackBox<'_> {
        let call = |batch| Python::attach(|py| self.call(py, batch)).map_err(failed);
        let mut black_box = BlackBox::new(&self.name, call);
        black_box.device = self.device.clone();
        black_box
    }
}

#[derive(FromPyObject)]
pub enum Subject {
    Model(Option<Py<Model>>),
    Function(Function),
}

#[pyclass(frozen, module = "pullback._native")]
pub struct Scales(Vec<Py<Geometry>>);

impl Scales {
    fn borrowed(&self) -> PyResult<pullback::Scales<&pullback::Geometry>> {
        pullback::Scales::new(self.0.iter().map(|result| &result.get().0).collect()).or_raise()
    }
}

#[pymethods]
impl Scales {
    #[new]
    fn new(results: Vec<Py<Geometry>>) -> PyResult<Self> {
        let scales = Self(results);
        scales.borrowed()?;
        Ok(scales)
    }

    #[staticmethod]
    fn measure(
        py: Python,
        subject: Subject,
        manifold: &Manifold,
        smoothings: Vec<Vec<f64>>,
        settings: SettingsDict,
        device: Option<Device>,
        run: Run,
    ) -> PyResult<Vec<Geometry>> {
        let settings = settings.parse()?;
        let scales = run.job_on(py, device, |workers| {
            let subject: pullback::Subject = match &subject {
                Subject::Model(model) => model.as_ref().map(|model| &model.get().0).into(),
                Subject::Function(function) => function.black_box().into(),
            };
            pullback::scales(subject, &manifold.0, &smoothings, &settings, workers)
        })?;
        Ok(scales.into_results().into_iter().map(Geometry).collect())
    }

    fn table(&self, py: Python) -> PyResult<String> {
        let scales = self.borrowed()?;
        Ok(py.detach(|| scales.to_string()))
    }

    fn figure(&self, py: Python, layers: Vec<String>) -> PyResult<Figure> {
        let scales = self.borrowed()?;
        detached(py, || scales_figure(&scales, &layers)).map(Figure)
    }
}
