//! Summaries of a few numbers.

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sample standard deviation.
pub(crate) fn deviation(values: &[f64]) -> f64 {
    let (centre, freedom) = (mean(values), values.len().max(2) - 1);
    (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / freedom as f64).sqrt()
}

pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    mean(sorted.get(values.len().saturating_sub(1) / 2..=values.len() / 2).unwrap_or_default())
}

/// The largest magnitude among the values that are not missing.
pub(crate) fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().fold(f64::NAN, |most, value| most.max(value.abs()))
}

/// The exponent p of the power law |y| = c·xᵖ that fits best on logarithmic axes.
pub(crate) fn exponent(x: &[f64], y: &[f64]) -> f64 {
    let [x, y] = [x, y].map(|values| Vec::from_iter(values.iter().map(|value| value.abs().ln())));
    let (mean_x, mean_y) = (mean(&x), mean(&y));
    let covariance: f64 = x.iter().zip(&y).map(|(x, y)| (x - mean_x) * (y - mean_y)).sum();
    covariance / x.iter().map(|x| (x - mean_x).powi(2)).sum::<f64>()
}

/// One quantity from each trial.
pub(crate) fn across<T, U>(trials: &[T], quantity: impl Fn(&T) -> U) -> Vec<U> {
    trials.iter().map(quantity).collect()
}

#[test]
fn summaries_of_known_numbers() {
    assert_eq!([median(&[9.0, 1.0, 2.0]), median(&[9.0, 1.0, 2.0, 4.0])], [2.0, 3.0]);
    assert_eq!([deviation(&[1.0, 3.0, 5.0]), largest(&[f64::NAN, -3.0, 2.0])], [2.0, 3.0]);
    assert!((exponent(&[1.0, 2.0, 4.0], &[-48.0, -12.0, -3.0]) + 2.0).abs() < 1e-14);
}
