//! What to do to a picture.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::{Coordinate, Error, Result, ensure};

/// The most pixels along one side of the result, and the widest blur.
const MAX_SIDE: usize = 8192;
const MAX_BLUR: f64 = 100.0;

/// One way to change a picture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warp {
    /// Anticlockwise about the centre, in radians.
    Rotation,
    /// A magnification about the centre.
    Scale,
    /// To the right, in pixels of the result.
    Shift,
    /// Downwards, in pixels of the result.
    ShiftY,
    /// A factor on every channel.
    Brightness,
    /// A factor on the difference from the picture's mean grey.
    Contrast,
    /// A rotation of the colours about the grey axis, from red towards green, in radians.
    Hue,
}

impl Warp {
    pub(crate) const ALL: [Self; 7] = [
        Self::Rotation,
        Self::Scale,
        Self::Shift,
        Self::ShiftY,
        Self::Brightness,
        Self::Contrast,
        Self::Hue,
    ];

    /// Its name, which is also that of its coordinate.
    pub fn name(self) -> &'static str {
        ["rotation", "scale", "shift", "shift_y", "brightness", "contrast", "hue"][self as usize]
    }

    fn is_angle(self) -> bool {
        matches!(self, Self::Rotation | Self::Hue)
    }
}

impl std::str::FromStr for Warp {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL
            .into_iter()
            .find(|warp| warp.name() == name.strip_suffix("_x").unwrap_or(name));
        known.ok_or_else(|| {
            Error::unknown("an image manifold", "warp", name, Self::ALL.map(Self::name))
        })
    }
}

/// What lies beyond the edge of the picture.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edge {
    /// Its mirror image.
    #[default]
    Reflect,
    /// Its nearest pixel.
    Nearest,
    /// Black.
    Zero,
}

impl std::str::FromStr for Edge {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        const NAMES: [&str; 3] = ["reflect", "nearest", "zero"];
        let position = NAMES.iter().position(|known| *known == name);
        position
            .map(|n| [Self::Reflect, Self::Nearest, Self::Zero][n])
            .ok_or_else(|| Error::unknown("an image manifold", "edge rule", name, NAMES))
    }
}

/// The warps of an image manifold, and the model's own resizing and normalisation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImageOptions {
    /// Each warp with its two ends, which make a coordinate, or with one value to hold it at.
    pub warps: Vec<(Warp, Vec<f64>)>,
    /// The height and width of the result, or one number for both. With none, the picture's own.
    pub size: Vec<usize>,
    /// The share of the picture's shorter side that the result shows before any warp.
    pub crop: f64,
    /// The standard deviation of a Gaussian blur, in pixels of the result before any warp.
    pub blur: f64,
    /// What lies beyond the picture.
    pub edge: Edge,
    /// 1 for grey or 3 for colour. With none, 3 for a file, and an array's own.
    pub channels: Option<usize>,
    /// What is subtracted at the end: one number, or one for each channel.
    pub mean: Vec<f64>,
    /// What is then divided by.
    pub std: Vec<f64>,
}

impl Default for ImageOptions {
    fn default() -> Self {
        Self {
            warps: Vec::new(),
            size: Vec::new(),
            crop: 1.0,
            blur: 1.0,
            edge: Edge::Reflect,
            channels: None,
            mean: vec![0.0],
            std: vec![1.0],
        }
    }
}

impl ImageOptions {
    /// These options with a size, and a mean and std for each channel, for a picture of this shape.
    pub(crate) fn checked(&self, [own_channels, height, width]: [usize; 3]) -> Result<Self> {
        let Self { crop, blur, .. } = *self;
        let (size, channels) = (
            if self.size.is_empty() { vec![height, width] } else { self.size.clone() },
            self.channels.unwrap_or(own_channels),
        );
        ensure!(
            size.len() <= 2 && size.iter().all(|side| (1..=MAX_SIDE).contains(side)),
            "the image's size is {size:?}",
            "give the model's height and width, each from 1 to {MAX_SIDE}"
        );
        ensure!(
            (0.1..=1.0).contains(&crop),
            "the crop is {crop}",
            "give a share of the shorter side, from 0.1 to 1"
        );
        ensure!(
            (0.0..=MAX_BLUR).contains(&blur),
            "the blur is {blur}",
            "give a width in pixels, from 0 to {MAX_BLUR}"
        );
        ensure!(
            channels == own_channels || matches!((own_channels, channels), (1, 3) | (3, 1)),
            "a picture of {own_channels} channels cannot be given {channels}",
            "ask for 1 (grey) or 3 (colour)"
        );
        let has_hue = self.warps.iter().any(|warp| warp.0 == Warp::Hue);
        ensure!(
            channels == 3 || !has_hue,
            "a picture of {channels} channels has no hue",
            "use a colour picture"
        );
        let per_channel = |name: &str, values: &[f64], lowest: f64| -> Result<Vec<f64>> {
            ensure!(
                [1, channels].contains(&values.len())
                    && values.iter().all(|value| value.is_finite() && *value > lowest),
                "the {name} {values:?} does not fit a picture of {channels} channels",
                "give one finite number, or one for each channel; a std must be positive"
            );
            Ok(values.iter().copied().cycle().take(channels).collect())
        };
        Ok(Self {
            size: vec![size[0], size[size.len() - 1]],
            channels: Some(channels),
            mean: per_channel("mean", &self.mean, f64::MIN)?,
            std: per_channel("std", &self.std, 0.0)?,
            ..self.clone()
        })
    }

    /// The warps that vary. A full turn is periodic.
    pub(super) fn coordinates(&self) -> Result<Vec<Coordinate>> {
        let mut coordinates = Vec::new();
        for (n, (warp, ends)) in self.warps.iter().enumerate() {
            let name = warp.name();
            ensure!(
                self.warps[..n].iter().all(|earlier| earlier.0 != *warp),
                "the {name} is given twice",
                "give it once"
            );
            ensure!(
                matches!(ends.len(), 1 | 2) && ends.iter().all(|end| end.is_finite()),
                "the {name} is {ends:?}",
                "give its two ends, or one number to hold it at"
            );
            ensure!(
                *warp != Warp::Scale || ends[0] > 0.0,
                "the scale is {ends:?}",
                "give positive factors, where 1 changes nothing"
            );
            let turns = (ends[ends.len() - 1] - ends[0]) / TAU;
            ensure!(
                !warp.is_angle() || (turns < 1.001 && ends.iter().all(|end| end.abs() < 2.0 * TAU)),
                "the {name} {ends:?} is more than a full turn",
                "angles are in radians: 30 degrees is pi/6"
            );
            if let [low, high] = ends[..] {
                let periodic = warp.is_angle() && turns > 0.999;
                coordinates.push(Coordinate {
                    name: name.into(),
                    low,
                    high: if periodic { low + TAU } else { high },
                    periodic,
                });
            }
        }
        ensure!(
            !coordinates.is_empty(),
            "nothing about the image varies",
            "give a range, such as a rotation from -0.5 to 0.5"
        );
        Ok(coordinates)
    }

    /// A warp as a term of a formula: its coordinate, its fixed value, or the value that does nothing.
    pub(super) fn term(&self, warp: Warp) -> String {
        match self.warps.iter().find(|given| given.0 == warp).map(|given| &given.1[..]) {
            Some([value]) => format!("({value})"),
            Some(_) => warp.name().into(),
            None => u8::from(matches!(warp, Warp::Scale | Warp::Brightness | Warp::Contrast))
                .to_string(),
        }
    }
}
