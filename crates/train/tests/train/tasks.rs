//! Labels, against their definitions.

use ndarray::{Array2, array};
use pullback_geometry::{Field, Manifold, Settings, measure};
use pullback_train::{Task, product_manifold};

use crate::xor;

#[test]
fn labels_follow_the_formula_and_the_boundaries() {
    let alphas = [0.4, 4.0, -0.5, 0.0];
    let manifold = product_manifold(2, 2).unwrap();
    let points = Array2::from_shape_fn((500, 4), |(n, i)| {
        ((n * n * (i + 2) + 1) as f64).sin() * if i < 2 { 20.0 } else { 1.0 }
    });
    type Target = fn([bool; 4]) -> bool;
    let cases: [(_, Target); 4] = [
        (Task::formula("a | b ^ x & ~y", &manifold), |[a, b, x, y]| a | (b ^ (x & !y))),
        (Task::formula("NOT (a or b) AND y", &manifold), |[a, b, _, y]| !(a | b) & y),
        (Task::gate("XOR", &manifold), |[a, b, x, y]| a ^ b ^ x ^ y),
        (Task::gate("nand", &manifold), |[a, b, x, y]| !(a & b & x & y)),
    ];
    for (task, target) in cases {
        let labels = task.unwrap().with_boundaries(&alphas).unwrap().labels(points.view()).unwrap();
        for (point, label) in points.rows().into_iter().zip(labels) {
            let shifted = [0, 1, 2, 3].map(|i| point[i] - alphas[i]);
            let bits = [shifted[0].sin(), shifted[1].sin(), shifted[2], shifted[3]];
            assert_eq!(label, target(bits.map(|x| x >= 0.0)));
        }
    }
}

#[test]
fn an_orthogonal_embedding_keeps_the_metric() {
    let task = xor().embedded_in(37, 5).unwrap();
    let geometry = measure(None, task.manifold().unwrap(), &Settings::on_grid(4)).unwrap();
    assert_eq!(geometry.layers()[0].units(), 37);
    let stretches = geometry.layers()[0].field(Field::Stretches).unwrap();
    assert!(stretches.iter().all(|stretch| (stretch - 1.0).abs() < 1e-13));
}

#[test]
fn senseless_tasks_are_refused() {
    let (torus, pi) = (Manifold::torus(), std::f64::consts::PI);
    let points = array![[0.0], [1.0]];
    for (task, words) in [
        (Task::gate("xr", &torus), "no gate"),
        (Task::formula("a and c", &torus), "no coordinate \"c\""),
        (Task::formula("(a or b", &torus), "ends too early"),
        (Task::formula("a b", &torus), "unexpected \"b\""),
        (Task::formula("a or not a", &torus), "same value"),
        (Task::formula(&"(".repeat(100_000), &torus), "more than"),
        (xor().holding_out(&[[-pi / 2.0, 1.5 * pi]]), "100.0%"),
        (xor().holding_out(&[[2.0, 1.0]]), "no points"),
        (xor().embedded_in(3, 0), "cannot be embedded"),
        (Task::gate("or", &Manifold::plane()).unwrap().with_boundaries(&[1.0]), "outside"),
        (Task::data(points.view(), array![-1.0, 1.0].view(), None), "label -1"),
        (Task::data(points.view(), array![0.0].view(), None), "1 labels"),
    ] {
        let message = task.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
