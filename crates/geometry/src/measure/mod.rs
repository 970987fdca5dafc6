//! Measuring the geometry of every layer in one pass over the points.

mod assembly;
mod blocks;
mod checkpoint;
mod chords;
mod compiled;
mod examiner;
mod jumps;
mod kinks;
mod lines;
mod lookout;
mod plan;
mod record;
mod reduce;
mod resolution;
mod settings;
mod smoothing;
mod sweep;
mod trial;
mod value_fields;

pub use assembly::Assembly;
pub use checkpoint::Checkpoint;
pub(crate) use compiled::{Compiled, LastCompiled, Request};
pub use plan::Measurement;
pub use settings::Settings;
pub(crate) use smoothing::METRIC_TOLERANCE;
pub use smoothing::{BlackBox, Outputs, Scales, Subject, scales};

use crate::{Geometry, Manifold, Model, Result, Workers};

/// The metric and curvature that the layers of a model give a manifold. With no model, those of
/// the manifold itself. [`Measurement`] adds threads, progress, resuming and other machines.
///
/// ```
/// use pullback_geometry::{Field, Manifold, Settings, measure};
///
/// let geometry = measure(None, &Manifold::sphere(), &Settings::on_grid(32))?;
/// let curvature = geometry.layer("input")?.field(Field::Curvature)?;
/// assert!(curvature.iter().all(|k| (k - 1.0).abs() < 1e-12));
/// # Ok::<(), pullback_geometry::Error>(())
/// ```
pub fn measure(
    model: Option<&Model>,
    manifold: &Manifold,
    settings: &Settings,
) -> Result<Geometry> {
    measure_with(model, manifold, settings, &mut Workers::default())
}

/// [`measure`], with a choice of threads, progress and interruption.
pub fn measure_with(
    model: Option<&Model>,
    manifold: &Manifold,
    settings: &Settings,
    workers: &mut Workers,
) -> Result<Geometry> {
    if let Some(widths) = settings.blur() {
        let results = scales(model, manifold, &[widths.into()], settings, workers)?;
        return Ok(results.into_results().remove(0));
    }
    Measurement::planned_by(model, manifold, settings.clone(), workers)?.run(workers)
}
