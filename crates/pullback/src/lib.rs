//! Pullback shows how a neural network bends the space of its inputs. This crate is the one to
//! import: a facade over the engine, the importer, the geometry and the figures.
//!
//! ```
//! use pullback::{Draw, Field, Manifold, Model, Settings, measure};
//!
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
//! let model = Model::load("examples/xor.onnx")?;
//! let geometry = measure(Some(&model), &Manifold::torus(), &Settings::on_grid(64))?;
//! let curvature = geometry.layer("hidden0")?.field(Field::Curvature)?;
//! assert_eq!(curvature.shape(), [64, 64]);
//! let svg = geometry.figure()?.to_svg()?;
//! # assert!(svg.contains("hidden0"));
//! # Ok::<(), pullback::Error>(())
//! ```

mod error;
mod losses;

pub use error::{Error, Result};
pub use losses::loss_figure;
pub use ndarray;
pub use pullback_directions::*;
pub use pullback_figures as figures;
pub use pullback_figures::{Figure, FigureOptions};
pub use pullback_fit::*;
/// The errors of measuring, which [`Error`] wraps.
pub use pullback_geometry::Error as GeometryError;
pub use pullback_geometry::*;
pub use pullback_graph::Precision;
pub use pullback_onnx as onnx;
pub use pullback_paths::*;
pub use pullback_train::*;

/// Graphs, their transforms, and the kernels that run them on the CPU.
pub mod engine {
    pub use pullback_cpu::*;
    pub use pullback_graph::*;
}

/// A result that can be drawn.
pub trait Draw {
    /// The figure with a choice of layers, fields and slice.
    fn figure_with(&self, options: &FigureOptions) -> Result<Figure>;

    /// The layers side by side, with their stretch and curvature.
    fn figure(&self) -> Result<Figure> {
        self.figure_with(&FigureOptions::default())
    }
}

impl Draw for Geometry {
    fn figure_with(&self, options: &FigureOptions) -> Result<Figure> {
        Ok(figures::geometry_figure(self, options)?)
    }
}

impl<G: std::borrow::Borrow<Geometry>> Draw for Survey<G> {
    fn figure_with(&self, options: &FigureOptions) -> Result<Figure> {
        Ok(figures::survey_figure(self, options)?)
    }
}
