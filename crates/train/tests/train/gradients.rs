//! One step on a whole data set shows the gradient, to compare with finite differences.

use ndarray::{Array1, Array2};
use pullback_graph::Precision;
use pullback_train::{Activation, Checkpoints, Optimizer, Perceptron, Recipe, Task};

use crate::run;

/// More than one block of any instruction set, and a multiple of none.
pub const POINTS: usize = 77;

fn data(classes: usize) -> (Array2<f64>, Array1<f64>) {
    let points =
        Array2::from_shape_fn((POINTS, 3), |(n, i)| ((n * n + 7 * n * i + i) as f64).sin());
    (points, Array1::from_shape_fn(POINTS, |n| (n * n / 3 % classes) as f64))
}

/// The mean cross-entropy of the saved model's probabilities.
fn loss(network: &Perceptron, (points, labels): &(Array2<f64>, Array1<f64>)) -> f64 {
    let output = network
        .model()
        .unwrap()
        .run(points.view().into_dyn(), "output", None, &mut Default::default())
        .unwrap();
    let own = output.rows().into_iter().zip(labels).map(|(p, &label)| match p.len() {
        1 if label == 0.0 => 1.0 - p[0],
        1 => p[0],
        _ => p[label as usize],
    });
    -own.map(f64::ln).sum::<f64>() / POINTS as f64
}

fn gradient(network: &Perceptron, data: &(Array2<f64>, Array1<f64>), layer: usize) -> Array2<f64> {
    Array2::from_shape_fn(network.layers[layer].dim(), |at| {
        let [up, down] = [1e-6, -1e-6].map(|step| {
            let mut moved = Perceptron { dtype: Precision::Float64, ..network.clone() };
            moved.layers[layer][at] += step;
            loss(&moved, data)
        });
        (up - down) / 2e-6
    })
}

pub fn one_step() -> Recipe {
    Recipe {
        steps: 1,
        batch: POINTS,
        learning_rate: Some(1.0),
        checkpoints: Checkpoints::At(vec![0]),
        dtype: Precision::Float64,
        ..Recipe::default()
    }
}

fn check(recipe: &Recipe, classes: usize, tolerance: f64) {
    let data = data(classes);
    let run = run(&Task::data(data.0.view(), data.1.view(), None).unwrap(), recipe);
    let before = &run.checkpoints[0].network;
    assert!((run.loss[0] - loss(before, &data)).abs() < tolerance, "{recipe:?}");
    for layer in 0..before.layers.len() {
        let expected = gradient(before, &data, layer) + &before.layers[layer] * recipe.weight_decay;
        let error = &before.layers[layer] - &run.network.layers[layer] - expected;
        assert!(error.iter().all(|error| error.abs() < tolerance), "{recipe:?}: {error}");
    }
}

#[test]
fn every_activation_matches_finite_differences() {
    use Activation::*;
    for activation in [Tanh, Sigmoid, Relu, LeakyRelu, Elu, Gelu, Silu, Softplus, Sin] {
        check(&Recipe { hidden: vec![5, 3], activation, ..one_step() }, 2, 1e-8);
    }
}

#[test]
fn awkward_widths_and_many_classes_match_finite_differences() {
    for (hidden, classes) in [(vec![], 2), (vec![1], 3), (vec![17, 33], 2), (vec![16, 2, 9], 5)] {
        let recipe = Recipe { hidden, weight_decay: 0.1, ..one_step() };
        check(&recipe, classes, 1e-8);
        check(&Recipe { dtype: Precision::Float32, ..recipe }, classes, 2e-6);
    }
}

#[test]
fn adam_follows_its_published_recurrence() {
    let (data, rate) = (data(2), 0.05);
    let recipe = Recipe {
        hidden: vec![3],
        optimizer: Optimizer::Adam,
        learning_rate: Some(rate),
        steps: 3,
        ..one_step()
    };
    let run = run(&Task::data(data.0.view(), data.1.view(), None).unwrap(), &recipe);
    let mut network = run.checkpoints[0].network.clone();
    let mut moments: Vec<_> = network.layers.iter().map(|w| (w * 0.0, w * 0.0)).collect();
    for t in 1..=3 {
        let gradients = [0, 1].map(|layer| gradient(&network, &data, layer));
        for ((w, (m, v)), g) in network.layers.iter_mut().zip(&mut moments).zip(gradients) {
            (*m, *v) = (&*m * 0.9 + &g * 0.1, &*v * 0.999 + &g * &g * 0.001);
            let root = (&*v / (1.0 - 0.999_f64.powi(t))).sqrt() + 1e-8;
            *w -= &(&*m / (1.0 - 0.9_f64.powi(t)) / root * rate);
        }
    }
    for (expected, found) in network.layers.iter().zip(&run.network.layers) {
        assert!((expected - found).iter().all(|error| error.abs() < 1e-6));
    }
}
