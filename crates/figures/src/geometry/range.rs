//! Colour ranges that suit the bulk of a field rather than its few extreme cells.

use crate::Scale;
use crate::ticks::{exponent, power};

/// The share of values at each end that may lie beyond a range.
const TAIL: f64 = 0.01;
/// The most decades between the limit of a signed scale and its linear part.
const MAX_DECADES: i32 = 4;

/// The value that a share of the others lies below. `values` must not be empty.
pub(crate) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// A linear range for values that are never negative. A constant lies in its middle.
pub(super) fn magnitudes(values: impl Iterator<Item = f64>, tolerance: f64) -> [f64; 2] {
    let mut values: Vec<_> = values.filter(|value| value.is_finite()).collect();
    if values.is_empty() {
        return [0.0, 1.0];
    }
    let [least, low, high, most] = [0.0, TAIL, 1.0 - TAIL, 1.0].map(|q| quantile(&mut values, q));
    let alike = |low: f64, high: f64| high - low <= tolerance * high;
    if most <= 0.0 {
        return [0.0, 1.0];
    }
    if alike(least, most) {
        return [0.0, (2.0 * most).min(f64::MAX)];
    }
    // A tail is cut only if it would take much of the range from a bulk that has structure.
    let reach = if alike(low, high) { f64::INFINITY } else { (high - low) / 2.0 };
    let low = if low - least <= reach { least } else { low };
    let high = if most - high <= reach { most } else { high };
    [if low < 0.1 * high { 0.0 } else { low }, high]
}

/// Widens a range of magnitudes until the narrower intervals take at most half of it, so that noise
/// does not run through all colours.
pub(super) fn beyond_noise<'a>(
    [low, high]: [f64; 2],
    intervals: impl Iterator<Item = &'a [f64; 2]>,
) -> [f64; 2] {
    let mut widths: Vec<_> =
        intervals.map(|[a, b]| b - a).filter(|width| width.is_finite()).collect();
    let typical = if widths.is_empty() { 0.0 } else { quantile(&mut widths, 0.25) };
    let margin = (typical - (high - low) / 2.0).max(0.0);
    [(low - margin).max(0.0), high + margin]
}

/// The limit and the scale of a zero-centred range, which turns logarithmic near the typical
/// magnitude.
pub(super) fn signed(values: impl Iterator<Item = f64>) -> (f64, Scale) {
    let mut sizes: Vec<_> = values.filter(|value| value.is_normal()).map(f64::abs).collect();
    if sizes.is_empty() {
        return (1.0, Scale::Linear);
    }
    let [typical, high, most] = [0.5, 1.0 - TAIL, 1.0].map(|share| quantile(&mut sizes, share));
    let largest = if most <= 3.0 * high { most } else { high };
    let unit = power(exponent(largest));
    let limit = ((largest / unit - 1e-3).ceil().max(1.0) * unit).min(f64::MAX);
    let top = exponent(limit);
    let threshold = power(exponent(typical).clamp(top - MAX_DECADES, exponent(limit / 3.0)));
    (limit, Scale::Symlog { threshold })
}

/// A scale that turns logarithmic if the largest magnitudes dwarf the typical one.
pub(super) fn for_heavy_tail(values: impl Iterator<Item = f64>) -> Scale {
    let mut sizes: Vec<_> = values.filter(|value| value.is_normal()).map(f64::abs).collect();
    if sizes.is_empty() {
        return Scale::Linear;
    }
    let [typical, most] = [0.5, 1.0].map(|share| quantile(&mut sizes, share));
    match most > 30.0 * typical {
        true => Scale::Symlog { threshold: power(exponent(typical)) },
        false => Scale::Linear,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ramp() -> impl Iterator<Item = f64> {
        (0..=1000).map(|step| 1.0 + f64::from(step) / 1000.0)
    }

    #[test]
    fn a_modest_tail_is_kept_and_an_extreme_one_cut() {
        assert_eq!(magnitudes(ramp(), 1e-9), [1.0, 2.0]);
        let [low, high] = magnitudes(ramp().chain([1e9, f64::NAN]), 1e-9);
        assert!(low == 1.0 && (1.98..=2.0).contains(&high));
        assert_eq!(signed(ramp().chain([-1e9])).0, 2.0);
    }

    #[test]
    fn a_lone_bump_on_a_constant_is_shown() {
        assert_eq!(magnitudes([1.0; 1000].into_iter().chain([3.0]), 1e-9), [1.0, 3.0]);
    }
}
