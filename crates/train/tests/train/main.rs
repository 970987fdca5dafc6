//! The trainer and the analyses, through their public interface.

mod analyses;
mod gradients;
mod penalties;
mod runs;
mod tasks;

use pullback_geometry::{Manifold, Workers};
use pullback_train::{Recipe, Run, Task, train};

fn xor() -> Task {
    Task::gate("xor", &Manifold::torus()).unwrap()
}

fn run(task: &Task, recipe: &Recipe) -> Run {
    train(task, recipe, &[0], &mut Workers::default()).unwrap().remove(0)
}
