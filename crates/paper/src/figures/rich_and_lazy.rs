//! Figure 2: rich networks generalise, and have another geometry than lazy ones.

use pullback::Result;
use pullback::analyses::gram;
use pullback::figures::*;

use super::Findings;
use super::regimes::Regimes;
use crate::claim::{Claim, Hypothesis};
use crate::cohort::{Cohort, Design};
use crate::lab::Lab;
use crate::plot::*;
use crate::statistics::{across, largest, mean};

pub(super) const XOR: Regimes = Regimes("xor");

pub(super) fn cohorts() -> Vec<Cohort> {
    [XOR.whole(), XOR.held_out()].concat()
}

pub(super) fn run(lab: &Lab) -> Findings {
    let mut figure = sheet(92.0);
    XOR.draw_outputs(lab, &mut figure, "a", [0, 0])?;
    let generalises = Hypothesis {
        id: "2a",
        claim: "Rich networks generalise to a held-out square, and lazy ones do not",
        check: "held-out accuracy is > 0.95 when rich and < 0.9 when lazy",
        quantities: ["rich", "lazy"],
        passes: |[rich, lazy]| rich > 0.95 && lazy < 0.9,
    }
    .test(&XOR.held_out_accuracies(lab)?);
    let rank = gram_matrices(lab, &mut figure)?;
    let panel = Panel { legend: legend_of(&Design::REGIMES), ..Panel::at(1, 0).lettered("c") };
    let dimension =
        XOR.dimension(lab, &mut figure, panel, "2c", "Rich networks have the lower dimension")?;
    let claim = "Rich networks have the larger curvature";
    let (size, centres) =
        XOR.curvature(lab, &mut figure, Panel::at(1, 1).lettered("d"), "2d-size", claim)?;
    let sign = Hypothesis {
        id: "2d-sign",
        claim: "The rich networks' curvature is positive at the class centres",
        check: "the mean K within π/8 of the class centres is > 0",
        quantities: ["K at the centres"],
        passes: |[curvature]| curvature > 0.0,
    }
    .test(&across(&centres, |centres| [mean(centres)]));
    tidy_axes(&mut figure);
    Ok((figure, vec![generalises, rank, dimension, size, sign]))
}

fn gram_matrices(lab: &Lab, figure: &mut Figure) -> Result<Claim> {
    let colors =
        figure.add_color_scale(ColorScale::diverging("WᵀW / largest entry", 1.0, Scale::Linear));
    for (n, cohort) in XOR.whole().into_iter().enumerate() {
        let values = gram(&lab.example(cohort)?.model()?)?.matrix;
        let title = format!("Gram matrix, {}", cohort.design.name());
        let panel = Panel::at(0, 2 + n).lettered(first_only("b", n)).titled(title);
        figure.panels.push(matrix(
            panel,
            &(&values / largest(&values)),
            ["x₁", "x₂", "x₃", "x₄"],
            colors,
        ));
    }
    let shares = lab.paired(XOR.whole(), |subject| {
        let eigenvalues = gram(&subject.model()?)?.eigenvalues;
        Ok((eigenvalues[0] + eigenvalues[1]) / eigenvalues.sum())
    })?;
    let rank = Hypothesis {
        id: "2b",
        claim: "The rich networks' Gram matrix has low rank",
        check: "the top two eigenvalues' share is > 0.95 when rich and < 0.7 when lazy",
        quantities: ["rich", "lazy"],
        passes: |[rich, lazy]| rich > 0.95 && lazy < 0.7,
    };
    Ok(rank.test(&shares))
}
