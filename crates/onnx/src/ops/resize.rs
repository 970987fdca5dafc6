//! Resizing by interpolation, one axis after another.

use super::Call;
use super::Operator::{self, One};
use super::call::{distinct_axes, length, lengths};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::{ensure, refusal};

type Rounding = fn(f64) -> f64;
/// Picks the one of two scales that all axes will share.
type Choice = fn(f64, f64) -> f64;

pub(super) fn find(name: &str) -> Option<Operator> {
    (name == "Resize").then_some(One(resize))
}

/// One axis, whose scale is `grown / base`. As a fraction it puts ties exactly where they belong.
#[derive(Clone, Copy)]
struct Stretch {
    old: f64,
    new: f64,
    grown: f64,
    base: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Alignment {
    HalfPixel,
    Symmetric,
    PyTorch,
    Corners,
    Asymmetric,
}

impl Alignment {
    /// Where a position of the result lies on the old axis.
    fn source(self, x: f64, Stretch { old, new, grown, base }: Stretch) -> f64 {
        let half_pixel = (x + 0.5) * base / grown - 0.5;
        match self {
            Self::PyTorch | Self::Corners if new == 1.0 => 0.0,
            Self::HalfPixel | Self::PyTorch => half_pixel,
            Self::Symmetric => half_pixel + (old - new * base / grown) / 2.0,
            Self::Corners => x * (old - 1.0) / (new - 1.0),
            Self::Asymmetric => x * base / grown,
        }
    }
}

#[derive(Clone, Copy)]
enum Kernel {
    Nearest(Rounding),
    Linear,
    /// Keys' kernel, with its parameter a.
    Cubic(f64),
}

impl Kernel {
    fn read(c: &Call) -> Result<Self> {
        let roundings: [(_, Rounding); 4] = [
            ("round_prefer_floor", |x| (x - 0.5).ceil()),
            ("round_prefer_ceil", |x| (x + 0.5).floor()),
            ("floor", f64::floor),
            ("ceil", f64::ceil),
        ];
        let nearest = Self::Nearest(c.mode("nearest_mode", &roundings)?);
        let cubic = Self::Cubic(c.float("cubic_coeff_a", -0.75)?);
        c.mode("mode", &[("nearest", nearest), ("linear", Self::Linear), ("cubic", cubic)])
    }

    fn radius(self) -> f64 {
        if matches!(self, Self::Cubic(_)) { 2.0 } else { 1.0 }
    }

    fn weight(self, distance: f64) -> f64 {
        let d = distance.abs();
        match self {
            Self::Cubic(a) if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            Self::Cubic(a) if d < 2.0 => a * (((d - 5.0) * d + 8.0) * d - 4.0),
            _ => (1.0 - d).max(0.0),
        }
    }

    /// The weights around a point. Cells outside the axis repeat its edge, unless `inside_only`.
    fn row(self, centre: f64, width: f64, len: usize, inside_only: bool) -> Vec<(usize, f64)> {
        let clamp = |cell: i64| cell.clamp(0, len as i64 - 1) as usize;
        if let Self::Nearest(round) = self {
            return vec![(clamp(round(centre) as i64), 1.0)];
        }
        let reach = self.radius() * width;
        let cells = ((centre - reach).ceil() as i64..=(centre + reach).floor() as i64)
            .filter(|&cell| !inside_only || clamp(cell) as i64 == cell)
            .map(|cell| (clamp(cell), self.weight((cell as f64 - centre) / width)))
            .filter(|&(_, weight)| weight != 0.0);
        let total: f64 = cells.clone().map(|(_, weight)| weight).sum();
        cells.map(|(cell, weight)| (cell, weight / total)).collect()
    }
}

fn resize(c: &Call, b: &mut Builder) -> Result<Id> {
    ensure!(c.opset() >= 11, "Resize is supported from opset 11 on");
    // Only the mode "tf_crop_and_resize" extrapolates, or reads the region of interest.
    c.accept(&["extrapolation_value"]);
    let alignments = [
        ("half_pixel", Alignment::HalfPixel),
        ("half_pixel_symmetric", Alignment::Symmetric),
        ("pytorch_half_pixel", Alignment::PyTorch),
        ("align_corners", Alignment::Corners),
        ("asymmetric", Alignment::Asymmetric),
    ];
    let alignment = c.mode("coordinate_transformation_mode", &alignments)?;
    let (kernel, antialias) = (Kernel::read(c)?, c.flag("antialias", false)?);
    let (mut x, inside_only) = (c.input(0)?, c.flag("exclude_outside", false)?);
    ensure!(b.size(x) > 0, "an empty tensor cannot be resized");
    let axes = c.ints("axes")?.unwrap_or_else(|| (0..b.rank(x) as i64).collect());
    let axes = distinct_axes(&axes, b.rank(x))?;
    let old: Vec<_> = axes.iter().map(|&axis| b.shape(x)[axis] as f64).collect();
    for (axis, stretch) in axes.into_iter().zip(stretches(c, b, &old)?) {
        let Stretch { old, new, grown, base } = stretch;
        if grown == base {
            continue;
        }
        // Here the standard divides by the unrounded length, and PyTorch by the rounded one.
        let is_ambiguous =
            alignment == Alignment::Corners && (old * grown / base - new).abs() > 1e-4;
        ensure!(!is_ambiguous, "\"align_corners\" needs sizes, or scales that give whole lengths");
        let width = if antialias { (base / grown).max(1.0) } else { 1.0 };
        let size = [length(new as i64)?, (2.0 * kernel.radius() * width + 1.0) as usize];
        x = b.mix(x, axis, size, |position| {
            kernel.row(alignment.source(position as f64, stretch), width, old as usize, inside_only)
        })?;
    }
    Ok(x)
}

fn stretches(c: &Call, b: &mut Builder, old: &[f64]) -> Result<Vec<Stretch>> {
    let policies: [(_, Option<Choice>); 3] =
        [("stretch", None), ("not_larger", Some(f64::min)), ("not_smaller", Some(f64::max))];
    let policy = c.mode("keep_aspect_ratio_policy", &policies)?;
    let scales = c.optional(2)?.map(|scales| b.values(scales)).transpose()?.unwrap_or_default();
    let sizes = lengths(&c.integers(b, 3)?.unwrap_or_default())?;
    if sizes.is_empty() && scales.len() == old.len() {
        ensure!(scales.iter().all(|&scale| scale > 0.0), "the scales must be positive");
        // In single precision, as the scales are: 10 × 0.7 is 7.
        let new = |old: f64, scale: f64| f64::from(old as f32 * scale as f32).floor();
        let stretch = |(&old, grown)| Stretch { old, new: new(old, grown), grown, base: 1.0 };
        return Ok(old.iter().zip(scales).map(stretch).collect());
    }
    if !scales.is_empty() || sizes.len() != old.len() {
        return Err(refusal!("each axis needs either a scale or a size"));
    }
    let pairs = old.iter().zip(sizes).map(|(&old, new)| (old, new as f64));
    let common = policy.and_then(|pick| pairs.clone().map(|(old, new)| new / old).reduce(pick));
    let stretch = |(old, new): (f64, f64)| match common {
        Some(grown) => Stretch { old, new: (old * grown).round(), grown, base: 1.0 },
        None => Stretch { old, new, grown: new, base: old },
    };
    Ok(pairs.map(stretch).collect())
}
