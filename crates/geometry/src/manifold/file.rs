//! A manifold as a TOML file.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use ndarray::{Array1, ArrayD, ArrayViewD};
use serde::Deserialize;

use super::{
    Coordinate, Edge, ImageOptions, MAX_COORDINATES, Manifold, Warp, evaluate_constant,
    read_picture, stacked,
};
use crate::files::{read_numbers, read_toml};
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
    embedding: Option<EmbeddingTable>,
    image: Option<ImageTable>,
}

#[derive(Deserialize)]
struct ImageTable {
    picture: PathBuf,
    size: Option<OneOrMore<usize>>,
    crop: Option<f64>,
    blur: Option<f64>,
    edge: Option<Edge>,
    channels: Option<usize>,
    mean: Option<OneOrMore<f64>>,
    std: Option<OneOrMore<f64>>,
    #[serde(flatten)]
    warps: IndexMap<String, OneOrMore<Formula>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

impl<T> From<OneOrMore<T>> for Vec<T> {
    fn from(values: OneOrMore<T>) -> Self {
        match values {
            OneOrMore::One(value) => vec![value],
            OneOrMore::More(values) => values,
        }
    }
}

impl ImageTable {
    fn manifold(self, folder: &Path) -> Result<Manifold> {
        const SETTINGS: [&str; 7] = ["size", "crop", "blur", "edge", "channels", "mean", "std"];
        let warp = |(name, ends): (String, OneOrMore<Formula>)| {
            let known = Warp::ALL.map(Warp::name).into_iter().chain(SETTINGS);
            let warp = name.parse().map_err(|_| Error::unknown("[image]", "key", &name, known))?;
            Ok((
                warp,
                Vec::from(ends)
                    .iter()
                    .map(|end: &Formula| evaluate_constant(&end.text()))
                    .collect::<Result<_>>()?,
            ))
        };
        let default = ImageOptions::default();
        let options = ImageOptions {
            warps: self.warps.into_iter().map(warp).collect::<Result<_>>()?,
            size: self.size.map_or(default.size, Vec::from),
            crop: self.crop.unwrap_or(default.crop),
            blur: self.blur.unwrap_or(default.blur),
            edge: self.edge.unwrap_or(default.edge),
            channels: self.channels,
            mean: self.mean.map_or(default.mean, Vec::from),
            std: self.std.map_or(default.std, Vec::from),
        };
        Manifold::image(&read_picture(&folder.join(self.picture))?, &options)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Range {
    Periodic(Vec<Formula>),
    Interval(Vec<Formula>),
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an [embedding] table with formulas, a decoder, a span, a simplex or a spline"
)]
struct EmbeddingTable {
    formulas: Option<Formulas>,
    decoder: Option<PathBuf>,
    layer: Option<String>,
    span: Option<Vec<Corner>>,
    simplex: Option<Vec<Corner>>,
    spline: Option<Knots>,
    labels: Option<Labels>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected the path of a .npy file, or a list of inputs")]
enum Knots {
    File(PathBuf),
    Each(Vec<Corner>),
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a list of labels in quotes, or such a list for each coordinate"
)]
enum Labels {
    Each(Vec<String>),
    ByCoordinate(IndexMap<String, Vec<String>>),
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

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of numbers and formulas in quotes, or rows of such")]
enum Formulas {
    List(Vec<Formula>),
    Rows(Vec<Vec<Formula>>),
}

impl Formulas {
    fn manifold(self, coordinates: Vec<Coordinate>) -> Result<Manifold> {
        let (shape, formulas) = match self {
            Self::List(list) => (vec![list.len()], list),
            Self::Rows(rows) => {
                let lengths = Vec::from_iter(rows.iter().map(Vec::len));
                ensure!(
                    lengths.windows(2).all(|pair| pair[0] == pair[1]),
                    "the rows of formulas have the lengths {lengths:?}",
                    "give rows of one length"
                );
                let width = lengths.first().copied().unwrap_or(0);
                (vec![rows.len(), width], rows.into_iter().flatten().collect())
            }
        };
        let formulas = Vec::from_iter(formulas.iter().map(Formula::text));
        Manifold::from_formula_array(coordinates, &shape, &formulas)
    }
}

impl Formula {
    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

/// The coordinates that a key stands for: itself, or several as in `z0..z127`.
fn names(key: &str) -> Result<Vec<String>> {
    fn numbered(name: &str) -> Option<(&str, usize)> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        Some((stem, name[stem.len()..].parse().ok()?))
    }
    let Some((first, last)) = key.split_once("..") else { return Ok(vec![key.into()]) };
    match (numbered(first.trim()), numbered(last.trim())) {
        (Some((stem, first)), Some((other, last)))
            if stem == other && first <= last && last - first < MAX_COORDINATES =>
        {
            Ok((first..=last).map(|n| format!("{stem}{n}")).collect())
        }
        _ => Err(Error::invalid(
            format!("{key:?} is not a run of 1 to {MAX_COORDINATES} coordinates"),
            "give the first name and the last, as in \"z0..z127\"",
        )),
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

impl EmbeddingTable {
    fn manifold(self, coordinates: Vec<Coordinate>, path: &Path) -> Result<Manifold> {
        let folder = path.parent().unwrap_or(path);
        let read = |corners: Vec<Corner>| -> Result<Vec<_>> {
            corners.iter().map(|corner| corner.array(folder)).collect()
        };
        fn views(arrays: &[ArrayD<f64>]) -> Vec<ArrayViewD<'_, f64>> {
            arrays.iter().map(|array| array.view()).collect()
        }
        let Self { formulas, decoder, layer, span, simplex, spline, labels } = self;
        let manifold = match (formulas, decoder, layer, span, simplex, spline) {
            (Some(formulas), None, None, None, None, None) => formulas.manifold(coordinates),
            (None, Some(decoder), layer, None, None, None) => Manifold::from_model(
                coordinates,
                &Model::load(folder.join(decoder))?,
                layer.as_deref().unwrap_or("output"),
            ),
            (None, None, None, Some(corners), None, None) => match coordinates.is_empty() {
                true => Manifold::span(&views(&read(corners)?)),
                false => Manifold::span_over(coordinates, &views(&read(corners)?)),
            },
            (None, None, None, None, Some(corners), None) => match coordinates.is_empty() {
                true => Manifold::simplex(&views(&read(corners)?)),
                false => Manifold::simplex_over(coordinates, &views(&read(corners)?)),
            },
            (None, None, None, None, None, Some(knots)) => {
                let knots = match knots {
                    Knots::File(file) => read_numbers(&folder.join(file))?,
                    Knots::Each(knots) => stacked("spline", &views(&read(knots)?))?,
                };
                Manifold::spline(knots.view(), coordinates)
            }
            _ => {
                let message = "[embedding] needs exactly one of formulas, span, simplex, spline, or decoder with an optional layer";
                Err(Error::invalid(format!("{}: {message}", path.display()), EXAMPLE))
            }
        }?;
        match labels {
            None => Ok(manifold),
            Some(Labels::Each(labels)) => manifold.labelled(labels),
            Some(Labels::ByCoordinate(lists)) => {
                lists.into_iter().try_fold(manifold, |manifold, (name, labels)| {
                    manifold.labelled_along(&name, labels)
                })
            }
        }
    }
}

impl Manifold {
    /// Reads a TOML file. Paths in it are relative to its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref())
    }

    fn read(path: &Path) -> Result<Self> {
        let file: File = read_toml(path, EXAMPLE)?;
        let folder = path.parent().unwrap_or(path);
        let mut coordinates = Vec::new();
        for (key, range) in &file.coordinates {
            names(key)?
                .iter()
                .try_for_each(|x| range.coordinate(x).map(|x| coordinates.push(x)))?;
        }
        let closed = |manifold| file.euler_characteristic.into_iter().fold(manifold, Self::closed);
        let table = match (file.embedding, file.image) {
            (Some(embedding), None) => embedding,
            (None, Some(image)) if coordinates.is_empty() => {
                return image.manifold(folder).map(closed);
            }
            // The coordinates alone are their own embedding, and all that a fit needs.
            (None, None) if !coordinates.is_empty() => {
                return Self::of_coordinates(coordinates).map(closed);
            }
            _ => {
                let message =
                    "it needs [coordinates] with an [embedding], or else an [image] table alone";
                return Err(Error::invalid(format!("{}: {message}", path.display()), EXAMPLE));
            }
        };
        table.manifold(coordinates, path).map(closed)
    }

    /// A built-in manifold if the text is its name, and else the TOML file at that path.
    pub fn named_or_loaded(text: &str) -> Result<Self> {
        let could_be_path = text.contains(['.', '/', '\\']) || Path::new(text).is_file();
        Self::named(text)
            .or_else(|unknown| if could_be_path { Self::load(text) } else { Err(unknown) })
    }
}
