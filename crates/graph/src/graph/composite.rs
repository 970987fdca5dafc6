//! Common operations, written with the primitives.

use super::{Graph, NodeId, SparseRows};
use crate::{Function, Result, Tensor};

impl Graph {
    /// A constant with no axes.
    pub fn scalar(&mut self, value: f64) -> Result<NodeId> {
        self.constant(Tensor::scalar(value))
    }

    /// A node, or else zeros of this shape.
    pub fn or_zeros(&mut self, x: Option<NodeId>, shape: &[usize]) -> Result<NodeId> {
        x.map_or_else(|| self.scalar(0.0).and_then(|zero| self.broadcast(zero, shape)), Ok)
    }

    /// a + b
    pub fn add(&mut self, a: NodeId, b: NodeId) -> Result<NodeId> {
        self.combine(&[(1.0, a), (1.0, b)])
    }

    /// a − b
    pub fn sub(&mut self, a: NodeId, b: NodeId) -> Result<NodeId> {
        self.combine(&[(1.0, a), (-1.0, b)])
    }

    /// a / b
    pub fn div(&mut self, a: NodeId, b: NodeId) -> Result<NodeId> {
        let reciprocal = self.map(Function::Reciprocal, b)?;
        self.mul(a, reciprocal)
    }

    /// factor·x
    pub fn scale(&mut self, x: NodeId, factor: f64) -> Result<NodeId> {
        self.combine(&[(factor, x)])
    }

    /// x + amount
    pub fn shift(&mut self, x: NodeId, amount: f64) -> Result<NodeId> {
        let amount = self.scalar(amount)?;
        self.add(x, amount)
    }

    /// x·weights + bias, for weights of shape (inputs, outputs).
    pub fn dense(&mut self, x: NodeId, weights: Tensor, bias: Tensor) -> Result<NodeId> {
        let (weights, bias) = (self.constant(weights)?, self.constant(bias)?);
        let product = self.matmul(x, weights)?;
        self.add(product, bias)
    }

    /// One position along an axis, without that axis.
    pub fn index(&mut self, x: NodeId, axis: usize, position: usize) -> Result<NodeId> {
        let slice = self.slice(x, axis, position, 1, 1)?;
        let mut shape = self.shape(slice).to_vec();
        shape.remove(axis);
        self.reshape(slice, &shape)
    }

    /// The given positions along an axis.
    pub fn gather(&mut self, x: NodeId, axis: usize, positions: &[usize]) -> Result<NodeId> {
        self.mix(x, axis, positions.iter().map(|&position| [(position, 1.0)]).collect())
    }

    /// The sum along an axis, which stays with length 1.
    pub fn sum(&mut self, x: NodeId, axis: usize) -> Result<NodeId> {
        self.mix(x, axis, whole_axis(self.axis_len(x, axis)?, 1.0))
    }

    /// The mean along an axis, which stays with length 1.
    pub fn mean(&mut self, x: NodeId, axis: usize) -> Result<NodeId> {
        let len = self.axis_len(x, axis)?;
        self.mix(x, axis, whole_axis(len, 1.0 / len as f64))
    }

    /// The largest element along an axis, which stays with length 1.
    pub fn max(&mut self, x: NodeId, axis: usize) -> Result<NodeId> {
        self.max_with(x, axis, whole_axis(self.axis_len(x, axis)?, 1.0), false)
    }

    /// eˣ / Σeˣ along an axis.
    pub fn softmax(&mut self, x: NodeId, axis: usize) -> Result<NodeId> {
        let (_, powers, total) = self.shifted_exponentials(x, axis)?;
        self.div(powers, total)
    }

    /// x − log Σeˣ along an axis.
    pub fn log_softmax(&mut self, x: NodeId, axis: usize) -> Result<NodeId> {
        let (shifted, _, total) = self.shifted_exponentials(x, axis)?;
        let log_total = self.map(Function::Log, total)?;
        self.sub(shifted, log_total)
    }

    /// x − max x, its exponentials, and their sum.
    ///
    /// The maximum is subtracted with its derivatives. The winner's exponential is then exactly
    /// constant, so the tiny derivatives of a confident softmax are not lost to cancellation.
    fn shifted_exponentials(&mut self, x: NodeId, axis: usize) -> Result<(NodeId, NodeId, NodeId)> {
        let largest = self.max_with(x, axis, whole_axis(self.axis_len(x, axis)?, 1.0), true)?;
        let shifted = self.sub(x, largest)?;
        let powers = self.map(Function::Exp, shifted)?;
        Ok((shifted, powers, self.sum(powers, axis)?))
    }

    /// (x − mean) / √(variance + ε) along an axis.
    pub fn standardise(&mut self, x: NodeId, axis: usize, epsilon: f64) -> Result<NodeId> {
        let mean = self.mean(x, axis)?;
        let centred = self.sub(x, mean)?;
        self.normalise(centred, axis, epsilon)
    }

    /// x / √(mean x² + ε) along an axis.
    pub fn normalise(&mut self, x: NodeId, axis: usize, epsilon: f64) -> Result<NodeId> {
        let squares = self.mul(x, x)?;
        let mean_square = self.mean(squares, axis)?;
        let guarded = self.shift(mean_square, epsilon)?;
        let factor = self.map(Function::Power(-0.5), guarded)?;
        self.mul(x, factor)
    }
}

/// One row that weighs every position of an axis alike.
fn whole_axis(len: usize, weight: f64) -> SparseRows {
    std::iter::once((0..len).map(|index| (index, weight))).collect()
}
