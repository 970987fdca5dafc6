//! Unfolding the chord of a segment that crosses a kink of a surface.
//!
//! A chord cuts the corner of a crease by an amount that depends on where its ends lie. That
//! ripple would hold nodes in place however fine the polyline. Across a crease the two tangent
//! planes share a line. With unit vectors e₀ and e₁ normal to it, one in each plane, the chord is
//! d = (its part along the line) + αe₀ + βe₁, and unfolded, |d|² grows by 2αβ(1 − e₀·e₁).

use super::probe::{Chord, Chords, squared_norm};

type Pair = [f64; 2];

/// What unfolding adds to the numbers of a [`Chord`].
pub(super) struct Unfolding {
    pub squared_length: f64,
    pub slopes: [Pair; 2],
    /// To ∂ᵢz at end 0 times ∂ⱼz at end 1.
    pub tangents: [Pair; 2],
}

/// What unfolding adds for each segment whose tangent turns far more than its neighbours' do.
pub(super) fn unfoldings(chords: &Chords, nodes: &[f64]) -> Vec<Option<Unfolding>> {
    let steps: Vec<_> = nodes.windows(4).step_by(2).map(|x| [x[2] - x[0], x[3] - x[1]]).collect();
    let rate = |(chord, step): (Chord, &Pair)| {
        let product = |ends, i, j| chord.tangents(ends, i, j);
        let jump = |i, j| {
            product([0, 0], i, j) + product([1, 1], i, j)
                - product([0, 1], i, j)
                - product([1, 0], i, j)
        };
        squared_norm(step, jump) / (step[0].powi(2) + step[1].powi(2)).powi(2)
    };
    let rates: Vec<_> = chords.iter().zip(&steps).map(rate).collect();
    let unfolding = |(n, chord): (usize, Chord)| {
        let nearby = &rates[n.saturating_sub(2)..rates.len().min(n + 3)];
        nearby.iter().any(|rate| 9.0 * rate < rates[n]).then(|| unfold(chord, steps[n]))?
    };
    chords.iter().enumerate().map(unfolding).collect()
}

fn unfold(chord: Chord, step: Pair) -> Option<Unfolding> {
    let dot = |u: Pair, v: Pair| u[0] * v[0] + u[1] * v[1];
    // The tangents at one end, times the image of v at one end.
    let lower = |ends, v: Pair| [0, 1].map(|i| dot([0, 1].map(|j| chord.tangents(ends, i, j)), v));
    let [g0, m01, m10, g1] = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|ends| lower(ends, step));

    // J₁ − J₀ = wnᵀ, where n is normal to the crease in the chart.
    let normal = [0, 1].map(|i| g0[i] - m01[i] - m10[i] + g1[i]);
    let jump = dot(normal, step);
    (jump > 1e-10 * (dot(g0, step) + dot(g1, step))).then_some(())?;
    // The share of the segment before the crease, from d = t J₀Δx + (1 − t) J₁Δx.
    let offset = [0, 1].map(|i| chord.slope(0, i) - chord.slope(1, i) - m01[i] + g1[i]);
    let t = (dot(offset, step) / jump).clamp(0.0, 1.0);

    let crease = [-normal[1], normal[0]];
    let [(e0, height0), (e1, height1)] = [0, 1].map(|end| {
        let along = lower([end; 2], crease);
        let share =
            if dot(along, crease) > 0.0 { dot(along, step) / dot(along, crease) } else { 0.0 };
        let across = [0, 1].map(|i| step[i] - share * crease[i]);
        let height = dot(lower([end; 2], across), across).sqrt();
        (across.map(|x| x / height), height)
    });
    (height0.min(height1) > 1e-6 * jump.sqrt() && (height0 + height1).is_finite()).then_some(())?;
    let (alpha, beta) = (t * height0, (1.0 - t) * height1);
    let (own, versine) = ([lower([0, 0], e0), lower([1, 1], e1)], 1.0 - dot(e0, lower([0, 1], e1)));
    let turn = |end: usize| own[end].map(|x| versine * x);
    Some(Unfolding {
        squared_length: 2.0 * alpha * beta * versine.max(0.0),
        slopes: [turn(0).map(|x| beta * x), turn(1).map(|x| alpha * x)],
        tangents: turn(0).map(|x| own[1].map(|y| x * y)),
    })
}
