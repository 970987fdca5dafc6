//! Appendix A.2, and a figure of our own: how curvature grows as the cosine weights vanish.
//!
//! With no cosine weights, (sin θ₁, sin θ₂) is only a change of coordinates, and K stays finite.
//! With weights of relative size ε, each fold is rounded off within a strip of width ε.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use ndarray::{Array1, Array2, array, s};
use pullback::figures::*;
use pullback::{Field, Manifold, Perceptron, Precision, Result};

use super::Findings;
use super::gates::{XOR, epsilon};
use crate::claim::{Claim, Hypothesis};
use crate::cohort::Cohort;
use crate::lab::{Lab, along_first_angle, grid_points, hidden_field_at};
use crate::plot::*;
use crate::statistics::{across, exponent, largest, median};

const EPSILONS: [f64; 7] = [1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2];
/// The power laws are limits, so they are fitted to the smallest values of ε.
const FITTED: usize = 4;
/// How far from a fold its ridge is sampled, in units of ε.
const REACH: f64 = 5.0;

pub(super) fn cohorts() -> Vec<Cohort> {
    vec![XOR]
}

pub(super) fn run(lab: &Lab) -> Findings {
    let shapes = lab.each(XOR, |subject| {
        EPSILONS
            .iter()
            .map(|&epsilon| fold_shape(&subject.run.network, epsilon))
            .collect::<Result<Vec<_>>>()
    })?;
    let distances = Array1::logspace(10_f64, -3.0, -1.5, 12).to_vec();
    let slopes = lab.each(XOR, |subject| {
        let curvature = towards_fold(&subject.run.network, 0.0, &distances)?;
        Ok([exponent(&across(&distances, |distance| distance.sin()), &curvature)])
    })?;
    let mut divergence = Hypothesis {
        id: "A2-divergence",
        claim: "Without cosine weights, K diverges as 1/cos⁴ θ at the folds",
        check: "the slope of log |K| against log cos θ₁ is within 0.5 of −4",
        quantities: ["slope"],
        passes: |[slope]| (slope + 4.0).abs() < 0.5,
    }
    .test(&slopes);

    let mut figure = sheet(116.0);
    figure.panels.push(profiles(&lab.example(XOR)?.run.network)?);
    let quantities = [
        ("b", "ridge height", "largest |K|"),
        ("c", "ridge width", "∫|K| dθ₁ / largest |K|"),
        ("d", "central peak", "largest |K|"),
    ];
    for (n, (letter, name, label)) in quantities.into_iter().enumerate() {
        let curves = across(&shapes, |seed| across(seed, |shape| shape[n]));
        let exponents = across(&curves, |curve| exponent(&EPSILONS[..FITTED], &curve[..FITTED]));
        let title = format!("{name}: slope {:.2}", median(&exponents)).replace('-', "−");
        let mut panel = logarithmic(Panel::at(0, n + 1).lettered(letter).titled(title), "ε", label);
        for curve in curves {
            let points = EPSILONS.into_iter().zip(curve).map(Into::into).collect();
            panel = panel.with(Line::new(points, Stroke::thin(Color::series(0))));
        }
        figure.panels.push(panel);
        divergence = divergence.noting(&format!("power of ε in the {name}"), exponents);
    }
    Ok((figure, vec![metric_formulas(lab)?, divergence]))
}

fn logarithmic(panel: Panel, x: &str, y: &str) -> Panel {
    let [x, y] = [x, y].map(|label| Axis { scale: Scale::Log, ..Axis::labelled(label) });
    Panel { x, y, ..panel }
}

/// The network with its cosine weights scaled to a given ε.
fn with_epsilon(network: &Perceptron, wanted: f64) -> Perceptron {
    let mut scaled = Perceptron { dtype: Precision::Float64, ..network.clone() };
    let factor = wanted / epsilon(network, 0.0);
    scaled.layers[0].slice_mut(s![..4;2, ..]).mapv_inplace(|weight| weight * factor);
    scaled
}

/// |K| at some distances from the fold θ₁ = π/2, along θ₂ = π/4.
fn towards_fold(network: &Perceptron, epsilon: f64, distances: &[f64]) -> Result<Vec<f64>> {
    let points = along_first_angle(&across(distances, |distance| FRAC_PI_2 - distance), FRAC_PI_4);
    Ok(hidden_field_at(&with_epsilon(network, epsilon), &points, Field::Curvature)?
        .abs()
        .into_iter()
        .collect())
}

/// The height and the width of a fold's ridge, and the peak where two folds cross.
fn fold_shape(network: &Perceptron, epsilon: f64) -> Result<[f64; 3]> {
    let offsets = |count| Array1::linspace(-REACH * epsilon, REACH * epsilon, count).to_vec();
    let (fine, coarse) = (offsets(1000), offsets(80));
    let ridge = towards_fold(network, epsilon, &fine)?;
    let area = ridge.iter().filter(|k| !k.is_nan()).sum::<f64>() * (fine[1] - fine[0]);
    let side = coarse.len();
    let square = Array2::from_shape_fn((side * side, 2), |(n, axis)| {
        FRAC_PI_2 + coarse[[n / side, n % side][axis]]
    });
    let centre = hidden_field_at(&with_epsilon(network, epsilon), &square, Field::Curvature)?;
    Ok([largest(&ridge), area / largest(&ridge), largest(&centre)])
}

fn profiles(network: &Perceptron) -> Result<Panel> {
    let distances = Array1::logspace(10_f64, -5.0, -0.3, 240).to_vec();
    let panel = Panel::at(0, 0).lettered("a").titled("towards a fold, at θ₂ = π/4");
    let mut panel = logarithmic(panel, "cos θ₁", "|K|");
    let mut draw = |values: Vec<f64>, stroke, label: &str| {
        let points =
            distances.iter().zip(values).map(|(distance, k)| [distance.sin(), k]).collect();
        panel.marks.push(Line::new(points, stroke).into());
        panel.legend.push(entry(stroke, label));
    };
    let cases = [(1e-2, "ε = 10⁻²"), (1e-3, "ε = 10⁻³"), (1e-4, "ε = 10⁻⁴"), (0.0, "ε = 0")];
    for (n, (epsilon, label)) in cases.into_iter().enumerate() {
        draw(towards_fold(network, epsilon, &distances)?, Stroke::new(Color::series(n)), label);
    }
    let predicted =
        across(
            &distances,
            |distance| if *distance > 2e-3 { distance.sin().powi(-4) } else { f64::NAN },
        );
    draw(predicted, Stroke { dashed: true, ..Stroke::thin(Color::INK) }, "1/cos⁴ θ₁");
    Ok(panel)
}

/// The largest difference between the engine's hidden metric and a formula's, relative to the metric.
fn metric_error(
    network: &Perceptron,
    formula: fn(&Array2<f64>, f64, f64) -> Array2<f64>,
) -> Result<f64> {
    let points = grid_points(&Manifold::torus()).slice(s![..;7, ..]).to_owned();
    let metric = hidden_field_at(network, &points, Field::Metric)?;
    let errors = points.outer_iter().zip(metric.outer_iter());
    let errors =
        errors.map(|(point, g)| largest(&(formula(&network.layers[0], point[0], point[1]) - g)));
    Ok(largest(&Vec::from_iter(errors)) / largest(&metric))
}

/// Equation 3: G = JᵀWᵀ diag(sech⁴(Wx + b)) WJ. The last row of `weights` is b.
fn equation_3(weights: &Array2<f64>, a: f64, b: f64) -> Array2<f64> {
    let x = array![a.cos(), a.sin(), b.cos(), b.sin(), 1.0];
    let jacobian = array![[-a.sin(), a.cos(), 0.0, 0.0, 0.0], [0.0, 0.0, -b.sin(), b.cos(), 0.0]];
    let pushed = jacobian.dot(weights);
    (&pushed * &x.dot(weights).mapv(|u| u.cosh().powi(-4))).dot(&pushed.t())
}

/// Equation 7, for no cosine weights: Gᵢⱼ = cos θᵢ cos θⱼ Σₖ wₖ,₂ᵢ wₖ,₂ⱼ sech⁴ uₖ.
fn equation_7(weights: &Array2<f64>, a: f64, b: f64) -> Array2<f64> {
    let (w, cos) = ([weights.row(1), weights.row(3)], [a.cos(), b.cos()]);
    let sech4 = (&w[0] * a.sin() + &w[1] * b.sin() + weights.row(4)).mapv(|u| u.cosh().powi(-4));
    Array2::from_shape_fn((2, 2), |(i, j)| cos[i] * cos[j] * (&w[i] * &w[j]).dot(&sech4))
}

fn metric_formulas(lab: &Lab) -> Result<Claim> {
    let errors = lab.each(XOR, |subject| {
        let network = &subject.run.network;
        Ok([
            metric_error(network, equation_3)?,
            metric_error(&with_epsilon(network, 0.0), equation_7)?,
        ])
    })?;
    let formulas = Hypothesis {
        id: "A2-metric",
        claim: "Equations 3 and 7 give the hidden metric",
        check: "with the biases included, both are within 1e-12 of the engine's metric",
        quantities: ["equation 3", "equation 7"],
        passes: |errors| errors.iter().all(|&error| error < 1e-12),
    };
    Ok(formulas.test(&errors))
}
