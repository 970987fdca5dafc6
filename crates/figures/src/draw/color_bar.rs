//! Colour bars: one for each block of neighbouring panels that share a scale.

use super::axes::{self, PEN};
use super::canvas::{Canvas, Item, Rect, Side};
use super::raster;
use crate::{Axis, ColorScale, Figure, Panel, Place};

const GAP: f64 = 6.0;
const WIDTH: f64 = 6.0;
/// The length of a pointed end.
const TIP: f64 = 5.0;

pub(super) struct ColorBar<'a> {
    /// The cells on whose right the bars stand.
    pub place: Place,
    /// Each scale, with whether values lie below and above its range.
    scales: Vec<(&'a ColorScale, [bool; 2])>,
}

impl<'a> ColorBar<'a> {
    pub fn all(figure: &'a Figure) -> Vec<Self> {
        let mut bars: Vec<Self> = Vec::new();
        for (index, scale) in figure.color_scales.iter().enumerate().filter(|(_, s)| s.bar) {
            let mut users = Vec::new();
            let mut beyond = [false; 2];
            let fraction = scale.scale.fraction(scale.range);
            for panel in &figure.panels {
                let colored = panel.marks.iter().filter_map(|mark| mark.colored_values());
                for (_, values) in colored.filter(|(id, _)| id.0 == index) {
                    users.push(panel);
                    let outside = values.filter(|&&v| v < scale.range[0] || v > scale.range[1]);
                    for at in outside.map(|&value| fraction(value)) {
                        beyond = [beyond[0] || at < -1e-3, beyond[1] || at > 1.0 + 1e-3];
                    }
                }
            }
            for place in places(&users, figure) {
                match bars.iter_mut().find(|bar| bar.place == place) {
                    Some(bar) => bar.scales.push((scale, beyond)),
                    None => bars.push(Self { place, scales: vec![(scale, beyond)] }),
                }
            }
        }
        bars
    }

    /// Draws the bars on the right of `beside`.
    pub fn draw(&self, beside: Rect) -> Canvas {
        let mut canvas = Canvas::new(beside);
        for &(scale, beyond) in &self.scales {
            let left = canvas.bounds.right + GAP;
            let [below, above] =
                beyond.map(|tip| if tip { TIP.min(beside.height() / 4.0) } else { 0.0 });
            let rect =
                Rect::between([left, beside.top + above], [left + WIDTH, beside.bottom - below]);
            let [middle, _] = rect.center();
            let top = [[rect.left, rect.top], [middle, beside.top], [rect.right, rect.top]];
            let bottom =
                [[rect.right, rect.bottom], [middle, beside.bottom], [rect.left, rect.bottom]];
            for (tip, fraction) in [(bottom, 0.0), (top, 1.0)] {
                // The tip reaches under the gradient, so that no seam shows between them.
                let outline = [&tip[..], &[rect.center()]].concat();
                canvas.polygon(outline, Some(scale.map.at(fraction)), None);
            }
            canvas.push(Item::Image { image: raster::gradient(scale.map), rect, crisp: true });
            canvas.polygon([top, bottom].concat(), None, Some(PEN));
            let axis = Axis { scale: scale.scale, ..Axis::labelled(&scale.label) };
            canvas.append(axes::draw_axis(&axis, scale.range, rect, Side::Right));
        }
        canvas
    }
}

/// The right ends of each run of users in a row, joined where they lie one above the other.
fn places(users: &[&Panel], figure: &Figure) -> Vec<Place> {
    let is_last = |Place { rows, columns }: &Place| {
        let on_the_right = (figure.panels.iter())
            .filter(|p| p.place.rows.contains(&rows.start) && p.place.columns.start >= columns.end);
        let next = on_the_right.min_by_key(|panel| panel.place.columns.start);
        !next.is_some_and(|next| users.iter().any(|user| user.place == next.place))
    };
    let mut ends: Vec<_> = users.iter().map(|user| &user.place).filter(|p| is_last(p)).collect();
    ends.sort_by_key(|place| (place.columns.end, place.rows.start));
    let mut places: Vec<Place> = Vec::new();
    for Place { rows, columns } in ends {
        match places.last_mut() {
            Some(last) if last.columns.end == columns.end && last.rows.end >= rows.start => {
                last.rows.end = rows.end;
            }
            _ => places.push(Place { rows: rows.clone(), columns: columns.end - 1..columns.end }),
        }
    }
    places
}
