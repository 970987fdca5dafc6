//! Figure S2: more on rich and lazy networks.

use pullback::Result;
use pullback::analyses::boundary_stretch;
use pullback::figures::*;

use super::regimes::{Regimes, columns};
use super::rich_and_lazy::XOR;
use super::{Findings, robustness};
use crate::claim::{Claim, Hypothesis};
use crate::cohort::{Cohort, Design};
use crate::lab::Lab;
use crate::plot::*;
use crate::statistics::{across, mean};

const AND: Regimes = Regimes("and");
/// The steps that each point of a loss curve is the mean of.
const SMOOTHING: usize = 50;

pub(super) fn cohorts() -> Vec<Cohort> {
    [&XOR.whole()[..], &AND.whole(), &AND.held_out(), &robustness::cohorts()].concat()
}

pub(super) fn run(lab: &Lab) -> Findings {
    let mut figure = sheet(70.0);
    let mut claims = vec![metrics(lab, &mut figure)?, losses(lab, &mut figure)?];

    let accuracies = AND.held_out_accuracies(lab)?;
    let panel = Panel::spanning(2..3, 2..4).lettered("d").titled("AND, held-out square");
    figure.panels.push(bars(panel, "accuracy", &columns(&accuracies, |&accuracy| accuracy)));
    AND.draw_outputs(lab, &mut figure, "", [2, 4])?;
    let generalises = Hypothesis {
        id: "S2d",
        claim: "On AND, rich networks generalise better",
        check: "held-out accuracy is higher by more than 0.05 when rich",
        quantities: ["rich", "lazy"],
        passes: |[rich, lazy]| rich - lazy > 0.05,
    };
    claims.push(generalises.test(&accuracies));

    let panel = Panel::spanning(3..4, 0..2).lettered("e").titled("AND");
    claims.push(AND.dimension(
        lab,
        &mut figure,
        panel,
        "S2e",
        "On AND, rich networks have the lower dimension",
    )?);

    let (panel, claim) = (
        Panel::spanning(3..4, 2..4).lettered("f").titled("AND"),
        "On AND, rich networks have the larger curvature",
    );
    let (size, centres) = AND.curvature(lab, &mut figure, panel, "S2f-size", claim)?;
    let signs = Hypothesis {
        id: "S2f-sign",
        claim: "On AND, rich curvature is negative in one quadrant and positive in three",
        check: "the mean K within π/8 of a class centre is negative at exactly one of the four",
        quantities: ["K at 11", "K at 10", "K at 01", "K at 00"],
        passes: |centres| centres.iter().filter(|&&curvature| curvature < 0.0).count() == 1,
    };
    claims.extend([size, signs.test(&centres)]);
    claims.extend(robustness::draw(lab, &mut figure, 4)?);
    tidy_axes(&mut figure);
    Ok((figure, claims))
}

fn metrics(lab: &Lab, figure: &mut Figure) -> Result<Claim> {
    let colors = figure.add_color_scale(ColorScale::diverging(
        "g / the layer's largest component",
        1.0,
        Scale::Linear,
    ));
    for (row, (cohort, letter)) in XOR.whole().into_iter().zip(["a", "b"]).enumerate() {
        let example = lab.example(cohort)?;
        for (start, layer, name) in [(0, "hidden0", "hidden"), (3, "output", "output")] {
            let (components, most) = relative_metric(example, layer)?;
            let regime = cohort.design.name();
            for (n, values) in components.into_iter().enumerate() {
                let panel = Panel::at(row, start + n).lettered(first_only(letter, start + n));
                let panel = panel.titled(format!("{regime} {name} {}", COMPONENTS[n]));
                figure.panels.push(map(panel, example.manifold(), values, colors));
            }
            let lead =
                if figure.caption.is_empty() { "Largest cell means in a and b:" } else { "," };
            figure.caption += &format!("{lead} {regime} {name} {most:.0}");
        }
    }
    figure.caption += ". Error bars and bands are standard deviations over seeds.";
    let ratios = lab.paired(XOR.whole(), |subject| {
        let geometry = subject.metrics()?;
        Ok(boundary_stretch(&geometry, subject.task)?[geometry.position("hidden0")?]
            .input_boundaries)
    })?;
    let localised = Hypothesis {
        id: "S2ab",
        claim: "The rich metric is localised at the boundaries, and the lazy one is not",
        check: "near/far is > 10 when rich and < 2 when lazy",
        quantities: ["rich", "lazy"],
        passes: |[rich, lazy]| rich > 10.0 && lazy < 2.0,
    };
    Ok(localised.test(&ratios))
}

fn losses(lab: &Lab, figure: &mut Figure) -> Result<Claim> {
    let curves = lab.paired(XOR.whole(), |subject| {
        Ok(Vec::from_iter(subject.run.loss.chunks(SMOOTHING).map(mean)))
    })?;
    let step = |n: usize| (n as f64 + 0.5) * SMOOTHING as f64;
    let steps = Vec::from_iter((0..XOR.whole()[0].recipe().steps / SMOOTHING).map(step));
    let mut panel = chart(Panel::spanning(2..3, 0..2).lettered("c").titled("XOR"), "step", "loss");
    panel.y.scale = Scale::Log;
    for (n, design) in Design::REGIMES.into_iter().enumerate() {
        let seeds = across(&curves, |pair| pair[n].clone());
        panel = Series { x: &steps, seeds: &seeds, color: color_of(design) }.with_band(panel);
    }
    figure.panels.push(panel);
    let late = Hypothesis {
        id: "S2c",
        claim: "Rich networks start to learn later",
        check: "reaching a loss of 0.1 takes more than twice the steps when rich",
        quantities: ["rich", "lazy"],
        passes: |[rich, lazy]| rich > 2.0 * lazy,
    };
    let arrival =
        |curve: &Vec<f64>| curve.iter().position(|&loss| loss < 0.1).map_or(f64::INFINITY, step);
    Ok(late.test(&across(&curves, |pair| pair.each_ref().map(arrival))))
}
