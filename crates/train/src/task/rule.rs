//! A target that is a Boolean function of one bit from each coordinate.

use pullback_geometry::Coordinate;

use super::formula::TruthTable;

/// The bit of one coordinate.
#[derive(Debug, Clone)]
pub(crate) struct Bit {
    pub coordinate: Coordinate,
    /// Where it turns on. On a circle it turns off half a turn later.
    pub boundary: f64,
    pub switch: Switch,
}

/// A bit within its coordinate's range: its value at the start, and where it changes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Switch {
    starts_on: bool,
    edges: [f64; 2],
}

impl Switch {
    /// The bit at a value that has been [wrapped](Coordinate::wrap).
    #[inline(always)]
    pub fn is_on(self, x: f64) -> bool {
        self.starts_on ^ (x >= self.edges[0]) ^ (x >= self.edges[1])
    }
}

/// The bits of a wrapped point, with the first coordinate's lowest.
#[inline(always)]
pub(crate) fn pattern(switch: impl Fn(usize) -> Switch, point: &[f64]) -> usize {
    let mut pattern = 0;
    for place in 0..point.len() {
        pattern |= usize::from(switch(place).is_on(point[place])) << place;
    }
    pattern
}

impl Bit {
    /// The boundary lies α past the start of a circle, or past the middle of an interval.
    pub fn new(coordinate: &Coordinate, alpha: f64) -> Self {
        let half = coordinate.length() / 2.0;
        let start = if coordinate.periodic { coordinate.low } else { coordinate.low + half };
        let boundary = coordinate.wrap(start + alpha);
        let starts_on = coordinate.periodic && boundary >= coordinate.low + half;
        let other = match (coordinate.periodic, starts_on) {
            (false, _) => f64::INFINITY,
            (true, false) => boundary + half,
            (true, true) => boundary - half,
        };
        let switch = Switch { starts_on, edges: [boundary, other] };
        Self { coordinate: coordinate.clone(), boundary, switch }
    }

    /// The distance from the boundary, as a share of the greatest on that side.
    pub fn depth(&self, x: f64) -> f64 {
        let Coordinate { low, high, periodic, .. } = self.coordinate;
        if periodic {
            let phase = ((x - self.boundary) / (high - low) * 2.0).rem_euclid(1.0);
            return 2.0 * phase.min(1.0 - phase);
        }
        (x - self.boundary) / (if self.switch.is_on(x) { high } else { low } - self.boundary)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Rule {
    pub bits: Vec<Bit>,
    pub table: TruthTable,
    /// A box that training never samples. On a circle it may reach past the end of the range.
    pub held_out: Option<Vec<Coordinate>>,
}

impl Rule {
    /// The [`pattern`] of a wrapped point.
    #[inline]
    pub fn pattern(&self, point: &[f64]) -> usize {
        pattern(|place| self.bits[place].switch, point)
    }

    #[inline]
    pub fn target(&self, pattern: usize) -> bool {
        self.table >> pattern & 1 == 1
    }

    /// Whether a wrapped point is held out. The box starts within the coordinates' ranges.
    #[inline]
    pub fn holds_out(&self, point: &[f64]) -> bool {
        self.held_out.as_ref().is_some_and(|sides| {
            sides.iter().zip(&self.bits).zip(point).fold(true, |inside, ((side, bit), &x)| {
                let next_turn = bit.coordinate.periodic & (x + bit.coordinate.length() < side.high);
                inside & ((side.low <= x) & (x < side.high) | next_turn)
            })
        })
    }
}
