//! Unfolding the chord of a segment that crosses a kink.
//!
//! A chord cuts the corner of a crease by an amount that depends on where its ends lie. That
//! ripple would hold nodes in place however fine the polyline. Across a crease the two tangent
//! spaces share all but one direction. With unit vectors e₀ and e₁ normal to what they share, one
//! in each, the chord is d = (its shared part) + αe₀ + βe₁, and unfolded, |d|² grows by
//! 2αβ(1 − e₀·e₁).

use pullback_geometry::linear::dot;

use crate::banded::Banded;
use crate::chart::vector;
use crate::chord::{Chord, Chords, Unfolding, squared_norm};

/// What unfolding adds for each segment whose tangent turns far more than its neighbours' do.
pub(crate) fn unfoldings(chords: &Chords, nodes: &[f64], k: usize) -> Vec<Option<Box<Unfolding>>> {
    let step = |n: usize| vector(k, |i| nodes[(n + 1) * k + i] - nodes[n * k + i]);
    let rate = |(n, chord): (usize, Chord)| {
        let step = &step(n)[..k];
        squared_norm(step, |i, j| jump(chord, i, j)) / dot(step, step).powi(2)
    };
    let rates: Vec<_> = chords.iter().enumerate().map(rate).collect();
    let unfolding = |(n, chord): (usize, Chord)| {
        let nearby = &rates[n.saturating_sub(2)..rates.len().min(n + 3)];
        nearby.iter().any(|rate| 9.0 * rate < rates[n]).then(|| unfold(chord, &step(n)[..k]))?
    };
    chords.iter().enumerate().map(unfolding).collect()
}

/// An entry of (J₁ − J₀)ᵀ(J₁ − J₀).
fn jump(chord: Chord, i: usize, j: usize) -> f64 {
    let product = |ends| chord.tangents(ends, i, j);
    product([0, 0]) + product([1, 1]) - product([0, 1]) - product([1, 0])
}

fn unfold(chord: Chord, step: &[f64]) -> Option<Box<Unfolding>> {
    let k = step.len();
    // The tangents at one end, times the image of v at one end.
    let lower =
        |ends, v: &[f64]| vector(k, |i| (0..k).map(|j| chord.tangents(ends, i, j) * v[j]).sum());
    let [g0, m01, m10, g1] = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|ends| lower(ends, step));

    // J₁ − J₀ = wnᵀ, where n is normal to the crease in the chart.
    let normal = vector(k, |i| g0[i] - m01[i] - m10[i] + g1[i]);
    let (jump, size) = (dot(step, &normal), dot(step, &g0) + dot(step, &g1));
    (jump > 1e-10 * size).then_some(())?;
    // The share of the segment before the crease, from d = t J₀Δx + (1 − t) J₁Δx.
    let offset = vector(k, |i| chord.slope(0, i) - chord.slope(1, i) - m01[i] + g1[i]);
    let t = (dot(step, &offset) / jump).clamp(0.0, 1.0);

    // The shortest way as far across the crease as the step goes lies along g⁻¹n. A multiple of
    // nnᵀ added to g does not turn that, and a ridge picks one way where the layer collapses some.
    let ridge =
        vector(k, |i| 1e-13 * (chord.tangents([0, 0], i, i) + chord.tangents([1, 1], i, i)));
    let across = |end: usize| {
        let entry = |i: usize, j: usize| {
            let ridge = if i == j { ridge[i].max(f64::MIN_POSITIVE) } else { 0.0 };
            chord.tangents([end; 2], i, j) + size * (normal[i] / jump) * (normal[j] / jump) + ridge
        };
        let way = Banded::from_fn(k, entry).solve(normal[..k].to_vec())?;
        let length = dot(&way, &lower([end; 2], &way)).sqrt();
        let height = length * jump / dot(&way, &normal);
        (height > 1e-6 * jump.sqrt() && height.is_finite())
            .then(|| (vector(k, |i| way[i] / length), height))
    };
    let ((e0, height0), (e1, height1)) = (across(0)?, across(1)?);
    let (alpha, beta) = (t * height0, (1.0 - t) * height1);
    let own = [lower([0, 0], &e0), lower([1, 1], &e1)];
    let versine = 1.0 - dot(&e0, &lower([0, 1], &e1));
    let turn = |end: usize| own[end].map(|x| versine * x);
    Some(Box::new(Unfolding {
        squared_length: 2.0 * alpha * beta * versine.max(0.0),
        slopes: [turn(0).map(|x| beta * x), turn(1).map(|x| alpha * x)],
        tangents: [turn(0), own[1]],
    }))
}
