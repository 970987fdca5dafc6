//! One coordinate of a manifold.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::{Result, ensure};

/// A named range of numbers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Coordinate {
    /// What formulas and figures call it.
    pub name: String,
    /// The start of the range.
    pub low: f64,
    /// The end of the range.
    pub high: f64,
    /// Whether the two ends are the same point.
    pub periodic: bool,
}

impl Coordinate {
    /// A coordinate with two ends.
    pub fn interval(name: impl Into<String>, low: f64, high: f64) -> Self {
        Self { name: name.into(), low, high, periodic: false }
    }

    /// A coordinate that wraps around.
    pub fn periodic(name: impl Into<String>, low: f64, high: f64) -> Self {
        Self { periodic: true, ..Self::interval(name, low, high) }
    }

    /// The length of the range.
    pub fn length(&self) -> f64 {
        self.high - self.low
    }

    /// The same point of a circle within the range. An interval's points are left as they are.
    #[inline]
    pub fn wrap(&self, x: f64) -> f64 {
        match self.periodic && !(self.low..self.high).contains(&x) {
            true => self.low + (x - self.low).rem_euclid(self.length()),
            false => x,
        }
    }

    /// The centre of one of `count` equal cells.
    #[inline]
    pub fn cell_centre(&self, cell: usize, count: usize) -> f64 {
        self.low + (cell as f64 + 0.5) * (self.length() / count as f64)
    }

    /// Whether both ends are simple fractions of π, so that it reads best in multiples of π.
    pub fn is_angle(&self) -> bool {
        let twelfths = [self.low, self.high].map(|end| end * 12.0 / PI);
        twelfths.iter().all(|n| n.abs() < 1e3 && (n - n.round()).abs() < 1e-5)
            && self.length() > 0.1
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { name, low, high, .. } = self;
        ensure!(
            low < high && self.length().is_finite(),
            "the coordinate {name:?} runs from {low} to {high}",
            "give two finite ends, the lower one first"
        );
        Ok(())
    }
}
