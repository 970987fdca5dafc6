//! Manifolds of inputs: coordinates, and an embedding of them in a model's input space.

mod builtin;
mod coordinate;
mod file;
mod formula;
mod image;
mod labels;
pub(crate) mod simplex;
mod spline;

use std::sync::Arc;

pub use coordinate::Coordinate;
pub use formula::evaluate_constant;
pub use image::{Edge, ImageOptions, Warp, read_picture};
use ndarray::{Array3, ArrayD, ArrayViewD, Axis};
use pullback_cpu::Evaluate;
use pullback_graph::{Graph, NodeId, Streams, Tensor};
use serde::{Deserialize, Serialize};

use crate::{Error, Model, Result, ensure};

/// The most coordinates that a manifold may have.
const MAX_COORDINATES: usize = 512;

/// How coordinates become a model's input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Embedding {
    /// One formula for each number of the input.
    Formulas(Vec<String>),
    /// The same for an input with several axes, such as (time, features).
    Array {
        /// The length of each axis.
        shape: Vec<usize>,
        /// The formulas, in row-major order.
        formulas: Vec<String>,
    },
    /// x₀ + Σ tᵢ(xᵢ − x₀).
    Span {
        /// x₀, x₁, … along the first axis. A result file keeps them as an array of their own.
        #[serde(skip)]
        corners: Arc<ArrayD<f64>>,
    },
    /// The same where Σtᵢ ≤ 1.
    Simplex {
        /// As for a span.
        #[serde(skip)]
        corners: Arc<ArrayD<f64>>,
    },
    /// The cubic spline through a grid of inputs.
    Spline {
        /// The inputs, with a leading axis for each coordinate. A result file keeps them too.
        #[serde(skip)]
        knots: Arc<ArrayD<f64>>,
    },
    /// Smooth warps of a picture.
    Image {
        /// The warps, the blur and the normalisation.
        options: ImageOptions,
        /// The picture at the size of the result. A result file keeps it as an array of its own.
        #[serde(skip)]
        picture: Arc<Array3<f64>>,
    },
    /// A layer of a network, such as a decoder's output.
    Model {
        /// The network's name.
        name: String,
        /// The layer.
        layer: String,
    },
}

impl Embedding {
    /// The numbers that its description leaves out, with their name in a result file.
    pub fn array(&self) -> Option<(&'static str, ArrayViewD<'_, f64>)> {
        match self {
            Self::Span { corners } | Self::Simplex { corners } => Some(("corners", corners.view())),
            Self::Spline { knots } => Some(("knots", knots.view())),
            Self::Image { picture, .. } => Some(("picture", picture.view().into_dyn())),
            Self::Formulas(_) | Self::Array { .. } | Self::Model { .. } => None,
        }
    }

    /// Puts that array back, and tells whether it can be one.
    pub fn restore(&mut self, array: ArrayD<f64>) -> bool {
        match self {
            _ if array.ndim() == 0 || array.is_empty() => return false,
            Self::Span { corners: own }
            | Self::Simplex { corners: own }
            | Self::Spline { knots: own } => *own = array.into(),
            Self::Image { picture, .. } => match array.into_dimensionality() {
                Ok(array) => *picture = array.into(),
                Err(_) => return false,
            },
            Self::Formulas(_) | Self::Array { .. } | Self::Model { .. } => return false,
        }
        true
    }
}

/// What a result records of its manifold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ManifoldInfo {
    /// "torus", "span", "custom" and so on.
    pub name: String,
    /// The coordinates, in the order of the grid's axes.
    pub coordinates: Vec<Coordinate>,
    /// How they become an input.
    pub embedding: Embedding,
    /// χ, if the coordinates cover a closed manifold once.
    pub euler_characteristic: Option<i32>,
    /// For each coordinate, the places along it that have names. It is empty if none has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Vec<(f64, String)>>,
}

/// A family of inputs with a few coordinates. It dereferences to its [`ManifoldInfo`].
#[derive(Debug, Clone)]
pub struct Manifold {
    info: ManifoldInfo,
    pub(crate) graph: Arc<Graph>,
    output: NodeId,
    decoder: Option<Model>,
}

impl std::ops::Deref for Manifold {
    type Target = ManifoldInfo;

    fn deref(&self) -> &ManifoldInfo {
        &self.info
    }
}

impl Manifold {
    /// The manifold whose input has one formula of the coordinates for each of its numbers.
    pub fn from_formulas(
        coordinates: Vec<Coordinate>,
        formulas: &[impl AsRef<str>],
    ) -> Result<Self> {
        Self::from_formula_array(coordinates, &[formulas.len()], formulas)
    }

    /// The same for an input of some shape, such as (time, features), which they fill row by row.
    pub fn from_formula_array(
        coordinates: Vec<Coordinate>,
        shape: &[usize],
        formulas: &[impl AsRef<str>],
    ) -> Result<Self> {
        ensure!(
            !formulas.is_empty(),
            "the embedding has no formulas",
            "give one for each input of the model"
        );
        let formulas: Vec<_> = formulas.iter().map(|formula| formula.as_ref().to_owned()).collect();
        let names: Vec<_> = coordinates.iter().map(|coordinate| coordinate.name.clone()).collect();
        let embedding = match shape {
            [_] => Embedding::Formulas(formulas.clone()),
            _ => Embedding::Array { shape: shape.into(), formulas: formulas.clone() },
        };
        Self::build("custom", coordinates, embedding, |graph| {
            let flat = formula::embed(graph, &names, &formulas)?;
            Ok(graph.reshape(flat, shape)?)
        })
    }

    /// The manifold whose input is its coordinates themselves.
    pub fn of_coordinates(coordinates: Vec<Coordinate>) -> Result<Self> {
        let corners =
            ndarray::Array2::from_shape_fn((coordinates.len() + 1, coordinates.len()), |(i, j)| {
                f64::from(i == j + 1)
            });
        // The span's own graph would multiply by the identity matrix.
        let graph = Arc::new(Graph::new(&[coordinates.len()])?);
        let span =
            Self::span_over(coordinates, &corners.into_dyn().outer_iter().collect::<Vec<_>>())?;
        let info = ManifoldInfo { name: "custom".into(), ..span.info };
        Ok(Self { info, graph, output: Graph::INPUT, decoder: None })
    }

    /// The manifold that a layer of a network, such as a decoder, makes of the coordinates.
    pub fn from_model(coordinates: Vec<Coordinate>, model: &Model, layer: &str) -> Result<Self> {
        let embedding = Embedding::Model { name: model.name().into(), layer: layer.into() };
        let k = coordinates.len();
        let manifold = Self::build("custom", coordinates, embedding, |graph| {
            let network = model.lower(&[k], &[layer.into()])?;
            let (_, output) = network.layers[0];
            ensure!(
                network.layers.len() == 1,
                "{layer:?} names several layers",
                "name one as the embedding"
            );
            Ok(graph.append(&network.graph, Graph::INPUT, &[output])?[0])
        })?;
        Ok(Self { decoder: Some(model.clone()), ..manifold })
    }

    /// The flat patch x₀ + Σ tᵢ(xᵢ − x₀) on [0, 1]ᵏ, for k + 1 inputs of one shape.
    pub fn span(corners: &[ArrayViewD<f64>]) -> Result<Self> {
        let unit = |i| Coordinate::interval(format!("t{i}"), 0.0, 1.0);
        Self::span_over((1..corners.len()).map(unit).collect(), corners)
    }

    /// A [`span`](Self::span) with other names or ranges for its coordinates.
    pub fn span_over(coordinates: Vec<Coordinate>, corners: &[ArrayViewD<f64>]) -> Result<Self> {
        let (k, count) = (coordinates.len(), corners.len());
        ensure!(
            count > 1,
            "a span or a simplex needs two inputs or more, and has {count}",
            "give each input by itself; in Python, `*inputs` does that for a list or a batch"
        );
        ensure!(
            count == k + 1,
            "a span of {count} inputs cannot have {k} coordinates",
            "give an origin and one input for each coordinate"
        );
        let stacked = stacked("span", corners)?;
        ensure!(
            !stacked.is_empty() && stacked.iter().all(|value| value.is_finite()),
            "an input of the span is empty, or holds NaN or infinity",
            "give finite numbers"
        );
        let origin: Vec<_> = corners[0].iter().copied().collect();
        let edges =
            corners[1..].iter().flat_map(|corner| corner.iter().zip(&origin).map(|(x, x0)| x - x0));
        let edges = Tensor::new(&[k, origin.len()], edges.collect::<Vec<_>>())?;
        Self::build("span", coordinates, Embedding::Span { corners: Arc::new(stacked) }, |graph| {
            let flat = graph.dense(Graph::INPUT, edges, Tensor::new(&[origin.len()], origin)?)?;
            Ok(graph.reshape(flat, corners[0].shape())?)
        })
    }

    fn build(
        name: &str,
        coordinates: Vec<Coordinate>,
        embedding: Embedding,
        embed: impl FnOnce(&mut Graph) -> Result<NodeId>,
    ) -> Result<Self> {
        let info = ManifoldInfo {
            name: name.into(),
            coordinates,
            embedding,
            euler_characteristic: None,
            labels: Vec::new(),
        };
        info.check()?;
        let mut graph = Graph::new(&[info.dimension()])?;
        let output = embed(&mut graph)?;
        Ok(Self { info, graph: Arc::new(graph), output, decoder: None })
    }

    /// Declares that the coordinates cover a closed manifold of this Euler characteristic once.
    pub fn closed(mut self, euler_characteristic: i32) -> Self {
        self.info.euler_characteristic = Some(euler_characteristic);
        self
    }

    /// The graph from the coordinates, and its node that is the embedding.
    pub fn graph(&self) -> (&Graph, NodeId) {
        (&self.graph, self.output)
    }

    /// The network whose layer is the embedding, if there is one.
    pub fn decoder(&self) -> Option<&Model> {
        self.decoder.as_ref()
    }

    /// The shape of one input.
    pub fn shape(&self) -> &[usize] {
        self.graph.shape(self.output)
    }

    /// The inputs at some points, both one point after another.
    pub fn embed(&self, points: &[f64]) -> Result<Vec<f64>> {
        Ok(self.graph.jets(points, self.output, Streams::VALUE)?)
    }
}

/// The inputs of a kind of manifold, along a new first axis.
fn stacked(kind: &str, inputs: &[ArrayViewD<f64>]) -> Result<ArrayD<f64>> {
    ndarray::stack(Axis(0), inputs).map_err(|_| {
        let shapes: Vec<_> = inputs.iter().map(|input| input.shape()).collect();
        Error::invalid(
            format!("the inputs of a {kind} have the shapes {shapes:?}"),
            "give inputs of one shape",
        )
    })
}

impl ManifoldInfo {
    /// The number of coordinates, k.
    pub fn dimension(&self) -> usize {
        self.coordinates.len()
    }

    /// What ∫dA is called with this many coordinates.
    pub fn name_of_size(&self) -> &'static str {
        ["length", "area", "volume"][self.dimension().min(3) - 1]
    }

    /// The manifold itself, unless its embedding was a network, which a result does not keep.
    pub fn rebuild(&self) -> Result<Option<Manifold>> {
        self.rebuild_with(None)
    }

    /// [`rebuild`](Self::rebuild), with the [`decoder`](Manifold::decoder) at hand.
    pub fn rebuild_with(&self, decoder: Option<&Model>) -> Result<Option<Manifold>> {
        let coordinates = self.coordinates.clone();
        let manifold = match &self.embedding {
            Embedding::Formulas(formulas) => Manifold::from_formulas(coordinates, formulas)?,
            Embedding::Array { shape, formulas } => {
                Manifold::from_formula_array(coordinates, shape, formulas)?
            }
            Embedding::Span { corners } => {
                Manifold::span_over(coordinates, &corners.outer_iter().collect::<Vec<_>>())?
            }
            Embedding::Simplex { corners } => {
                Manifold::simplex_over(coordinates, &corners.outer_iter().collect::<Vec<_>>())?
            }
            Embedding::Spline { knots } => Manifold::spline(knots.view(), coordinates)?,
            Embedding::Image { options, picture } => {
                let options = ImageOptions { channels: None, ..options.clone() }
                    .checked(picture.dim().into())?;
                Manifold::from_fitted_picture(picture.clone(), options)?
            }
            Embedding::Model { layer, .. } => match decoder {
                Some(decoder) => Manifold::from_model(coordinates, decoder, layer)?,
                None => return Ok(None),
            },
        };
        Ok(Some(Manifold { info: self.clone(), ..manifold }))
    }

    pub(crate) fn check(&self) -> Result<()> {
        let k = self.dimension();
        ensure!(
            (1..=MAX_COORDINATES).contains(&k),
            "the manifold has {k} coordinates",
            "give between 1 and {MAX_COORDINATES}"
        );
        for (n, coordinate) in self.coordinates.iter().enumerate() {
            coordinate.check()?;
            let name = &coordinate.name;
            let is_new = self.coordinates[..n].iter().all(|earlier| earlier.name != *name);
            ensure!(is_new, "two coordinates are named {name:?}", "give each its own name");
        }
        Ok(())
    }
}
