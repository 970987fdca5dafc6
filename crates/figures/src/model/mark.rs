//! What a panel can show. Positions are in the units of its axes, and NaN is a missing value.

use ndarray::Array2;

use super::{Color, ColorScaleId};

macro_rules! marks {
    ($($kind:ident),+) => {
        /// Anything that is drawn in a panel.
        #[derive(Debug, Clone, PartialEq)]
        pub enum Mark {
            $(#[doc = concat!("See [`", stringify!($kind), "`].")] $kind($kind)),+
        }

        $(impl From<$kind> for Mark {
            fn from(mark: $kind) -> Self {
                Self::$kind(mark)
            }
        })+
    };
}
marks!(
    Heatmap, Hatching, Picture, Line, Band, Scatter, Bars, ErrorBars, Shape, Ellipse, Label,
    Surface
);

impl Mark {
    /// The colour scale that the mark uses, and the values that it colours.
    pub(crate) fn colored_values(
        &self,
    ) -> Option<(ColorScaleId, Box<dyn Iterator<Item = &f64> + '_>)> {
        match self {
            Self::Heatmap(Heatmap { values, colors, .. })
            | Self::Surface(Surface { values, colors, .. }) => {
                Some((*colors, Box::new(values.iter())))
            }
            Self::Scatter(Scatter { coloring: Coloring::Mapped { values, colors }, .. }) => {
                Some((*colors, Box::new(values.iter())))
            }
            _ => None,
        }
    }
}

/// The pen of a line or an outline.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stroke {
    /// Its colour.
    pub color: Color,
    /// Its width in points.
    pub width: f64,
    /// Whether it is dashed.
    pub dashed: bool,
}

impl Stroke {
    /// A solid pen of the usual width for data.
    pub const fn new(color: Color) -> Self {
        Self { color, width: 1.1, dashed: false }
    }

    /// A solid pen of the width of the axes.
    pub const fn thin(color: Color) -> Self {
        Self { color, width: 0.5, dashed: false }
    }

    /// The lengths of a dash and of a gap.
    pub(crate) fn dashes(&self) -> Option<[f64; 2]> {
        self.dashed.then(|| [3.2, 2.0].map(|part| part * self.width.max(0.8)))
    }
}

/// A grid of coloured cells of equal size on the page.
#[derive(Debug, Clone, PartialEq)]
pub struct Heatmap {
    /// The cells' values, with x along the first axis and y along the second.
    pub values: Array2<f64>,
    /// The outer edges of the first and last cell along x.
    pub x: [f64; 2],
    /// The outer edges of the first and last cell along y.
    pub y: [f64; 2],
    /// The colour scale.
    pub colors: ColorScaleId,
}

/// Hatching in [`Color::DOUBTFUL`] that hides some cells of a grid, which is laid out as a [`Heatmap`].
#[derive(Debug, Clone, PartialEq)]
pub struct Hatching {
    /// Which cells are hidden.
    pub cells: Array2<bool>,
    /// The outer edges of the first and last cell along x.
    pub x: [f64; 2],
    /// The outer edges of the first and last cell along y.
    pub y: [f64; 2],
}

/// A grid of pixels with colours of their own, which is laid out as a [`Heatmap`].
#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    /// The pixels.
    pub pixels: Array2<Color>,
    /// The outer edges of the first and last pixel along x.
    pub x: [f64; 2],
    /// The outer edges of the first and last pixel along y.
    pub y: [f64; 2],
}

/// A line through points, with a gap at each missing one.
#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    /// The points, in order.
    pub points: Vec<[f64; 2]>,
    /// The pen.
    pub stroke: Stroke,
    /// Whether it ends in an arrowhead.
    pub arrow: bool,
}

impl Line {
    /// A line with no arrowhead.
    pub fn new(points: Vec<[f64; 2]>, stroke: Stroke) -> Self {
        Self { points, stroke, arrow: false }
    }
}

/// The area between two curves, such as an error band, with a gap at each missing value.
#[derive(Debug, Clone, PartialEq)]
pub struct Band {
    /// Each x with the lower and the upper y there.
    pub spans: Vec<(f64, [f64; 2])>,
    /// Its colour, usually translucent.
    pub fill: Color,
}

/// Dots at points.
#[derive(Debug, Clone, PartialEq)]
pub struct Scatter {
    /// The dots' centres.
    pub points: Vec<[f64; 2]>,
    /// Their radius in points.
    pub radius: f64,
    /// Their colours.
    pub coloring: Coloring,
}

/// How the dots of a [`Scatter`] are coloured.
#[derive(Debug, Clone, PartialEq)]
pub enum Coloring {
    /// All alike.
    Plain(Color),
    /// Each by its value.
    Mapped {
        /// One value for each point.
        values: Vec<f64>,
        /// The colour scale.
        colors: ColorScaleId,
    },
}

/// Upright bars from zero, or from the bottom of a logarithmic axis.
#[derive(Debug, Clone, PartialEq)]
pub struct Bars {
    /// The middle of each bar's end.
    pub points: Vec<[f64; 2]>,
    /// The bars' width along x.
    pub width: f64,
    /// Their colour.
    pub fill: Color,
}

/// Upright error bars with caps, for bars, dots or lines.
#[derive(Debug, Clone, PartialEq)]
pub struct ErrorBars {
    /// Each x with the lower and the upper y there.
    pub spans: Vec<(f64, [f64; 2])>,
    /// The pen.
    pub stroke: Stroke,
}

/// A closed polygon.
#[derive(Debug, Clone, PartialEq)]
pub struct Shape {
    /// The corners, in order.
    pub points: Vec<[f64; 2]>,
    /// The colour inside.
    pub fill: Option<Color>,
    /// The outline.
    pub stroke: Option<Stroke>,
}

impl Shape {
    /// An outlined rectangle between two values of x and two of y.
    pub fn rectangle([x0, x1]: [f64; 2], [y0, y1]: [f64; 2], stroke: Stroke) -> Self {
        let points = vec![[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
        Self { points, fill: None, stroke: Some(stroke) }
    }
}

/// An ellipse, such as the unit ball of a metric or a unit of a network diagram.
#[derive(Debug, Clone, PartialEq)]
pub struct Ellipse {
    /// Its centre.
    pub center: [f64; 2],
    /// Its two semi-axes.
    pub radii: [f64; 2],
    /// The angle from the x axis to the first semi-axis, in radians, towards the y axis.
    pub angle: f64,
    /// The colour inside.
    pub fill: Option<Color>,
    /// The outline.
    pub stroke: Option<Stroke>,
}

impl Ellipse {
    /// Points along the outline, close enough to look smooth.
    pub(crate) fn outline(&self) -> impl Iterator<Item = [f64; 2]> {
        const CORNERS: u32 = 72;
        let (sin, cos) = self.angle.sin_cos();
        (0..CORNERS).map(move |corner| {
            let turn = std::f64::consts::TAU * f64::from(corner) / f64::from(CORNERS);
            let [u, v] = [self.radii[0] * turn.cos(), self.radii[1] * turn.sin()];
            [self.center[0] + cos * u - sin * v, self.center[1] + sin * u + cos * v]
        })
    }
}

/// Which part of a text lies at its position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    /// Its left end.
    Start,
    /// Its middle.
    Middle,
    /// Its right end.
    End,
}

/// A line of text. It may reach out of its panel, and the layout makes room for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Label {
    /// The position, at half the height of a capital.
    pub at: [f64; 2],
    /// The words.
    pub text: String,
    /// Which part of the text lies at the position.
    pub align: Align,
    /// The colour.
    pub color: Color,
}

impl Label {
    /// Centred text in the colour of the axes.
    pub fn new(at: [f64; 2], text: impl Into<String>) -> Self {
        Self { at, text: text.into(), align: Align::Middle, color: Color::INK }
    }
}

/// A shaded surface in space, coloured by a field. It fills its panel and ignores the axes.
#[derive(Debug, Clone, PartialEq)]
pub struct Surface {
    /// A grid of vertices, with z upwards. The surface may pass through itself.
    pub positions: Array2<[f64; 3]>,
    /// The field at each vertex.
    pub values: Array2<f64>,
    /// For each axis of the grid, whether its last vertices join its first.
    pub periodic: [bool; 2],
    /// The colour scale.
    pub colors: ColorScaleId,
    /// Where it is seen from.
    pub view: View,
}

/// The direction from which a [`Surface`] is seen, without perspective.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct View {
    /// The angle about z, from x towards y, in radians.
    pub azimuth: f64,
    /// The angle above the xy plane, in radians.
    pub elevation: f64,
}

impl Default for View {
    fn default() -> Self {
        Self { azimuth: -60_f64.to_radians(), elevation: 40_f64.to_radians() }
    }
}

impl View {
    /// A point's coordinates to the right, upwards and towards the viewer.
    pub fn project(self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        let (sin_a, cos_a) = self.azimuth.sin_cos();
        let (sin_e, cos_e) = self.elevation.sin_cos();
        let forward = cos_a * x + sin_a * y;
        [cos_a * y - sin_a * x, cos_e * z - sin_e * forward, cos_e * forward + sin_e * z]
    }
}
