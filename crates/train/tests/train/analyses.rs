//! The analyses, against closed forms.

use std::f64::consts::{PI, TAU};

use ndarray::{Array2, array};
use pullback_geometry::{Manifold, Model, Settings, measure};
use pullback_graph::Precision;
use pullback_train::analyses::*;
use pullback_train::{Activation, Perceptron, Task};

use crate::xor;

fn model(layers: Vec<Array2<f64>>) -> Model {
    Perceptron { layers, activation: Activation::Tanh, dtype: Precision::Float64 }.model().unwrap()
}

#[test]
fn participation_ratios_of_an_ellipse() {
    // The singular values are as 3 to 1, and the offset and the constant unit do not count.
    for (points, units) in [(40, 3), (8, 30)] {
        let activity = Array2::from_shape_fn((points, units), |(n, unit)| {
            let angle = TAU * n as f64 / points as f64;
            [3.0 * angle.cos() + 5.0, angle.sin(), 2.0][unit.min(2)]
        });
        let ratio = participation_ratio(activity.view()).unwrap();
        assert!((ratio.singular_values - 16.0 / 10.0).abs() < 1e-6);
        assert!((ratio.variances - 100.0 / 82.0).abs() < 1e-12);
    }
    let flat = layer_participation_ratio(
        &model(vec![Array2::ones((5, 1))]),
        &Manifold::torus(),
        "input",
        4000,
        &mut Default::default(),
    );
    assert!((flat.unwrap().variances - 4.0).abs() < 1e-3);
}

#[test]
fn the_gram_matrix_is_that_of_the_first_layer() {
    let first = array![[1.0, 1.0, 0.0], [0.0, 1.0, 1.0], [9.0, 9.0, 9.0]];
    let gram = gram(&model(vec![first, Array2::ones((4, 1))])).unwrap();
    assert_eq!(gram.matrix, array![[2.0, 1.0], [1.0, 2.0]]);
    assert!((gram.eigenvalues - array![3.0, 1.0]).iter().all(|error| error.abs() < 1e-14));
}

#[test]
fn the_posterior_matches_its_fourier_series() {
    for sigma in [0.05, 0.5, 1.36, 3.12, 8.0, 50.0] {
        for c in [-20.0, -2.0, 0.0, 0.3, 3.0, 7.0] {
            let odd = (1..400).step_by(2).map(f64::from);
            let terms = odd.map(|n| (n * c).sin() / n * (-0.5 * (n * sigma).powi(2)).exp());
            assert!(
                (circle_posterior(c, sigma) - 0.5 - terms.sum::<f64>() * 2.0 / PI).abs() < 1e-13
            );
        }
    }
    let [p, q] = [0.3, -2.0].map(|c| circle_posterior(c, 0.7));
    let found = posterior(&xor(), array![[0.3, -2.0]].view(), 0.7).unwrap();
    assert!((found[0] - p * (1.0 - q) - q * (1.0 - p)).abs() < 1e-15);
    // At the end of an interval the prior cuts the normal in half: erf(1/√2) / erf(√2).
    let task = Task::formula("x", &Manifold::plane()).unwrap();
    let found = posterior(&task, array![[1.0, 0.0], [1e3, 0.0], [-1e3, 0.0]].view(), 1.0).unwrap();
    assert!((found[0] - 0.682_689_492_137 / 0.954_499_736_104).abs() < 1e-11);
    assert_eq!([found[1], found[2]], [1.0, 0.0]);
}

#[test]
fn noise_flips_a_perfect_classifier_at_the_known_rate() {
    // A boundary is crossed with probability σ√(2/π) over the half-length of the coordinate.
    let (sigma, crossing) = (0.2, 0.2 * (2.0 / PI).sqrt());
    let circle = Task::formula("a", &Manifold::circle()).unwrap();
    let sine = model(vec![array![[0.0], [1.0], [0.0]]]);
    assert_eq!(accuracy(&sine, &circle, Noise::default(), None).unwrap(), 1.0);
    let found = accuracy(&sine, &circle, Noise { coordinates: sigma, ..Noise::default() }, None);
    assert!((1.0 - found.unwrap() - crossing / PI).abs() < 4e-3);
    let plane = Task::formula("y", &Manifold::plane()).unwrap();
    let found = accuracy(&sine, &plane, Noise { embedding: sigma, ..Noise::default() }, None);
    assert!((1.0 - found.unwrap() - crossing / 2.0).abs() < 5e-3);
}

#[test]
fn a_linear_collapse_has_the_known_concentration() {
    // For (sin a, sin b), tr g = cos²a + cos²b, and the mean of cos² over [0, t] is known.
    let mean = |t: f64| 0.5 + (2.0 * t).sin() / (4.0 * t);
    let (near, far) = (mean(0.1 * PI), 1.0 - mean(0.25 * PI));
    let coordinates = Manifold::torus().coordinates.clone();
    let folded = Manifold::from_formulas(coordinates.clone(), &["sin(a)", "sin(b)"]).unwrap();
    let geometry = measure(None, &folded, &Settings::on_grid(200)).unwrap();
    let found = boundary_stretch(&geometry, &Task::gate("and", &folded).unwrap()).unwrap()[0];
    assert!((found.input_boundaries - (near + far) / (2.0 * far)).abs() < 2e-3);
    assert!((found.task_boundaries - found.input_boundaries).abs() < 1e-12);
    assert!((found.inactive_over_active - 1.0).abs() < 1e-12);

    // With sin b alone, only the boundaries of b are stretched.
    let line = Manifold::from_formulas(coordinates, &["sin(b)"]).unwrap();
    let geometry = measure(None, &line, &Settings::on_grid(200)).unwrap();
    let found = boundary_stretch(&geometry, &Task::formula("b", &line).unwrap()).unwrap()[0];
    assert!((found.inactive_over_active - far / near).abs() < 1e-3);
    for (axis, expected) in [(0, 1.0), (1, near / far)] {
        let labels = Array2::from_shape_fn((200, 200), |(i, j)| i64::from([i, j][axis] < 100));
        let found = concentration(&geometry, labels.view().into_dyn()).unwrap()[0];
        assert!((found - expected).abs() < 5e-3, "{found} {expected}");
    }
}
