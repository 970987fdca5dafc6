//! Running long jobs without the GIL, while Ctrl-C and progress still work.

use std::ops::ControlFlow;

use pullback::{Error, Workers};
use pyo3::prelude::*;

use crate::error::OrRaise;

/// How to run a job: the number of threads, and what to call with (done, total, text).
#[derive(FromPyObject)]
pub struct Run(Option<usize>, Option<Py<PyAny>>);

impl Run {
    /// Runs a job. An exception from a signal or from the callback stops it and is raised.
    pub fn job<T: Send, E: Into<Error> + Send>(
        &self,
        py: Python,
        job: impl FnOnce(&mut Workers) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        let mut raised = Ok(());
        let outcome = py.detach(|| {
            job(&mut Workers::new(self.0).watched_by(|progress| {
                raised = Python::attach(|py| {
                    py.check_signals()?;
                    let Some(report) = &self.1 else { return Ok(()) };
                    report
                        .call1(py, (progress.done, progress.total, progress.to_string()))
                        .map(drop)
                });
                if raised.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            }))
        });
        raised?;
        outcome.or_raise()
    }
}
