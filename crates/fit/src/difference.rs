//! How far apart the metrics of two fits are, and how far noise alone would put them.

use ndarray::{Array1, Array2, Axis, s};
use pullback_geometry::{Field, Geometry, Result, ensure};

/// The mean squared difference between two metrics, in standard errors, over the points and components
/// that both have. After it come the same for each bootstrap sample's difference from that estimate.
///
/// Each fit is given as its estimate and its samples.
pub(crate) fn distances(ours: &[Geometry; 2], theirs: &[Geometry; 2]) -> Result<Array1<f64>> {
    let metrics = |results: &[Geometry; 2]| {
        let layers = results.iter().flat_map(Geometry::layers);
        let fields = layers.map(|layer| layer.field(Field::Metric)).collect::<Result<Vec<_>>>()?;
        let numbers = fields.iter().flatten().copied().collect();
        let table = Array2::from_shape_vec((fields.len(), fields[0].len()), numbers);
        Result::Ok(table.expect("all were measured at the same points"))
    };
    let mut differences = metrics(ours)? - metrics(theirs)?;
    let (estimate, mut samples) = differences.multi_slice_mut((s![0, ..], s![1.., ..]));
    samples -= &estimate;
    let variances = samples.pow2().sum_axis(Axis(0));
    let shared = Vec::from_iter((0..variances.len()).filter(|&at| variances[at] > 0.0));
    ensure!(
        !shared.is_empty(),
        "the two fits have no point in common at which to compare them",
        "give trials that cover the same part of the manifold, and responses that vary"
    );
    Ok((differences.pow2() / variances).select(Axis(1), &shared).sum_axis(Axis(1)))
}
