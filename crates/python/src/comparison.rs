//! Comparing two results.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray2, PyArrayDyn, ToPyArray};
use pullback::figures::{comparison_figure, comparison_maps_figure};
use pullback::{ComparisonMaps, compare, compare_layers};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::figure::Figure;
use crate::geometry::Geometry;
use crate::watch::Run;

type Table<'py, T> = Bound<'py, PyArray2<T>>;

#[pyclass(frozen, module = "pullback._native")]
pub struct Comparison {
    results: [Py<Geometry>; 2],
    means: pullback::Comparison,
}

impl Comparison {
    fn pointwise(&self, py: Python, first: &str, second: &str) -> PyResult<ComparisonMaps> {
        let [a, b] = self.results.each_ref().map(|result| &result.get().0);
        py.detach(|| compare_layers((a, first), (b, second))).or_raise()
    }
}

#[pymethods]
impl Comparison {
    #[new]
    fn new(py: Python, a: Py<Geometry>, b: Py<Geometry>, run: Run) -> PyResult<Self> {
        let means = run.job(py, |workers| compare(&a.get().0, &b.get().0, workers))?;
        Ok(Self { results: [a, b], means })
    }

    /// The similarity, the distance and the number of singular points.
    fn tables<'py>(&self, py: Python<'py>) -> (Table<'py, f64>, Table<'py, f64>, Table<'py, i64>) {
        let pullback::Comparison { similarity, distance, singular, .. } = &self.means;
        (
            similarity.to_pyarray(py),
            distance.to_pyarray(py),
            singular.mapv(|n| n as i64).into_pyarray(py),
        )
    }

    fn maps<'py>(
        &self,
        py: Python<'py>,
        first: &str,
        second: &str,
    ) -> PyResult<[Bound<'py, PyArrayDyn<f64>>; 2]> {
        let maps = self.pointwise(py, first, second)?;
        Ok([maps.similarity, maps.distance].map(|map| map.into_pyarray(py)))
    }

    fn figure(&self, names: [String; 2]) -> Figure {
        Figure(comparison_figure(&self.means, [&names[0], &names[1]]))
    }

    fn maps_figure(&self, py: Python, first: &str, second: &str) -> PyResult<Figure> {
        let (maps, title) =
            (self.pointwise(py, first, second)?, format!("{first} against {second}"));
        comparison_maps_figure(&self.results[0].get().0, &maps, &title).map(Figure).or_raise()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.means.save(&path).or_raise()
    }

    fn __str__(&self) -> String {
        self.means.to_string()
    }
}
