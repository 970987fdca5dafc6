//! Paths and distances in one layer.

use std::path::PathBuf;

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayDyn, PyArrayMethods, PyReadonlyArray2, ToPyArray,
};
use pullback::figures::{PortraitOptions, portrait_figure, reshaped, save_frames};
use pullback::ndarray::Array1;
use pullback::{Along, Error, RepresentationSettings};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::figure::Figure;
use crate::manifold::Manifold;
use crate::model::{Model, precision};
use crate::watch::{Run, detached};

type Rows<'py> = PyReadonlyArray2<'py, f64>;
type Table<'py> = Bound<'py, PyArray2<f64>>;
type Array<'py> = Bound<'py, PyArrayDyn<f64>>;

#[pyclass(frozen, module = "pullback._native")]
pub struct Geodesic(pullback::Geodesic);

#[pymethods]
impl Geodesic {
    /// The length, its error, and whether it has converged.
    fn outcome(&self) -> (f64, f64, bool) {
        (self.0.length(), self.0.error(), self.0.converged())
    }

    #[getter]
    fn local(&self) -> bool {
        self.0.local()
    }

    fn points<'py>(&self, py: Python<'py>) -> Table<'py> {
        self.0.points().to_pyarray(py)
    }

    fn evenly_spaced<'py>(&self, py: Python<'py>, count: usize) -> Table<'py> {
        self.0.evenly_spaced(count).into_pyarray(py)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

#[pyclass(frozen, module = "pullback._native")]
pub struct Representation(pullback::Representation);

#[pymethods]
impl Representation {
    #[new]
    fn new(
        py: Python,
        model: Option<&Model>,
        manifold: &Manifold,
        layer: &str,
        dtype: Option<&str>,
        ambient: &str,
        search: (Option<usize>, Option<f64>),
    ) -> PyResult<Self> {
        let (dtype, ambient) = (precision(dtype)?, ambient.parse().or_raise()?);
        let (search_grid, tolerance) = search;
        let (model, settings) = (
            model.map(|model| &model.0),
            RepresentationSettings { dtype, ambient, search_grid, tolerance },
        );
        detached(py, || pullback::Representation::new(model, &manifold.0, layer, &settings))
            .map(Self)
    }

    fn geodesics(&self, py: Python, p: Rows, q: Rows, run: Run) -> PyResult<Vec<Geodesic>> {
        let (p, q) = (p.to_owned_array(), q.to_owned_array());
        let paths = run.job(py, |workers| self.0.geodesics(p.view(), q.view(), workers))?;
        Ok(paths.into_iter().map(Geodesic).collect())
    }

    fn distances<'py>(
        &self,
        py: Python<'py>,
        p: Rows,
        q: Rows,
        run: Run,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (p, q) = (p.to_owned_array(), q.to_owned_array());
        Ok(run.job(py, |workers| self.0.distances(p.view(), q.view(), workers))?.into_pyarray(py))
    }

    fn length(&self, py: Python, points: Rows, run: Run) -> PyResult<f64> {
        let points = points.to_owned_array();
        run.job(py, |workers| self.0.length(points.view(), workers))
    }

    fn distance_matrix<'py>(
        &self,
        py: Python<'py>,
        points: Rows,
        tolerance: Option<f64>,
        run: Run,
    ) -> PyResult<Table<'py>> {
        let points = points.to_owned_array();
        Ok(run
            .job(py, |workers| self.0.distance_matrix(points.view(), tolerance, workers))?
            .into_pyarray(py))
    }

    fn distance_field<'py>(
        &self,
        py: Python<'py>,
        p: Vec<f64>,
        grid: Vec<usize>,
        tolerance: Option<f64>,
        run: Run,
    ) -> PyResult<Array<'py>> {
        let p = Array1::from(p);
        Ok(run
            .job(py, |workers| self.0.distance_field(p.view(), &grid, tolerance, workers))?
            .into_pyarray(py))
    }

    fn exp<'py>(&self, py: Python<'py>, p: Rows, v: Rows, run: Run) -> PyResult<Table<'py>> {
        let (p, v) = (p.to_owned_array(), v.to_owned_array());
        Ok(run.job(py, |workers| self.0.exp(p.view(), v.view(), workers))?.into_pyarray(py))
    }

    fn log<'py>(&self, py: Python<'py>, p: Rows, q: Rows, run: Run) -> PyResult<Table<'py>> {
        let (p, q) = (p.to_owned_array(), q.to_owned_array());
        Ok(run.job(py, |workers| self.0.log(p.view(), q.view(), workers))?.into_pyarray(py))
    }

    /// Transports along a geodesic, or through an array of points.
    fn transport<'py>(
        &self,
        py: Python<'py>,
        p: Vec<f64>,
        v: Rows,
        along: &Bound<PyAny>,
        run: Run,
    ) -> PyResult<Table<'py>> {
        let (p, v, points) = (
            Array1::from(p),
            v.to_owned_array(),
            along.extract::<Rows>().ok().map(|rows| rows.to_owned_array()),
        );
        let along = match &points {
            Some(points) => Along::Points(points.view()),
            None => Along::Geodesic(&along.cast::<Geodesic>()?.get().0),
        };
        Ok(run
            .job(py, |workers| self.0.transport(p.view(), v.view(), along, workers))?
            .into_pyarray(py))
    }

    fn principal_components<'py>(
        &self,
        py: Python<'py>,
        grid: Vec<usize>,
        run: Run,
    ) -> PyResult<(Array<'py>, [f64; 3])> {
        let found = run.job(py, |workers| self.0.principal_components(&grid, workers))?;
        Ok((found.positions.into_pyarray(py), found.explained))
    }

    fn figure(
        &self,
        py: Python,
        field: &str,
        cells: Option<usize>,
        ellipses: bool,
        geodesics: Vec<PyRef<Geodesic>>,
        run: Run,
    ) -> PyResult<Figure> {
        let geodesics = geodesics.iter().map(|path| path.0.clone()).collect();
        let options = PortraitOptions { field: field.parse().or_raise()?, ellipses, geodesics };
        let figure = run.job(py, |workers| {
            let portrait = self.0.portrait(options.measured_field(), cells, workers)?;
            Ok::<_, Error>(portrait_figure(&portrait, &options)?)
        });
        figure.map(Figure)
    }

    /// Writes the inputs at some points, or a layer of a model, by default its own.
    fn save_frames(
        &self,
        py: Python,
        points: Rows,
        path: PathBuf,
        shown: Option<(Option<PyRef<Model>>, String)>,
        shape: Option<Vec<usize>>,
        run: Run,
    ) -> PyResult<()> {
        let points = points.to_owned_array();
        let shown = shown.map(|(model, layer)| (model.map(|model| model.0.clone()), layer));
        run.job(py, |workers| {
            let frames = match shown {
                Some((model, layer)) => {
                    self.0.activations(points.view(), model.as_ref(), &layer, workers)?
                }
                None => self.0.inputs(points.view())?,
            };
            Ok::<_, Error>(save_frames(reshaped(frames.view(), shape.as_deref())?.view(), &path)?)
        })
    }
}
