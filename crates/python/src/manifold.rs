//! Manifolds.

use std::path::PathBuf;

use numpy::{
    IntoPyArray, PyArray1, PyArray3, PyArrayDyn, PyReadonlyArray2, PyReadonlyArray3,
    PyReadonlyArrayDyn, ToPyArray,
};
use pullback::{Coordinate, GeometryError, ImageOptions, ManifoldInfo};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::model::Model;

/// (name, low, high, periodic)
pub type CoordinateTuple = (String, f64, f64, bool);

fn coordinates(tuples: Vec<CoordinateTuple>) -> Vec<Coordinate> {
    tuples
        .into_iter()
        .map(|(name, low, high, periodic)| Coordinate { name, low, high, periodic })
        .collect()
}

pub fn tuples(coordinates: &[Coordinate]) -> Vec<CoordinateTuple> {
    coordinates.iter().map(|axis| (axis.name.clone(), axis.low, axis.high, axis.periodic)).collect()
}

/// The options of an image manifold, from a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ImageDict {
    warps: Vec<(String, Vec<f64>)>,
    size: Vec<usize>,
    crop: f64,
    blur: f64,
    edge: String,
    channels: Option<usize>,
    mean: Vec<f64>,
    std: Vec<f64>,
}

impl ImageDict {
    pub fn parsed(self) -> PyResult<ImageOptions> {
        let ImageDict { warps, size, crop, blur, edge, channels, mean, std } = self;
        let warps = warps
            .into_iter()
            .map(|(name, ends)| Ok((name.parse().or_raise()?, ends)))
            .collect::<PyResult<_>>()?;
        Ok(ImageOptions {
            warps,
            size,
            crop,
            blur,
            edge: edge.parse().or_raise()?,
            channels,
            mean,
            std,
        })
    }
}

#[pyclass(frozen, module = "pullback._native")]
pub struct Manifold(pub pullback::Manifold);

#[pymethods]
impl Manifold {
    #[staticmethod]
    fn named(name: &str) -> PyResult<Self> {
        pullback::Manifold::named(name).map(Self).or_raise()
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| pullback::Manifold::load(path)).map(Self).or_raise()
    }

    #[staticmethod]
    fn of_coordinates(axes: Vec<CoordinateTuple>) -> PyResult<Self> {
        pullback::Manifold::of_coordinates(coordinates(axes)).map(Self).or_raise()
    }

    #[staticmethod]
    fn from_formulas(
        axes: Vec<CoordinateTuple>,
        shape: Vec<usize>,
        formulas: Vec<String>,
    ) -> PyResult<Self> {
        pullback::Manifold::from_formula_array(coordinates(axes), &shape, &formulas)
            .map(Self)
            .or_raise()
    }

    #[staticmethod]
    fn from_model(axes: Vec<CoordinateTuple>, model: &Model, layer: &str) -> PyResult<Self> {
        pullback::Manifold::from_model(coordinates(axes), &model.0, layer).map(Self).or_raise()
    }

    #[staticmethod]
    fn span(corners: Vec<PyReadonlyArrayDyn<f64>>) -> PyResult<Self> {
        let corners: Vec<_> = corners.iter().map(|corner| corner.as_array()).collect();
        pullback::Manifold::span(&corners).map(Self).or_raise()
    }

    #[staticmethod]
    fn simplex(corners: Vec<PyReadonlyArrayDyn<f64>>) -> PyResult<Self> {
        let corners: Vec<_> = corners.iter().map(|corner| corner.as_array()).collect();
        pullback::Manifold::simplex(&corners).map(Self).or_raise()
    }

    #[staticmethod]
    fn spline(inputs: PyReadonlyArrayDyn<f64>, axes: Vec<CoordinateTuple>) -> PyResult<Self> {
        pullback::Manifold::spline(inputs.as_array(), coordinates(axes)).map(Self).or_raise()
    }

    fn labelled(&self, coordinate: Option<&str>, labels: Vec<String>) -> PyResult<Self> {
        let manifold = self.0.clone();
        let labelled = match coordinate {
            Some(coordinate) => manifold.labelled_along(coordinate, labels),
            None => manifold.labelled(labels),
        };
        labelled.map(Self).or_raise()
    }

    #[staticmethod]
    fn image(py: Python, picture: PyReadonlyArray3<f64>, options: ImageDict) -> PyResult<Self> {
        let options = options.parsed()?;
        let picture = picture.as_array().to_owned();
        py.detach(|| pullback::Manifold::image(&picture, &options)).map(Self).or_raise()
    }

    #[staticmethod]
    fn read_picture(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyArray3<f64>>> {
        Ok(py.detach(|| pullback::read_picture(&path)).or_raise()?.into_pyarray(py))
    }

    /// Its description as JSON, and the corners or the picture that go with that.
    fn to_parts<'py>(&self, py: Python<'py>) -> (String, Option<Bound<'py, PyArrayDyn<f64>>>) {
        let array = self.0.embedding.array().map(|(_, array)| array.to_pyarray(py));
        (serde_json::to_string(&*self.0).expect("a description has only text for keys"), array)
    }

    #[staticmethod]
    fn from_parts(
        description: &str,
        array: Option<PyReadonlyArrayDyn<f64>>,
        decoder: Option<&Model>,
    ) -> PyResult<Self> {
        let foreign = || {
            let help = "run the same version of Pullback on every machine";
            GeometryError::invalid("the pickle of a manifold cannot be read", help)
        };
        let rebuild = || {
            let mut info: ManifoldInfo =
                serde_json::from_str(description).map_err(|_| foreign())?;
            if info.embedding.array().is_some()
                && !array.is_some_and(|array| info.embedding.restore(array.as_array().to_owned()))
            {
                return Err(foreign());
            }
            info.rebuild_with(decoder.map(|decoder| &decoder.0))?.ok_or_else(foreign)
        };
        rebuild().map(Self).or_raise()
    }

    #[getter]
    fn decoder(&self) -> Option<Model> {
        self.0.decoder().cloned().map(Model)
    }

    fn closed(&self, euler_characteristic: i32) -> Self {
        Self(self.0.clone().closed(euler_characteristic))
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn coordinates(&self) -> Vec<CoordinateTuple> {
        tuples(&self.0.coordinates)
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn embed<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let points: Vec<_> = points.as_array().iter().copied().collect();
        Ok(py.detach(|| self.0.embed(&points)).or_raise()?.into_pyarray(py))
    }
}
