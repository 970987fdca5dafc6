//! The cubic spline through a grid of inputs.
//!
//! Along one coordinate, each knot has a weight that is a spline itself: 1 at that knot and 0 at the
//! others. The input is the sum of the knots' inputs, each times the product of its weights.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use nalgebra::DMatrix;
use ndarray::ArrayViewD;
use pullback_graph::{Comparison, Function, Graph, NodeId, Tensor};

use super::{Coordinate, Embedding, Manifold};
use crate::{Result, ensure};

const MOST_KNOTS: usize = 1024;
/// The B-splines beyond each end, which carry the last piece a little further.
const MARGIN: usize = 3;
/// A cubic B-spline at the three knots that it covers.
const AT_KNOTS: [f64; 3] = [1.0 / 6.0, 4.0 / 6.0, 1.0 / 6.0];

impl Manifold {
    /// The cubic spline through some inputs, which have one leading axis for each coordinate.
    ///
    /// The knots are even. A periodic coordinate has them from its start, and an interval has one at
    /// each end, where the last two pieces are one cubic ("not a knot").
    pub fn spline(inputs: ArrayViewD<f64>, coordinates: Vec<Coordinate>) -> Result<Self> {
        let (k, whole) = (coordinates.len(), inputs.shape());
        ensure!(
            whole.len() > k,
            "the inputs of a spline with {k} coordinates have the shape {whole:?}",
            "give one leading axis for each coordinate, and then the axes of an input"
        );
        let (counts, shape) = whole.split_at(k);
        for (Coordinate { name, periodic, .. }, count) in coordinates.iter().zip(counts) {
            let fewest = if *periodic { 3 } else { 2 };
            ensure!(
                (fewest..=MOST_KNOTS).contains(count),
                "the spline has {count} inputs along {name:?}",
                "give from {fewest} to {MOST_KNOTS}, with one leading axis for each coordinate"
            );
        }
        ensure!(
            !inputs.is_empty() && inputs.iter().all(|value| value.is_finite()),
            "an input of the spline is empty, or holds NaN or infinity",
            "give finite numbers"
        );
        // Measured from the first input, a number that never changes has no slope, even by rounding.
        let origin = Vec::from_iter(inputs.iter().copied().take(shape.iter().product()));
        let offsets = inputs.iter().zip(origin.iter().cycle()).map(|(x, x0)| x - x0);
        let offsets =
            Tensor::new(&[counts.iter().product(), origin.len()], Vec::from_iter(offsets))?;
        let embedding = Embedding::Spline { knots: Arc::new(inputs.to_owned()) };
        Self::build("spline", coordinates.clone(), embedding, |graph| {
            let mut products = graph.scalar(1.0)?;
            for (axis, (coordinate, &count)) in coordinates.iter().zip(counts).enumerate() {
                let x = graph.slice(Graph::INPUT, 0, axis, 1, 1)?;
                let weights = weights(graph, x, coordinate, count)?;
                let weights =
                    graph.reshape(weights, &[&[count], &vec![1; k - axis - 1][..]].concat())?;
                products = graph.mul(products, weights)?;
            }
            let products = graph.reshape(products, &[counts.iter().product()])?;
            let flat = graph.dense(products, offsets, Tensor::new(&[origin.len()], origin)?)?;
            Ok(graph.reshape(flat, shape)?)
        })
    }
}

/// The weight of each of `count` knots at x.
fn weights(graph: &mut Graph, x: NodeId, coordinate: &Coordinate, count: usize) -> Result<NodeId> {
    let from_start = graph.shift(x, -coordinate.low)?;
    let (table, place, first) = if coordinate.periodic {
        let angle = graph.scale(from_start, TAU / coordinate.length())?;
        let angle = wrapped(graph, angle)?;
        let before = count / 4 + MARGIN;
        let ring = periodic_coefficients(count);
        let table = DMatrix::from_fn(count + 2 * MARGIN, count, |row, knot| {
            ring[((row + 2 * count - before) % count, knot)]
        });
        (table, graph.scale(angle, count as f64 / TAU)?, before)
    } else {
        let place = graph.scale(from_start, (count - 1) as f64 / coordinate.length())?;
        (open_coefficients(count), place, MARGIN)
    };
    // A table with a single row of coefficients for each knot.
    let (row, column) =
        (graph.constant(Tensor::new(&[1], vec![0.0])?)?, graph.shift(place, first as f64)?);
    let position = graph.concat(&[row, column], 0)?;
    let position = graph.reshape(position, &[2, 1])?;
    let table = Tensor::new(&[count, 1, table.nrows()], table.as_slice().to_vec())?;
    Ok(graph.sample(position, table, false)?)
}

/// An angle, brought between −π/2 and 3π/2 by switches that are known to leave no kink.
fn wrapped(graph: &mut Graph, angle: NodeId) -> Result<NodeId> {
    let (cosine, sine) = (graph.map(Function::Cos, angle)?, graph.map(Function::Sin, angle)?);
    let (zero, one, minus_one) = (graph.scalar(0.0)?, graph.scalar(1.0)?, graph.scalar(-1.0)?);
    let is_near = graph.compare(Comparison::Greater, cosine, zero)?;
    let side = graph.select(is_near, one, minus_one, true)?;
    // tan(θ/2) = sin θ / (1 + cos θ), with θ measured from the nearer of 0 and π.
    let (cosine, sine) = (graph.mul(side, cosine)?, graph.mul(side, sine)?);
    let below = graph.add(one, cosine)?;
    let tangent = graph.div(sine, below)?;
    let half = graph.map(Function::Atan, tangent)?;
    Ok(graph.combine(&[(2.0, half), (PI / 2.0, one), (-PI / 2.0, side)])?)
}

/// The B-spline coefficients of each knot's weight on a ring, as columns.
fn periodic_coefficients(count: usize) -> DMatrix<f64> {
    let at_knots = DMatrix::from_fn(count, count, |knot, spline| {
        AT_KNOTS.get((spline + 1 + count - knot) % count).copied().unwrap_or(0.0)
    });
    at_knots.try_inverse().expect("its diagonal dominates")
}

/// The same on an interval. Towards each end the spline is one polynomial of the highest degree that
/// the knots allow, so the coefficients' differences of the next order vanish.
fn open_coefficients(count: usize) -> DMatrix<f64> {
    let differences: &[f64] = match count {
        2 => &[1.0, -2.0, 1.0],
        3 => &[1.0, -3.0, 3.0, -1.0],
        _ => &[1.0, -4.0, 6.0, -4.0, 1.0],
    };
    let size = count + 2 * MARGIN;
    let conditions = DMatrix::from_fn(size, size, |row, spline| {
        let (first, stencil) = match row.checked_sub(count) {
            None => (row + MARGIN - 1, &AT_KNOTS[..]),
            Some(n @ ..MARGIN) => (n, differences),
            Some(n) => (size - differences.len() - (n - MARGIN), differences),
        };
        spline.checked_sub(first).and_then(|n| stencil.get(n)).copied().unwrap_or(0.0)
    });
    conditions.try_inverse().expect("the conditions fix one spline").columns(0, count).into()
}
