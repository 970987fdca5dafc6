//! The networks to train. The paper gives almost no settings, so these are this project's own.

use std::f64::consts::FRAC_PI_2;

use pullback::{Checkpoints, Manifold, Outcome, Recipe, Result, Run, Task};

/// The square that is held out, along both angles. The paper prints its start as −π/2, which
/// would be the whole torus.
pub(crate) const HELD_OUT: [f64; 2] = [FRAC_PI_2, 3.0 * FRAC_PI_2];
/// The steps at which wide networks are followed.
const CHECKPOINTS: [usize; 11] = [0, 250, 500, 1000, 1500, 2000, 2500, 3500, 5000, 7500, 10_000];

/// A tanh network and its initial scale, for 10,000 steps of plain SGD on batches of 64.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Design {
    Small,
    Deep,
    Rich,
    Intermediate,
    Lazy,
}

impl Design {
    pub const REGIMES: [Self; 2] = [Self::Rich, Self::Lazy];

    pub fn name(self) -> &'static str {
        ["one layer", "two layers", "rich", "intermediate", "lazy"][self as usize]
    }

    pub fn recipe(self) -> Recipe {
        let (hidden, weight_std, bias_std, rate) = match self {
            Self::Small => (vec![4], 0.1, 0.1, 0.5),
            Self::Deep => (vec![4, 4], 0.5, 0.1, 0.1),
            Self::Rich => (vec![100], 0.03, 0.3, 0.2),
            Self::Intermediate => (vec![100], 1.0, 1.0, 0.2),
            Self::Lazy => (vec![100], 5.0, 5.0, 0.2),
        };
        Recipe {
            hidden,
            weight_std: Some(weight_std),
            bias_std,
            learning_rate: Some(rate),
            steps: 10_000,
            batch: 64,
            ..Recipe::default()
        }
    }
}

/// Networks that differ only in their seed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Cohort {
    pub design: Design,
    pub gate: &'static str,
    pub manifold: &'static str,
    pub alpha: f64,
    pub held_out: bool,
    /// The number of inputs, if the manifold is embedded in more than its own.
    pub dimension: Option<usize>,
    pub noise: f64,
    pub seeds: u64,
}

impl Cohort {
    /// Ten networks on the whole torus, without noise.
    pub const fn new(design: Design, gate: &'static str) -> Self {
        Self {
            design,
            gate,
            manifold: "torus",
            alpha: 0.0,
            held_out: false,
            dimension: None,
            noise: 0.0,
            seeds: 10,
        }
    }

    pub fn task(&self) -> Result<Task> {
        let manifold = Manifold::named(self.manifold)?;
        let mut task = Task::gate(self.gate, &manifold)?.with_boundaries(&[self.alpha])?;
        if self.held_out {
            task = task.holding_out(&[HELD_OUT])?;
        }
        Ok(self.dimension.into_iter().try_fold(task, |task, inputs| task.embedded_in(inputs, 0))?)
    }

    pub fn recipe(&self) -> Recipe {
        let followed = if self.dimension.is_none() { &CHECKPOINTS[..] } else { &[] };
        let checkpoints = Checkpoints::At(followed.into());
        Recipe { noise: self.noise, checkpoints, ..self.design.recipe() }
    }

    /// Whether a run counts. Four units have a local minimum at an accuracy of 0.96.
    pub fn has_converged(&self, run: &Run) -> bool {
        match self.design {
            Design::Small | Design::Deep => run.accuracy > 0.98,
            _ => run.outcome == Outcome::Learned,
        }
    }
}
