//! Legends, flowed into centred rows under whatever they explain.

use super::canvas::{Canvas, Item, Reading, Rect};
use crate::text::Font;
use crate::{Align, LegendEntry, Swatch};

const FONT: Font = Font::SMALL;
const SWATCH_GAP: f64 = 3.5;
const ENTRY_GAP: f64 = 9.0;

struct Entry {
    swatch: Swatch,
    lines: Vec<String>,
    width: f64,
}

/// Draws the entries under all that is drawn, within the width of `rect`.
pub(super) fn draw(canvas: &mut Canvas, entries: &[LegendEntry], rect: Rect) {
    let row_width =
        |row: &[Entry]| row.iter().map(|e| e.width + ENTRY_GAP).sum::<f64>() - ENTRY_GAP;
    let mut rows: Vec<Vec<Entry>> = Vec::new();
    for &LegendEntry { swatch, ref label } in entries {
        let indent = swatch_width(swatch) + SWATCH_GAP;
        let lines = FONT.wrap(label, rect.width() - indent, 8);
        let width = indent + lines.iter().map(|line| FONT.width(line)).fold(0.0, f64::max);
        let entry = Entry { swatch, lines, width };
        match rows.last_mut() {
            Some(row) if row_width(row) + ENTRY_GAP + width <= rect.width() => row.push(entry),
            _ => rows.push(vec![entry]),
        }
    }
    let left = rect.center()[0] - rows.iter().map(|row| row_width(row)).fold(0.0, f64::max) / 2.0;
    let mut top = canvas.bounds.bottom + 4.0;
    for row in rows {
        let mut x = left;
        for Entry { swatch, lines, width } in &row {
            draw_swatch(canvas, *swatch, x, top + FONT.line_height() / 2.0);
            let start = [x + swatch_width(*swatch) + SWATCH_GAP, top];
            canvas.lines(lines, FONT, start, Align::Start, Reading::Across);
            x += width + ENTRY_GAP;
        }
        top = canvas.bounds.bottom + 1.0;
    }
}

fn swatch_width(swatch: Swatch) -> f64 {
    if matches!(swatch, Swatch::Line(_)) { 12.0 } else { 6.5 }
}

fn draw_swatch(canvas: &mut Canvas, swatch: Swatch, left: f64, y: f64) {
    let width = swatch_width(swatch);
    let center = [left + width / 2.0, y];
    match swatch {
        Swatch::Line(stroke) => canvas.line(vec![[left, y], [left + width, y]], stroke),
        Swatch::Dot(fill) => canvas.push(Item::Dot { center, radius: 2.0, fill }),
        Swatch::Patch(fill) => {
            let square = Rect::between(center, center).grown(width / 2.0);
            canvas.polygon(square.corners(), Some(fill), None);
        }
    }
}
