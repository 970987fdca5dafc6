//! Computing with terms: element by element, along an axis, and by products.

use pullback_graph::{Comparison, Convolution, Function, Graph, NodeId};

use super::{Builder, Id, patterns};
use crate::Result;
use crate::error::ensure;

type Built = pullback_graph::Result<NodeId>;

impl Builder {
    fn elementwise(
        &mut self,
        operands: &[Id],
        build: impl FnOnce(&mut Graph, &[NodeId]) -> Built,
    ) -> Result<Id> {
        let (nodes, place) = self.align(operands)?;
        let node = build(&mut self.graph, &nodes)?;
        let node = patterns::simplify(&mut self.graph, node)?;
        self.push(node, place)
    }

    pub fn map(&mut self, function: Function, x: Id) -> Result<Id> {
        self.elementwise(&[x], |graph, x| graph.map(function, x[0]))
    }

    pub fn add(&mut self, a: Id, b: Id) -> Result<Id> {
        self.elementwise(&[a, b], |graph, x| graph.add(x[0], x[1]))
    }

    pub fn sub(&mut self, a: Id, b: Id) -> Result<Id> {
        self.elementwise(&[a, b], |graph, x| graph.sub(x[0], x[1]))
    }

    pub fn mul(&mut self, a: Id, b: Id) -> Result<Id> {
        self.elementwise(&[a, b], |graph, x| graph.mul(x[0], x[1]))
    }

    pub fn div(&mut self, a: Id, b: Id) -> Result<Id> {
        self.elementwise(&[a, b], |graph, x| graph.div(x[0], x[1]))
    }

    /// factor·x + offset
    pub fn affine(&mut self, x: Id, factor: f64, offset: f64) -> Result<Id> {
        self.elementwise(&[x], |graph, x| {
            let scaled = if factor == 1.0 { x[0] } else { graph.scale(x[0], factor)? };
            if offset == 0.0 { Ok(scaled) } else { graph.shift(scaled, offset) }
        })
    }

    pub fn scale(&mut self, x: Id, factor: f64) -> Result<Id> {
        self.affine(x, factor, 0.0)
    }

    /// x + bias, if there is one.
    pub fn add_bias(&mut self, x: Id, bias: Option<Id>) -> Result<Id> {
        bias.map_or(Ok(x), |bias| self.add(x, bias))
    }

    pub fn compare(&mut self, comparison: Comparison, a: Id, b: Id) -> Result<Id> {
        self.elementwise(&[a, b], |graph, x| graph.compare(comparison, x[0], x[1]))
    }

    /// 1 where `x` is 0, and 0 where it is 1.
    pub fn not(&mut self, x: Id) -> Result<Id> {
        self.affine(x, -1.0, 1.0)
    }

    pub fn select(&mut self, mask: Id, yes: Id, no: Id) -> Result<Id> {
        self.elementwise(&[mask, yes, no], |graph, x| {
            graph.select(x[0], x[1], x[2], patterns::is_nan_test(graph, x[0]))
        })
    }

    /// Applies an operation of the graph that acts along one axis and keeps the others.
    pub fn along(
        &mut self,
        x: Id,
        axis: usize,
        build: impl FnOnce(&mut Graph, NodeId, usize) -> Built,
    ) -> Result<Id> {
        if self.place(x).is_some_and(|place| place.axis == axis) {
            return Err(self.mixed());
        }
        // Softmax and the normalisations each index the axis twice.
        self.spend(self.shape(x).get(axis).map_or(0, |len| 2 * len))?;
        let operand = self.node(x);
        let node = build(&mut self.graph, operand, axis)?;
        self.push(node, self.place(x))
    }

    /// A sparse matrix along an axis, with `len` rows of at most `width` (index, weight) entries.
    pub fn mix<Row: IntoIterator<Item = (usize, f64)>>(
        &mut self,
        x: Id,
        axis: usize,
        [len, width]: [usize; 2],
        row: impl FnMut(usize) -> Row,
    ) -> Result<Id> {
        self.spend(len.saturating_mul(width.max(1)))?;
        self.along(x, axis, |graph, x, axis| graph.mix(x, axis, (0..len).map(row).collect()))
    }

    /// Softmax or its logarithm, as `build` says. Neither sees a shift by the maximum.
    pub fn softmax(
        &mut self,
        x: Id,
        axis: usize,
        build: fn(&mut Graph, NodeId, usize) -> Built,
    ) -> Result<Id> {
        self.along(x, axis, |graph, x, axis| {
            let unshifted = patterns::unshifted(graph, x).filter(|&(_, along)| along == axis);
            build(graph, unshifted.map_or(x, |(x, _)| x), axis)
        })
    }

    /// log Σeˣ along an axis, which stays with length 1.
    pub fn log_sum_exp(&mut self, x: Id, axis: usize) -> Result<Id> {
        self.along(x, axis, patterns::log_sum_exp)
    }

    /// The matrix product, with NumPy's rules for vectors and leading axes.
    pub fn matmul(&mut self, a: Id, b: Id) -> Result<Id> {
        let (left, right) = (self.rank(a), self.rank(b));
        ensure!(left > 0 && right > 0, "a number has no matrix product");
        if left == 1 {
            let row = self.unsqueeze(a, 0)?;
            let product = self.matmul(row, b)?;
            return self.squeeze(product, &[right.saturating_sub(2)]);
        }
        if right == 1 {
            let column = self.unsqueeze(b, 1)?;
            let product = self.matmul(a, column)?;
            return self.squeeze(product, &[left - 1]);
        }
        let from_end = |x| self.place(x).map(|place| self.rank(x) - place.axis);
        let (nodes, place) = match (from_end(a), from_end(b)) {
            (Some(2), None) => (vec![self.node(a), self.node(b)], self.widened(a, right)),
            (None, Some(1)) => (vec![self.node(a), self.node(b)], self.widened(b, left)),
            (Some(1 | 2), _) | (_, Some(1 | 2)) => return Err(self.mixed()),
            _ => self.align(&[a, b])?,
        };
        let node = self.graph.matmul(nodes[0], nodes[1])?;
        self.push(node, place)
    }

    /// Where the batch of `x` lies once it has at least `rank` axes.
    fn widened(&self, x: Id, rank: usize) -> Option<super::Place> {
        let added = rank.saturating_sub(self.rank(x));
        self.place(x).map(|place| super::Place { axis: place.axis + added, ..place })
    }

    pub fn conv(&mut self, x: Id, weights: Id, how: Convolution) -> Result<Id> {
        if self.place(x).is_some_and(|place| place.axis != 0) {
            return Err(self.mixed());
        }
        let node = self.graph.conv(self.node(x), self.node(weights), how)?;
        self.push(node, self.place(x))
    }
}
