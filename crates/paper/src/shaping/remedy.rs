//! The ways to improve a lazy network, each with one strength to choose.

use pullback::{Penalty, Recipe, Target};

use crate::cohort::Design;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Remedy {
    Stretch,
    Isometry,
    Orthogonal,
    Match,
    WeightDecay,
    AngleNoise,
    InputNoise,
}

impl Remedy {
    pub const ALL: [Self; 7] = [
        Self::Stretch,
        Self::Isometry,
        Self::Orthogonal,
        Self::Match,
        Self::WeightDecay,
        Self::AngleNoise,
        Self::InputNoise,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Stretch => "stretch",
            Self::Isometry => "isometry",
            Self::Orthogonal => "orthogonal",
            Self::Match => "match rich",
            Self::WeightDecay => "weight decay",
            Self::AngleNoise => "angle noise",
            Self::InputNoise => "input noise",
        }
    }

    pub fn is_penalty(self) -> bool {
        matches!(self, Self::Stretch | Self::Isometry | Self::Orthogonal | Self::Match)
    }

    /// The strengths at which it does next to nothing, and at which it spoils learning.
    pub fn range(self) -> [f64; 2] {
        match self {
            Self::Stretch => [1e-3, 3.0],
            Self::Isometry | Self::Match => [1e-4, 0.1],
            Self::Orthogonal => [0.1, 1e3],
            Self::WeightDecay => [1e-4, 3e-2],
            Self::AngleNoise | Self::InputNoise => [0.02, 1.5],
        }
    }

    /// The lazy recipe with this remedy.
    pub fn recipe(self, strength: f64, rich: &Target) -> Recipe {
        let lazy = Design::Lazy.recipe();
        let penalty = match self {
            Self::Stretch => Penalty::stretch(strength),
            Self::Isometry => Penalty::isometry(strength),
            Self::Orthogonal => Penalty::orthogonal(strength),
            Self::Match => Penalty::matching(strength, rich.clone()),
            Self::WeightDecay => return Recipe { weight_decay: strength, ..lazy },
            Self::AngleNoise => return Recipe { noise: strength, ..lazy },
            Self::InputNoise => return Recipe { embedding_noise: strength, ..lazy },
        };
        Recipe { penalty: vec![penalty], ..lazy }
    }
}
