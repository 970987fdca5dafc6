//! Medians and means.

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

/// The mean of some numbers. Those that are not finite do not count.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mean {
    /// NaN if there are none.
    pub value: f64,
    /// NaN if there are fewer than two.
    pub standard_error: f64,
    /// How many there are.
    pub count: usize,
    /// Σ(x − mean)²
    squares: f64,
}

impl Default for Mean {
    fn default() -> Self {
        Self { value: f64::NAN, standard_error: f64::NAN, count: 0, squares: 0.0 }
    }
}

impl Mean {
    /// Takes in one more number, by Welford's method.
    pub fn add(&mut self, x: f64) {
        if x.is_finite() {
            let before = if self.count == 0 { x } else { self.value };
            self.count += 1;
            let count = self.count as f64;
            self.value = before + (x - before) / count;
            self.squares += (x - before) * (x - self.value);
            self.standard_error = (self.squares / (count * (count - 1.0))).sqrt();
        }
    }

    /// Student's 95% interval. That of a single number has no ends.
    pub fn interval(&self) -> [f64; 2] {
        let margin = match self.count {
            0 | 1 => f64::INFINITY,
            count => 1.96 * student_widening(count - 1) * self.standard_error,
        };
        [self.value - margin, self.value + margin]
    }
}

impl FromIterator<f64> for Mean {
    fn from_iter<I: IntoIterator<Item = f64>>(numbers: I) -> Self {
        let mut mean = Self::default();
        numbers.into_iter().for_each(|x| mean.add(x));
        mean
    }
}

/// Student's 97.5% point over the normal one, for some degrees of freedom.
pub fn student_widening(freedom: usize) -> f64 {
    let inverse = 1.0 / freedom as f64;
    [1.53, 1.31, 1.44, 1.21, 1.0].iter().fold(0.0, |sum, c| sum * inverse + c)
}
