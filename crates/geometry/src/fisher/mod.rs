//! The Fisher metric of a layer that holds a prediction.
//!
//! p ↦ 2√p takes distributions with the Fisher metric isometrically onto a sphere, so appending it
//! to the graph gives the Fisher geometry, curvature included, with no change to the engine.

mod embedding;
mod origin;
mod reading;

use pullback_cpu::{Program, zeros};
use pullback_graph::{Graph, NodeId, Streams};
use reading::Reading;

use crate::sampling::scattered;
use crate::{Ambient, Coordinate, Result};

/// The points whose values show what a layer holds.
const SAMPLES: usize = 4;

/// Replaces some layers of a graph of the coordinates by their embeddings, and says how each was read
/// and whether it has one likeliest class.
pub(crate) fn embed(
    graph: &mut Graph,
    coordinates: &[Coordinate],
    names: &[String],
    layers: &mut [NodeId],
    ambient: Ambient,
) -> Result<Vec<(String, bool)>> {
    let values = layers.iter().map(|&layer| Ok(zeros(SAMPLES * graph[layer].size())?));
    let mut values = values.collect::<Result<Vec<Vec<f64>>>>()?;
    let program = Program::new(graph, layers, Streams::VALUE, SAMPLES)?;
    let mut parts: Vec<_> = values.iter_mut().map(Vec::as_mut_slice).collect();
    program.fill(&mut program.workspace()?, &scattered(coordinates, SAMPLES), &mut parts);

    let mut descriptions = Vec::new();
    for ((name, layer), values) in names.iter().zip(layers).zip(values) {
        let reading = Reading::of(graph, name, *layer, &values, ambient)?;
        let shape = graph.shape(*layer);
        descriptions.push((reading.describe(shape), reading.is_single(shape)));
        *layer = embedding::of(graph, *layer, &reading)?;
    }
    Ok(descriptions)
}
