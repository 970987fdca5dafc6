//! Classification tasks on manifolds, a trainer for multi-layer perceptrons, and analyses of what
//! a model has learned. This crate knows losses, penalties, optimisers and sampling; its derivatives are the
//! engine's, and it draws nothing.
//!
//! ```
//! use pullback_geometry::{Manifold, Workers};
//! use pullback_train::{Recipe, Task, train};
//!
//! let task = Task::gate("and", &Manifold::torus())?;
//! let recipe = Recipe { hidden: vec![8], steps: 2000, ..Recipe::default() };
//! let runs = train(&task, &recipe, &[0, 1], &mut Workers::default())?;
//! assert!(runs.iter().all(|run| run.accuracy > 0.95));
//! # Ok::<(), pullback_geometry::Error>(())
//! ```

pub mod analyses;
mod experiment;
mod files;
mod learn;
mod penalty;
mod perceptron;
mod random;
mod recipe;
mod run;
mod sweep;
mod target;
mod task;

pub use experiment::Experiment;
pub use penalty::{Penalty, PenaltyKind};
pub use perceptron::Perceptron;
pub use recipe::{Activation, Checkpoints, Optimizer, Recipe, Variation};
pub use run::{Outcome, Run, Snapshot};
pub use sweep::{Job, train, train_all};
pub use target::Target;
pub use task::{Task, product_manifold};
