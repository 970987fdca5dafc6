//! Axes, and the scales that place values along them.

/// How values are spread along an axis or a colour bar.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum Scale {
    /// Equal differences are equally far apart.
    #[default]
    Linear,
    /// Equal ratios are equally far apart. Values that are not positive are missing.
    Log,
    /// asinh(2v / threshold): linear near zero, and logarithmic on both sides beyond.
    Symlog {
        /// The magnitude at which it turns from linear to logarithmic.
        threshold: f64,
    },
}

impl Scale {
    pub(crate) fn forward(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.ln(),
            Self::Symlog { threshold } => (value / threshold * 2.0).asinh(),
        }
    }

    pub(crate) fn inverse(self, position: f64) -> f64 {
        match self {
            Self::Linear => position,
            Self::Log => position.exp(),
            Self::Symlog { threshold } => position.sinh() / 2.0 * threshold,
        }
    }

    /// The map that takes the ends of `range` to 0 and 1. It gives NaN for a missing value.
    pub fn fraction(self, range: [f64; 2]) -> impl Fn(f64) -> f64 + Copy {
        let [start, end] = range.map(|value| self.forward(value));
        move |value| match self.forward(value) {
            position if position.is_finite() => (position - start) / (end - start),
            _ => f64::NAN,
        }
    }
}

/// Where an axis has ticks, and how they read.
#[derive(Debug, Clone, PartialEq, Default)]
pub enum Ticks {
    /// Round numbers.
    #[default]
    Auto,
    /// Multiples and fractions of π.
    Pi,
    /// These values, with these labels. Labels turn upright or thin out where they do not fit.
    Named(Vec<(f64, String)>),
    /// No ticks.
    None,
}

/// One axis of a panel.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Axis {
    /// What the axis shows.
    pub label: String,
    /// How values are spread along it.
    pub scale: Scale,
    /// The values at its left and right, or bottom and top. By default it fits the marks.
    pub range: Option<[f64; 2]>,
    /// Its ticks.
    pub ticks: Ticks,
    /// Whether to leave out the label and the ticks' labels, because a neighbour shows them.
    pub bare: bool,
}

impl Axis {
    /// A linear axis that fits its marks.
    pub fn labelled(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }
}
