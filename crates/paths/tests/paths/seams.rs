//! Periodic coordinates that close up, and those that only say so.

use std::f64::consts::TAU;

use ndarray::array;
use pullback_geometry::{Coordinate, Field, Manifold, Settings, measure};
use pullback_graph::Function;
use pullback_paths::Representation;

use super::geodesics::{geodesic, surface};
use super::{alone, assert_close, at, field, layer, normal};

fn ring(period: f64, formulas: &[&str]) -> Manifold {
    Manifold::from_formulas(vec![Coordinate::periodic("u", 0.0, period)], formulas).unwrap()
}

#[test]
fn a_layer_that_differs_between_the_ends_is_refused() {
    let model = layer(normal(0, 0.3, &[1, 5]), normal(1, 0.5, &[5]), Function::Tanh, 1.0, 1.0);
    let angle = ring(TAU, &["u"]);
    let errors = [
        measure(Some(&model), &angle, &at(&[[1.0]])).err(),
        Representation::new(Some(&model), &angle, "hidden", &Default::default()).err(),
    ];
    for error in errors {
        let message = error.unwrap().to_string();
        assert!(message.contains(r#""u" is periodic, but the layer "hidden""#), "{message}");
    }
}

#[test]
fn switches_and_poles_do_not_disturb_the_check() {
    let folded = ring(TAU, &["abs(u - pi)", "1 / (1 + abs(u - pi))"]);
    assert!(measure(None, &folded, &Settings::on_grid(8)).is_ok());
}

#[test]
fn a_twisted_band_is_refused() {
    let coordinates =
        vec![Coordinate::periodic("u", 0.0, TAU), Coordinate::interval("v", -0.5, 0.5)];
    let formulas = ["(1 + v*cos(u/2)) * cos(u)", "(1 + v*cos(u/2)) * sin(u)", "v*sin(u/2)"];
    let band = Manifold::from_formulas(coordinates, &formulas).unwrap();
    assert!(measure(None, &band, &at(&[[1.0, 0.0]])).is_err());
}

#[test]
fn a_period_may_be_rounded_but_not_wrong() {
    let ellipse = |period| ring(period, &["2*cos(u)", "sin(u)"]);
    assert_close(field(&alone(&ellipse(TAU + 2e-5), &at(&[[0.0]])), Field::Metric), [1.0], 1e-14);
    assert!(measure(None, &ellipse(6.0), &at(&[[0.0]])).is_err());
}

#[test]
fn a_metric_that_repeats_is_enough() {
    let helix = surface(&ring(TAU, &["cos(u)", "sin(u)", "u"]));
    assert_close([geodesic(&helix, &[0.2], &[6.0]).length()], [2f64.sqrt() * (TAU - 5.8)], 1e-6);
}

#[test]
fn a_formula_is_not_read_past_the_ends_where_it_meets() {
    // The unit circle, by an angle that makes one turn as u goes from 0 to 1, and then runs away.
    let angle = |u: f64| TAU * (u + 3.0 * (u * (1.0 - u)).powi(2));
    let formula = "tau * (u + 3 * (u*(1 - u))^2)";
    let circle = surface(&ring(1.0, &[&format!("cos({formula})"), &format!("sin({formula})")]));
    let arc = angle(0.1) + TAU - angle(0.8);
    assert_close([geodesic(&circle, &[0.1], &[0.8]).length()], [arc], 1e-6);
    let inputs = circle.inputs(array![[-0.2]].view()).unwrap();
    assert_close(inputs, [angle(0.8).cos(), angle(0.8).sin()], 1e-12);
}
