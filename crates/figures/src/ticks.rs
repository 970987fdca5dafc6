//! The choice of ticks: the densest round values whose labels have room.

use std::f64::consts::PI;

use crate::number::{self, PLAIN};
use crate::{Axis, Scale, Ticks};

/// The least distance on the page between ticks at even steps, and between decades.
const STEP_SPACING: f64 = 19.0;
const DECADE_SPACING: f64 = 12.5;
/// The least room between neighbouring labels.
const LABEL_GAP: f64 = 5.0;

/// A labelled tick, at a fraction of its axis's length.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tick {
    pub fraction: f64,
    pub label: String,
}

/// An axis on the page, which needs ticks.
pub(crate) struct Ruler<'a> {
    pub scale: Scale,
    pub range: [f64; 2],
    pub length: f64,
    /// The room that a label takes along the axis.
    pub extent: &'a dyn Fn(&str) -> f64,
}

impl Axis {
    /// The place and the label of each tick along a fixed range, for a page of unknown size.
    pub fn placed_ticks(&self, is_upright: bool) -> Vec<(f64, String)> {
        let (scale, range) = (self.scale, self.range.unwrap_or([0.0, 1.0]));
        let extent =
            |label: &str| if is_upright { 4.0 } else { 4.0 * label.chars().count() as f64 };
        let length = if matches!(self.ticks, Ticks::Named(_)) { 192.0 } else { 120.0 };
        let [start, end] = range.map(|value| scale.forward(value));
        let ticks = Ruler { scale, range, length, extent: &extent }.ticks(&self.ticks);
        let place = |tick: Tick| (scale.inverse(start + tick.fraction * (end - start)), tick.label);
        ticks.into_iter().map(place).collect()
    }
}

impl Ruler<'_> {
    pub fn ticks(&self, style: &Ticks) -> Vec<Tick> {
        match (style, self.scale) {
            (Ticks::None, _) => Some(Vec::new()),
            (Ticks::Named(names), _) => Some(self.thinned(self.place(names.iter().cloned()))),
            (Ticks::Pi, _) => self.multiples_of_pi(),
            (Ticks::Auto, Scale::Linear) => None,
            (Ticks::Auto, _) => self.decades(),
        }
        .unwrap_or_else(|| self.round_steps())
    }

    /// The fractions at which 2 to 9 times each power of ten fall, if there is room to show them.
    pub fn minor_ticks(&self) -> Vec<f64> {
        let exponents = self.exponents();
        if self.scale != Scale::Log || self.length < 15.0 * (exponents.len() as f64 - 2.0) {
            return Vec::new();
        }
        let values = exponents.iter().flat_map(|&e| (1..10).map(move |m| f64::from(m) * power(e)));
        values.map(self.scale.fraction(self.range)).filter(|at| (0.0..=1.0).contains(at)).collect()
    }

    /// Whether neighbours are `spacing` apart and their labels clear of each other.
    pub fn fit(&self, ticks: &[Tick], spacing: f64) -> bool {
        ticks.windows(2).all(|pair| {
            let labels = ((self.extent)(&pair[0].label) + (self.extent)(&pair[1].label)) / 2.0;
            (pair[1].fraction - pair[0].fraction) * self.length >= spacing.max(labels + LABEL_GAP)
        })
    }

    /// The labelled values that lie on the axis, in order along it.
    pub fn place(&self, values: impl Iterator<Item = (f64, String)>) -> Vec<Tick> {
        let fraction = self.scale.fraction(self.range);
        let mut ticks: Vec<_> = values
            .map(|(value, label)| Tick { fraction: fraction(value), label })
            .filter(|tick| (-1e-6..=1.0 + 1e-6).contains(&tick.fraction))
            .collect();
        ticks.sort_by(|a, b| a.fraction.total_cmp(&b.fraction));
        ticks
    }

    fn ends(&self) -> [f64; 2] {
        [self.range[0].min(self.range[1]), self.range[0].max(self.range[1])]
    }

    /// Every n-th tick, for the least n that fits.
    fn thinned(&self, ticks: Vec<Tick>) -> Vec<Tick> {
        (1..=ticks.len())
            .map(|stride| ticks.iter().step_by(stride).cloned().collect::<Vec<_>>())
            .find(|ticks| self.fit(ticks, 0.0))
            .unwrap_or_default()
    }

    /// The multiples of `step` on the axis; none if they are too many to label.
    fn multiples(&self, step: f64, label: impl Fn(f64) -> String) -> Vec<Tick> {
        let [first, last] = self.ends().map(|end| (end / step).round());
        let count = if last - first < 64.0 { (last - first) as u32 + 1 } else { 0 };
        let values = (0..count).map(|index| (first + f64::from(index)) * step);
        self.place(values.map(|value| (value, label(value))))
    }

    /// The first of ever sparser candidates that fits, if it has two ticks to read a scale from.
    fn densest(
        &self,
        candidates: impl Iterator<Item = Vec<Tick>>,
        spacing: f64,
    ) -> Option<Vec<Tick>> {
        candidates.filter(|ticks| ticks.len() >= 2).find(|ticks| self.fit(ticks, spacing))
    }

    fn multiples_of_pi(&self) -> Option<Vec<Tick>> {
        let steps = (-4..8).map(|doublings| PI * 2_f64.powi(doublings));
        let label = |angle| number::fraction_of_pi(angle).unwrap_or_default();
        self.densest(steps.map(|step| self.multiples(step, label)), STEP_SPACING)
    }

    /// Steps of 1, 2 or 5 times a power of ten.
    fn round_steps(&self) -> Vec<Tick> {
        let [low, high] = self.ends();
        let largest = low.abs().max(high.abs());
        let finest = exponent(high - low) - 2;
        let steps = (finest..finest + 4).flat_map(|e| [1.0, 2.0, 5.0].map(|m| (m * power(e), e)));
        let candidates = steps.map(|(step, e)| {
            self.multiples(step, |value| match PLAIN.contains(&largest) {
                true => number::fixed(value, (-e).max(0) as usize),
                false => number::scientific(value, (exponent(largest) - e).max(0) as usize + 1),
            })
        });
        (self.densest(candidates.clone(), STEP_SPACING))
            .or_else(|| self.densest(candidates.clone(), 0.0))
            .or_else(|| candidates.rev().find(|ticks| !ticks.is_empty()).map(|t| self.thinned(t)))
            .unwrap_or_default()
    }

    /// The powers of ten that a logarithmic stretch of the axis covers, descending.
    fn exponents(&self) -> Vec<i32> {
        let [low, high] = self.ends();
        let smallest = match self.scale {
            Scale::Linear => return Vec::new(),
            Scale::Log => low,
            Scale::Symlog { threshold } => threshold,
        };
        (exponent(smallest)..=exponent(low.abs().max(high.abs()))).rev().collect()
    }

    /// Powers of ten, with both signs and zero where the scale has them.
    fn decades(&self) -> Option<Vec<Tick>> {
        let exponents = self.exponents();
        let plain = exponents.iter().all(|exponent| (-2..=3).contains(exponent));
        let label = |v| if plain { number::significant(v, 1) } else { number::scientific(v, 1) };
        let fraction = self.scale.fraction(self.range);
        // On a logarithmic axis zero has no place, and this distance is NaN.
        let crowds_zero = |v| (fraction(v) - fraction(0.0)).abs() * self.length < DECADE_SPACING;
        let ticks = |mantissas: &[f64], stride: usize| {
            let powers = exponents.iter().step_by(stride).map(|&e| power(e));
            let magnitudes = powers.flat_map(|power| mantissas.iter().map(move |m| m * power));
            let values = magnitudes.filter(|&v| !crowds_zero(v)).flat_map(|v| [-v, v]).chain([0.0]);
            self.place(values.map(|value| (value, label(value))))
        };
        let refined = [&[1.0, 2.0, 5.0][..], &[1.0, 3.0]].map(|mantissas| ticks(mantissas, 1));
        let refined =
            refined.into_iter().filter(|fine| fine.len() > 2 && ticks(&[1.0], 1).len() < 3);
        let strided = (1..=exponents.len()).map(|stride| ticks(&[1.0], stride));
        self.densest(refined.chain(strided), DECADE_SPACING)
    }
}

/// ⌊log₁₀ magnitude⌋, forgiving rounding just under a power of ten.
pub(crate) fn exponent(magnitude: f64) -> i32 {
    (magnitude.log10() + 1e-9).floor().clamp(-300.0, 308.0) as i32
}

pub(crate) fn power(exponent: i32) -> f64 {
    10_f64.powi(exponent)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale, range: [f64; 2], style: Ticks) -> String {
        let ticks = Ruler { scale, range, length: 108.0, extent: &|_| 6.0 }.ticks(&style);
        ticks.into_iter().map(|tick| tick.label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn linear_ticks_are_round() {
        let linear = |range| labels(Scale::Linear, range, Ticks::Auto);
        assert_eq!(linear([-1.0, 1.0]), "−1.0 −0.5 0 0.5 1.0");
        assert_eq!(linear([30.0, 0.0]), "30 20 10 0");
        assert_eq!(linear([0.0, 3e-7]), "0 10⁻⁷ 2×10⁻⁷ 3×10⁻⁷");
        assert_eq!(linear([1.0, 1.0003]), "1.0000 1.0001 1.0002 1.0003");
    }

    #[test]
    fn angles_are_in_pi_unless_the_range_is_too_short() {
        assert_eq!(labels(Scale::Linear, [0.0, 2.0 * PI], Ticks::Pi), "0 π/2 π 3π/2 2π");
        assert_eq!(labels(Scale::Linear, [0.0, 0.03], Ticks::Pi), "0 0.01 0.02 0.03");
    }

    #[test]
    fn logarithmic_ticks_are_decades() {
        assert_eq!(labels(Scale::Log, [1e-4, 1.0], Ticks::Auto), "10⁻⁴ 10⁻³ 10⁻² 10⁻¹ 10⁰");
        assert_eq!(labels(Scale::Log, [1.5, 30.0], Ticks::Auto), "2 5 10 20");
        let symlog = Scale::Symlog { threshold: 1.0 };
        assert_eq!(labels(symlog, [-12.0, 12.0], Ticks::Auto), "−10 −1 0 1 10");
    }

    #[test]
    fn every_magnitude_gets_distinct_ticks() {
        for e in (-290..290).step_by(7) {
            let size = 3.7 * power(e);
            for (scale, range) in [
                (Scale::Linear, [size, size * 1.001]),
                (Scale::Log, [size, size * 1.3]),
                (Scale::Log, [size, 1e300]),
                (Scale::Symlog { threshold: size / 1e5 }, [-size, size]),
                (Scale::Symlog { threshold: size }, [-size, size]),
            ] {
                let text = labels(scale, range, Ticks::Auto);
                let labels: Vec<_> = text.split(' ').collect();
                assert!(labels.len() >= 2 && labels[0] != labels[1], "{scale:?} {range:?}: {text}");
            }
        }
    }
}
