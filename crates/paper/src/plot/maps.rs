//! Fields over a manifold, and matrices.

use ndarray::Array2;
use pullback::ManifoldInfo;
use pullback::figures::*;

use crate::cohort::HELD_OUT;
use crate::lab::Subject;
use crate::statistics::largest;

pub(crate) const COMPONENTS: [&str; 3] = ["g₁₁", "g₂₁", "g₂₂"];

/// A field on a grid over the torus or the plane.
pub(crate) fn map(
    panel: Panel,
    manifold: &ManifoldInfo,
    values: Array2<f64>,
    colors: ColorScaleId,
) -> Panel {
    let [x, y] = [0, 1].map(|n| [manifold.coordinates[n].low, manifold.coordinates[n].high]);
    let axis = |n: usize, [low, high]: [f64; 2]| {
        let (names, labels) = match manifold.coordinates[n].periodic {
            true => (["θ₁", "θ₂"], ["0", "π", "2π"]),
            false => (["x₁", "x₂"], ["−1", "0", "1"]),
        };
        let ticks = [low, (low + high) / 2.0, high].into_iter().zip(labels.map(String::from));
        Axis { ticks: Ticks::Named(ticks.collect()), ..Axis::labelled(names[n]) }
    };
    Panel { x: axis(0, x), y: axis(1, y), ..panel }.with(Heatmap { values, x, y, colors })
}

/// A matrix with its first row at the top, and the torus's inputs as its columns.
pub(crate) fn matrix(
    panel: Panel,
    values: &Array2<f64>,
    rows: [&str; 4],
    colors: ColorScaleId,
) -> Panel {
    let named = |names: [&str; 4]| Axis {
        ticks: Ticks::Named((0..4).map(f64::from).zip(names.map(String::from)).collect()),
        ..Axis::default()
    };
    let (x, y) =
        (named(["x₁", "x₂", "x₃", "x₄"]), Axis { range: Some([3.5, -0.5]), ..named(rows) });
    let values = values.t().to_owned();
    Panel { x, y, ..panel }.with(Heatmap { values, x: [-0.5, 3.5], y: [-0.5, 3.5], colors })
}

pub(crate) fn held_out_square() -> Shape {
    Shape::rectangle(HELD_OUT, HELD_OUT, Stroke::new(Color::INK))
}

pub(crate) fn output_scale() -> ColorScale {
    ColorScale::sequential("output", [0.0, 1.0])
}

/// A scale for curvature, logarithmic over the `decades` below its largest magnitude.
pub(crate) fn curvature_scale(limit: f64, decades: i32) -> ColorScale {
    let threshold = 10_f64.powi(limit.log10().round() as i32 - decades);
    ColorScale::diverging("curvature K", limit, Scale::Symlog { threshold })
}

/// The components of a layer's metric as shares of their largest value, and that value.
pub(crate) fn relative_metric(
    subject: Subject,
    layer: &str,
) -> pullback::Result<([Array2<f64>; 3], f64)> {
    let components = subject.metric_maps(layer)?;
    let most = largest(components.iter().flatten());
    Ok((components.map(|component| component / most), most))
}

/// Leaves out the labels of an axis where the neighbour in the same group of panels shows them.
pub(crate) fn tidy_axes(figure: &mut Figure) {
    let all = figure.panels.clone();
    let groups = all.chunk_by(|_, next| next.letter.is_empty());
    let groups = groups.flat_map(|group| std::iter::repeat_n(group, group.len()));
    for (panel, group) in figure.panels.iter_mut().zip(groups) {
        let Place { rows, columns } = &panel.place;
        panel.x.bare = group.iter().any(|below| {
            below.place.columns == *columns
                && below.place.rows.start == rows.end
                && below.x == panel.x
        });
        panel.y.bare = group.iter().any(|left| {
            left.place.rows == *rows && left.place.columns.end == columns.start && left.y == panel.y
        });
    }
}
