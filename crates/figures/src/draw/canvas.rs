//! A list of drawing operations on the page, with y downwards, that knows how far it reaches.

use crate::image::Image;
use crate::text::Font;
use crate::{Align, Color, Stroke};

pub(crate) type Point = [f64; 2];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    /// The rectangle with two opposite corners.
    pub fn between([x0, y0]: Point, [x1, y1]: Point) -> Self {
        Self { left: x0.min(x1), top: y0.min(y1), right: x0.max(x1), bottom: y0.max(y1) }
    }

    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub fn center(self) -> Point {
        [(self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0]
    }

    pub fn corners(self) -> Vec<Point> {
        let Self { left, top, right, bottom } = self;
        vec![[left, top], [right, top], [right, bottom], [left, bottom]]
    }

    pub fn grown(self, margin: f64) -> Self {
        Self::between(
            [self.left - margin, self.top - margin],
            [self.right + margin, self.bottom + margin],
        )
    }

    pub fn union(self, other: Self) -> Self {
        Self::between(
            [self.left.min(other.left), self.top.min(other.top)],
            [self.right.max(other.right), self.bottom.max(other.bottom)],
        )
    }
}

/// Which way text reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    Across,
    Upwards,
}

/// One printable line of text.
pub(crate) struct Text {
    pub line: String,
    pub font: Font,
    /// The start of the baseline.
    pub origin: Point,
    pub reading: Reading,
    pub width: f64,
}

impl Text {
    /// The affine map from the line's own frame, with y upwards, to the page.
    pub fn matrix(&self) -> [f32; 6] {
        let [x, y] = self.origin.map(|coordinate| coordinate as f32);
        match self.reading {
            Reading::Across => [1.0, 0.0, 0.0, -1.0, x, y],
            Reading::Upwards => [0.0, -1.0, -1.0, 0.0, x, y],
        }
    }

    pub fn bounds(&self) -> Rect {
        let [x, y] = self.origin;
        let (ascent, descent) = (0.85 * self.font.size, 0.25 * self.font.size);
        match self.reading {
            Reading::Across => Rect::between([x, y - ascent], [x + self.width, y + descent]),
            Reading::Upwards => Rect::between([x - ascent, y], [x + descent, y - self.width]),
        }
    }
}

pub(crate) enum Item {
    Path {
        points: Vec<Point>,
        closed: bool,
        fill: Option<Color>,
        stroke: Option<Stroke>,
    },
    Dot {
        center: Point,
        radius: f64,
        fill: Color,
    },
    /// An image that covers a rectangle; `crisp` keeps its pixels square.
    Image {
        image: Image,
        rect: Rect,
        crisp: bool,
    },
    Text(Text),
    Clipped {
        rect: Rect,
        items: Vec<Item>,
    },
}

pub(crate) struct Canvas {
    pub items: Vec<Item>,
    /// A rectangle around everything drawn.
    pub bounds: Rect,
}

impl Canvas {
    pub fn new(bounds: Rect) -> Self {
        Self { items: Vec::new(), bounds }
    }

    pub fn push(&mut self, item: Item) {
        let reach = match &item {
            Item::Path { points, .. } => {
                points.iter().fold(self.bounds, |all, &at| all.union(Rect::between(at, at)))
            }
            Item::Dot { center, radius, .. } => Rect::between(*center, *center).grown(*radius),
            Item::Image { rect, .. } | Item::Clipped { rect, .. } => *rect,
            Item::Text(text) => text.bounds(),
        };
        self.bounds = self.bounds.union(reach);
        self.items.push(item);
    }

    pub fn append(&mut self, other: Self) {
        self.bounds = self.bounds.union(other.bounds);
        self.items.extend(other.items);
    }

    pub fn line(&mut self, points: Vec<Point>, stroke: Stroke) {
        self.push(Item::Path { points, closed: false, fill: None, stroke: Some(stroke) });
    }

    pub fn polygon(&mut self, points: Vec<Point>, fill: Option<Color>, stroke: Option<Stroke>) {
        self.push(Item::Path { points, closed: true, fill, stroke });
    }

    /// Draws a line of text whose capitals are centred on `at`, across the way it reads.
    pub fn text(&mut self, text: &str, font: Font, [x, y]: Point, align: Align, reading: Reading) {
        if text.is_empty() {
            return;
        }
        let width = font.width(text);
        let back = match align {
            Align::Start => 0.0,
            Align::Middle => width / 2.0,
            Align::End => width,
        };
        let origin = match reading {
            Reading::Across => [x - back, y + font.cap_height() / 2.0],
            Reading::Upwards => [x + font.cap_height() / 2.0, y + back],
        };
        self.push(Item::Text(Text { line: font.printable(text), font, origin, reading, width }));
    }

    /// Draws lines of text, the first with its upper edge on `at`.
    pub fn lines(
        &mut self,
        lines: &[String],
        font: Font,
        [x, y]: Point,
        align: Align,
        reading: Reading,
    ) {
        for (index, line) in lines.iter().enumerate() {
            let offset = (index as f64 + 0.5) * font.line_height();
            let at = if reading == Reading::Across { [x, y + offset] } else { [x + offset, y] };
            self.text(line, font, at, align, reading);
        }
    }

    /// Wraps text to a rectangle's side, and centres it there outside all that is drawn.
    pub fn caption(&mut self, text: &str, font: Font, rect: Rect, side: Side, max_lines: usize) {
        const GAP: f64 = 3.0;
        let length =
            if matches!(side, Side::Top | Side::Bottom) { rect.width() } else { rect.height() };
        let lines = font.wrap(text, length, max_lines);
        let depth = lines.len() as f64 * font.line_height();
        let [x, y] = rect.center();
        let (at, reading) = match side {
            Side::Top => ([x, self.bounds.top - GAP - depth], Reading::Across),
            Side::Bottom => ([x, self.bounds.bottom + GAP], Reading::Across),
            Side::Left => ([self.bounds.left - GAP - depth, y], Reading::Upwards),
            Side::Right => ([self.bounds.right + GAP, y], Reading::Upwards),
        };
        self.lines(&lines, font, at, Align::Middle, reading);
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Left,
    Right,
    Top,
    Bottom,
}
