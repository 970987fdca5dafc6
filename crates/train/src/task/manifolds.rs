//! The manifolds that tasks are usually set on.

use std::f64::consts::TAU;

use nalgebra::DMatrix;
use pullback_geometry::{Coordinate, Manifold, Model, Result, ensure};
use pullback_graph::{Network, Tensor};

use super::formula::MAX_BITS;
use crate::random::{Purpose, generator, normal};

const MAX_DIMENSION: usize = 1 << 16;

/// The product of unit circles, named a, b, c, d, and of intervals [−1, 1], named x, y, z, w.
pub fn product_manifold(circles: usize, intervals: usize) -> Result<Manifold> {
    ensure!(
        (1..=MAX_BITS).contains(&circles.saturating_add(intervals)),
        "the product has {circles} circles and {intervals} intervals",
        "give between 1 and {MAX_BITS} in all"
    );
    let (mut coordinates, mut formulas) = (Vec::new(), Vec::new());
    for name in &["a", "b", "c", "d"][..circles] {
        coordinates.push(Coordinate::periodic(*name, 0.0, TAU));
        formulas.extend([format!("cos({name})"), format!("sin({name})")]);
    }
    for name in &["x", "y", "z", "w"][..intervals] {
        coordinates.push(Coordinate::interval(*name, -1.0, 1.0));
        formulas.push((*name).into());
    }
    let manifold = Manifold::from_formulas(coordinates, &formulas)?;
    Ok(if intervals == 0 { manifold.closed(0) } else { manifold })
}

/// The manifold followed by a random map with orthonormal columns.
pub(super) fn rotated_into(manifold: &Manifold, dimension: usize, seed: u64) -> Result<Manifold> {
    let (graph, input) = manifold.graph();
    let (mut graph, size) = (graph.clone(), graph[input].size());
    ensure!(
        (size..=MAX_DIMENSION).contains(&dimension),
        "a manifold in {size} dimensions cannot be embedded in {dimension}",
        "give a dimension from {size} to {MAX_DIMENSION}"
    );
    let mut generator = generator(seed, Purpose::Rotation);
    let columns = DMatrix::from_fn(dimension, size, |_, _| normal(&mut generator)).qr().q();
    let columns = graph.constant(Tensor::new(&[size, dimension], columns.as_slice().to_vec())?)?;
    let flat = graph.reshape(input, &[size])?;
    let layers = vec![("output".into(), graph.matmul(flat, columns)?)];
    let name = format!("{} in {dimension} dimensions", manifold.name);
    let map = Model::from_network(name, Network { graph, layers });
    let rotated = Manifold::from_model(manifold.coordinates.clone(), &map, "output")?;
    Ok(manifold.euler_characteristic.into_iter().fold(rotated, Manifold::closed))
}
