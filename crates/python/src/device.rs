//! The PyTorch runner as a device of the library.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use numpy::{PyArray1, PyReadonlyArray2};
use pullback::engine::{self, NodeId};
use pullback::{GeometryError, Read, Runner};
use pyo3::prelude::*;

use crate::graph::{Graph, indices};

/// A `pullback._runner.Device`.
#[derive(FromPyObject)]
pub struct Device {
    name: String,
    task_operations: f64,
    may_be_kept: bool,
    load: Py<PyAny>,
}

/// What its `load` returns.
struct Loaded(Py<PyAny>);

/// The exception travels through the library, and is raised again as it was.
pub fn failed(error: PyErr) -> GeometryError {
    GeometryError::Device(Box::new(error))
}

impl pullback::Device for Device {
    fn name(&self) -> &str {
        &self.name
    }

    fn task_operations(&self) -> f64 {
        self.task_operations
    }

    fn may_be_kept(&self) -> bool {
        self.may_be_kept
    }

    fn load(
        &self,
        graph: engine::Graph,
        jitter: Vec<(NodeId, f64)>,
    ) -> Result<Box<dyn Runner>, GeometryError> {
        let jitter = Vec::from_iter(jitter.into_iter().map(|(node, size)| (node.index(), size)));
        let loaded = Python::attach(|py| self.load.call1(py, (Graph(graph), jitter)));
        Ok(Box::new(Loaded(loaded.map_err(failed)?)))
    }
}

impl Runner for Loaded {
    fn run(
        &self,
        inputs: &[f64],
        reads: &[Read],
        seed: Option<u64>,
        stop: &AtomicBool,
    ) -> Result<Vec<f64>, GeometryError> {
        let describe = |read: &Read| match read {
            Read::Values(node) => ("values", vec![node.index()]),
            Read::Extent(node) => ("extent", vec![node.index()]),
            Read::Products(nodes) => ("products", indices(nodes)),
            Read::Factor(nodes) => ("factor", indices(nodes)),
        };
        let reads = Vec::from_iter(reads.iter().map(describe));
        // The runner is a generator, which yields None after each block and then the numbers.
        let run = |py: Python| {
            let steps = self.0.bind(py).call1((PyArray1::from_slice(py, inputs), reads, seed))?;
            for step in steps.try_iter()?.take_while(|_| !stop.load(Relaxed)) {
                if let Some(numbers) = step?.extract::<Option<PyReadonlyArray2<f64>>>()? {
                    let numbers = numbers.as_slice()?;
                    return Ok(Some(py.detach(|| numbers.to_vec())));
                }
            }
            Ok(None)
        };
        Python::attach(run).map_err(failed)?.ok_or(GeometryError::Interrupted)
    }
}
