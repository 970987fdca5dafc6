//! The figure of an experiment's loss curves.

use crate::figures::{Axis, Color, Figure, LegendEntry, Line, Panel, Scale, Stroke, Swatch};
use crate::{Experiment, Run};

/// Steps are averaged in groups, so that a curve has about this many points.
const POINTS: usize = 200;
/// The most settings that the palette tells apart, and the most seeds that are drawn for each.
const MAX_SETTINGS: usize = 8;
const MAX_SEEDS: usize = 20;

/// The loss curves of an experiment's runs, coloured by their settings.
pub fn loss_figure(experiment: &Experiment, runs: &[Run]) -> Figure {
    let mut panel = Panel { title: experiment.task.name().into(), ..Panel::at(0, 0) };
    panel.x = Axis::labelled("step");
    panel.y = Axis { scale: Scale::Log, ..Axis::labelled("loss") };
    let groups = experiment.variations.iter().zip(runs.chunks(experiment.seeds.len().max(1)));
    for (n, (variation, runs)) in groups.take(MAX_SETTINGS).enumerate() {
        for run in runs.iter().take(MAX_SEEDS) {
            let width = run.loss.len().div_ceil(POINTS).max(1);
            let points = run.loss.chunks(width).enumerate().map(|(group, losses)| {
                let count = losses.len() as f64;
                [(group * width) as f64 + count / 2.0, losses.iter().sum::<f64>() / count]
            });
            panel = panel.with(Line::new(points.collect(), Stroke::thin(Color::series(n))));
        }
        if !variation.varied.is_empty() {
            let swatch = Swatch::Line(Stroke::new(Color::series(n)));
            panel.legend.push(LegendEntry { swatch, label: variation.to_string() });
        }
    }
    if experiment.variations.len() > MAX_SETTINGS || experiment.seeds.len() > MAX_SEEDS {
        panel.note =
            format!("Up to {MAX_SETTINGS} settings and {MAX_SEEDS} seeds of each are drawn.");
    }
    Figure {
        panels: vec![panel],
        column_widths: vec![260.0],
        row_heights: vec![150.0],
        ..Figure::default()
    }
}
