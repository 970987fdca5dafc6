//! What must not change the geometry.

use std::iter::repeat;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pullback_cpu::Program;
use pullback_geometry::Field::{Curvature, Metric};
use pullback_graph::{Precision, Streams};

use crate::*;

/// The model with its units reflected in a random mirror, and then in another: a rotation.
fn rotated(model: &Model, seed: u64) -> Model {
    let Network { mut graph, layers } = model.lower(&[4], &["hidden".into()]).unwrap();
    let mut z = layers[0].1;
    for mirror in [seed, seed + 1].map(|seed| normal(seed, 1.0, graph.shape(z)).to_vec()) {
        let (n, norm) = (mirror.len(), mirror.iter().map(|x| x * x).sum::<f64>());
        let entries = (0..n * n)
            .map(|at| f64::from(at / n == at % n) - 2.0 * mirror[at / n] * mirror[at % n] / norm);
        let matrix =
            graph.constant(Tensor::new(&[n, n], entries.collect::<Vec<_>>()).unwrap()).unwrap();
        z = graph.matmul(z, matrix).unwrap();
    }
    Model::from_network("rotated", Network { graph, layers: vec![("hidden".into(), z)] })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn rotating_the_units(seed in 0_u64..1000, units in 8_usize..40) {
        let model = torus_layer(seed, units, Function::Tanh, 1.0, 1.0);
        let [plain, turned] = [model.clone(), rotated(&model, seed)].map(|model| on_torus(&model, &Settings::on_grid(9)));
        assert_close(field(&turned, Metric), field(&plain, Metric), 1e-13);
        assert_close(field(&turned, Curvature), field(&plain, Curvature), 1e-9);
    }

    #[test]
    fn changing_the_coordinates(seed in 0_u64..1000, u in -1.0..1.0_f64, v in -1.0..1.0_f64) {
        let model = torus_layer(seed, 12, Function::Tanh, 1.0, 1.0);
        let warped = patch(2, &["cos(u + v^2/4)", "sin(u + v^2/4)", "cos(3*v + exp(u)/2)", "sin(3*v + exp(u)/2)"]);
        let there = measure(Some(&model), &warped, &at(&[[u, v]])).unwrap();
        let here = on_torus(&model, &at(&[[u + v * v / 4.0, 3.0 * v + u.exp() / 2.0]]));
        assert_close(field(&there, Curvature), field(&here, Curvature), 1e-9);
    }

    #[test]
    fn scaling_the_layer(seed in 0_u64..1000, decades in -12..=12, units in 1_usize..7) {
        let c = 10_f64.powi(decades);
        let [plain, scaled] = [1.0, c].map(|c| on_torus(&torus_layer(seed, units, Function::Tanh, 1.0, c), &Settings::on_grid(9)));
        prop_assert_eq!(status(&scaled), status(&plain));
        assert_close(field(&scaled, Metric) / (c * c), field(&plain, Metric), 1e-14);
        let marked_as_zero = |k: f64| if k.is_nan() { 0.0 } else { k };
        assert_close((field(&scaled, Curvature) * c * c).mapv(marked_as_zero), field(&plain, Curvature).mapv(marked_as_zero), 1e-8);
    }
}

#[test]
fn float32_agrees_within_its_error_estimate_at_any_size() {
    for c in [1e-12, 1.0, 1e12] {
        let model = torus_layer(3, 30, Function::Tanh, 1.0, c);
        let [single, double] = [Some(Precision::Float32), None]
            .map(|dtype| on_torus(&model, &Settings { dtype, ..Settings::on_grid(24) }));
        assert_eq!((single.dtype(), double.dtype()), (Precision::Float32, Precision::Float64));
        let errors = (field(&single, Curvature) - field(&double, Curvature)).abs()
            / field(&single, Field::CurvatureError);
        assert!(errors.iter().any(|&error| error > 0.02), "the estimate is far too cautious");
        assert_close(errors, repeat(0.0), 1.0);
    }
}

#[test]
fn a_layer_measured_one_point_at_a_time_has_the_same_geometry() {
    // Each unit 2,501 times over, at 1/√2501 of the size, is the same surface.
    let (weights, bias, copies) = (normal(5, 1.0, &[4, 7]), normal(6, 0.5, &[7]), 2501);
    let repeated = |tensor: &Tensor, shape: &[usize]| {
        Tensor::new(
            shape,
            tensor.to_vec().into_iter().flat_map(|x| vec![x; copies]).collect::<Vec<_>>(),
        )
        .unwrap()
    };
    let factor = (copies as f64).sqrt().recip();
    let large = layer(
        repeated(&weights, &[4, 7 * copies]),
        repeated(&bias, &[7 * copies]),
        Function::Tanh,
        3.0,
        factor,
    );
    // A product of two jets makes the planner put units in the lanes, and this one adds nothing.
    let Network { mut graph, layers } = large.lower(&[4], &["hidden".into()]).unwrap();
    let norm = graph.matmul(Graph::INPUT, Graph::INPUT).unwrap();
    let z = graph.combine(&[(1.0, layers[0].1), (0.0, norm)]).unwrap();
    assert_eq!(Program::new(&graph, &[z], Streams::VALUE, 49).unwrap().block(), 1);
    let large = Model::from_network("large", Network { graph, layers: vec![("hidden".into(), z)] });
    let [large, small] = [large, layer(weights, bias, Function::Tanh, 3.0, 1.0)]
        .map(|model| on_torus(&model, &Settings::on_grid(7)));
    assert_close(field(&large, Metric), field(&small, Metric), 1e-12);
    assert_close(field(&large, Curvature), field(&small, Curvature), 1e-8);
}
