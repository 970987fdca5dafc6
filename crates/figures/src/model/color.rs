//! Colours and colour scales, all safe for colour-blind readers.

use super::Scale;

/// An sRGB colour with an opacity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Color {
    /// Red, green and blue.
    pub rgb: [u8; 3],
    /// The opacity: 255 hides what is behind.
    pub alpha: u8,
}

impl Color {
    /// The colour of text and axes.
    pub const INK: Self = Self::hex(0x1a1a1a);
    /// The colour of the page.
    pub const WHITE: Self = Self::hex(0xffffff);
    /// The grey of missing and marked values, which no colour map comes near.
    pub const MISSING: Self = Self::hex(0x969696);

    /// The pale grey, hatched where there is room, of values that noise could have made.
    pub const DOUBTFUL: Self = Self::hex(0xdedad2);

    /// An opaque colour, written `0xRRGGBB`.
    pub const fn hex(code: u32) -> Self {
        let [_, red, green, blue] = code.to_be_bytes();
        Self { rgb: [red, green, blue], alpha: 255 }
    }

    /// The colour of a series, from Okabe and Ito's palette. It repeats after eight.
    pub fn series(index: usize) -> Self {
        const PALETTE: [u32; 8] =
            [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0xf0e442];
        Self::hex(PALETTE[index % PALETTE.len()])
    }

    /// The same colour with an opacity from 0 to 1.
    #[must_use]
    pub fn with_opacity(self, opacity: f64) -> Self {
        Self { alpha: (opacity * 255.0).round() as u8, ..self }
    }
}

/// A continuous run of colours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum ColorMap {
    /// Dark violet through green to yellow, for magnitudes.
    #[default]
    Viridis,
    /// Black through red to cream, for a second kind of magnitude.
    Magma,
    /// Blue through white to red, for signed values.
    BlueRed,
}

impl ColorMap {
    /// The colour at a fraction from 0 to 1; [`Color::MISSING`] at NaN.
    pub fn at(self, fraction: f64) -> Color {
        if fraction.is_nan() {
            return Color::MISSING;
        }
        let fraction = fraction.clamp(0.0, 1.0);
        let color = match self {
            Self::Viridis => colorous::VIRIDIS.eval_continuous(fraction),
            Self::Magma => colorous::MAGMA.eval_continuous(fraction),
            Self::BlueRed => colorous::RED_BLUE.eval_continuous(1.0 - fraction),
        };
        Color { rgb: color.as_array(), alpha: 255 }
    }
}

/// The index of a scale in [`Figure::color_scales`](super::Figure::color_scales).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ColorScaleId(pub usize);

/// A map from values to colours.
///
/// Neighbouring panels that use it share one bar, on their right. An end of the bar is pointed
/// when some value lies beyond it.
#[derive(Debug, Clone, PartialEq)]
pub struct ColorScale {
    /// Text beside the bar.
    pub label: String,
    /// The colours.
    pub map: ColorMap,
    /// How values are spread over them.
    pub scale: Scale,
    /// The values of the first and last colour, ascending.
    pub range: [f64; 2],
    /// Whether to draw the bar.
    pub bar: bool,
}

impl ColorScale {
    /// A linear scale for magnitudes.
    pub fn sequential(label: impl Into<String>, range: [f64; 2]) -> Self {
        Self { label: label.into(), map: ColorMap::Viridis, scale: Scale::Linear, range, bar: true }
    }

    /// A scale from −`limit` to `limit` that is white at zero.
    pub fn diverging(label: impl Into<String>, limit: f64, scale: Scale) -> Self {
        Self { map: ColorMap::BlueRed, scale, ..Self::sequential(label, [-limit, limit]) }
    }

    /// The colour of a value.
    pub fn color(&self, value: f64) -> Color {
        self.map.at(self.scale.fraction(self.range)(value))
    }
}
