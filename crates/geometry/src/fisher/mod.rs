//! The Fisher metric of a layer that holds a prediction.
//!
//! p ↦ 2√p takes distributions with the Fisher metric isometrically onto a sphere, so appending it
//! to the graph gives the Fisher geometry, curvature included, with no change to the engine.

mod embedding;
mod origin;
mod reading;

use pullback_cpu::{Program, zeros};
use pullback_graph::{Graph, NodeId, Streams};
use reading::{Form, Reading};

use crate::sampling::scattered;
use crate::{Ambient, Coordinate, Result, ensure};

/// The points whose values show what a layer holds.
const SAMPLES: usize = 4;

/// What shows what a layer holds.
#[derive(Clone, Copy)]
pub(crate) enum Evidence<'a> {
    /// The graph is a whole model of these coordinates.
    Graph(&'a [Coordinate]),
    /// The graph only takes apart what a function returns, and these are some of its inputs.
    Outputs(&'a [f64]),
}

/// Replaces some layers of a graph by their embeddings, and says how each was read
/// and whether it has one likeliest class.
pub(crate) fn embed(
    graph: &mut Graph,
    evidence: Evidence,
    names: &[String],
    layers: &mut [NodeId],
    ambient: Ambient,
) -> Result<Vec<(String, bool)>> {
    let inputs = match evidence {
        Evidence::Graph(coordinates) => &scattered(coordinates, SAMPLES),
        Evidence::Outputs(outputs) => outputs,
    };
    let count = inputs.len() / graph[Graph::INPUT].size();
    let values = layers.iter().map(|&layer| Ok(zeros(count * graph[layer].size())?));
    let mut values = values.collect::<Result<Vec<Vec<f64>>>>()?;
    let program = Program::once(graph, layers, Streams::VALUE, count)?;
    let mut parts: Vec<_> = values.iter_mut().map(Vec::as_mut_slice).collect();
    program.workspace()?.fill(inputs, None, &mut parts);

    let mut descriptions = Vec::new();
    for ((name, layer), values) in names.iter().zip(layers).zip(values) {
        let reading = Reading::of(graph, name, *layer, &values, ambient)?;
        ensure!(
            matches!(evidence, Evidence::Graph(_))
                || reading.form != Form::Logits
                || values.iter().any(|x| (x - 0.5).abs() > 0.5),
            "the layer {name:?} lies between 0 and 1 and adds up to 1 along no axis, so it could hold probabilities or logits",
            "return the probabilities of all classes along the last axis, as [1 - p, p] for a label, or their logarithms"
        );
        let shape = graph.shape(*layer);
        descriptions.push((reading.describe(shape), reading.is_single(shape)));
        *layer = embedding::of(graph, *layer, &reading)?;
    }
    Ok(descriptions)
}
