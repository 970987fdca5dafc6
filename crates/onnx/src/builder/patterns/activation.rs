//! GELU, SiLU, ELU and softplus, however their factors and terms are ordered.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use pullback_graph::{Comparison, Function, Graph, NodeId, Op, Result};

use crate::builder::constants::as_number;

/// Exporters round their constants to single precision.
const TOLERANCE: f64 = 2e-7;
/// The longest chain of operations in any of these functions.
const DEPTH: usize = 10;
/// The most nodes that are tried as the function's argument.
const CANDIDATES: usize = 16;
/// From here on, softplus and its slope are within 3e-9 of the line that replaces it.
const SOFTPLUS_THRESHOLD: f64 = 20.0;

/// outer·function(inner·x)
pub(super) struct Activation {
    outer: f64,
    function: Function,
    inner: f64,
    x: NodeId,
}

impl Activation {
    pub fn build(self, graph: &mut Graph) -> Result<NodeId> {
        let scale = |graph: &mut Graph, x, by| if by == 1.0 { Ok(x) } else { graph.scale(x, by) };
        let argument = scale(graph, self.x, self.inner)?;
        let value = graph.map(self.function, argument)?;
        scale(graph, value, self.outer)
    }
}

pub(super) fn recognise(graph: &Graph, node: NodeId) -> Option<Activation> {
    let operands = &graph[node].operands;
    match graph[node].op {
        Op::Mul if operands.iter().all(|&operand| graph[operand].varies) => {
            candidates(graph, node).into_iter().find_map(|x| gated(Form::of(graph, node, x)?, x))
        }
        Op::Where { .. } => {
            candidates(graph, node).into_iter().find_map(|x| joined(graph, node, x))
        }
        _ => None,
    }
}

/// The nearest nodes that `node` may be a function of, element by element.
fn candidates(graph: &Graph, node: NodeId) -> Vec<NodeId> {
    let (mut found, mut next) = (vec![node], 0);
    while next < found.len() && found.len() < CANDIDATES {
        let node = &graph[found[next]];
        if matches!(node.op, Op::Mul | Op::Combine(_) | Op::Map(_) | Op::Where { .. }) {
            for &operand in &node.operands {
                if graph[operand].varies && !found.contains(&operand) {
                    found.push(operand);
                }
            }
        }
        next += 1;
    }
    found.split_off(1)
}

/// x times a gate of x.
fn gated(form: Form, x: NodeId) -> Option<Activation> {
    let (function, argument) = form.call?;
    let (factor, root) = (form.factor.slope()?, FRAC_2_PI.sqrt());
    let gelu = |function, expected: [f64; 4]| {
        let fits = form.plain.is_near(form.factor.0) && argument.is_near(expected);
        fits.then_some(Activation { outer: 2.0 * factor, function, inner: 1.0, x })
    };
    match function {
        Function::Erf => gelu(Function::Gelu, [0.0, FRAC_1_SQRT_2, 0.0, 0.0]),
        Function::Erfc
            if form.plain == ZERO && argument.is_near([0.0, -FRAC_1_SQRT_2, 0.0, 0.0]) =>
        {
            Some(Activation { outer: 2.0 * factor, function: Function::Gelu, inner: 1.0, x })
        }
        Function::Tanh => gelu(Function::GeluTanh, [0.0, root, 0.0, 0.044715 * root]),
        Function::Sigmoid if form.plain == ZERO => {
            let inner = argument.slope()?;
            Some(Activation { outer: factor / inner, function: Function::Silu, inner, x })
        }
        _ => None,
    }
}

/// A line above a threshold, and a curve below it.
fn joined(graph: &Graph, node: NodeId, x: NodeId) -> Option<Activation> {
    let &[mask, yes, no] = &graph[node].operands[..] else { return None };
    let Op::Compare(Comparison::Greater | Comparison::GreaterOrEqual) = graph[mask].op else {
        return None;
    };
    let polynomial = |node| Form::of(graph, node, x)?.polynomial();
    let (left, right) =
        (polynomial(graph[mask].operands[0])?, polynomial(graph[mask].operands[1])?);
    let Cubic([offset, rise, 0.0, 0.0]) = left.plus(right.times(-1.0)) else { return None };
    let (above, below) = if rise > 0.0 { (yes, no) } else { (no, yes) };
    let (threshold, slope) = (-offset / rise, polynomial(above)?.slope()?);
    let curve = Form::of(graph, below, x)?;
    let (function, argument) = curve.call?;
    let (Cubic([factor, 0.0, 0.0, 0.0]), inner) = (curve.factor, argument.slope()?) else {
        return None;
    };
    let ratio = factor * inner / slope;
    match function {
        _ if inner < 0.0 || rise == 0.0 => None,
        Function::Softplus if curve.plain == ZERO && is_near(ratio, 1.0) => {
            let is_far = inner * threshold >= SOFTPLUS_THRESHOLD * (1.0 - TOLERANCE);
            is_far.then_some(Activation { outer: factor, function, inner, x })
        }
        Function::Exp if threshold == 0.0 && curve.plain.is_near([-factor, 0.0, 0.0, 0.0]) => {
            let function = Function::Elu(if is_near(ratio, 1.0) { 1.0 } else { ratio });
            Some(Activation { outer: slope / inner, function, inner, x })
        }
        _ => None,
    }
}

fn is_near(value: f64, expected: f64) -> bool {
    (value - expected).abs() <= TOLERANCE * expected.abs()
}

/// The coefficients of 1, x, x² and x³.
#[derive(Clone, Copy, PartialEq)]
struct Cubic([f64; 4]);

const ZERO: Cubic = Cubic([0.0; 4]);

impl Cubic {
    fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|power| self.0[power] + other.0[power]))
    }

    fn times(self, factor: f64) -> Self {
        Self(self.0.map(|coefficient| factor * coefficient))
    }

    fn product(self, other: Self) -> Option<Self> {
        let mut product = ZERO;
        for i in 0..4 {
            for j in (0..4).filter(|&j| self.0[i] != 0.0 && other.0[j] != 0.0) {
                *product.0.get_mut(i + j)? += self.0[i] * other.0[j];
            }
        }
        Some(product)
    }

    /// The c of c·x.
    fn slope(self) -> Option<f64> {
        let Self([0.0, slope, 0.0, 0.0]) = self else { return None };
        slope.is_normal().then_some(slope)
    }

    fn is_near(self, expected: [f64; 4]) -> bool {
        self.0.into_iter().zip(expected).all(|(value, expected)| is_near(value, expected))
    }
}

/// plain(x) + factor(x)·function(argument(x))
#[derive(Clone, Copy)]
struct Form {
    plain: Cubic,
    factor: Cubic,
    call: Option<(Function, Cubic)>,
}

impl Form {
    fn new(plain: Cubic) -> Self {
        Self { plain, factor: ZERO, call: None }
    }

    fn polynomial(self) -> Option<Cubic> {
        self.call.is_none().then_some(self.plain)
    }

    /// A node as a function of `x`, if it has this form.
    fn of(graph: &Graph, node: NodeId, x: NodeId) -> Option<Self> {
        Self::within(graph, node, x, DEPTH)
    }

    fn within(graph: &Graph, id: NodeId, x: NodeId, depth: usize) -> Option<Self> {
        let node = &graph[id];
        if id == x {
            return Some(Self::new(Cubic([0.0, 1.0, 0.0, 0.0])));
        }
        if !node.varies {
            return Some(Self::new(Cubic([as_number(graph, id)?, 0.0, 0.0, 0.0])));
        }
        let depth = depth.checked_sub(1).filter(|_| id > x)?;
        let operand = |index: usize| Self::within(graph, node.operands[index], x, depth);
        match node.op {
            Op::Combine(ref weights) => {
                weights.iter().enumerate().try_fold(Self::new(ZERO), |sum, (index, &weight)| {
                    let term = operand(index)?;
                    (sum.call.is_none() || term.call.is_none()).then_some(Self {
                        plain: sum.plain.plus(term.plain.times(weight)),
                        factor: sum.factor.plus(term.factor.times(weight)),
                        call: sum.call.or(term.call),
                    })
                })
            }
            Op::Mul => {
                let (a, b) = (operand(0)?, operand(1)?);
                let (form, by) = if a.call.is_some() { (a, b) } else { (b, a) };
                let by = by.polynomial()?;
                let (plain, factor) = (form.plain.product(by)?, form.factor.product(by)?);
                Some(Self { plain, factor, ..form })
            }
            Op::Map(Function::Power(3.0)) => {
                let base = operand(0)?.polynomial()?;
                Some(Self::new(base.product(base)?.product(base)?))
            }
            Op::Map(function) => {
                let call = Some((function, operand(0)?.polynomial()?));
                Some(Self { plain: ZERO, factor: Cubic([1.0, 0.0, 0.0, 0.0]), call })
            }
            _ => None,
        }
    }
}
