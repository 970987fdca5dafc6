//! Directions against matrices whose singular vectors are known, and against full decompositions.

mod known_values;
mod results;
#[path = "../../../geometry/tests/geometry/support.rs"]
#[allow(dead_code, reason = "not all of it is of use here")]
mod support;

use nalgebra::DMatrix;
use ndarray::Array1;
use pullback_directions::{DirectionSettings, Directions, directions};
use pullback_geometry::{Model, Workers};
use pullback_graph::{Graph, Network, NodeId, Result, Tensor};
use support::*;

fn model(inputs: usize, build: impl FnOnce(&mut Graph) -> Result<NodeId>) -> Model {
    let mut graph = Graph::new(&[inputs]).unwrap();
    let output = build(&mut graph).unwrap();
    Model::from_network("model", Network { graph, layers: vec![("output".into(), output)] })
}

/// x ↦ Ax
fn linear(matrix: &DMatrix<f64>) -> Model {
    model(matrix.ncols(), |graph| {
        let shape = [matrix.ncols(), matrix.nrows()];
        let weights = graph.constant(Tensor::new(&shape, matrix.as_slice().to_vec())?)?;
        graph.matmul(Graph::INPUT, weights)
    })
}

/// A random matrix with these singular values and then zeros, and its right singular vectors.
fn with_stretches(seed: u64, shape: [usize; 2], stretches: &[f64]) -> (DMatrix<f64>, DMatrix<f64>) {
    let [left, right] = [0, 1].map(|side| {
        let entries = normal(2 * seed + side as u64, 1.0, &[shape[side], stretches.len()]);
        DMatrix::from_vec(shape[side], stretches.len(), entries.to_vec()).qr().q()
    });
    (left * DMatrix::from_diagonal(&stretches.to_vec().into()) * right.transpose(), right)
}

fn find(model: &Model, settings: &DirectionSettings) -> Directions {
    let size = model.input_shape()[0].unwrap();
    let input = Array1::from(normal(99, 1.0, &[size]).to_vec());
    directions(model, input, "output", settings, &mut Workers::default()).unwrap()
}

fn asking(count: usize, least: bool) -> DirectionSettings {
    DirectionSettings { count: Some(count), least, ..Default::default() }
}

fn stretches(found: &Directions) -> Vec<f64> {
    found.each().iter().map(|direction| direction.stretch).collect()
}

/// The directions as columns.
fn vectors(found: &Directions) -> DMatrix<f64> {
    let all = found.vectors();
    DMatrix::from_iterator(all.len() / found.each().len(), found.each().len(), all.iter().copied())
}
