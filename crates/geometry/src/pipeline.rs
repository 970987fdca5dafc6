//! A manifold and a model, composed into one graph.

use pullback_jet::{Graph, NodeId, Op, Precision};

use crate::model::default_precision;
use crate::{Error, Manifold, Model, Result, ensure};

/// The graph from a manifold's coordinates to some layers of a model.
#[derive(Debug, Clone)]
pub struct Pipeline {
    /// The embedding in float64, then the model in [`precision`](Self::precision).
    pub graph: Graph,
    /// The layers' names, in network order.
    pub names: Vec<String>,
    /// The layers' nodes.
    pub taps: Vec<NodeId>,
    /// The type that the model is computed in.
    pub precision: Precision,
}

impl Pipeline {
    /// Composes a manifold with the named layers of a model, or else its default ones. With no
    /// model, the one layer is the embedding, which answers to `"input"` and to `"output"`.
    pub fn new(
        model: Option<&Model>,
        manifold: &Manifold,
        layers: Option<&[String]>,
        dtype: Option<Precision>,
    ) -> Result<Self> {
        let mut names = match layers {
            Some(layers) => layers.to_vec(),
            None => model.map_or_else(|| vec!["input".into()], Model::default_layers),
        };
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        ensure!(
            !names.is_empty(),
            "the list of layers is empty",
            "name a layer, or leave the list out"
        );
        let (embedding, input) = manifold.graph();
        let mut graph = embedding.clone();

        let Some(model) = model else {
            const KNOWN: [&str; 2] = ["input", "output"];
            if let Some(name) = names.iter().find(|name| !KNOWN.contains(&name.as_str())) {
                return Err(Error::unknown("a manifold without a model", "layer", name, KNOWN));
            }
            return Ok(Self {
                graph,
                taps: vec![input; names.len()],
                names,
                precision: Precision::Float64,
            });
        };

        let network = model.lower(manifold.shape(), &names)?;
        let precision = dtype.unwrap_or_else(|| default_precision(&network));
        let (names, nodes): (Vec<_>, Vec<_>) = network.layers.into_iter().unzip();
        let rounded = graph.round_to(precision, input)?;
        let mut taps = graph.append(&network.graph, rounded, &nodes)?;
        // The input layer is the embedding itself, which has not been rounded.
        for tap in &mut taps {
            let mut source = *tap;
            while graph[source].op == Op::Reshape && source != rounded {
                source = graph[source].operands[0];
            }
            if source == rounded {
                let shape = graph.shape(*tap).to_vec();
                *tap = graph.reshape(input, &shape)?;
            }
        }
        Ok(Self { graph, names, taps, precision })
    }

    /// The pipeline to a single layer.
    pub fn to_layer(
        model: Option<&Model>,
        manifold: &Manifold,
        layer: &str,
        dtype: Option<Precision>,
    ) -> Result<Self> {
        let pipeline = Self::new(model, manifold, Some(&[layer.into()]), dtype)?;
        ensure!(pipeline.taps.len() == 1, "{layer:?} names several layers", "name one");
        Ok(pipeline)
    }
}
