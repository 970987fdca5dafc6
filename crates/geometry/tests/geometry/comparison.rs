//! Comparisons and principal components against closed forms.

use std::f64::consts::LN_2;

use ndarray::Axis;
use pullback_geometry::{
    Comparison, Manifold, Pipeline, Sampling, Settings, Workers, compare, compare_layers, jet,
    principal_components,
};
use pullback_graph::Function;

use super::{alone, assert_close, patch, torus_layer};

fn compared(k: usize, a: &[&str], b: &[&str]) -> Comparison {
    let [a, b] = [a, b].map(|formulas| alone(&patch(k, formulas), &Settings::on_grid(5)));
    compare(&a, &b, &mut Workers::default()).unwrap()
}

#[test]
fn a_stretch_halves_the_similarity() {
    for stretched in [["u", "2 * v"], ["1.5 * u + 0.5 * v", "0.5 * u + 1.5 * v"]] {
        let result = compared(2, &stretched, &["u", "v", "0"]);
        assert_close(result.similarity, [0.5], 1e-12);
        assert_close(result.distance, [2_f64.sqrt() * LN_2], 1e-12);
    }
    let result = compared(3, &["2 * (u + w)", "4 * v", "w"], &["u + w", "v", "w"]);
    assert_close(result.similarity, [0.25], 1e-12);
    assert_close(result.distance, [8_f64.sqrt() * LN_2], 1e-12);
}

#[test]
fn a_common_factor_changes_nothing() {
    let result =
        compared(2, &["u", "v", "u * v"], &["sqrt(7) * u", "sqrt(7) * v", "sqrt(7) * u * v"]);
    assert_close(result.similarity, [1.0], 1e-12);
    assert_close(result.distance, [0.0], 1e-12);
}

#[test]
fn only_the_distance_sees_a_pointwise_factor() {
    let result = compared(2, &["exp(u) * cos(v)", "exp(u) * sin(v)"], &["u", "v"]);
    let centres = [-0.8, -0.4, 0.0, 0.4, 0.8_f64];
    let volume = centres.iter().map(|u| (2.0 * u).exp()).sum::<f64>() / 5.0;
    let distances = centres.map(|u| 2_f64.sqrt() * (2.0 * u - volume.ln()).abs());
    assert_close(result.similarity, [1.0], 1e-12);
    assert_close(result.distance, [distances.iter().sum::<f64>() / 5.0], 1e-12);
}

#[test]
fn curves_have_a_distance_and_no_similarity() {
    let result = compared(1, &["exp(u)"], &["u"]);
    assert!(result.similarity[(0, 0)].is_nan() && result.distance[(0, 0)] > 0.5);
}

#[test]
fn singular_points_are_counted() {
    let result = compared(2, &["u^2", "v"], &["u", "v"]);
    assert_eq!((result.singular[(0, 0)], result.points), (5, 25));
    assert_close(result.similarity, [(0.8 + 1.0 / 1.6) / 2.0], 1e-12);
    let collapsed = compared(2, &["u + v"], &["u", "v"]);
    assert!(collapsed.singular[(0, 0)] == 25 && collapsed.similarity[(0, 0)].is_nan());
}

#[test]
fn different_points_are_refused() {
    let plane = alone(&Manifold::plane(), &Settings::on_grid(4));
    for (manifold, grid) in [(Manifold::plane(), 5), (Manifold::torus(), 4)] {
        let other = alone(&manifold, &Settings::on_grid(grid));
        let error = compare_layers((&plane, "input"), (&other, "input")).unwrap_err();
        assert!(error.to_string().contains("different points"));
    }
}

#[test]
fn principal_components_are_those_of_the_whole_table() {
    let (model, torus) = (torus_layer(3, 80, Function::Tanh, 1.0, 1.0), Manifold::torus());
    let (grid, workers) = (Sampling::Grid(vec![48]), &mut Workers::default());
    let pipeline =
        Pipeline::to_layer(Some(&model), &torus, "hidden", None, Default::default()).unwrap();
    let found = principal_components(&pipeline, &torus, &grid, workers).unwrap().remove(0);

    let points = alone(&torus, &Settings::on_grid(48)).points().into_shape_with_order((48 * 48, 2));
    let values = jet(Some(&model), &torus, points.unwrap(), "hidden", None, workers).unwrap().value;
    let mut rest = &values - values.mean_axis(Axis(0)).unwrap();
    let (total, positions) = (rest.pow2().sum(), found.positions.to_shape((48 * 48, 3)).unwrap());
    for (component, explained) in positions.columns().into_iter().zip(found.explained) {
        // The power method, with deflation.
        let (covariance, mut axis) = (rest.t().dot(&rest), rest.row(0).to_owned());
        for _ in 0..3000 {
            axis = covariance.dot(&axis);
            axis /= axis.dot(&axis).sqrt();
        }
        let exact = rest.dot(&axis);
        assert_close([explained], [exact.dot(&exact) / total], 1e-5);
        assert_close(&component * component.dot(&exact).signum(), exact.clone(), 1e-2);
        rest -= &exact.insert_axis(Axis(1)).dot(&axis.insert_axis(Axis(0)));
    }
}

#[test]
fn a_flat_layer_far_from_the_origin_has_two_components() {
    let sheet = patch(2, &["1e6 + 2 * u", "v"]);
    let pipeline = Pipeline::to_layer(None, &sheet, "input", None, Default::default()).unwrap();
    let found =
        principal_components(&pipeline, &sheet, &Sampling::Grid(vec![40]), &mut Workers::default());
    assert_close(found.unwrap()[0].explained, [0.8, 0.2, 0.0], 1e-9);
}
