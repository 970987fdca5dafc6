//! The schematics of the first figure.

use std::f64::consts::{FRAC_PI_2, PI};

use pullback::figures::*;

const PEN: Stroke = Stroke::thin(Color::INK);
const DASHES: Stroke = Stroke { dashed: true, ..PEN };

fn blank(panel: Panel, half_width: f64) -> Panel {
    let axis = || Axis { range: Some([-half_width, half_width]), ..Axis::default() };
    Panel { framed: false, x: axis(), y: axis(), ..panel }
}

/// The colour of a bit, as in maps of the output.
fn bit_color(on: bool) -> Color {
    ColorMap::Viridis.at(on.into())
}

fn arrow(from: [f64; 2], to: [f64; 2]) -> Line {
    Line { arrow: true, ..Line::new(vec![from, to], PEN) }
}

/// Four inputs, four hidden units and the output.
pub(crate) fn network(panel: Panel) -> Panel {
    let mut panel = blank(panel, 2.0);
    let column = |x: f64| [1.5, 0.5, -0.5, -1.5].map(|y| [x, y]);
    let layers = [&column(-0.5)[..], &column(0.8), &[[1.75, 0.0]]];
    for [before, after] in layers.array_windows() {
        for (&from, &to) in before.iter().flat_map(|from| after.iter().map(move |to| (from, to))) {
            panel = panel.with(Line::new(vec![from, to], Stroke::thin(Color::MISSING)));
        }
    }
    for center in layers.concat() {
        let (fill, stroke) = (Some(Color::WHITE), Some(PEN));
        panel = panel.with(Ellipse { center, radii: [0.22; 2], angle: 0.0, fill, stroke });
    }
    for (&[x, y], name) in layers[0].iter().zip(["cos θ₁", "sin θ₁", "cos θ₂", "sin θ₂"])
    {
        panel = panel.with(Label { align: Align::End, ..Label::new([x - 0.35, y], name) });
    }
    for (x, name) in [(-0.5, "x"), (0.8, "z"), (1.75, "y")] {
        panel = panel.with(Label::new([x, if name == "y" { -0.65 } else { -2.1 }], name));
    }
    panel
}

/// One input circle with its two boundaries.
pub(crate) fn circle(panel: Panel) -> Panel {
    const ALPHA: f64 = 0.45;
    let at =
        |radius: f64, angle: f64| [radius * (ALPHA + angle).cos(), radius * (ALPHA + angle).sin()];
    let mut panel = blank(panel, 1.5);
    for (start, on) in [(0.0, true), (PI, false)] {
        let arc = (0..=40).map(|n| at(1.0, start + PI * f64::from(n) / 40.0)).collect();
        panel = panel.with(Line::new(arc, Stroke { width: 2.6, ..Stroke::new(bit_color(on)) }));
    }
    panel
        .with(Line::new(vec![at(1.3, 0.0), at(1.3, PI)], DASHES))
        .with(arrow([0.0; 2], at(0.85, FRAC_PI_2)))
        .with(Label::new([0.12, 0.55], "vᵢ"))
        .with(Label::new(at(1.5, 0.0), "α"))
        .with(Label::new([-1.3, -0.9], "π + α"))
}

/// The two circles, each folded onto a line, and the gate on the square that they span.
pub(crate) fn folded(panel: Panel) -> Panel {
    let mut panel = blank(panel, 1.5);
    for (x, y) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
        let on = x != y;
        let square = Shape::rectangle([0.0, x], [0.0, y], PEN);
        let color = if on { Color::INK } else { Color::WHITE };
        panel = panel.with(Shape { fill: Some(bit_color(on)), stroke: None, ..square });
        panel =
            panel.with(Label { color, ..Label::new([x / 2.0, y / 2.0], u8::from(on).to_string()) });
    }
    panel
        .with(arrow([-1.0, -1.18], [1.15, -1.18]))
        .with(arrow([-1.18, -1.0], [-1.18, 1.15]))
        .with(Label::new([0.0, -1.5], "v₁ = sin(θ₁ − α)"))
        .with(Label::new([-1.45, 0.0], "v₂"))
}
