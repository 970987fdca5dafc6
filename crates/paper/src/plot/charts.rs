//! Curves and bars, with the mean and the standard deviation over seeds.

use pullback::figures::*;

use crate::cohort::Design;
use crate::statistics::{across, deviation, mean};

pub(crate) fn color_of(design: Design) -> Color {
    Color::series(match design {
        Design::Rich => 0,
        Design::Lazy => 1,
        Design::Intermediate => 2,
        Design::Small => 3,
        Design::Deep => 4,
    })
}

pub(crate) fn entry(stroke: Stroke, label: impl Into<String>) -> LegendEntry {
    LegendEntry { swatch: Swatch::Line(stroke), label: label.into() }
}

pub(crate) fn legend_of(designs: &[Design]) -> Vec<LegendEntry> {
    across(designs, |&design| entry(Stroke::new(color_of(design)), design.name()))
}

/// A panel with two linear axes.
pub(crate) fn chart(panel: Panel, x: &str, y: &str) -> Panel {
    Panel { x: Axis::labelled(x), y: Axis::labelled(y), ..panel }
}

fn spread(values: &[f64]) -> [f64; 2] {
    [-1.0, 1.0].map(|side| mean(values) + side * deviation(values))
}

/// A curve that each seed has its own values of.
pub(crate) struct Series<'a> {
    pub x: &'a [f64],
    pub seeds: &'a [Vec<f64>],
    pub color: Color,
}

impl Series<'_> {
    fn summarise<T>(&self, summary: impl Fn(f64, &[f64]) -> T) -> Vec<T> {
        (0..).zip(self.x).map(|(n, &x)| summary(x, &across(self.seeds, |seed| seed[n]))).collect()
    }

    fn line(&self) -> Line {
        Line::new(self.summarise(|x, values| [x, mean(values)]), Stroke::new(self.color))
    }

    pub fn with_band(&self, panel: Panel) -> Panel {
        let spans = self.summarise(|x, values| (x, spread(values)));
        panel.with(Band { spans, fill: self.color.with_opacity(0.22) }).with(self.line())
    }

    pub fn with_error_bars(&self, panel: Panel) -> Panel {
        self.beneath(0, panel)
    }

    /// With error bars, and wide enough to show around this many later curves that coincide with it.
    pub fn beneath(&self, later: usize, panel: Panel) -> Panel {
        let spans = self.summarise(|x, values| (x, spread(values)));
        let (mut line, coloring) = (self.line(), Coloring::Plain(self.color));
        line.stroke.width += 1.6 * later as f64;
        let radius = 1.3 + 0.9 * later as f64;
        let dots = Scatter { points: line.points.clone(), radius, coloring };
        panel.with(ErrorBars { spans, stroke: Stroke::thin(self.color) }).with(line).with(dots)
    }
}

/// One dot for each value, side by side around `x`.
pub(crate) fn swarm(x: f64, values: &[f64], color: Color) -> Scatter {
    let offset = |n: usize| 0.44 * ((n as f64 + 0.5) / values.len() as f64 - 0.5);
    let points = values.iter().enumerate().map(|(n, &y)| [x + offset(n), y]).collect();
    Scatter { points, radius: 1.2, coloring: Coloring::Plain(color) }
}

/// A column of dots for each design, one for each seed.
pub(crate) fn dots(mut panel: Panel, label: &str, groups: &[(Design, Vec<f64>)]) -> Panel {
    let positions = || (0..).map(f64::from).zip(groups);
    for (x, (design, values)) in positions() {
        panel = panel.with(swarm(x, values, color_of(*design)));
    }
    let ticks = Ticks::Named(positions().map(|(x, group)| (x, group.0.name().into())).collect());
    let x = Axis { ticks, range: Some([-0.6, groups.len() as f64 - 0.4]), ..Axis::default() };
    Panel { x, y: Axis::labelled(label), ..panel }
}

/// [`dots`], over a bar for each mean.
pub(crate) fn bars(mut panel: Panel, label: &str, groups: &[(Design, Vec<f64>)]) -> Panel {
    for (x, (design, values)) in (0..).map(f64::from).zip(groups) {
        let fill = color_of(*design).with_opacity(0.35);
        panel = panel.with(Bars { points: vec![[x, mean(values)]], width: 0.7, fill });
        panel = panel
            .with(ErrorBars { spans: vec![(x, spread(values))], stroke: Stroke::thin(Color::INK) });
    }
    dots(panel, label, groups)
}
