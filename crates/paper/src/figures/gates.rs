//! Figure 1: four hidden units discretise each input, and the output applies the gate.

use std::f64::consts::TAU;

use ndarray::Array2;
use pullback::analyses::boundary_stretch;
use pullback::figures::*;
use pullback::{Perceptron, Result};

use super::Findings;
use crate::claim::{Claim, Hypothesis};
use crate::cohort::{Cohort, Design};
use crate::curvature::{CENTRE_RADIUS, Summary};
use crate::lab::{Lab, Subject, grid_points, on_grid};
use crate::plot::*;
use crate::statistics::{across, largest};

pub(super) const XOR: Cohort = Cohort::new(Design::Small, "xor");
/// The cells around the torus in space, which is drawn larger than any map.
const TORUS_GRID: usize = 384;
const ALPHAS: [f64; 4] = [0.0, 0.7, 2.0, 4.0];
const PLANE_XOR: Cohort = Cohort { manifold: "plane", ..XOR };
const GATES: [Cohort; 5] = [
    XOR,
    Cohort { gate: "and", ..XOR },
    Cohort { gate: "or", ..XOR },
    Cohort { gate: "and", ..PLANE_XOR },
    Cohort { gate: "or", ..PLANE_XOR },
];

pub(super) fn cohorts() -> Vec<Cohort> {
    [&GATES[..], &[PLANE_XOR], &ALPHAS.map(|alpha| Cohort { alpha, ..XOR })].concat()
}

pub(super) fn run(lab: &Lab) -> Findings {
    let mut figure = sheet(68.0);
    let example = lab.example(XOR)?;
    draw_task(&mut figure, example)?;
    draw_hidden_layer(&mut figure, example)?;
    let colors = figure.add_color_scale(ColorScale {
        map: ColorMap::Magma,
        ..ColorScale::sequential("tr g / its largest value", [0.0, 1.0])
    });
    for (column, cohort) in GATES.into_iter().enumerate() {
        let example = lab.example(cohort)?;
        for (row, (layer, name)) in
            [("hidden0", "hidden"), ("output", "output")].into_iter().enumerate()
        {
            let [first, _, second] = example.metric_maps(layer)?;
            let trace = first + second;
            let gate = format!("{} {}", cohort.manifold, cohort.gate.to_uppercase());
            let title = if row == 0 { &gate } else { "" };
            let panel =
                Panel::at(3 + row, column).lettered(first_only("g", row + column)).titled(title);
            let panel = map(panel, example.manifold(), &trace / largest(&trace), colors);
            let [left, bottom] = [0, 1].map(|n| example.manifold().coordinates[n].low);
            let side = example.manifold().coordinates[0].length();
            let corner = Label::new([left + 0.96 * side, bottom + 0.09 * side], name);
            figure.panels.push(panel.with(Label {
                align: Align::End,
                color: Color::WHITE,
                ..corner
            }));
        }
    }
    tidy_axes(&mut figure);
    Ok((figure, [weights_and_curvature(lab)?, stretch(lab)?].concat()))
}

fn draw_task(figure: &mut Figure, example: Subject) -> Result<()> {
    let labels = example.task.labels(grid_points(example.manifold()).view())?;
    let colors =
        figure.add_color_scale(ColorScale { label: "target".into(), bar: false, ..output_scale() });
    let panel = Panel::at(0, 0).lettered("a").titled("XOR target");
    let mut target =
        map(panel, example.manifold(), on_grid(labels.mapv(f64::from).to_vec()), colors);
    for (x, y) in [(0.25, 0.25), (0.25, 0.75), (0.75, 0.25), (0.75, 0.75)] {
        let (text, color) = if x == y { ("0", Color::WHITE) } else { ("1", Color::INK) };
        target = target.with(Label { color, ..Label::new([x * TAU, y * TAU], text) });
    }
    let weights = example.run.network.layers[0].slice(ndarray::s![..4, ..]).t().to_owned();
    let colors =
        figure.add_color_scale(ColorScale::diverging("weight", largest(&weights), Scale::Linear));
    let units = ["z₁", "z₂", "z₃", "z₄"];
    figure.panels.extend([
        target,
        diagrams::network(Panel::at(0, 1).lettered("b").titled("network")),
        diagrams::circle(Panel::at(0, 2).lettered("c").titled("one input")),
        diagrams::folded(Panel::at(0, 3).titled("both, folded")),
        matrix(Panel::at(0, 4).lettered("d").titled("input weights"), &weights, units, colors),
    ]);
    Ok(())
}

fn draw_hidden_layer(figure: &mut Figure, example: Subject) -> Result<()> {
    let (values, _) = example.curvature_on(TORUS_GRID)?;
    let colors = figure.add_color_scale(curvature_scale(largest(&values), 8));
    let angle = |cell: usize| (cell as f64 + 0.5) * TAU / values.nrows() as f64;
    let positions = Array2::from_shape_fn(values.dim(), |(i, j)| {
        let radius = 2.0 + 0.9 * angle(j).cos();
        [radius * angle(i).cos(), radius * angle(i).sin(), 0.9 * angle(j).sin()]
    });
    let panel = Panel::spanning(1..3, 0..3).lettered("e");
    let panel = panel.titled("hidden layer; θ₁ runs around the hole");
    let surface = Surface { positions, values, periodic: [true; 2], colors, view: View::default() };
    figure.panels.push(Panel { framed: false, ..panel }.with(surface));

    let components = example.metric_maps("hidden0")?;
    let limit = largest(components.iter().flatten());
    let scale = ColorScale::diverging("hidden metric", limit, Scale::Linear);
    for (n, (values, (row, column))) in
        components.into_iter().zip([(1, 3), (2, 3), (2, 4)]).enumerate()
    {
        // Only the last of the three has room for a bar.
        let colors = figure.add_color_scale(ColorScale { bar: n == 2, ..scale.clone() });
        let panel = Panel::at(row, column).lettered(first_only("f", n)).titled(COMPONENTS[n]);
        figure.panels.push(map(panel, example.manifold(), values, colors));
    }
    Ok(())
}

/// ε, the norm of the weights on cos(θ − α) over that of the weights on sin(θ − α).
pub(super) fn epsilon(network: &Perceptron, alpha: f64) -> f64 {
    let (weights, (sin, cos)) = (&network.layers[0], alpha.sin_cos());
    let norm = |[a, b]: [f64; 2]| {
        let turned =
            |circle: usize| &weights.row(2 * circle) * a + &weights.row(2 * circle + 1) * b;
        (turned(0).pow2().sum() + turned(1).pow2().sum()).sqrt()
    };
    norm([cos, sin]) / norm([-sin, cos])
}

fn weights_and_curvature(lab: &Lab) -> Result<[Claim; 2]> {
    let mut ratios = Vec::new();
    for alpha in ALPHAS {
        let cohort = Cohort { alpha, ..XOR };
        ratios.extend(lab.each(cohort, |subject| Ok([epsilon(&subject.run.network, alpha)]))?);
    }
    let vanishing = Hypothesis {
        id: "1d",
        claim: "The weights on the cosines vanish, wherever the boundary lies",
        check: "ε < 0.05, for α = 0, 0.7, 2 and 4",
        quantities: ["ε"],
        passes: |[epsilon]| epsilon < 0.05,
    };
    let peaks = Hypothesis {
        id: "1e",
        claim: "Curvature peaks at the class centres",
        check: "the largest |K| on a 128² grid lies within π/8 of a class centre",
        quantities: ["distance"],
        passes: |[distance]| distance < CENTRE_RADIUS,
    };
    let offsets =
        lab.each(XOR, |subject| Ok([Summary::of(&subject.curvature()?.0).peak_offset]))?;
    Ok([vanishing.test(&ratios), peaks.test(&offsets)])
}

fn stretch(lab: &Lab) -> Result<[Claim; 2]> {
    let of_layers = |subject: Subject| {
        let geometry = subject.metrics()?;
        let layers = boundary_stretch(&geometry, subject.task)?;
        let layer = |name| geometry.position(name).map(|position| layers[position]);
        Ok([layer("hidden0")?, layer("logit")?, layer("output")?])
    };
    let gates =
        GATES.iter().map(|&cohort| lab.each(cohort, of_layers)).collect::<Result<Vec<_>>>()?;
    let plane_xor = lab.each(PLANE_XOR, of_layers)?;
    let mut boundaries = Hypothesis {
        id: "1f",
        claim: "The hidden layer stretches the boundaries of its inputs",
        check: "near/far > 10, for XOR on the torus and for AND and OR on the torus and the plane",
        quantities: ["near/far"],
        passes: |[ratio]| ratio > 10.0,
    }
    .test(&across(&gates.concat(), |[hidden, ..]| [hidden.input_boundaries]));
    for (cohort, trials) in GATES.iter().zip(&gates).chain([(&PLANE_XOR, &plane_xor)]) {
        let name = format!("{} {}", cohort.manifold, cohort.gate.to_uppercase());
        boundaries =
            boundaries.noting(&name, across(trials, |[hidden, ..]| hidden.input_boundaries));
    }
    let division = Hypothesis {
        id: "1g",
        claim: "The hidden layer follows the inputs, and the output follows the gate",
        check: "for AND and OR, inactive/active > 0.3 in the hidden layer and < 0.001 at the output",
        quantities: ["hidden", "logit", "output"],
        passes: |[hidden, _, output]| hidden > 0.3 && output < 1e-3,
    };
    let ratios =
        across(&gates[1..].concat(), |layers| layers.map(|layer| layer.inactive_over_active));
    Ok([boundaries, division.test(&ratios)])
}
