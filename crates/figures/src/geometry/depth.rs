//! Many layers over a curve, as one map of layer against position.

use super::panel::{self, add_note};
use super::quantity::Component;
use super::section::{Layout, Section};
use super::values::Values;
use crate::{Axis, ColorScale, Figure, Panel, Scale, Ticks};

/// The height of a layer's stripe, within that of the whole map, and the map's width.
const STRIPE: f64 = 9.0;
const HEIGHT: [f64; 2] = [76.0, 320.0];
const WIDTH: f64 = 200.0;
/// Magnitudes that differ by more than this factor between layers get a logarithmic scale.
const WIDE: f64 = 30.0;

/// The panel of one quantity, with the first layer at the bottom.
pub(super) fn draw(
    section: &Section,
    component: &Component,
    layers: &[Values],
    figure: &mut Figure,
) -> Panel {
    let count = layers.len();
    figure.column_widths = vec![WIDTH];
    figure.row_heights = vec![(STRIPE * count as f64).clamp(HEIGHT[0], HEIGHT[1])];
    let range = [-0.5, count as f64 - 0.5];
    let layout = match &section.layout {
        Layout::Grid { counts, ranges, heights } => Layout::Grid {
            counts: [counts[0], count],
            ranges: [ranges[0], range],
            heights: heights.iter().map(|is_inside| is_inside * count).collect(),
        },
        Layout::Scattered(points) => {
            let column = |&[x, _]: &[f64; 2]| (0..count).map(move |layer| [x, layer as f64]);
            Layout::Scattered(points.iter().flat_map(column).collect())
        }
    };
    let all = Values::stacked(layers);
    let colors = figure.add_color_scale(color_scale(component, layers));
    let mut marks = panel::over_plane(&layout, &all.numbers, colors);
    marks.extend(panel::hatching(&layout, &all.doubtful));

    let names = layers.iter().enumerate().map(|(n, values)| (n as f64, values.layer.name().into()));
    let y = Axis { range: Some(range), ticks: Ticks::Named(names.collect()), ..Axis::default() };
    let mut panel = Panel { x: section.axes[0].clone(), y, marks, ..Panel::at(0, 0) };
    panel::annotate(&mut panel, component, &all, None);
    let mut unresolved = layers.iter().filter_map(|values| values.advice.as_ref());
    if let Some(advice) = unresolved.next_back() {
        add_note(
            &mut panel,
            format!("{} of the layers not resolved: {advice}", 1 + unresolved.count()),
        );
    }
    panel
}

fn color_scale(component: &Component, layers: &[Values]) -> ColorScale {
    let colors = panel::color_scale(component, layers);
    let peaks = layers.iter().map(|values| values.sure().fold(0.0, f64::max));
    let [least, most] = (peaks.filter(|peak| peak.is_normal()))
        .fold([f64::MAX, 0.0], |[least, most], peak| [least.min(peak), peak.max(most)]);
    match !component.is_signed() && most > WIDE * least {
        // Zero must keep a colour, which it would not on a plain logarithmic scale.
        true => {
            ColorScale { scale: Scale::Symlog { threshold: least }, range: [0.0, most], ..colors }
        }
        false => colors,
    }
}
