//! `pullback._native`: conversions between Python and the Rust library, and no mathematics.
//!
//! The package in `python/pullback` checks and tidies arguments before they come here.

mod analyses;
mod comparison;
mod device;
mod directions;
mod error;
mod figure;
mod fit;
mod geometry;
mod graph;
mod manifold;
mod measure;
mod model;
mod panels;
mod probe;
mod report;
mod representation;
mod scales;
mod survey;
mod task;
mod train;
mod watch;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `pullback` command, and returns its exit status.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| pullback_cli::run(arguments))
}

#[pyfunction]
fn did_you_mean(name: &str, known: Vec<String>) -> String {
    pullback::onnx::did_you_mean(name, &known)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::analyses::Analyses;
    #[pymodule_export]
    use super::comparison::Comparison;
    #[pymodule_export]
    use super::directions::{Directions, Input};
    #[pymodule_export]
    use super::figure::Figure;
    #[pymodule_export]
    use super::fit::Fit;
    #[pymodule_export]
    use super::geometry::Geometry;
    #[pymodule_export]
    use super::graph::Graph;
    #[pymodule_export]
    use super::manifold::Manifold;
    #[pymodule_export]
    use super::measure::{Measurement, jets};
    #[pymodule_export]
    use super::model::Model;
    #[pymodule_export]
    use super::probe::Probed;
    #[pymodule_export]
    use super::report::Report;
    #[pymodule_export]
    use super::representation::{Geodesic, Representation};
    #[pymodule_export]
    use super::scales::Scales;
    #[pymodule_export]
    use super::survey::Survey;
    #[pymodule_export]
    use super::task::{Task, product_manifold};
    #[pymodule_export]
    use super::train::{train, write_file};
    #[pymodule_export]
    use super::{did_you_mean, run_command};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
