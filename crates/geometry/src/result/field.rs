//! The names of a layer's fields, and of the reasons for marking a point.

use serde::{Deserialize, Serialize};

use crate::Error;

/// A quantity at each point of a layer. Its components follow the axes of the points.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    /// gᵢⱼ = ∂ᵢz·∂ⱼz, with shape (…, k, k).
    Metric,
    /// tr g
    Trace,
    /// √det g
    VolumeElement,
    /// The singular values of the Jacobian in descending order, with shape (…, k).
    Stretches,
    /// |z|, the length of the layer's activation, on request.
    Norm,
    /// The number of the likeliest class, in a Fisher layer that holds one distribution or one label.
    Prediction,
    /// That class's probability.
    Confidence,
    /// With smoothing: the estimated error in lengths, as a share of the point's stretch or of the
    /// layer's typical one, whichever is larger. At 1, nothing is known of them.
    MetricError,
    /// The Gaussian curvature of a surface; the mean sectional curvature for k > 2; 0 for a curve.
    Curvature,
    /// k(k − 1) times the curvature.
    ScalarCurvature,
    /// |gⁱʲ IIᵢⱼ| / k. It is always pointwise.
    MeanCurvature,
    /// A bound on the error in the curvature: of rounding, and under a window or a blur of sampling too.
    CurvatureError,
    /// Γˡᵢⱼ at [l, i, j], on request. It is always pointwise.
    Christoffel,
    /// Ricᵢⱼ, on request.
    Ricci,
    /// Rᵢⱼₖₗ with all indices down, on request. For a surface R₁₂₁₂ = K det g.
    Riemann,
}

impl Field {
    /// Every field.
    pub const ALL: [Self; 15] = [
        Self::Metric,
        Self::Trace,
        Self::VolumeElement,
        Self::Stretches,
        Self::Norm,
        Self::Prediction,
        Self::Confidence,
        Self::MetricError,
        Self::Curvature,
        Self::ScalarCurvature,
        Self::MeanCurvature,
        Self::CurvatureError,
        Self::Christoffel,
        Self::Ricci,
        Self::Riemann,
    ];

    /// Its name in Python, in the command and in result files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Metric => "metric",
            Self::Trace => "trace",
            Self::VolumeElement => "volume_element",
            Self::Stretches => "stretches",
            Self::Norm => "norm",
            Self::Prediction => "prediction",
            Self::Confidence => "confidence",
            Self::MetricError => "metric_error",
            Self::Curvature => "curvature",
            Self::ScalarCurvature => "scalar_curvature",
            Self::MeanCurvature => "mean_curvature",
            Self::CurvatureError => "curvature_error",
            Self::Christoffel => "christoffel",
            Self::Ricci => "ricci",
            Self::Riemann => "riemann",
        }
    }

    /// The number of its axes of length k.
    pub fn rank(self) -> usize {
        match self {
            Self::Stretches => 1,
            Self::Metric | Self::Ricci => 2,
            Self::Christoffel => 3,
            Self::Riemann => 4,
            _ => 0,
        }
    }

    /// Its components at one point.
    pub(crate) fn width(self, k: usize) -> usize {
        k.pow(self.rank() as u32)
    }

    /// Whether it needs second derivatives.
    pub fn needs_curvature(self) -> bool {
        self >= Self::Curvature
    }

    /// Whether it follows from the layer's values, with no derivative.
    pub(crate) fn is_of_values(self) -> bool {
        matches!(self, Self::Norm | Self::Prediction | Self::Confidence)
    }

    /// Whether it is worked out from other fields when asked for, and so takes no memory.
    pub(crate) fn is_derived(self) -> bool {
        matches!(self, Self::Trace | Self::VolumeElement | Self::ScalarCurvature)
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

impl std::str::FromStr for Field {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::ALL.into_iter().find(|field| field.name() == name.replace('-', "_"));
        known.ok_or_else(|| Error::unknown("a layer", "field", name, Self::ALL))
    }
}

/// Whether a point can be trusted. Where it cannot, its curvature is NaN. The metric stays, unless
/// it is lost too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Status {
    /// It can.
    Ok = 0,
    /// The metric is singular here, or on part of this point's window.
    Singular = 1,
    /// Rounding has eaten the digits.
    Rounding = 2,
    /// The network overflowed or gave NaN.
    Overflow = 3,
    /// The layer has kinks, and is not a surface on a grid on which to average them.
    Kinked = 4,
    /// A fit's metric, which is a product of two noisy halves, is not positive definite.
    Indefinite = 5,
    /// A fit has no trials nearby, or too few conditions for a second derivative.
    Unsupported = 6,
    /// The grid is too coarse to average the curvature, or to blur the layer, under this point's window.
    Unresolved = 7,
    /// The layer's values jump within a cell of this point, or on part of its window.
    Jump = 8,
    /// A fit's tuning is too sharp for the conditions that were sampled, so its metric is in doubt too.
    Undersampled = 9,
    /// A fit found no tuning, so its metric is noise.
    Untuned = 10,
    /// The point is not on the simplex. It has no fields, and is no part of any share or integral.
    Outside = 11,
    /// An edge of the manifold cuts off the blur, and what lies beyond it matters.
    Edge = 12,
}

impl Status {
    /// Every status, in the order of their codes.
    pub const ALL: [Self; 13] = [
        Self::Ok,
        Self::Singular,
        Self::Rounding,
        Self::Overflow,
        Self::Kinked,
        Self::Indefinite,
        Self::Unsupported,
        Self::Unresolved,
        Self::Jump,
        Self::Undersampled,
        Self::Untuned,
        Self::Outside,
        Self::Edge,
    ];

    /// One word for it.
    pub fn name(self) -> &'static str {
        [
            "ok",
            "singular",
            "rounding",
            "overflow",
            "kinked",
            "indefinite",
            "unsupported",
            "unresolved",
            "jump",
            "undersampled",
            "untuned",
            "outside",
            "edge",
        ][self as usize]
    }

    /// What it means, and what to do about it.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Ok => "the curvature can be trusted",
            Self::Singular => {
                "the layer collapses a direction of the manifold, so it has no curvature there"
            }
            Self::Rounding => "rounding has eaten the digits; float64 keeps more than float32",
            Self::Indefinite => {
                "the noise outweighs the signal in some direction, so the metric is not positive"
            }
            Self::Unsupported => {
                "there are no trials nearby, or too few conditions for a second derivative"
            }
            Self::Unresolved => "the grid is too coarse for the average under this window",
            Self::Jump => {
                "the layer's values jump nearby, as behind rounding or hard routing, and derivatives do not see that; smoothing does"
            }
            Self::Undersampled => {
                "the tuning is too sharp for the conditions that were sampled, so even the metric is in doubt; sample more of them"
            }
            Self::Untuned => "the responses show no tuning, so the metric is noise",
            Self::Outside => "the point is not on the simplex",
            Self::Edge => {
                "the blur reaches past the edge, and what lies beyond matters; widen the range, or narrow the smoothing"
            }
            Self::Overflow => "the network overflowed or gave NaN",
            Self::Kinked => {
                "kinks hide curvature from pointwise derivatives; use smoothing, measure a surface on a grid, or set the scale to 0"
            }
        }
    }
}
