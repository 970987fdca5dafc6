//! Figure S2 g and h: accuracy under noise that training never saw.

use pullback::Result;
use pullback::analyses::{Noise, accuracy};
use pullback::figures::*;

use crate::claim::{Claim, Hypothesis};
use crate::cohort::{Cohort, Design};
use crate::lab::Lab;
use crate::plot::*;
use crate::statistics::{across, largest};

const DESIGNS: [Design; 3] = [Design::Rich, Design::Intermediate, Design::Lazy];
const DIMENSIONS: [usize; 4] = [4, 16, 64, 256];
/// Standard deviations of the noise. The claim about the embedding is tested at [`TESTED`].
const LEVELS: [f64; 6] = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5];
const TESTED: usize = 1;
/// Fewer test points serve for noise on the embedding, whose effects are large.
const EMBEDDED_POINTS: usize = 4000;

fn embedded_in(dimension: usize) -> [Cohort; 3] {
    let dimension = (dimension > 4).then_some(dimension);
    DESIGNS.map(|design| Cohort { dimension, ..Cohort::new(design, "xor") })
}

pub(super) fn cohorts() -> Vec<Cohort> {
    DIMENSIONS.map(embedded_in).concat()
}

/// Draws the accuracy of each design, and gives each seed's lead of rich over lazy at each level.
fn compare(
    lab: &Lab,
    figure: &mut Figure,
    panel: Panel,
    dimension: usize,
    noise: fn(f64) -> Noise,
    points: Option<usize>,
) -> Result<Vec<Vec<f64>>> {
    let trials = lab.paired(embedded_in(dimension), |subject| {
        let (model, seed) = (subject.model()?, subject.run.seed);
        let at =
            |&level| Ok(accuracy(&model, subject.task, Noise { seed, ..noise(level) }, points)?);
        LEVELS.iter().map(at).collect::<Result<Vec<_>>>()
    })?;
    let mut panel = chart(panel, "noise variance", "accuracy");
    panel.y.range = Some([0.46, 1.02]);
    for (n, design) in DESIGNS.into_iter().enumerate() {
        let (x, seeds) =
            (LEVELS.map(|level| level * level), across(&trials, |trial| trial[n].clone()));
        // Under noise on the angles, the curves coincide.
        let later = if noise(1.0).coordinates > 0.0 { DESIGNS.len() - 1 - n } else { 0 };
        panel = Series { x: &x, seeds: &seeds, color: color_of(design) }.beneath(later, panel);
    }
    figure.panels.push(panel);
    Ok(across(&trials, |[rich, _, lazy]| {
        rich.iter().zip(lazy).map(|(rich, lazy)| rich - lazy).collect()
    }))
}

pub(super) fn draw(lab: &Lab, figure: &mut Figure, row: usize) -> Result<[Claim; 2]> {
    let mut leads = Vec::new();
    for (n, dimension) in DIMENSIONS.into_iter().enumerate() {
        let panel =
            Panel::at(row, n).lettered(first_only("g", n)).titled(format!("on {dimension} inputs"));
        let noise = |embedding| Noise { embedding, ..Noise::default() };
        leads.push(compare(lab, figure, panel, dimension, noise, Some(EMBEDDED_POINTS))?);
    }
    let seeds = leads.iter().map(Vec::len).min().unwrap_or(0);
    let gaps = Vec::from_iter((0..seeds).map(|seed| [0, 1, 2, 3].map(|n| leads[n][seed][TESTED])));
    let embedding = Hypothesis {
        id: "S2g",
        claim: "Rich networks resist noise on the embedding, the more so in more dimensions",
        check: "at a standard deviation of 0.1, their lead rises over 4, 16, 64 and 256 inputs",
        quantities: ["lead in 4", "in 16", "in 64", "in 256"],
        passes: |gaps| gaps.is_sorted_by(|a, b| a < b) && gaps[3] > 0.0,
    };

    let panel = Panel::spanning(row..row + 1, 4..6).lettered("h").titled("noise on the angles");
    let noise = |coordinates| Noise { coordinates, ..Noise::default() };
    let on_angles = compare(lab, figure, panel, 4, noise, None)?;
    let angles = Hypothesis {
        id: "S2h",
        claim: "Noise on the angles hurts rich and lazy networks alike",
        check: "their accuracies differ by < 0.01 at standard deviations from 0.1 to 0.5",
        quantities: ["largest gap"],
        passes: |[gap]| gap < 0.01,
    };
    figure.legend = across(&DESIGNS, |&design| {
        let scale = design.recipe().weight_std.unwrap_or(f64::NAN);
        entry(Stroke::new(color_of(design)), format!("{} (initial weights {scale})", design.name()))
    });
    Ok([embedding.test(&gaps), angles.test(&across(&on_angles, |leads| [largest(&leads[1..])]))])
}
