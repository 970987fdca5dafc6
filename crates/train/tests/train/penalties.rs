//! Penalties against finite differences of the metric that `measure` gives.

use ndarray::{Array1, Array2, ArrayD, ArrayView2};
use pullback_geometry::{Coordinate, Field, Geometry, Manifold, Sampling, Settings, measure};
use pullback_graph::Precision;
use pullback_train::{Activation, Penalty, PenaltyKind, Perceptron, Recipe, Task};

use crate::gradients::{POINTS, one_step};
use crate::{run, xor};

fn points(k: usize) -> Array2<f64> {
    Array2::from_shape_fn((POINTS, k), |(n, i)| ((n * n + 7 * n * i + i) as f64).sin())
}

fn measured(network: &Perceptron, manifold: &Manifold, sampling: &Sampling) -> Geometry {
    let model = Perceptron { dtype: Precision::Float64, ..network.clone() }.model().unwrap();
    let settings = Settings { sampling: sampling.clone(), curvature: false, ..Settings::default() };
    measure(Some(&model), manifold, &settings).unwrap()
}

fn metric(geometry: &Geometry, layer: &str) -> ArrayD<f64> {
    geometry.layer(layer).unwrap().field(Field::Metric).unwrap().into_owned()
}

fn definition(kind: PenaltyKind, g: ArrayView2<f64>, target: ArrayView2<f64>) -> f64 {
    let cosine = |((i, j), x): ((usize, usize), &f64)| {
        f64::from(i < j) * x * x / ((g[(i, i)] + 1e-3) * (g[(j, j)] + 1e-3))
    };
    match kind {
        PenaltyKind::Stretch => g.diag().sum(),
        PenaltyKind::Isometry => (&g - Array2::<f64>::eye(g.nrows())).pow2().sum(),
        PenaltyKind::Orthogonal => g.indexed_iter().map(cosine).sum(),
        PenaltyKind::Match => (&g - &target).pow2().sum(),
    }
}

/// Where a task's penalties are taken, and the metric that any match is to have there.
struct Ground {
    task: Task,
    manifold: Manifold,
    sampling: Sampling,
    target: Option<ArrayD<f64>>,
}

impl Ground {
    /// Without a manifold, penalties are taken at the task's own points.
    fn of_points(k: usize) -> Self {
        let (names, labels) =
            (&["x", "y", "z"][..k], Array1::from_iter((0..POINTS).map(|n| (n % 2) as f64)));
        let axes = names.iter().map(|name| Coordinate::interval(*name, -1.0, 1.0)).collect();
        Self {
            task: Task::data(points(k).view(), labels.view(), None).unwrap(),
            manifold: Manifold::from_formulas(axes, names).unwrap(),
            sampling: Sampling::Points(points(k)),
            target: None,
        }
    }

    fn value(&self, network: &Perceptron, recipe: &Recipe) -> f64 {
        let (geometry, k) =
            (measured(network, &self.manifold, &self.sampling), self.task.dimension());
        let term = |penalty: &Penalty| {
            let last = format!("hidden{}", recipe.hidden.len() - 1);
            let g = metric(&geometry, penalty.layer.as_ref().unwrap_or(&last));
            let shape = (g.len() / (k * k), k, k);
            let [g, target] =
                [&g, self.target.as_ref().unwrap_or(&g)].map(|x| x.to_shape(shape).unwrap());
            let each = g.outer_iter().zip(target.outer_iter());
            let sum: f64 = each.map(|(g, target)| definition(penalty.kind, g, target)).sum();
            penalty.weight * sum / shape.0 as f64
        };
        recipe.penalty.iter().map(term).sum()
    }

    /// The penalties' gradient is what they add to a step at a learning rate of 1.
    fn check(&self, recipe: &Recipe, tolerance: f64) {
        let plain = run(&self.task, &Recipe { penalty: Vec::new(), ..recipe.clone() });
        let shaped = run(&self.task, recipe);
        let before = &shaped.checkpoints[0].network;
        assert!((shaped.penalty[0] - self.value(before, recipe)).abs() < tolerance, "{recipe:?}");
        let mut largest = 0.0_f64;
        for (layer, weights) in before.layers.iter().enumerate() {
            // Of a large layer, some forty weights, and the last.
            let all = || weights.indexed_iter().map(|(at, _)| at);
            for at in all().step_by((weights.len() / 40) | 1).chain(all().last()) {
                let [up, down] = [1e-6, -1e-6].map(|step| {
                    let mut moved = before.clone();
                    moved.layers[layer][at] += step;
                    self.value(&moved, recipe)
                });
                let expected = (up - down) / 2e-6;
                let found = plain.network.layers[layer][at] - shaped.network.layers[layer][at];
                assert!((found - expected).abs() < tolerance, "{found} ≠ {expected}: {recipe:?}");
                largest = largest.max(expected.abs());
            }
        }
        assert!(largest > 5.0 * tolerance, "the gradient is too small to test: {recipe:?}");
    }
}

fn mixture() -> Vec<Penalty> {
    vec![Penalty::stretch(0.3).on("hidden0"), Penalty::isometry(0.7), Penalty::orthogonal(0.5)]
}

#[test]
fn each_penalty_on_each_layer_matches_finite_differences() {
    for k in 1..=3 {
        for penalty in mixture().into_iter().take(k + 1) {
            for layer in ["hidden0", "hidden1"] {
                let penalty = vec![penalty.clone().on(layer)];
                Ground::of_points(k)
                    .check(&Recipe { hidden: vec![5, 3], penalty, ..one_step() }, 1e-7);
            }
        }
    }
}

#[test]
fn a_sum_matches_finite_differences_for_every_activation_and_awkward_widths() {
    use Activation::*;
    let recipe = Recipe { hidden: vec![5, 3], penalty: mixture(), ..one_step() };
    for activation in [Tanh, Sigmoid, Relu, LeakyRelu, Elu, Gelu, Silu, Softplus, Sin] {
        Ground::of_points(3).check(&Recipe { activation, ..recipe.clone() }, 1e-7);
    }
    for hidden in [vec![1], vec![16, 2, 9], vec![17, 33]] {
        let recipe = Recipe { hidden, ..recipe.clone() };
        Ground::of_points(2).check(&recipe, 1e-7);
        Ground::of_points(2).check(&Recipe { dtype: Precision::Float32, ..recipe }, 2e-5);
    }
}

#[test]
fn matching_a_result_matches_finite_differences() {
    let (manifold, sampling) = (Manifold::torus(), Sampling::Points(points(2) * 3.0 + 3.0));
    let other = run(&xor(), &Recipe { hidden: vec![7, 4], steps: 50, ..Recipe::default() });
    let result = measured(&other.network, &manifold, &sampling);
    let target = Some(metric(&result, "hidden0"));
    let penalty =
        Penalty { target_layer: Some("hidden0".into()), ..Penalty::matching(0.4, result) };
    let recipe = Recipe { hidden: vec![5, 3], penalty: vec![penalty], ..one_step() };
    Ground { task: xor(), manifold, sampling, target }.check(&recipe, 1e-7);
}

#[test]
fn penalties_cover_the_whole_manifold_with_its_held_out_region() {
    let (manifold, sampling) = (Manifold::torus(), Sampling::Grid(vec![48]));
    let other = run(&xor(), &Recipe { hidden: vec![4], steps: 50, ..Recipe::default() }).network;
    let target = Some(metric(&measured(&other, &manifold, &sampling), "hidden0"));
    let penalty = [mixture(), vec![Penalty::matching(0.4, other.model().unwrap())]].concat();
    let recipe = Recipe { hidden: vec![3], batch: 1 << 20, penalty, ..one_step() };
    let task = xor().holding_out(&[[0.0, 5.5]]).unwrap();
    Ground { task, manifold, sampling, target }.check(&recipe, 3e-3);
}
