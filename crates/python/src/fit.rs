//! Fits of recorded responses.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2};
use pullback::{Columns, FitOptions, Positions, Recording, Test, Workers};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::figure::Figure;
use crate::geometry::Geometry;
use crate::manifold::Manifold;
use crate::measure::SettingsDict;
use crate::model::Model;
use crate::watch::{Run, snapshot};

#[pyclass(frozen, module = "pullback._native")]
pub struct Fit(pullback::Fit);

/// The package's `Trials`.
#[derive(FromPyObject)]
struct Trials<'py> {
    points: PyReadonlyArray2<'py, f64>,
    responses: PyReadonlyArray2<'py, f64>,
    times: Option<usize>,
    groups: Option<PyReadonlyArray1<'py, usize>>,
    units: Vec<String>,
}

impl Trials<'_> {
    /// Runs a job without the GIL on a copy of the trials.
    fn job<T: Send, E: Into<pullback::Error> + Send>(
        &self,
        run: &Run,
        job: impl FnOnce(pullback::Trials, &mut Workers) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        let (points, responses) = (snapshot(&self.points)?, snapshot(&self.responses)?);
        let groups = self.groups.as_ref().map(|groups| groups.as_array().to_vec());
        let (points, responses, groups) = (points.view(), responses.view(), groups.as_deref());
        let trials = pullback::Trials { points, responses, times: self.times, groups };
        run.job(self.points.py(), |workers| job(trials, workers))
    }
}

/// The fields of `Trials`, in order.
type Read<'py> = (
    Bound<'py, PyArray2<f64>>,
    Bound<'py, PyArray2<f64>>,
    Option<usize>,
    Option<Bound<'py, PyArray1<usize>>>,
    Vec<String>,
);
/// The hypothesis, the p-value, and that of each layer.
type TestTuple = (&'static str, f64, Vec<(String, f64)>);
type ColumnsTuple = (Vec<String>, Vec<String>, Option<String>);

fn columns_of((units, ignore, groups): ColumnsTuple) -> Columns {
    Columns { units, ignore, groups }
}

#[pymethods]
impl Fit {
    #[new]
    fn new(
        manifold: &Manifold,
        trials: Trials,
        options: (bool, usize, u64),
        run: Run,
    ) -> PyResult<Self> {
        let (whiten, bootstrap, seed) = options;
        trials
            .job(&run, |trials, workers| {
                pullback::fit(&manifold.0, trials, &FitOptions { whiten, bootstrap, seed }, workers)
            })
            .map(Self)
    }

    /// The trials in one file, or in two.
    #[staticmethod]
    fn read<'py>(
        py: Python<'py>,
        manifold: &Manifold,
        path: PathBuf,
        responses: Option<PathBuf>,
        columns: ColumnsTuple,
    ) -> PyResult<Read<'py>> {
        let recording = py.detach(|| match &responses {
            Some(responses) => Recording::load_arrays(&path, responses),
            None => Recording::load(&path, &manifold.0.coordinates, &columns_of(columns)),
        });
        let Recording { points, responses, times, groups, units } = recording.or_raise()?;
        let groups = groups.map(|groups| groups.into_pyarray(py));
        Ok((points.into_pyarray(py), responses.into_pyarray(py), times, groups, units))
    }

    /// The place of a column among a table's names.
    #[staticmethod]
    fn position(header: Vec<String>, name: &str) -> PyResult<usize> {
        Columns::position(&header, name).or_raise()
    }

    /// The places of the units among a table's names.
    #[staticmethod]
    fn locate_units(header: Vec<String>, columns: ColumnsTuple) -> PyResult<Vec<usize>> {
        let Positions { units, .. } = columns_of(columns).locate(&header, &[]).or_raise()?;
        Ok(units)
    }

    #[staticmethod]
    fn check_units(
        names: Vec<String>,
        responses: PyReadonlyArray2<f64>,
        columns: ColumnsTuple,
    ) -> PyResult<()> {
        columns_of(columns).check_units(&names, responses.as_array()).or_raise()
    }

    fn measure(&self, py: Python, settings: SettingsDict, run: Run) -> PyResult<Geometry> {
        let settings = settings.parse()?;
        run.job(py, |workers| self.0.measure(&settings, workers)).map(Geometry)
    }

    fn model(&self) -> Model {
        Model(self.0.model().clone())
    }

    fn tuning<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<f64>,
        run: Run,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let points = snapshot(&points)?;
        Ok(run.job(py, |workers| self.0.tuning(points.view(), workers))?.into_pyarray(py))
    }

    fn tuning_figure(&self, trials: Trials, units: Vec<usize>, run: Run) -> PyResult<Figure> {
        let names = &trials.units;
        trials
            .job(&run, |view, workers| {
                pullback::figures::tuning_figure(&self.0, view, names, &units, workers)
            })
            .map(Figure)
    }

    fn test(&self, py: Python, other: Option<&Self>, run: Run) -> PyResult<TestTuple> {
        let Test { hypothesis, p_value, layers } = match other {
            Some(other) => run.job(py, |workers| self.0.test_against(&other.0, workers))?,
            None => self.0.test().clone(),
        };
        Ok((hypothesis, p_value, layers))
    }

    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let entries = PyDict::new(py);
        entries.set_item("variance_explained", self.0.variance_explained)?;
        entries.set_item("unit_variance_explained", &self.0.unit_variance_explained)?;
        entries.set_item("missing", &self.0.missing)?;
        entries.set_item("lost", self.0.lost)?;
        entries.set_item("block_length", self.0.block_length)?;
        Ok(entries)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
