//! The metric of the space that a layer lives in.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How distance is measured in the last layer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ambient {
    /// As the length of a change of its units.
    #[default]
    Euclidean,
    /// As a change of prediction. Probabilities and their logarithms are recognised. Any other layer
    /// holds logits: of a softmax along its last axis, or of a sigmoid if it has one unit.
    Fisher,
    /// The same for independent labels, each with its own sigmoid.
    FisherSigmoid,
}

impl Ambient {
    const ALL: [Self; 3] = [Self::Euclidean, Self::Fisher, Self::FisherSigmoid];

    /// Its name in Python and in the command.
    pub fn name(self) -> &'static str {
        ["euclidean", "fisher", "fisher-sigmoid"][self as usize]
    }
}

impl std::str::FromStr for Ambient {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL
            .into_iter()
            .find(|ambient| ambient.name() == name.to_lowercase().replace('_', "-"));
        known.ok_or_else(|| {
            Error::unknown("Pullback", "ambient metric", name, Self::ALL.map(Self::name))
        })
    }
}
