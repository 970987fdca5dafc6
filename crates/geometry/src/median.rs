//! The typical size of a field.

/// The value that half of the weight lies below, among (value, weight). It is 0 if there is none.
pub(crate) fn weighted_median(entries: impl Iterator<Item = (f64, f64)>) -> f64 {
    let counts =
        |(value, weight): &(f64, f64)| value.is_finite() && weight.is_finite() && *weight > 0.0;
    let mut entries: Vec<_> = entries.filter(counts).collect();
    entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = entries.iter().map(|entry| entry.1).sum::<f64>() / 2.0;
    let middle = entries.iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    middle.map_or(0.0, |entry| entry.0)
}
