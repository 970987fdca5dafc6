//! The grid of panels: cells of fixed size, with gutters as wide as their decoration needs.

use std::ops::Range;

use super::canvas::Rect;
use crate::{Figure, Place};

/// Clear space between the decoration of neighbours.
const GAP: f64 = 7.0;

/// A row or a column.
struct Track {
    size: f64,
    before: f64,
    after: f64,
}

/// All the rows, or all the columns.
struct Tracks(Vec<Track>);

impl Tracks {
    fn new(sizes: &[f64], count: usize) -> Self {
        let size = |index: usize| sizes[index.min(sizes.len() - 1)];
        Self((0..count).map(|i| Track { size: size(i), before: 0.0, after: 0.0 }).collect())
    }

    fn start(&self, index: usize) -> f64 {
        let earlier = self.0[..index].iter().map(|t| t.before + t.size + t.after + GAP);
        earlier.sum::<f64>() + self.0[index].before
    }

    fn extent(&self, span: &Range<usize>) -> [f64; 2] {
        [self.start(span.start), self.start(span.end - 1) + self.0[span.end - 1].size]
    }

    /// Widens the margins around a span to whole points, so that frames fall on pixels.
    fn widen(&mut self, span: &Range<usize>, before: f64, after: f64) -> bool {
        let grow = |margin: &mut f64, need: f64| {
            let old = *margin;
            *margin = old.max((need - 1e-6).ceil());
            *margin > old
        };
        grow(&mut self.0[span.start].before, before) | grow(&mut self.0[span.end - 1].after, after)
    }
}

pub(super) struct Grid {
    rows: Tracks,
    columns: Tracks,
}

impl Grid {
    pub fn new(figure: &Figure) -> Self {
        let count = |end: fn(&Place) -> usize| {
            figure.panels.iter().map(|panel| end(&panel.place)).max().unwrap_or(0)
        };
        Self {
            rows: Tracks::new(&figure.row_heights, count(|place| place.rows.end)),
            columns: Tracks::new(&figure.column_widths, count(|place| place.columns.end)),
        }
    }

    /// The data area of a place.
    pub fn rect(&self, place: &Place) -> Rect {
        let [left, right] = self.columns.extent(&place.columns);
        let [top, bottom] = self.rows.extent(&place.rows);
        Rect { left, top, right, bottom }
    }

    /// Where the margin on the left of a place begins.
    pub fn outer_left(&self, place: &Place) -> f64 {
        self.rect(place).left - self.columns.0[place.columns.start].before
    }

    /// Widens the gutters to hold what was drawn at each place, and says whether any grew.
    pub fn make_room<'a>(&mut self, drawn: impl Iterator<Item = (&'a Place, Rect)>) -> bool {
        let drawn: Vec<_> = drawn.map(|(place, reach)| (place, self.rect(place), reach)).collect();
        let mut grew = false;
        for (Place { rows, columns }, rect, reach) in drawn {
            grew |= self.columns.widen(columns, rect.left - reach.left, reach.right - rect.right);
            grew |= self.rows.widen(rows, rect.top - reach.top, reach.bottom - rect.bottom);
        }
        grew
    }
}
