//! Parallel transport, by turning each tangent space onto the next through the least angle.
//!
//! That keeps lengths exactly, and is of second order in the spacing. At a kink or a fold it
//! unfolds the crease, which Christoffel symbols do not see.

use ndarray::{Array1, Array2, s};
use pullback_geometry::Result;
use pullback_geometry::linear::{eigen, orthonormal_frame};

use crate::banded::eliminate;
use crate::chart::subdivide;
use crate::chord::Chord;
use crate::probe::Probe;

const FEWEST_SEGMENTS: usize = 60;
const MAX_SEGMENTS: usize = 1 << 15;

/// The rotation between the orthonormal frames at a chord's ends: the polar factor of their overlap.
fn rotation(chord: Chord, frames: [&Array2<f64>; 2]) -> Array2<f64> {
    let overlap = frames[1].t().dot(&chord.tangent_matrix([1, 0])).dot(frames[0]);
    let (squares, axes) = eigen(overlap.t().dot(&overlap));
    let mut images = overlap.dot(&axes) / squares.sqrt();
    // Past a right angle, the least turn would be a reflection.
    if eliminate(overlap, Array1::zeros(squares.len())).1 < 0.0 {
        images.slice_mut(s![.., -1]).mapv_inplace(|x| -x);
    }
    images.dot(&axes.t())
}

/// The matrix that carries components along some chords. Nodes with a singular metric, such as
/// those on a pole, must not be among their ends.
pub(crate) fn across<'a>(chords: impl Iterator<Item = Chord<'a>>) -> Option<Array2<f64>> {
    let mut chords = chords.peekable();
    let metric = chords.peek()?.tangent_matrix([0, 0]);
    let mut frame = orthonormal_frame(&metric);
    let mut carried = frame.t().dot(&metric);
    for chord in chords {
        let next = orthonormal_frame(&chord.tangent_matrix([1, 1]));
        carried = rotation(chord, [&frame, &next]).dot(&carried);
        frame = next;
    }
    Some(frame.dot(&carried))
}

/// The transport from node to node, stepping over inner nodes where the metric is singular.
fn through(probe: &mut Probe, nodes: &[f64], k: usize) -> Result<Array2<f64>> {
    let mut chords = probe.chords(nodes)?;
    let is_regular = |chord: Chord| {
        orthonormal_frame(&chord.tangent_matrix([1, 1])).iter().all(|x| x.is_finite())
    };
    let inner = nodes[k..nodes.len() - k].chunks(k).zip(chords.iter());
    let kept = inner.filter(|(_, chord)| is_regular(*chord)).flat_map(|(node, _)| node);
    let kept: Vec<_> =
        nodes[..k].iter().chain(kept).chain(&nodes[nodes.len() - k..]).copied().collect();
    if kept.len() < nodes.len() {
        chords = probe.chords(&kept)?;
    }
    Ok(across(chords.iter()).unwrap_or_else(|| Array2::eye(k)))
}

/// Richardson's extrapolation from a spacing and its double.
fn extrapolate(fine: &Array2<f64>, coarse: &Array2<f64>) -> Array2<f64> {
    (fine * 4.0 - coarse) / 3.0
}

/// The transport along a geodesic, of which only the nodes are known.
pub(crate) fn along_geodesic(probe: &mut Probe, nodes: &[f64], k: usize) -> Result<Array2<f64>> {
    let fine = through(probe, nodes, k)?;
    if (nodes.len() / k).is_multiple_of(2) {
        return Ok(fine);
    }
    let every_other: Vec<_> = nodes.chunks(k).step_by(2).flatten().copied().collect();
    Ok(extrapolate(&fine, &through(probe, &every_other, k)?))
}

/// The transport along straight segments in the chart, or NaN if it does not converge.
pub(crate) fn along_polyline(
    probe: &mut Probe,
    corners: &[f64],
    k: usize,
    tolerance: f64,
) -> Result<Array2<f64>> {
    let mut nodes = subdivide(corners, k, |_| FEWEST_SEGMENTS.div_ceil(corners.len() / k - 1));
    let most = MAX_SEGMENTS.max(4 * nodes.len() / k);
    let mut coarse = through(probe, &nodes, k)?;
    let mut estimate = coarse.clone();
    while nodes.len() / k < most && estimate.iter().all(|x| x.is_finite()) {
        nodes = subdivide(&nodes, k, |_| 2);
        let fine = through(probe, &nodes, k)?;
        let better = extrapolate(&fine, &coarse);
        if (&better - &estimate).pow2().sum() <= tolerance.powi(2) * better.pow2().sum() {
            return Ok(better);
        }
        (coarse, estimate) = (fine, better);
    }
    Ok(estimate * f64::NAN)
}

/// Gives transported vectors their first lengths back, which extrapolation changes a little.
pub(crate) fn carry(matrix: &Array2<f64>, ends: Chord, vector: &[f64]) -> Array1<f64> {
    let vector = Array1::from(vector.to_vec());
    let carried = matrix.dot(&vector);
    let [before, after] =
        [(0, &vector), (1, &carried)].map(|(end, v)| v.dot(&ends.tangent_matrix([end; 2]).dot(v)));
    if after == 0.0 { carried } else { carried * (before / after).sqrt() }
}
