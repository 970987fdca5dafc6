//! The graphs that a `Probe` runs.

use pullback::differentiable::{self, Step};
use pullback::engine::Network;
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::graph::{Graph, indices};
use crate::manifold::Manifold;
use crate::model::Model;

/// A graph, and its outputs.
type Runnable = PyResult<(Graph, Vec<usize>)>;

fn runnable(step: Result<Step, pullback::GeometryError>) -> Runnable {
    step.map(|(graph, outputs)| (Graph(graph), indices(&outputs))).or_raise()
}

/// Some layers of a model, for inputs of one shape.
#[pyclass(frozen, module = "pullback._native")]
pub struct Probed(Network);

#[pymethods]
impl Probed {
    #[new]
    fn new(py: Python, model: &Model, shape: Vec<usize>, layers: Vec<String>) -> PyResult<Self> {
        py.detach(|| model.0.lower_live(&shape, &layers)).map(Self).or_raise()
    }

    /// Each layer's name, its shape, and whether it may have kinks.
    #[getter]
    fn layers(&self) -> Vec<(&str, &[usize], bool)> {
        let Network { graph, layers } = &self.0;
        layers.iter().map(|(name, id)| (&**name, graph.shape(*id), graph[*id].kinked)).collect()
    }

    fn jets(&self, py: Python, curvature: bool) -> Runnable {
        let step = if curvature { differentiable::surface_jets } else { differentiable::tangents };
        runnable(py.detach(|| step(&self.0)))
    }

    #[staticmethod]
    fn embedding(manifold: &Manifold, shape: Vec<usize>, curvature: bool) -> Runnable {
        runnable(differentiable::embedding(&manifold.0, &shape, curvature))
    }

    #[staticmethod]
    fn field(name: &str, rows: usize, units: usize, dtype: &str) -> Runnable {
        let (field, precision) = (name.parse().or_raise()?, dtype.parse().or_raise()?);
        runnable(differentiable::field(field, [rows, units], precision))
    }
}
