//! What training one network gives.

use serde::Serialize;

use crate::{Perceptron, Recipe};

/// One trained network, and how it came to be.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    /// The seed of its initial weights, samples and noise.
    pub seed: u64,
    /// Its settings.
    pub recipe: Recipe,
    /// Whether it learned.
    pub outcome: Outcome,
    /// The mean cross-entropy of each step's batch, before that step.
    pub loss: Vec<f64>,
    /// The weighted sum of the penalties at each step. It is empty if there are none.
    pub penalty: Vec<f64>,
    /// The share of noiseless test points, outside any held-out region, that it classifies
    /// correctly. For a task of given points, those are the test points. NaN after an overflow.
    pub accuracy: f64,
    /// The same within the held-out region, if there is one.
    pub held_out_accuracy: Option<f64>,
    /// The final weights.
    pub network: Perceptron,
    /// The copies that the recipe asked for, up to any overflow.
    pub checkpoints: Vec<Snapshot>,
}

/// The network after some steps.
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    /// The number of steps.
    pub step: usize,
    /// The weights.
    pub network: Perceptron,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It makes under 40% of the errors that always guessing the commonest class makes.
    Learned,
    /// It does not.
    Stalled,
    /// Its numbers overflowed, its loss has doubled and is above 2, or under a penalty its largest
    /// weight has grown a thousandfold.
    Diverged,
}

impl Outcome {
    /// One word for it.
    pub fn name(self) -> &'static str {
        ["learned", "stalled", "diverged"][self as usize]
    }

    /// `guessing` is the accuracy of always naming the commonest class.
    pub(crate) fn judge(loss: &[f64], accuracy: f64, guessing: f64) -> Self {
        // A loss that starts tiny can double by chance.
        let has_grown = loss.first().is_some_and(|first| final_loss(loss) > 2.0 * first.max(1.0));
        if accuracy.is_nan() || has_grown {
            Self::Diverged
        } else if 1.0 - accuracy <= 0.4 * (1.0 - guessing) {
            Self::Learned
        } else {
            Self::Stalled
        }
    }
}

impl Run {
    /// What to try instead, if it failed.
    pub fn advice(&self) -> Option<&'static str> {
        Some(match self.outcome {
            Outcome::Learned => return None,
            _ if self.penalty.iter().any(|&cost| cost != 0.0) => {
                "try a lighter penalty, or a lower learning rate and more steps"
            }
            Outcome::Stalled => "try more steps or units, or larger initial weights and biases",
            Outcome::Diverged => "try a lower learning rate, or smaller initial weights",
        })
    }

    /// The mean loss over the last twentieth of the steps.
    pub fn final_loss(&self) -> f64 {
        final_loss(&self.loss)
    }
}

fn final_loss(loss: &[f64]) -> f64 {
    let last = &loss[loss.len() - loss.len().div_ceil(20)..];
    last.iter().sum::<f64>() / last.len() as f64
}

#[test]
fn a_loss_that_has_exploded_is_not_excused_by_the_accuracy() {
    assert_eq!(Outcome::judge(&[0.7, 1e29], 0.9, 0.5), Outcome::Diverged);
    assert_eq!(Outcome::judge(&[0.01, 0.03], 0.9, 0.5), Outcome::Learned);
}
