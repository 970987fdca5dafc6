//! Running long jobs without the GIL, while Ctrl-C and progress still work.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::Arc;

use numpy::ndarray::{Array, Dimension};
use numpy::{Element, PyReadonlyArray};
use pullback::{Error, Workers, ensure_memory, interruptible};
use pyo3::prelude::*;

use crate::device::Device;
use crate::error::OrRaise;

thread_local! {
    /// The exception that has stopped this thread's job.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs Python's signal handlers and then `step`, and keeps any exception for [`detached`].
fn raises(step: impl FnOnce(Python) -> PyResult<()>) -> bool {
    let outcome = Python::attach(|py| py.check_signals().and_then(|()| step(py)));
    outcome.map_err(|error| RAISED.set(Some(error))).is_err()
}

/// Runs a job without the GIL. An exception from a signal stops it and is raised.
pub fn detached<T: Send, E: Into<Error> + Send>(
    py: Python,
    job: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    let outcome = py.detach(|| interruptible(|| raises(|_| Ok(())), job));
    RAISED.take().map_or_else(|| outcome.or_raise(), Err)
}

/// A copy of an array for a job without the GIL, during which another thread could change it.
pub fn snapshot<T: Element + Clone, D: Dimension>(
    array: &PyReadonlyArray<T, D>,
) -> PyResult<Array<T, D>> {
    let array = array.as_array();
    let bytes = array.len() as f64 * size_of::<T>() as f64;
    ensure_memory(bytes, "a copy of the array", |_| "give a smaller one".into()).or_raise()?;
    Ok(array.as_standard_layout().into_owned())
}

/// How to run a job: the number of threads, and what to call with (done, total, text).
#[derive(FromPyObject)]
pub struct Run(Option<usize>, Option<Py<PyAny>>);

impl Run {
    /// [`job`](Self::job), with the model on a device if one is given.
    pub fn job_on<T: Send, E: Into<Error> + Send>(
        &self,
        py: Python,
        device: Option<Device>,
        job: impl FnOnce(&mut Workers) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        self.job(py, |workers| match device {
            Some(device) => job(&mut std::mem::take(workers).on(Arc::new(device))),
            None => job(workers),
        })
    }

    /// Runs a job. An exception from a signal or from the callback stops it and is raised.
    pub fn job<T: Send, E: Into<Error> + Send>(
        &self,
        py: Python,
        job: impl FnOnce(&mut Workers) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        detached(py, || {
            job(&mut Workers::new(self.0).watched_by(|progress| {
                let report = |py: Python| {
                    let Some(report) = &self.1 else { return Ok(()) };
                    let arguments = (progress.done, progress.total, progress.to_string());
                    report.call1(py, arguments).map(drop)
                };
                if raises(report) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            }))
        })
    }
}
