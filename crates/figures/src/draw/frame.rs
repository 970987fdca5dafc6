//! The map from a panel's data to the page.

use super::canvas::{Point, Rect};
use crate::{Axis, Mark, Panel, Scale};

/// The share of an automatic range that is left free beyond the data at each end.
const PADDING: f64 = 0.05;

pub(super) struct Frame {
    pub rect: Rect,
    pub scales: [Scale; 2],
    pub ranges: [[f64; 2]; 2],
}

impl Frame {
    pub fn new(panel: &Panel, rect: Rect) -> Self {
        let scales = [panel.x.scale, panel.y.scale];
        let mut ranges = [range(&panel.x, &panel.marks, 0), range(&panel.y, &panel.marks, 1)];
        if panel.equal_aspect && scales == [Scale::Linear; 2] {
            let lengths = [rect.width(), rect.height()];
            let units = [0, 1].map(|d| (ranges[d][1] - ranges[d][0]).abs() / lengths[d]);
            for d in 0..2 {
                let [start, end] = ranges[d];
                let extra = (end - start) * (units[0].max(units[1]) / units[d] - 1.0) / 2.0;
                ranges[d] = [start - extra, end + extra];
            }
        }
        Self { rect, scales, ranges }
    }

    /// Where a point of the data falls on the page, unless it is missing.
    pub fn point(&self, at: [f64; 2]) -> Option<Point> {
        // Renderers work in single precision, so points very far outside are brought nearer.
        let [x, y] =
            [0, 1].map(|d| self.scales[d].fraction(self.ranges[d])(at[d]).clamp(-1e3, 1e3));
        let rect = self.rect;
        (!x.is_nan() && !y.is_nan())
            .then(|| [rect.left + x * rect.width(), rect.bottom - y * rect.height()])
    }

    /// The value at the bottom of a bar or an error bar: on a logarithmic axis, what is not
    /// positive lies below the frame.
    pub fn floor(&self, y: f64) -> f64 {
        if self.scales[1] == Scale::Log && y <= 0.0 { f64::MIN_POSITIVE } else { y }
    }

    /// Whether a point of the page is in the frame or just outside.
    pub fn is_near(&self, at: Point) -> bool {
        let near = self.rect.grown(0.25 * self.rect.width().min(self.rect.height()));
        near.union(Rect::between(at, at)) == near
    }
}

/// The axis's own range, or one around the marks along dimension `d`.
fn range(axis: &Axis, marks: &[Mark], d: usize) -> [f64; 2] {
    if let Some(range) = axis.range {
        return range;
    }
    let include = |ends: [f64; 2], value: f64| match axis.scale.forward(value) {
        at if at.is_finite() => [ends[0].min(at), ends[1].max(at)],
        _ => ends,
    };
    // The edges of a heat map and the foot of a bar touch the frame; other marks get padding.
    let mut all = [f64::INFINITY, f64::NEG_INFINITY];
    let mut flush = all;
    for mark in marks {
        all = positions(mark).iter().map(|at| at[d]).fold(all, include);
        flush = match mark {
            Mark::Heatmap(map) => [map.x, map.y][d].into_iter().fold(flush, include),
            Mark::Bars(_) if d == 1 => include(flush, 0.0),
            _ => flush,
        };
    }
    let [low, high] = [all[0].min(flush[0]), all[1].max(flush[1])];
    let ends = if low > high {
        [0.0, 1.0]
    } else if high - low <= 1e-12 * high.abs() {
        let half = if low == 0.0 || axis.scale == Scale::Log { 1.0 } else { low.abs() / 2.0 };
        [low - half, high + half]
    } else {
        let padding =
            |end: f64, flush: f64| if end == flush { 0.0 } else { PADDING * (high - low) };
        [low - padding(low, flush[0]), high + padding(high, flush[1])]
    };
    ends.map(|at| axis.scale.inverse(at).clamp(f64::MIN / 2.0, f64::MAX / 2.0))
}

/// The points of a mark that an automatic range must hold, with padding.
fn positions(mark: &Mark) -> Vec<[f64; 2]> {
    let ends =
        |spans: &[(f64, [f64; 2])]| spans.iter().flat_map(|&(x, ys)| ys.map(|y| [x, y])).collect();
    match mark {
        Mark::Line(line) => line.points.clone(),
        Mark::Scatter(scatter) => scatter.points.clone(),
        Mark::Shape(shape) => shape.points.clone(),
        Mark::Ellipse(ellipse) => ellipse.outline().collect(),
        Mark::Band(band) => ends(&band.spans),
        Mark::ErrorBars(bars) => ends(&bars.spans),
        Mark::Bars(bars) => (bars.points.iter())
            .flat_map(|&[x, y]| [-0.7, 0.7].map(|side| [x + side * bars.width, y]))
            .collect(),
        Mark::Label(label) => vec![label.at],
        Mark::Heatmap(_) | Mark::Hatching(_) | Mark::Picture(_) | Mark::Surface(_) => Vec::new(),
    }
}
