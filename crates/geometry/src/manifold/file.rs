//! A manifold as a TOML file.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use ndarray::{Array1, ArrayD};
use serde::Deserialize;

use super::{Coordinate, Manifold, evaluate_constant};
use crate::files::read_numbers;
use crate::{Error, Model, Result, ensure};

const EXAMPLE: &str = "a manifold file looks like this:

    [coordinates]
    u = { periodic = [0, \"2*pi\"] }
    v = { interval = [-1, 1] }

    [embedding]
    formulas = [\"cos(u)\", \"sin(u)\", \"v\"]";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    euler_characteristic: Option<i32>,
    #[serde(default)]
    coordinates: IndexMap<String, Range>,
    embedding: EmbeddingTable,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Range {
    Periodic(Vec<Formula>),
    Interval(Vec<Formula>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [embedding] table with formulas, a decoder or a span")]
struct EmbeddingTable {
    formulas: Option<Vec<Formula>>,
    decoder: Option<PathBuf>,
    layer: Option<String>,
    span: Option<Vec<Corner>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or a formula in quotes")]
enum Formula {
    Number(f64),
    Text(String),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of numbers, or the path of a .npy file")]
enum Corner {
    Numbers(Vec<f64>),
    File(PathBuf),
}

impl Formula {
    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

impl Range {
    fn coordinate(&self, name: &str) -> Result<Coordinate> {
        let (Self::Periodic(ends) | Self::Interval(ends)) = self;
        let count = ends.len();
        ensure!(
            count == 2,
            "the coordinate {name:?} has {count} ends",
            "give [low, high], and write decimals with a point"
        );
        let (low, high) =
            (evaluate_constant(&ends[0].text())?, evaluate_constant(&ends[1].text())?);
        Ok(Coordinate { name: name.into(), low, high, periodic: matches!(self, Self::Periodic(_)) })
    }
}

impl Corner {
    fn array(&self, folder: &Path) -> Result<ArrayD<f64>> {
        match self {
            Self::Numbers(numbers) => Ok(Array1::from(numbers.clone()).into_dyn()),
            Self::File(path) => read_numbers(&folder.join(path)),
        }
    }
}

impl Manifold {
    /// Reads a TOML file. Paths in it are relative to its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(Error::file("read", path))?;
        let file: File = toml::from_str(&text).map_err(|error| {
            Error::invalid(format!("{}: {}", path.display(), error.to_string().trim_end()), EXAMPLE)
        })?;
        let folder = path.parent().unwrap_or(path);
        let coordinates = file.coordinates.iter().map(|(name, range)| range.coordinate(name));
        let coordinates = coordinates.collect::<Result<Vec<_>>>()?;
        let EmbeddingTable { formulas, decoder, layer, span } = file.embedding;
        let mut manifold = match (formulas, decoder, layer, span) {
            (Some(formulas), None, None, None) => Self::from_formulas(
                coordinates,
                &formulas.iter().map(Formula::text).collect::<Vec<_>>(),
            )?,
            (None, Some(decoder), layer, None) => Self::from_model(
                coordinates,
                &Model::load(folder.join(decoder))?,
                layer.as_deref().unwrap_or("output"),
            )?,
            (None, None, None, Some(corners)) => {
                let corners = corners
                    .iter()
                    .map(|corner| corner.array(folder))
                    .collect::<Result<Vec<_>>>()?;
                let corners: Vec<_> = corners.iter().map(|corner| corner.view()).collect();
                if coordinates.is_empty() {
                    Self::span(&corners)?
                } else {
                    Self::span_over(coordinates, &corners)?
                }
            }
            _ => {
                let message = "[embedding] needs exactly one of formulas, span, or decoder with an optional layer";
                return Err(Error::invalid(format!("{}: {message}", path.display()), EXAMPLE));
            }
        };
        manifold.info.euler_characteristic = file.euler_characteristic;
        Ok(manifold)
    }

    /// A built-in manifold if the text is its name, and else the TOML file at that path.
    pub fn named_or_loaded(text: &str) -> Result<Self> {
        let could_be_path = text.contains(['.', '/', '\\']) || Path::new(text).is_file();
        Self::named(text)
            .or_else(|unknown| if could_be_path { Self::load(text) } else { Err(unknown) })
    }
}
