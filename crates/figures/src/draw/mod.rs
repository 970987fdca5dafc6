//! From the figure model to drawing operations on a page.

mod axes;
pub(crate) mod canvas;
mod color_bar;
mod frame;
mod grid;
mod legend;
mod marks;
mod raster;
mod surface;

use canvas::{Canvas, Reading, Rect, Side};
use color_bar::ColorBar;
use frame::Frame;
use grid::Grid;

use crate::text::Font;
use crate::{Align, Color, Figure, Mark, Panel, Result};

const PAGE_MARGIN: f64 = 5.0;
const MAX_PASSES: usize = 16;

/// A figure whose panels have found their places, ready to paint at any resolution.
pub(crate) struct Page<'a> {
    figure: &'a Figure,
    frames: Vec<Frame>,
    /// Everything but the data: axes, titles, colour bars and legends.
    decoration: Canvas,
}

impl<'a> Page<'a> {
    pub fn lay_out(figure: &'a Figure) -> Result<Self> {
        figure.validate()?;
        let bars = ColorBar::all(figure);
        let mut grid = Grid::new(figure);
        // Wider gutters stretch the panels that span them, which can change their ticks and line
        // breaks in turn. Margins only ever grow, so this settles, mostly in two passes.
        let mut passes = 0..MAX_PASSES;
        loop {
            let frames: Vec<_> = (figure.panels.iter())
                .map(|panel| Frame::new(panel, grid.rect(&panel.place)))
                .collect();
            let mut parts = Vec::new();
            for (panel, frame) in figure.panels.iter().zip(&frames) {
                parts.push((&panel.place, decorate(panel, frame, &grid)));
            }
            for bar in &bars {
                parts.push((&bar.place, bar.draw(grid.rect(&bar.place))));
            }
            if grid.make_room(parts.iter().map(|(place, part)| (*place, part.bounds)))
                && passes.next().is_some()
            {
                continue;
            }
            let mut decoration = Canvas::new(frames[0].rect);
            parts.into_iter().for_each(|(_, part)| decoration.append(part));
            let body = frames.iter().fold(frames[0].rect, |all, frame| all.union(frame.rect));
            surround(&mut decoration, figure, body);
            return Ok(Self { figure, frames, decoration });
        }
    }

    pub fn bounds(&self) -> Rect {
        let Rect { left, top, right, bottom } = self.decoration.bounds.grown(PAGE_MARGIN);
        Rect::between([left.floor(), top.floor()], [right.ceil(), bottom.ceil()])
    }

    /// Paints the data under the decoration, with rasters of about `density` pixels to a point.
    pub fn paint(self, density: f64) -> Result<Canvas> {
        let mut canvas = Canvas::new(self.bounds());
        canvas.polygon(canvas.bounds.corners(), Some(Color::WHITE), None);
        for (panel, frame) in self.figure.panels.iter().zip(&self.frames) {
            marks::draw(&mut canvas, panel, frame, &self.figure.color_scales, density)?;
        }
        canvas.append(self.decoration);
        Ok(canvas)
    }
}

/// A panel's axes and all its text.
fn decorate(panel: &Panel, frame: &Frame, grid: &Grid) -> Canvas {
    let rect = frame.rect;
    let mut canvas = Canvas::new(rect);
    if panel.framed {
        axes::draw(&mut canvas, panel, frame);
    }
    for mark in &panel.marks {
        if let Mark::Label(label) = mark
            && let Some(at) = frame.point(label.at).filter(|&at| frame.is_near(at))
        {
            let font = Font { color: label.color, ..Font::LABEL };
            canvas.text(&label.text, font, at, label.align, Reading::Across);
        }
    }
    message(&mut canvas, &panel.message, rect);

    // Titles in a row line up whether or not a tick's label rises above the frame.
    let mut title = Canvas::new(Rect { top: (canvas.bounds.top + 3.5).min(rect.top), ..rect });
    title.caption(&panel.title, Font::TITLE, rect, Side::Top, 4);
    canvas.append(title);

    legend::draw(&mut canvas, &panel.legend, rect);
    canvas.caption(&panel.note, Font::NOTE, rect, Side::Bottom, 12);

    let font = Font::HEADING;
    let left = grid.outer_left(&panel.place).min(rect.left - font.width(&panel.letter) - 4.0);
    canvas.text(&panel.letter, font, [left, rect.top - 10.0], Align::Start, Reading::Across);
    canvas
}

/// Words on a white card in the middle of a panel.
fn message(canvas: &mut Canvas, text: &str, rect: Rect) {
    let font = Font::SMALL;
    let room = (rect.height() / font.line_height()) as usize;
    let lines = font.wrap(text, rect.width() - 16.0, room.max(1));
    let Some(width) = lines.iter().map(|line| font.width(line)).reduce(f64::max) else { return };
    let ([x, y], height) = (rect.center(), lines.len() as f64 * font.line_height());
    let card =
        Rect::between([x - width / 2.0, y - height / 2.0], [x + width / 2.0, y + height / 2.0]);
    canvas.polygon(card.grown(3.0).corners(), Some(Color::WHITE), None);
    canvas.lines(&lines, font, [x, card.top], Align::Middle, Reading::Across);
}

/// The figure's own title, legend and caption, centred on its panels.
fn surround(canvas: &mut Canvas, figure: &Figure, body: Rect) {
    let slack = (body.left - canvas.bounds.left).min(canvas.bounds.right - body.right);
    let body = body.grown(slack);
    if !figure.title.is_empty() {
        canvas.bounds.top -= 3.0;
    }
    canvas.caption(&figure.title, Font::HEADING, body, Side::Top, 4);
    if !figure.legend.is_empty() || !figure.caption.is_empty() {
        canvas.bounds.bottom += 3.0;
    }
    legend::draw(canvas, &figure.legend, body);
    canvas.caption(&figure.caption, Font::SMALL, body, Side::Bottom, 40);
}

#[cfg(test)]
mod tests;
