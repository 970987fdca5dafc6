//! Figure 3 and Appendix C: noise in training flattens the metric, and the output is the posterior.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use ndarray::{Array1, s};
use pullback::analyses::{circle_posterior, posterior};
use pullback::figures::*;
use pullback::{Field, Result};

use super::Findings;
use crate::claim::{Claim, Hypothesis};
use crate::cohort::{Cohort, Design};
use crate::curvature::Summary;
use crate::lab::{Lab, along_first_angle, grid_points, hidden_field_at};
use crate::plot::*;
use crate::statistics::{across, largest, mean};

/// The standard deviations of the noise, and those that get maps and curves of their own.
const LEVELS: [f64; 9] = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0];
const SHOWN: [f64; 4] = [0.0, 0.3, 0.5, 1.0];

fn cohort(noise: f64) -> Cohort {
    Cohort { noise, ..Cohort::new(Design::Rich, "xor") }
}

pub(super) fn cohorts() -> Vec<Cohort> {
    LEVELS.map(cohort).into()
}

fn color(shown: usize) -> Color {
    ColorMap::Magma.at(0.12 + 0.21 * shown as f64)
}

/// A turn of θ₁ with both boundaries inside it.
fn angles() -> Vec<f64> {
    Array1::linspace(-FRAC_PI_2, 3.0 * FRAC_PI_2, 241).to_vec()
}

fn along_angle(panel: Panel, label: &str) -> Panel {
    let mut panel = chart(panel, "θ₁", label);
    panel.x.ticks = Ticks::Pi;
    panel
}

pub(super) fn run(lab: &Lab) -> Findings {
    let mut figure = sheet(88.0);
    maps(lab, &mut figure)?;
    let claims = vec![
        mean_curvature(lab, &mut figure)?,
        metric(lab, &mut figure)?,
        outputs(lab, &mut figure)?,
        closed_form(),
    ];
    figure.legend = (0..)
        .zip(SHOWN)
        .map(|(n, noise)| entry(Stroke::new(color(n)), format!("σ = {noise}")))
        .collect();
    figure.legend.push(entry(Stroke { dashed: true, ..Stroke::thin(Color::INK) }, "posterior"));
    tidy_axes(&mut figure);
    Ok((figure, claims))
}

fn maps(lab: &Lab, figure: &mut Figure) -> Result<()> {
    let examples =
        SHOWN.iter().map(|&noise| lab.example(cohort(noise))).collect::<Result<Vec<_>>>()?;
    let maps =
        examples.iter().map(|example| Ok(example.curvature()?.0)).collect::<Result<Vec<_>>>()?;
    let outputs = figure.add_color_scale(output_scale());
    let curvatures = figure.add_color_scale(curvature_scale(largest(maps.iter().flatten()), 4));
    for (n, (example, curvature)) in examples.iter().zip(maps).enumerate() {
        let panel =
            Panel::at(0, n).lettered(first_only("a", n)).titled(format!("noise σ = {}", SHOWN[n]));
        figure.panels.push(map(panel, example.manifold(), example.output()?, outputs));
        figure.panels.push(map(Panel::at(1, n), example.manifold(), curvature, curvatures));
    }
    Ok(())
}

fn mean_curvature(lab: &Lab, figure: &mut Figure) -> Result<Claim> {
    let means =
        lab.paired(LEVELS.map(cohort), |subject| Ok(Summary::of(&subject.curvature()?.0).mean))?;
    let zero = Line::new(vec![[0.0, 0.0], [1.0, 0.0]], Stroke::thin(Color::MISSING));
    let panel = chart(Panel::at(2, 0).lettered("b"), "noise σ", "mean K").with(zero);
    let seeds = across(&means, |seed| seed.to_vec());
    figure.panels.push(
        Series { x: &LEVELS, seeds: &seeds, color: color_of(Design::Rich) }.with_error_bars(panel),
    );
    let falls = Hypothesis {
        id: "3b",
        claim: "Mean curvature falls with noise, from positive to negative",
        check: "mean K is > 0 without noise, lower at σ = 0.3, and lower still and < 0 at σ = 0.5",
        quantities: ["σ = 0", "σ = 0.3", "σ = 0.5", "σ = 1"],
        passes: |[none, some, more, _]| none > some.max(0.0) && more < some.min(0.0),
    };
    Ok(falls.test(&across(&means, |seed| {
        let shown = LEVELS.iter().zip(seed).filter(|(noise, _)| SHOWN.contains(noise));
        let shown = Vec::from_iter(shown.map(|(_, &mean)| mean));
        std::array::from_fn(|n| shown[n])
    })))
}

fn metric(lab: &Lab, figure: &mut Figure) -> Result<Claim> {
    let angles = angles();
    let points = along_first_angle(&angles, FRAC_PI_4);
    let trials = lab.paired(SHOWN.map(cohort), |subject| {
        let field = |field| hidden_field_at(&subject.run.network, &points, field);
        let (g, christoffel) = (field(Field::Metric)?, field(Field::Christoffel)?);
        // ∂₁g₁₁ = 2 g₁ₗ Γˡ₁₁
        let change = (&g.slice(s![.., 0, ..]) * &christoffel.slice(s![.., .., 0, 0]))
            .sum_axis(ndarray::Axis(1))
            * 2.0;
        Ok([g.slice(s![.., 0, 0]).to_vec(), change.to_vec()])
    })?;
    for (part, label) in ["g₁₁", "∂g₁₁ / ∂θ₁"].into_iter().enumerate() {
        let panel = Panel::at(2, 1 + part).lettered(first_only("c", part)).titled("θ₂ = π/4");
        figure.panels.push((0..SHOWN.len()).fold(along_angle(panel, label), |panel, n| {
            let seeds = across(&trials, |trial| trial[n][part].clone());
            Series { x: &angles, seeds: &seeds, color: color(n) }.with_band(panel)
        }));
    }
    let flattens = Hypothesis {
        id: "3c",
        claim: "The metric flattens with noise",
        check: "the largest g₁₁ along θ₂ = π/4 falls more than 4 times by σ = 0.5",
        quantities: ["σ = 0", "σ = 0.3", "σ = 0.5", "σ = 1"],
        passes: |[none, _, more, _]| none > 4.0 * more,
    };
    Ok(flattens.test(&across(&trials, |trial| trial.each_ref().map(|[metric, _]| largest(metric)))))
}

fn outputs(lab: &Lab, figure: &mut Figure) -> Result<Claim> {
    let angles = Array1::linspace(-FRAC_PI_2, FRAC_PI_2, 200).to_vec();
    let task = cohort(0.0).task()?;
    let points = along_first_angle(&angles, 3.0 * FRAC_PI_2);
    let mut panel = along_angle(Panel::at(2, 3).lettered("d").titled("θ₂ = 3π/2"), "output");
    for (n, noise) in SHOWN.into_iter().enumerate() {
        let seeds = lab.each(cohort(noise), |subject| subject.output_at(&points))?;
        let ideal =
            angles.iter().zip(posterior(&task, points.view(), noise)?).map(|(&x, p)| [x, p]);
        panel = Series { x: &angles, seeds: &seeds, color: color(n) }.with_band(panel);
        panel = panel
            .with(Line::new(ideal.collect(), Stroke { dashed: true, ..Stroke::thin(Color::INK) }));
    }
    figure.panels.push(panel);

    let [_, noisy @ ..] = LEVELS;
    let errors = lab.paired(noisy.map(cohort), |subject| {
        let grid = grid_points(subject.manifold());
        let error = posterior(&task, grid.view(), subject.run.recipe.noise)?
            - Array1::from(subject.output_at(&grid)?);
        Ok((error.dot(&error) / error.len() as f64).sqrt())
    })?;
    let bayesian = Hypothesis {
        id: "3d",
        claim: "The output is the Bayesian posterior of the gate",
        check: "the RMS error over the torus is < 0.06 at every σ from 0.1 to 1",
        quantities: ["mean error", "largest error"],
        passes: |[_, largest]| largest < 0.06,
    };
    Ok(bayesian.test(&across(&errors, |errors| [mean(errors), largest(errors)])))
}

/// The posterior from its definition: the wrapped normal density, integrated over [0, π] by
/// tanh-sinh quadrature.
fn posterior_by_quadrature(c: f64, sigma: f64) -> f64 {
    const STEP: f64 = 1.0 / 128.0;
    let density = |delta: f64| {
        let images = (-12..=12).map(|turn| (c - delta - TAU * f64::from(turn)) / sigma);
        images.map(|z| (-z * z / 2.0).exp()).sum::<f64>() / (sigma * TAU.sqrt())
    };
    let terms = (-448..=448).map(|n| f64::from(n) * STEP).map(|t| {
        let u = FRAC_PI_2 * t.sinh();
        density(FRAC_PI_2 * (1.0 + u.tanh())) * FRAC_PI_2.powi(2) * t.cosh() / u.cosh().powi(2)
    });
    terms.sum::<f64>() * STEP
}

fn closed_form() -> Claim {
    let errors = [0.1, 0.3, 0.5, 0.7, 1.0, 1.36, 3.12].into_iter().flat_map(|sigma| {
        let seen = (-8..8).map(|n| (f64::from(n) + 0.3) * PI / 8.0);
        seen.map(move |c| circle_posterior(c, sigma) - posterior_by_quadrature(c, sigma))
    });
    let formula = Hypothesis {
        id: "C",
        claim: "The sum of error functions in Appendix C is the posterior on a circle",
        check: "with enough turns, it is within 1e-12 of quadrature for σ from 0.1 to 3.12",
        quantities: ["largest error"],
        passes: |[error]| error < 1e-12,
    };
    formula.test(&[[largest(&Vec::from_iter(errors))]])
}
