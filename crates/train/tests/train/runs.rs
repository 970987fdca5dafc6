//! Whole runs: what they learn, what they report and what they save.

use std::f64::consts::PI;

use ndarray::{Array1, Array2};
use pullback_geometry::{Manifold, Model, Workers};
use pullback_train::*;

use crate::{run, xor};

#[test]
fn a_seed_gives_the_same_network_at_any_thread_count() {
    let recipe = Recipe { steps: 300, batch: 50, noise: 0.1, ..Recipe::default() };
    let runs = |seeds: &[u64], threads| {
        train(&xor(), &recipe, seeds, &mut Workers::new(Some(threads))).unwrap()
    };
    let alone = runs(&[0, 1, 2], 1);
    assert_eq!(alone, runs(&[0, 1, 2], 3));
    assert_eq!(alone[2], runs(&[2], 1)[0]);
    assert_ne!(alone[0].network, alone[1].network);
}

#[test]
fn a_formula_of_three_bits_is_learned() {
    let task = Task::formula("a and not (b xor x)", &product_manifold(2, 1).unwrap()).unwrap();
    let task = task.with_boundaries(&[1.0, -2.5, 0.3]).unwrap().embedded_in(9, 0).unwrap();
    let recipe = Recipe {
        hidden: vec![16, 16],
        optimizer: Optimizer::Adam,
        steps: 3000,
        ..Recipe::default()
    };
    let run = run(&task, &recipe);
    assert!(run.outcome == Outcome::Learned && run.accuracy > 0.97, "{}", run.accuracy);
    let model = run.network.model().unwrap();
    let again = analyses::accuracy(&model, &task, Default::default(), None).unwrap();
    assert!((again - run.accuracy).abs() < 2e-4);
}

#[test]
fn a_held_out_region_is_never_seen() {
    // Only the quadrant where AND is 1 is held out, here named a turn too early along one axis.
    let task = Task::gate("and", &Manifold::torus()).unwrap();
    let task = task.holding_out(&[[-2.1 * PI, -0.9 * PI], [0.0, PI]]).unwrap();
    let run = run(&task, &Recipe { steps: 500, ..Recipe::default() });
    assert_eq!(run.accuracy, 1.0);
    assert!((run.held_out_accuracy.unwrap() - 0.2 / 1.2).abs() < 2e-3);
}

#[test]
fn training_noise_leads_to_the_posterior() {
    let task = Task::formula("a", &Manifold::circle()).unwrap();
    let model = run(&task, &Recipe { noise: 0.7, batch: 512, ..Recipe::default() }).network.model();
    let angles = Array1::linspace(0.0, 6.0, 30).to_vec();
    let inputs = Array2::from_shape_vec((30, 2), Manifold::circle().embed(&angles).unwrap());
    let output = model
        .unwrap()
        .run(inputs.unwrap().view().into_dyn(), "output", None, &mut Default::default())
        .unwrap();
    for (p, angle) in output.iter().zip(angles) {
        assert!((p - analyses::circle_posterior(angle, 0.7)).abs() < 0.04);
    }
}

#[test]
fn failures_are_reported() {
    let tiny = Recipe { weight_std: Some(1e-3), bias_std: 0.0, steps: 500, ..Recipe::default() };
    assert_eq!(run(&xor(), &tiny).outcome, Outcome::Stalled);
    let wild = Recipe { learning_rate: Some(1e3), steps: 500, ..Recipe::default() };
    assert_eq!(run(&xor(), &wild).outcome, Outcome::Diverged);
    let overflow = run(
        &xor(),
        &Recipe {
            activation: Activation::Softplus,
            hidden: vec![8; 3],
            learning_rate: Some(1e20),
            ..wild
        },
    );
    assert!(overflow.outcome == Outcome::Diverged && overflow.accuracy.is_nan());
    assert!(overflow.loss.len() < 500);
}

#[test]
fn a_saved_checkpoint_keeps_its_layer_names() {
    let folder = tempfile::tempdir().unwrap();
    for activation in [Activation::Tanh, Activation::Silu, Activation::Sigmoid] {
        let checkpoints = Checkpoints::Count(3);
        let recipe =
            Recipe { hidden: vec![3, 2], steps: 10, activation, checkpoints, ..Recipe::default() };
        let run = run(&xor(), &recipe);
        assert_eq!(Vec::from_iter(run.checkpoints.iter().map(|kept| kept.step)), [0, 5, 10]);
        assert_eq!(run.checkpoints[2].network, run.network);
        let path = folder.path().join("model.onnx");
        run.checkpoints[1].network.save(&path).unwrap();
        let layers = Model::load(&path).unwrap().default_layers();
        assert_eq!(layers, ["input", "hidden0", "hidden1", "logit", "output"]);
    }
}

#[test]
fn absurd_recipes_are_refused() {
    let refusal = |recipe| train(&xor(), &recipe, &[0], &mut Workers::default()).unwrap_err();
    let base = Recipe::default;
    for (recipe, words) in [
        (Recipe { hidden: vec![4, 0], ..base() }, "empty layer"),
        (Recipe { hidden: vec![usize::MAX; 2], ..base() }, "GiB"),
        (Recipe { steps: usize::MAX, ..base() }, "GiB"),
        (Recipe { batch: 0, ..base() }, "batch"),
        (Recipe { noise: f64::NAN, ..base() }, "noise"),
        (Recipe { learning_rate: Some(-1.0), ..base() }, "learning rate"),
        (Recipe { checkpoints: Checkpoints::At(vec![10_001]), ..base() }, "checkpoint"),
    ] {
        assert!(refusal(recipe).to_string().contains(words), "{words}");
    }
}

#[test]
fn the_example_experiments_load() {
    let examples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    let experiment = Experiment::load(examples.join("rich-and-lazy.toml")).unwrap();
    let scales = experiment.variations.iter().map(|variation| variation.recipe.weight_std);
    assert_eq!(Vec::from_iter(scales), [Some(0.03), Some(5.0)]);
    let experiment = Experiment::load(examples.join("three-bits.toml")).unwrap();
    assert_eq!(experiment.task.manifold().unwrap().shape(), [16]);
}
