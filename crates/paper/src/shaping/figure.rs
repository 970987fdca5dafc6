//! The searches, the tests on other seeds, and what the networks have learned.

use pullback::Result;
use pullback::figures::*;

use super::remedy::Remedy;
use super::trial::{INPUTS, NOISE, SEARCH_SEEDS, TEST_SEEDS, Tested, Trial};
use crate::cohort::Design;
use crate::lab::Subject;
use crate::plot::*;
use crate::statistics::{across, mean};

const ACCURACIES: [f64; 2] = [0.47, 1.02];
const MAPPED: [Remedy; 4] = [Remedy::Stretch, Remedy::Isometry, Remedy::Match, Remedy::WeightDecay];

fn color(remedy: Remedy) -> Color {
    const COLORS: [u32; 7] = [0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x1a1a1a, 0xa8a8a8, 0x666666];
    Color::hex(COLORS[remedy as usize])
}

fn stroke(remedy: Remedy) -> Stroke {
    Stroke { dashed: !remedy.is_penalty(), ..Stroke::new(color(remedy)) }
}

pub(super) fn draw(unseen: &Trial, noisy: &Trial) -> Result<Figure> {
    let mut figure = Figure { row_heights: vec![115.0, 115.0, 70.0], ..sheet(70.0) };
    let noise = format!("Noise of {NOISE} on {INPUTS} inputs");
    let rows = [
        (unseen, ["a", "b"], "A held-out square", "held-out accuracy"),
        (noisy, ["c", "d"], &noise, "accuracy under noise"),
    ];
    for (row, (trial, letters, title, score)) in rows.into_iter().enumerate() {
        let half = |n: usize, title: String| {
            let y = Axis { range: Some(ACCURACIES), bare: n > 0, ..Axis::labelled(score) };
            let panel = Panel { y, ..Panel::spanning(row..row + 1, 3 * n..3 * n + 3) };
            panel.lettered(letters[n]).titled(title)
        };
        let [searched, tested] = [SEARCH_SEEDS, TEST_SEEDS].map(Iterator::count);
        figure
            .panels
            .push(searches(half(0, format!("{title}: search on {searched} seeds")), trial));
        figure
            .panels
            .push(tests(half(1, format!("The best strength, on {tested} other seeds")), trial));
    }
    outputs(&mut figure, unseen, 2)?;
    figure.legend = legend_of(&[Design::Lazy, Design::Rich]);
    figure.legend.extend(across(&Remedy::ALL, |&remedy| entry(stroke(remedy), remedy.name())));
    Ok(figure)
}

/// Sets the horizontal axis, and draws the mean scores of lazy and rich networks across it.
fn with_guides(panel: Panel, trial: &Trial, x: Axis, ends: [f64; 2]) -> Panel {
    let guide = |design: Design, tested: &Tested| {
        Line::new(ends.map(|x| [x, mean(&tested.scores)]).into(), Stroke::thin(color_of(design)))
    };
    let panel = Panel { x: Axis { range: Some(ends), ..x }, ..panel };
    panel.with(guide(Design::Lazy, &trial.lazy)).with(guide(Design::Rich, &trial.rich))
}

fn searches(panel: Panel, trial: &Trial) -> Panel {
    let x = Axis { scale: Scale::Log, ..Axis::labelled("strength") };
    let mut panel = with_guides(panel, trial, x, [4e-5, 3e3]);
    for (search, _) in &trial.remedies {
        let coloring = Coloring::Plain(color(search.remedy));
        let best = Scatter { points: vec![search.best().into()], radius: 2.2, coloring };
        panel = panel.with(Line::new(search.curve.clone(), stroke(search.remedy))).with(best);
    }
    panel
}

/// A column of dots for each recipe, with a line at their mean.
fn tests(panel: Panel, trial: &Trial) -> Panel {
    let regime = |design: Design, tested| (design.name(), color_of(design), tested);
    let mut columns = vec![regime(Design::Lazy, &trial.lazy)];
    for (search, tested) in &trial.remedies {
        columns.push((search.remedy.name(), color(search.remedy), tested));
    }
    columns.push(regime(Design::Rich, &trial.rich));
    let positions = || (0..).map(f64::from).zip(&columns);
    let ticks = Ticks::Named(positions().map(|(x, column)| (x, column.0.into())).collect());
    let ends = [-0.6, columns.len() as f64 - 0.4];
    let mut panel = with_guides(panel, trial, Axis { ticks, ..Axis::default() }, ends);
    for (x, &(_, color, Tested { scores, .. })) in positions() {
        let level = [-0.35, 0.35].map(|side| [x + side, mean(scores)]).into();
        panel = panel.with(Line::new(level, Stroke::new(color))).with(swarm(x, scores, color));
    }
    panel
}

/// The first seed's output, for some of the recipes.
fn outputs(figure: &mut Figure, trial: &Trial, row: usize) -> Result<()> {
    let colors = figure.add_color_scale(output_scale());
    let mut shown = vec![(Design::Lazy.name(), &trial.lazy)];
    shown.extend(MAPPED.map(|remedy| (remedy.name(), trial.best(|other| other == remedy))));
    shown.push((Design::Rich.name(), &trial.rich));
    for (n, (name, tested)) in shown.into_iter().enumerate() {
        let subject = Subject { task: &trial.task, run: &tested.runs[0], has_converged: true };
        let panel = Panel::at(row, n).lettered(first_only("e", n)).titled(name);
        let mut panel = map(panel, subject.manifold(), subject.output()?, colors);
        panel.y.bare = n > 0;
        figure.panels.push(panel.with(held_out_square()));
    }
    Ok(())
}
