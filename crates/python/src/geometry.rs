//! Results.

use std::io::Cursor;
use std::path::PathBuf;

use numpy::ndarray::ArrayD;
use numpy::{IntoPyArray, PyArrayDyn, ToPyArray};
use pullback::{Draw, GeometryError, Quantity, ensure_memory};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::figure::{Figure, Options};
use crate::manifold::{CoordinateTuple, tuples};
use crate::watch::detached;

#[pyclass(frozen, module = "pullback._native")]
pub struct Geometry(pub pullback::Geometry);

/// A stored field, which NumPy reads in place. The array keeps this, and so the result, alive.
#[pyclass(frozen, module = "pullback._native")]
struct Borrowed {
    _owner: Py<Geometry>,
    #[pyo3(get, name = "__array_interface__")]
    interface: Py<PyDict>,
}

impl Geometry {
    /// Checks that there is room for some more numbers at each point.
    fn ensure_room(&self, numbers: usize) -> PyResult<()> {
        let bytes = (numbers * size_of::<f64>()) as f64 * self.0.sampling().count() as f64;
        ensure_memory(bytes, "this array", |_| "free some memory".into()).or_raise()
    }
}

#[pymethods]
impl Geometry {
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        detached(py, || pullback::Geometry::load(pullback::result_file(&path))).map(Self)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| pullback::Geometry::read_from(Cursor::new(bytes), "the pickle"))
            .map(Self)
            .or_raise()
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        let mut file = Cursor::new(Vec::new());
        py.detach(|| self.0.write_to(&mut file))
            .map_err(GeometryError::file("write", "a pickle".as_ref()))
            .or_raise()?;
        Ok(file.into_inner())
    }

    fn manifest(&self) -> String {
        self.0.manifest()
    }

    fn table(&self, py: Python) -> String {
        py.detach(|| self.0.to_string())
    }

    #[getter]
    fn layers(&self) -> Vec<&str> {
        self.0.layers().iter().map(|layer| layer.name()).collect()
    }

    #[getter]
    fn coordinates(&self) -> Vec<CoordinateTuple> {
        tuples(&self.0.manifold().coordinates)
    }

    fn position(&self, name: &str) -> PyResult<usize> {
        self.0.position(name).or_raise()
    }

    fn points<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        self.ensure_room(self.0.manifold().dimension())?;
        Ok(self.0.points().into_pyarray(py))
    }

    /// Something that `numpy.asarray` turns into a field without a copy.
    fn field<'py>(
        this: &Bound<'py, Self>,
        layer: &str,
        field: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, layer) = (this.py(), this.get().0.layer(layer).or_raise()?);
        this.get().ensure_room(1)?;
        let values = match field.parse().or_raise()? {
            Quantity::Field(field) => layer.field(field).or_raise()?,
            derived => {
                let (geometry, status) = (&this.get().0, layer.status());
                let points = Vec::from_iter(0..status.len());
                let values = py.detach(|| geometry.quantity(layer, derived, &[], &points));
                let values = ArrayD::from_shape_vec(status.shape(), values.or_raise()?);
                values.expect("each point has a value").into()
            }
        };
        if values.is_owned() {
            return Ok(values.into_owned().into_pyarray(py).into_any());
        }
        let (interface, read_only) = (PyDict::new(py), true);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "=f8")?;
        interface.set_item("shape", pyo3::types::PyTuple::new(py, values.shape())?)?;
        interface.set_item("data", (values.as_ptr() as usize, read_only))?;
        Ok(Bound::new(
            py,
            Borrowed { _owner: this.clone().unbind(), interface: interface.unbind() },
        )?
        .into_any())
    }

    fn interval<'py>(
        &self,
        py: Python<'py>,
        layer: &str,
        field: &str,
    ) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        Ok(self
            .0
            .layer(layer)
            .and_then(|layer| layer.interval(field.parse()?))
            .or_raise()?
            .to_pyarray(py))
    }

    fn status<'py>(&self, py: Python<'py>, layer: &str) -> PyResult<Bound<'py, PyArrayDyn<u8>>> {
        Ok(self.0.layer(layer).or_raise()?.status().to_pyarray(py))
    }

    fn summary<'py>(&self, py: Python<'py>, layer: &str) -> PyResult<Bound<'py, PyDict>> {
        let layer = self.0.layer(layer).or_raise()?;
        let (summary, entries) = (self.0.summary(layer), PyDict::new(py));
        entries.set_item("area", summary.area)?;
        entries.set_item("metric_error", summary.metric_error)?;
        entries.set_item("stretch", summary.stretch)?;
        entries.set_item("total_curvature", summary.total_curvature)?;
        entries.set_item("gauss_bonnet_residual", summary.gauss_bonnet_residual)?;
        entries.set_item("marked", summary.marked)?;
        entries.set_item("resolved", summary.resolved)?;
        entries
            .set_item("advice", layer.resolution().and_then(|resolution| resolution.advice()))?;
        Ok(entries)
    }

    fn figure(&self, py: Python, options: Options) -> PyResult<Figure> {
        let options = options.parsed()?;
        detached(py, || self.0.figure_with(&options)).map(Figure)
    }
}
