//! The comparisons of rich and lazy networks that are made for both XOR and AND.

use pullback::Result;
use pullback::analyses::layer_participation_ratio;
use pullback::figures::*;

use crate::claim::{Claim, Hypothesis};
use crate::cohort::{Cohort, Design};
use crate::curvature::Summary;
use crate::lab::{Lab, one_thread};
use crate::plot::*;
use crate::statistics::{across, largest};

/// The points that a participation ratio is taken over.
const POINTS: usize = 1024;

/// Rich and lazy networks for one gate.
pub(super) struct Regimes(pub &'static str);

/// One quantity of each trial for each regime, as columns of a chart.
pub(super) fn columns<T>(
    trials: &[[T; 2]],
    quantity: impl Fn(&T) -> f64,
) -> [(Design, Vec<f64>); 2] {
    [0, 1].map(|n| (Design::REGIMES[n], across(trials, |trial| quantity(&trial[n]))))
}

impl Regimes {
    pub fn whole(&self) -> [Cohort; 2] {
        Design::REGIMES.map(|design| Cohort::new(design, self.0))
    }

    pub fn held_out(&self) -> [Cohort; 2] {
        self.whole().map(|cohort| Cohort { held_out: true, ..cohort })
    }

    fn title(&self, cohort: Cohort) -> String {
        format!("{}, {}", self.0.to_uppercase(), cohort.design.name())
    }

    /// Draws the outputs after training with a square held out.
    pub fn draw_outputs(
        &self,
        lab: &Lab,
        figure: &mut Figure,
        letter: &str,
        [row, column]: [usize; 2],
    ) -> Result<()> {
        let colors = figure.add_color_scale(output_scale());
        for (n, cohort) in self.held_out().into_iter().enumerate() {
            let example = lab.example(cohort)?;
            let panel = Panel::at(row, column + n)
                .lettered(first_only(letter, n))
                .titled(self.title(cohort));
            figure.panels.push(
                map(panel, example.manifold(), example.output()?, colors).with(held_out_square()),
            );
        }
        Ok(())
    }

    pub fn held_out_accuracies(&self, lab: &Lab) -> Result<Vec<[f64; 2]>> {
        lab.paired(self.held_out(), |subject| Ok(subject.run.held_out_accuracy.unwrap_or(f64::NAN)))
    }

    /// Draws the participation ratio over training, and tests that the rich one ends lower.
    pub fn dimension(
        &self,
        lab: &Lab,
        figure: &mut Figure,
        panel: Panel,
        id: &'static str,
        claim: &'static str,
    ) -> Result<Claim> {
        let trials = lab.paired(self.whole(), |subject| {
            let ratios = subject.run.checkpoints.iter().map(|kept| {
                layer_participation_ratio(
                    &kept.network.model()?,
                    subject.manifold(),
                    "hidden0",
                    POINTS,
                    &mut one_thread(),
                )
            });
            Ok(ratios.collect::<std::result::Result<Vec<_>, _>>()?)
        })?;
        let steps = across(&lab.example(self.whole()[0])?.run.checkpoints, |kept| kept.step as f64);
        let mut panel = chart(panel, "step", "participation ratio");
        panel.y.range = Some([0.0, 36.0]);
        for (n, design) in Design::REGIMES.into_iter().enumerate() {
            let seeds = across(&trials, |trial| across(&trial[n], |ratio| ratio.singular_values));
            panel =
                Series { x: &steps, seeds: &seeds, color: color_of(design) }.with_error_bars(panel);
        }
        figure.panels.push(panel);
        let ends = across(&trials, |trial| {
            let [rich, lazy] = [0, 1].map(|n| trial[n][steps.len() - 1]);
            [rich.singular_values, lazy.singular_values, rich.variances, lazy.variances]
        });
        let lower = Hypothesis {
            id,
            claim,
            check: "the participation ratio is < 8 when rich and > 20 when lazy; of squares, < 4 and > 6",
            quantities: ["rich", "lazy", "rich, squares", "lazy, squares"],
            passes: |[rich, lazy, rich_squares, lazy_squares]| {
                rich < 8.0 && lazy > 20.0 && rich_squares < 4.0 && lazy_squares > 6.0
            },
        };
        let at_start = |n: usize| across(&trials, |trial| trial[n][0].singular_values);
        Ok(lower
            .test(&ends)
            .noting("rich, untrained", at_start(0))
            .noting("lazy, untrained", at_start(1)))
    }

    /// Draws the curvature, in two maps right of a panel of bars, and tests that the rich one is
    /// larger. Also gives the rich networks' mean curvature at the class centres.
    pub fn curvature(
        &self,
        lab: &Lab,
        figure: &mut Figure,
        panel: Panel,
        id: &'static str,
        claim: &'static str,
    ) -> Result<(Claim, Vec<[f64; 4]>)> {
        let (row, column) = (panel.place.rows.start, panel.place.columns.end);
        let trials = lab.paired(self.whole(), |subject| {
            subject.curvature().map(|(map, area)| (Summary::of(&map), area))
        })?;
        figure.panels.push(bars(panel, "largest |K|", &columns(&trials, |trial| trial.0.peak)));
        let examples = [lab.example(self.whole()[0])?, lab.example(self.whole()[1])?];
        let maps = [examples[0].curvature()?.0, examples[1].curvature()?.0];
        let colors = figure.add_color_scale(curvature_scale(largest(maps.iter().flatten()), 5));
        for (n, values) in maps.into_iter().enumerate() {
            let panel = Panel::at(row, column + n).titled(self.title(self.whole()[n]));
            figure.panels.push(map(panel, examples[n].manifold(), values, colors));
        }
        let larger = Hypothesis {
            id,
            claim,
            check: "the largest |K| on a 128² grid is more than 3 times as large when rich",
            quantities: ["rich", "lazy"],
            passes: |[rich, lazy]| rich > 3.0 * lazy,
        };
        // K has the units of 1/area, so a layer that is merely smaller has more of it.
        let scaled = across(&trials, |[rich, lazy]| rich.0.peak * rich.1 / (lazy.0.peak * lazy.1));
        let larger = larger.test(&across(&trials, |trial| trial.map(|(summary, _)| summary.peak)));
        Ok((
            larger.noting("ratio at equal area", scaled),
            across(&trials, |[rich, _]| rich.0.centres),
        ))
    }
}
