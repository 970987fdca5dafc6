//! The fields that follow from a layer's values alone. Each is one more node of the graph, which the
//! sweep reads as it reads any lookout.

use pullback_graph::{Comparison, Function, Graph, NodeId, Result, Tensor};

use crate::{Field, Layer, Pipeline};

/// Adds the nodes, and gives each with its layer and its field.
pub(super) fn add(pipeline: &mut Pipeline, has_norm: bool) -> Result<Vec<(usize, Field, NodeId)>> {
    let (graph, mut found) = (&mut pipeline.graph, Vec::new());
    for (layer, &tap) in pipeline.taps.iter().enumerate() {
        if has_norm {
            found.push((layer, Field::Norm, norm(graph, tap)?));
        }
        if pipeline.predicts[layer] {
            let [class, probability] = likeliest(graph, tap)?;
            found.extend([
                (layer, Field::Prediction, class),
                (layer, Field::Confidence, probability),
            ]);
        }
    }
    Ok(found)
}

/// Where a layer is NaN, no class is the likeliest.
pub(super) fn blank_lost_predictions(layer: &mut Layer) {
    let confidences = layer.fields.get(&Field::Confidence).into_iter().flat_map(|all| all.iter());
    let lost = Vec::from_iter(confidences.enumerate().filter(|at| at.1.is_nan()).map(|at| at.0));
    lost.into_iter().for_each(|point| layer.blank(point, |field| field == Field::Prediction));
}

fn norm(graph: &mut Graph, layer: NodeId) -> Result<NodeId> {
    // One axis at a time, so that the layer may keep its axes in any order.
    let mut sum = graph.mul(layer, layer)?;
    for axis in 0..graph.shape(layer).len() {
        sum = graph.sum(sum, axis)?;
    }
    graph.map(Function::Sqrt, sum)
}

/// The likeliest class and its probability, from 2√p. Of equals it is the first.
fn likeliest(graph: &mut Graph, roots: NodeId) -> Result<[NodeId; 2]> {
    let classes = graph[roots].size();
    let roots = graph.reshape(roots, &[classes])?;
    let best = graph.max(roots, 0)?;
    let is_best = graph.compare(Comparison::GreaterOrEqual, roots, best)?;
    let earliness = Vec::from_iter((0..classes).map(|class| (classes - class) as f64));
    let earliness = graph.constant(Tensor::new(&[classes], earliness)?)?;
    let earliness = graph.mul(is_best, earliness)?;
    let (earliest, count) = (graph.max(earliness, 0)?, graph.scalar(classes as f64)?);
    let square = graph.mul(best, best)?;
    Ok([graph.sub(count, earliest)?, graph.scale(square, 0.25)?])
}
