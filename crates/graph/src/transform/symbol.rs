//! Nodes as numbers, so that applying a rule to them writes it into a graph.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use crate::{Comparison, Error, Function, Graph, NodeId, Number, Op, Result};

/// Writes the formulas of one node into a graph, each common part once.
pub(super) struct Scribe<'g> {
    graph: RefCell<&'g mut Graph>,
    written: RefCell<HashMap<(String, Vec<NodeId>), NodeId>>,
    /// Operators cannot fail, so the first failure waits here.
    failure: RefCell<Option<Error>>,
    /// Whether a switch looks at the derivatives to choose its side at a tie.
    breaks_ties: bool,
}

/// A multiple of a node, or a plain number. Zeros and ones therefore never reach the graph.
#[derive(Clone, Copy)]
pub struct Symbol<'s, 'g> {
    scribe: &'s Scribe<'g>,
    factor: f64,
    node: Option<NodeId>,
}

impl Graph {
    /// A formula that is written for any [`Number`], applied to each element of `x`.
    pub fn formula(
        &mut self,
        x: NodeId,
        formula: impl for<'s, 'g> FnOnce(Symbol<'s, 'g>) -> Symbol<'s, 'g>,
    ) -> Result<NodeId> {
        let scribe = Scribe::new(self, false);
        let result = formula(scribe.symbol(Some(x))).node();
        scribe.finish().map(|()| result)
    }
}

impl<'g> Scribe<'g> {
    pub fn new(graph: &'g mut Graph, breaks_ties: bool) -> Self {
        Self { graph: graph.into(), written: Default::default(), failure: None.into(), breaks_ties }
    }

    /// A node, or zero.
    pub fn symbol(&self, node: Option<NodeId>) -> Symbol<'_, 'g> {
        Symbol { scribe: self, factor: f64::from(node.is_some()), node }
    }

    /// Whatever `build` adds to the graph.
    pub fn build(&self, build: impl FnOnce(&mut Graph) -> Result<NodeId>) -> Symbol<'_, 'g> {
        let outcome = build(&mut self.graph.borrow_mut());
        let keep = |error| _ = self.failure.borrow_mut().get_or_insert(error);
        self.symbol(outcome.map_err(keep).ok())
    }

    /// Fails if any node could not be written.
    pub fn finish(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// A matrix product or an elementwise primitive.
    fn once(&self, op: Op, operands: &[NodeId]) -> Symbol<'_, 'g> {
        let key = (format!("{op:?}"), operands.to_vec());
        if let Some(&node) = self.written.borrow().get(&key) {
            return self.symbol(Some(node));
        }
        let made = self.build(|graph| match op {
            Op::MatMul => graph.matmul(operands[0], operands[1]),
            op => graph.elementwise(op, operands),
        });
        self.written.borrow_mut().extend(made.node.map(|node| (key, node)));
        made
    }
}

impl Symbol<'_, '_> {
    pub(super) fn is_zero(self) -> bool {
        self.factor == 0.0
    }

    /// The node that holds it.
    pub(super) fn node(self) -> NodeId {
        let held = match self.node {
            None => self.scribe.build(|graph| graph.scalar(self.factor)),
            Some(node) if self.factor != 1.0 => {
                self.scribe.once(Op::Combine(vec![self.factor]), &[node])
            }
            Some(_) => self,
        };
        held.node.unwrap_or(Graph::INPUT)
    }

    /// The same, with its factor multiplied in now and not at each use.
    pub(super) fn settled(self) -> Self {
        self.node.map_or(self, |_| self.scribe.symbol(Some(self.node())))
    }

    /// The product of two symbols, by a bilinear primitive.
    pub(super) fn times(self, op: Op, other: Self) -> Self {
        let factor = self.factor * other.factor;
        match (self.node, other.node) {
            _ if self.is_zero() || other.is_zero() => self.splat(0.0),
            (Some(a), Some(b)) => {
                let operands = if op == Op::Mul { [a.min(b), a.max(b)] } else { [a, b] };
                Self { factor, ..self.scribe.once(op, &operands) }
            }
            (a, b) => Self { factor, node: a.or(b), ..self },
        }
    }

    fn compare(self, comparison: Comparison, other: Self) -> Self {
        self.scribe.once(Op::Compare(comparison), &[self.node(), other.node()])
    }
}

impl Add for Symbol<'_, '_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let term = |x: Self| x.node.map_or_else(|| (1.0, x.node()), |node| (x.factor, node));
        if self.is_zero() || other.is_zero() {
            if self.is_zero() { other } else { self }
        } else if self.node == other.node {
            Self { factor: self.factor + other.factor, ..self }
        } else {
            let [(c, a), (d, b)] = [self, other].map(term);
            self.scribe.once(Op::Combine(vec![c, d]), &[a, b])
        }
    }
}

/// Operators that are written with others.
macro_rules! operators {
    ($($trait:ident $(<$rhs:ty>)? $method:ident($a:ident $(, $b:ident: $type:ty)?) $body:block)*) => {$(
        #[allow(clippy::suspicious_arithmetic_impl, reason = "a mask is 0 or 1")]
        impl $trait $(<$rhs>)? for Symbol<'_, '_> {
            type Output = Self;

            fn $method(self $(, $b: $type)?) -> Self {
                let $a = self;
                $body
            }
        }
    )*};
}

operators! {
    Neg neg(a) { a * -1.0 }
    Sub sub(a, b: Self) { a + -b }
    Mul mul(a, b: Self) { a.times(Op::Mul, b) }
    Div div(a, b: Self) { a * b.apply(Function::Reciprocal) }
    Add<f64> add(a, b: f64) { a + a.splat(b) }
    Sub<f64> sub(a, b: f64) { a - a.splat(b) }
    Mul<f64> mul(a, b: f64) { a * a.splat(b) }
    Div<f64> div(a, b: f64) { a * b.recip() }
    BitAnd bitand(a, b: Self) { a * b }
    BitOr bitor(a, b: Self) { a + b - a * b }
    Not not(a) { -a + 1.0 }
}

impl Number for Symbol<'_, '_> {
    /// 1 where it holds, and 0 elsewhere.
    type Mask = Self;

    fn splat(self, value: f64) -> Self {
        Self { factor: value, node: None, ..self }
    }

    fn apply(self, function: Function) -> Self {
        match self.node {
            None => self.splat(self.factor.apply(function)),
            Some(_) => self.scribe.once(Op::Map(function), &[self.node()]),
        }
    }

    fn lt(self, other: Self) -> Self {
        other.compare(Comparison::Greater, self)
    }

    fn le(self, other: Self) -> Self {
        other.compare(Comparison::GreaterOrEqual, self)
    }

    fn equals(self, other: Self) -> Self {
        self.compare(Comparison::Equal, other)
    }

    fn select(mask: Self, yes: Self, no: Self) -> Self {
        match (yes.node, no.node) {
            _ if (yes.factor, yes.node) == (no.factor, no.node) => yes,
            (None, None) if no.is_zero() && yes.factor.is_finite() => mask * yes,
            _ => mask.scribe.once(Op::Where { seamless: false }, &[mask, yes, no].map(Self::node)),
        }
    }

    /// Only ties ask this.
    fn any(mask: Self) -> bool {
        mask.scribe.breaks_ties
    }
}
