//! Draws every kind of mark: `cargo run -p pullback-figures --example gallery -- gallery.pdf`.

use std::f64::consts::TAU;

use ndarray::Array2;
use pullback_figures::*;

fn main() -> Result<()> {
    let mut figure = Figure { title: "Every kind of mark".into(), ..Figure::default() };
    let symlog = Scale::Symlog { threshold: 0.1 };
    let signed = figure.add_color_scale(ColorScale::diverging("curvature K", 1.2, symlog));
    let plain = figure.add_color_scale(ColorScale::sequential("radius", [0.0, 1.0]));
    figure.panels = vec![chart(signed), torus(signed), spiral(plain), curves(), bars(), diagram()];
    for (panel, letter) in figure.panels.iter_mut().zip('a'..) {
        panel.letter = letter.into();
    }
    std::env::args().skip(1).try_for_each(|path| figure.save(path))
}

/// A function of two angles, at the centres of a grid.
fn on_torus<T>(function: impl Fn(f64, f64) -> T) -> Array2<T> {
    let angle = |index: usize| (index as f64 + 0.5) * TAU / 64.0;
    Array2::from_shape_fn((64, 64), |(i, j)| function(angle(i), angle(j)))
}

/// The curvature of a torus of revolution, with a patch missing.
fn curvature() -> Array2<f64> {
    on_torus(|u, v| match (u - 5.0).hypot(v - 1.0) < 0.4 {
        true => f64::NAN,
        false => v.cos() / (0.8 * (1.8 + 0.8 * v.cos())),
    })
}

fn chart(colors: ColorScaleId) -> Panel {
    let pen = Stroke::thin(Color::INK);
    let mut panel = Panel::at(0, 0)
        .with(Heatmap { values: curvature(), x: [0.0, TAU], y: [0.0, TAU], colors })
        .with(Shape::rectangle([0.5, 2.0], [4.0, 5.5], Stroke::new(Color::INK)))
        .with(Ellipse {
            center: [2.0, 1.5],
            radii: [0.8, 0.3],
            angle: 0.5,
            fill: None,
            stroke: Some(pen),
        });
    panel.title = "/encoder/layers.11/mlp/Add_output_0".into();
    [panel.x, panel.y] = ["θ₁", "θ₂"].map(|name| Axis { ticks: Ticks::Pi, ..Axis::labelled(name) });
    panel.legend =
        vec![LegendEntry { swatch: Swatch::Patch(Color::MISSING), label: "missing".into() }];
    panel
}

fn torus(colors: ColorScaleId) -> Panel {
    let positions = on_torus(|u, v| {
        let radius = 1.8 + 0.8 * v.cos();
        [radius * u.cos(), radius * u.sin(), 0.8 * v.sin()]
    });
    let surface = Surface {
        positions,
        values: curvature(),
        periodic: [true; 2],
        colors,
        view: View::default(),
    };
    Panel { framed: false, title: "The same field in space".into(), ..Panel::at(0, 1) }
        .with(surface)
}

fn spiral(colors: ColorScaleId) -> Panel {
    let values: Vec<_> = (0..300).map(|i| (f64::from(i) / 300.0).sqrt()).collect();
    let angles = (0..).map(|i| 2.39996 * f64::from(i));
    let points = values.iter().zip(angles).map(|(r, a)| [r * a.cos(), r * a.sin()]).collect();
    Panel::at(0, 2).with(Scatter {
        points,
        radius: 1.8,
        coloring: Coloring::Mapped { values, colors },
    })
}

fn curves() -> Panel {
    let mut panel = Panel::at(1, 0);
    for (index, (label, rate)) in [("fast", 0.009), ("slow", 0.003)].into_iter().enumerate() {
        let stroke = Stroke { dashed: index == 1, ..Stroke::new(Color::series(index)) };
        let decay = |t: f64| if (400.0..480.0).contains(&t) { f64::NAN } else { (-rate * t).exp() };
        let points: Vec<_> =
            (0..=100).map(|i| 10.0 * f64::from(i)).map(|t| [t, decay(t)]).collect();
        let spans = points.iter().map(|&[t, y]| (t, [0.6 * y, 1.5 * y])).collect();
        panel = panel.with(Band { spans, fill: stroke.color.with_opacity(0.2) });
        panel = panel.with(Line::new(points, stroke));
        panel.legend.push(LegendEntry { swatch: Swatch::Line(stroke), label: label.into() });
    }
    panel.x = Axis::labelled("step");
    panel.y = Axis { scale: Scale::Log, ..Axis::labelled("decay") };
    panel
}

fn bars() -> Panel {
    let spans = vec![(0.0, [2.4, 3.8]), (1.0, [0.7, 1.1])];
    let mut panel = Panel::at(1, 1)
        .with(Bars { points: vec![[0.0, 3.1], [1.0, 0.9]], width: 0.6, fill: Color::series(5) })
        .with(ErrorBars { spans, stroke: Stroke::thin(Color::INK) });
    panel.x.ticks = Ticks::Named(vec![(0.0, "first".into()), (1.0, "second".into())]);
    panel.note = "A note sits under its panel and wraps to its width.".into();
    panel
}

fn diagram() -> Panel {
    let mut panel = Panel { framed: false, equal_aspect: true, ..Panel::at(1, 2) };
    let stroke = Stroke::thin(Color::INK);
    let unit = |center| Ellipse {
        center,
        radii: [0.3; 2],
        angle: 0.0,
        fill: Some(Color::WHITE),
        stroke: Some(stroke),
    };
    for (y, name) in [(1.0, "x₁"), (0.0, "x₂"), (-1.0, "x₃")] {
        panel = panel.with(Line::new(vec![[0.0, y], [1.5, 0.0]], stroke));
        panel = panel.with(unit([0.0, y])).with(Label::new([0.0, y], name));
    }
    let arrow = Line { arrow: true, ..Line::new(vec![[1.5, 0.0], [2.5, 0.0]], stroke) };
    panel
        .with(arrow)
        .with(unit([1.5, 0.0]))
        .with(Label { align: Align::Start, ..Label::new([2.6, 0.0], "output") })
}
