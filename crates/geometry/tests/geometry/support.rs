//! Small models and manifolds, which the tests of paths use too.

use ndarray::{Array2, ArrayD};
use pullback_geometry::{
    Coordinate, Field, Geometry, Manifold, Model, Sampling, Settings, measure,
};
use pullback_graph::{Function, Graph, Network, Tensor};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Normal};

/// A manifold with coordinates from among u, v and w, each on [−1, 1].
pub fn patch(k: usize, formulas: &[&str]) -> Manifold {
    let coordinates = ["u", "v", "w"].map(|name| Coordinate::interval(name, -1.0, 1.0));
    Manifold::from_formulas(coordinates[..k].to_vec(), formulas).unwrap()
}

pub fn at<const K: usize>(points: &[[f64; K]]) -> Settings {
    Settings { sampling: Sampling::Points(Array2::from(points.to_vec())), ..Settings::default() }
}

pub fn alone(manifold: &Manifold, settings: &Settings) -> Geometry {
    measure(None, manifold, settings).unwrap()
}

/// A field of the last layer.
pub fn field(geometry: &Geometry, field: Field) -> ArrayD<f64> {
    geometry.layers().last().unwrap().field(field).unwrap().into_owned()
}

pub fn status(geometry: &Geometry) -> Vec<u8> {
    geometry.layers().last().unwrap().status().iter().copied().collect()
}

#[track_caller]
pub fn assert_close(
    ours: impl IntoIterator<Item = f64>,
    exact: impl IntoIterator<Item = f64>,
    tolerance: f64,
) {
    let pairs: Vec<_> = ours.into_iter().zip(exact).collect();
    assert!(!pairs.is_empty());
    for (n, (ours, exact)) in pairs.into_iter().enumerate() {
        assert!(
            (ours - exact).abs() <= tolerance * exact.abs().max(1.0),
            "entry {n}: {ours} for {exact}"
        );
    }
}

pub fn normal(seed: u64, std: f64, shape: &[usize]) -> Tensor {
    let numbers = Normal::new(0.0, std).unwrap().sample_iter(ChaCha8Rng::seed_from_u64(seed));
    Tensor::new(shape, numbers.take(shape.iter().product()).collect::<Vec<f64>>()).unwrap()
}

/// factor·f(sharpness·(xW + b)), as the layer "hidden".
pub fn layer(
    weights: Tensor,
    bias: Tensor,
    function: Function,
    sharpness: f64,
    factor: f64,
) -> Model {
    let mut graph = Graph::new(&weights.shape()[..1]).unwrap();
    let drive = graph.dense(Graph::INPUT, weights, bias).unwrap();
    let drive = graph.scale(drive, sharpness).unwrap();
    let response = graph.map(function, drive).unwrap();
    let hidden = graph.scale(response, factor).unwrap();
    Model::from_network("layer", Network { graph, layers: vec![("hidden".into(), hidden)] })
}

/// A random layer over the torus, with weights N(0, 1) and biases of std 0.5.
pub fn torus_layer(
    seed: u64,
    units: usize,
    function: Function,
    sharpness: f64,
    factor: f64,
) -> Model {
    layer(
        normal(seed, 1.0, &[4, units]),
        normal(seed + 1000, 0.5, &[units]),
        function,
        sharpness,
        factor,
    )
}

pub fn on_torus(model: &Model, settings: &Settings) -> Geometry {
    measure(Some(model), &Manifold::torus(), settings).unwrap()
}
