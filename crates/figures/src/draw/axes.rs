//! A panel's frame, ticks and axis labels.

use super::canvas::{Canvas, Reading, Rect, Side};
use super::frame::Frame;
use crate::text::Font;
use crate::ticks::Ruler;
use crate::{Align, Axis, Color, Panel, Scale, Stroke, Ticks};

pub(super) const PEN: Stroke = Stroke::thin(Color::INK);
const FONT: Font = Font::SMALL;
const TICK_LENGTH: f64 = 2.5;
/// The distance from the frame to the ticks' labels.
const LABEL_OFFSET: f64 = 4.5;
/// Names on ticks lose their beginning beyond this width.
const MAX_LABEL_WIDTH: f64 = 150.0;

pub(super) fn draw(canvas: &mut Canvas, panel: &Panel, frame: &Frame) {
    canvas.polygon(frame.rect.corners(), None, Some(PEN));
    for (axis, range, side) in
        [(&panel.x, frame.ranges[0], Side::Bottom), (&panel.y, frame.ranges[1], Side::Left)]
    {
        canvas.append(draw_axis(axis, range, frame.rect, side));
    }
}

/// The ticks and the label along the bottom, the left or the right of a rectangle.
pub(super) fn draw_axis(axis: &Axis, range: [f64; 2], rect: Rect, side: Side) -> Canvas {
    let mut canvas = Canvas::new(rect);
    let style = match &axis.ticks {
        Ticks::Named(names) => Ticks::Named(
            names.iter().map(|(at, name)| (*at, FONT.shorten(name, MAX_LABEL_WIDTH))).collect(),
        ),
        style => style.clone(),
    };
    let length = if side == Side::Bottom { rect.width() } else { rect.height() };
    let stacked = Ruler { scale: axis.scale, range, length, extent: &|_| FONT.cap_height() };
    let in_line = Ruler { extent: &|label| FONT.width(label), ..stacked };
    let crowded = matches!(&style, Ticks::Named(names)
        if !in_line.fit(&in_line.place(names.iter().cloned()), 0.0));
    let (ruler, align, reading, offset) = match side {
        Side::Bottom if crowded => (stacked, Align::End, Reading::Upwards, LABEL_OFFSET),
        Side::Bottom => (in_line, Align::Middle, Reading::Across, LABEL_OFFSET + FONT.size / 2.0),
        Side::Left => (stacked, Align::End, Reading::Across, LABEL_OFFSET),
        _ => (stacked, Align::Start, Reading::Across, LABEL_OFFSET),
    };
    let outside = |fraction: f64, distance: f64| match side {
        Side::Bottom => [rect.left + fraction * length, rect.bottom + distance],
        Side::Left => [rect.left - distance, rect.bottom - fraction * length],
        _ => [rect.right + distance, rect.bottom - fraction * length],
    };
    if axis.scale == Scale::Log && style == Ticks::Auto {
        for at in ruler.minor_ticks() {
            canvas.line(vec![outside(at, 0.0), outside(at, 1.4)], Stroke { width: 0.35, ..PEN });
        }
    }
    for tick in ruler.ticks(&style) {
        canvas.line(vec![outside(tick.fraction, 0.0), outside(tick.fraction, TICK_LENGTH)], PEN);
        if !axis.bare {
            canvas.text(&tick.label, FONT, outside(tick.fraction, offset), align, reading);
        }
    }
    if !axis.bare {
        canvas.caption(&axis.label, Font::LABEL, rect, side, 3);
    }
    canvas
}
