//! Figure S1: XOR with one hidden layer and with two.

use pullback::Perceptron;
use pullback::figures::*;

use super::Findings;
use crate::claim::Hypothesis;
use crate::cohort::{Cohort, Design};
use crate::lab::{Lab, Subject};
use crate::plot::*;

/// Deep networks find two kinds of solution, and ten seeds are too few to weigh them.
const COHORTS: [Cohort; 2] = [
    Cohort { seeds: 40, ..Cohort::new(Design::Small, "xor") },
    Cohort { seeds: 40, ..Cohort::new(Design::Deep, "xor") },
];

/// Below this mix, a layer discretises each input by itself.
const DISCRETE: f64 = 0.3;

pub(super) fn cohorts() -> Vec<Cohort> {
    COHORTS.into()
}

/// 2Σab / Σ(a² + b²), where a and b are the norms of a first-layer unit's weights from each circle.
/// It is 0 if every unit listens to one circle, and 1 if each listens to both alike.
fn mix(network: &Perceptron) -> f64 {
    let units =
        network.layers[0].columns().into_iter().map(|w| (w[0].hypot(w[1]), w[2].hypot(w[3])));
    let (both, all) =
        units.fold((0.0, 0.0), |(both, all), (a, b)| (both + 2.0 * a * b, all + a * a + b * b));
    both / all
}

pub(super) fn run(lab: &Lab) -> Findings {
    let mut figure = sheet(68.0);
    let accuracies = COHORTS.map(|cohort| {
        (cohort.design, lab.all(cohort).map(|subject| subject.run.accuracy).collect())
    });
    let mixes = COHORTS.map(|cohort| {
        let converged = lab.all(cohort).filter(|subject| subject.has_converged);
        (cohort.design, converged.map(|subject| mix(&subject.run.network)).collect())
    });
    figure.panels.extend([
        dots(
            Panel::spanning(0..1, 0..2).lettered("a").titled("all 40 seeds"),
            "accuracy",
            &accuracies,
        ),
        dots(
            Panel::spanning(0..1, 2..5)
                .lettered("b")
                .titled("mixing of the inputs in the first layer, for converged seeds"),
            "mix",
            &mixes,
        ),
    ]);

    let colors = figure.add_color_scale(ColorScale::diverging(
        "g / the layer's largest component",
        1.0,
        Scale::Linear,
    ));
    let one = [("hidden0", "hidden"), ("output", "output")];
    let two = [("hidden0", "first"), ("hidden1", "second"), ("output", "output")];
    for (cohort, layers, letter, start) in
        [(COHORTS[0], &one[..], "c", 0), (COHORTS[1], &two, "d", 2)]
    {
        // Where there are two kinds of solution, the one that the paper describes is drawn.
        let discretises =
            |subject: &Subject| subject.has_converged && mix(&subject.run.network) < DISCRETE;
        let example = lab.all(cohort).find(discretises).map_or_else(|| lab.example(cohort), Ok)?;
        for (column, (layer, name)) in layers.iter().enumerate() {
            for (row, values) in relative_metric(example, layer)?.0.into_iter().enumerate() {
                let panel =
                    Panel::at(1 + row, start + column).lettered(first_only(letter, row + column));
                let panel = panel.titled(format!("{name} {}", COMPONENTS[row]));
                figure.panels.push(map(panel, example.manifold(), values, colors));
            }
        }
        let (design, mix) = (cohort.design.name(), mix(&example.run.network));
        figure.caption += &format!("{letter}: {design}, mix {mix:.2}. ");
    }
    figure.caption += &format!(
        "Each is the first converged seed with a mix below {DISCRETE}, or else the first of all."
    );
    tidy_axes(&mut figure);

    let claim = Hypothesis {
        id: "S1",
        claim: "One hidden layer mixes the inputs, while two discretise each input first",
        check: "the first layer's mix is > 0.9 with one hidden layer and < 0.3 with two",
        quantities: ["one layer", "two layers"],
        passes: |[one, two]| one > 0.9 && two < DISCRETE,
    };
    Ok((figure, vec![claim.test(&lab.paired(COHORTS, |subject| Ok(mix(&subject.run.network)))?)]))
}
