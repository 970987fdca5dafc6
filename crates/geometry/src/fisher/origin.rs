//! What the graph says of a layer: whether it was made from a softmax or a sigmoid.

use pullback_cpu::Evaluate;
use pullback_graph::{Function, Graph, NodeId, Op, SparseRows};

/// How many operations may lie between a layer and its softmax or sigmoid.
const STEPS: usize = 24;
/// How far an end of the range may be from 0 or 1, as after label smoothing.
const SMOOTHED: f64 = 0.2;
/// Constants are mostly stored in float32.
const TOLERANCE: f64 = 1e-5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Source {
    Softmax {
        along_last_axis: bool,
    },
    Sigmoid,
    /// A sum of probabilities, or a mixture of both kinds.
    Muddle,
}

/// A layer that is made from probabilities by slices, sums and constant factors.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub source: Source,
    /// The values that it can take.
    range: (f64, f64),
}

impl Origin {
    /// The origin of a layer or, if it `is_log`, that of its exponential.
    pub fn of(graph: &Graph, layer: NodeId, is_log: bool) -> Option<Self> {
        Self::within(graph, layer, is_log, STEPS)
    }

    /// Whether each unit is still a probability.
    pub fn is_probability(self) -> bool {
        let is_slight = |gap: f64| (-TOLERANCE..=SMOOTHED).contains(&gap);
        self.source != Source::Muddle && is_slight(self.range.0) && is_slight(1.0 - self.range.1)
    }

    fn within(graph: &Graph, id: NodeId, is_log: bool, steps: usize) -> Option<Self> {
        if let Some(source) = if is_log { log_source(graph, id) } else { source(graph, id) } {
            return Some(Self { source, range: (0.0, 1.0) });
        }
        let (node, steps) = (&graph[id], steps.checked_sub(1)?);
        let mut varying = node.operands.iter().filter(|&&x| graph[x].varies);
        let is_log_before = match node.op {
            Op::Map(Function::Exp) if !is_log => true,
            Op::Map(Function::Log) if is_log => false,
            Op::Narrow | Op::Reshape | Op::View { .. } | Op::Concat { .. } => is_log,
            Op::Mix { ref rows, .. } if is_gather(rows) => is_log,
            Op::Mul if varying.clone().count() > 1 => return None,
            Op::Mix { .. } | Op::Max { .. } | Op::Combine(_) | Op::Mul if !is_log => false,
            Op::Map(Function::Clip(..)) if !is_log => false,
            _ => return None,
        };
        let origins = varying.by_ref().map(|&x| Self::within(graph, x, is_log_before, steps));
        let origins: Vec<_> = origins.collect::<Option<_>>()?;
        let Self { mut source, .. } = *origins.first()?;
        let is_alike =
            |other: &Self| (other.source == Source::Sigmoid) == (source == Source::Sigmoid);
        let is_sum = matches!(&node.op, Op::Mix { rows, .. } if !averages(rows));
        if is_sum || !origins.iter().all(|other| is_alike(other) && other.source != Source::Muddle)
        {
            source = Source::Muddle;
        }

        let mut origins = origins.into_iter();
        let mut range_of = |&x: &NodeId| match graph[x].varies {
            true => Some(origins.next()?.range),
            false => Some(hull(graph.computed(x).ok()?.to_vec())),
        };
        let ranges: Vec<_> = node.operands.iter().map(&mut range_of).collect::<Option<_>>()?;
        let times = |(a, b): (f64, f64), (c, d): (f64, f64)| hull([a * c, a * d, b * c, b * d]);
        let range = match &node.op {
            Op::Mul => times(ranges[0], ranges[1]),
            Op::Combine(factors) => {
                let terms = ranges.iter().zip(factors).map(|(&range, &c)| times(range, (c, c)));
                terms.fold((0.0, 0.0), |sum, term| (sum.0 + term.0, sum.1 + term.1))
            }
            _ => hull(ranges.iter().flat_map(|&(low, high)| [low, high])),
        };
        Some(Self { source, range })
    }
}

fn hull(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// Whether each row is a weighted mean.
pub(super) fn averages(rows: &SparseRows) -> bool {
    (0..rows.len()).all(|row| (rows.row(row).1.iter().sum::<f64>() - 1.0).abs() < TOLERANCE)
}

/// Whether each row copies one position.
pub(super) fn is_gather(rows: &SparseRows) -> bool {
    (0..rows.len()).all(|row| rows.row(row).1 == [1.0])
}

/// The x of f(x).
pub(super) fn argument(graph: &Graph, function: Function, id: NodeId) -> Option<NodeId> {
    let node = &graph[graph.before_reshapes(id)];
    (node.op == Op::Map(function)).then(|| node.operands[0])
}

/// Whether a node is the constant 1.
pub(super) fn is_one(graph: &Graph, id: NodeId) -> bool {
    graph.computed(id).is_ok_and(|ones| hull(ones.to_vec()) == (1.0, 1.0))
}

/// The softmax whose denominator is this sum of exponentials.
fn softmax_with(graph: &Graph, total: NodeId) -> Option<Source> {
    let total = &graph[graph.before_reshapes(total)];
    let Op::Mix { axis, .. } = total.op else { return None };
    let along_last_axis = total.shape[axis + 1..].iter().all(|&len| len == 1);
    argument(graph, Function::Exp, total.operands[0]).map(|_| Source::Softmax { along_last_axis })
}

/// What makes a node a probability: sigmoid x, 1 / (1 + eˣ), or eˣ / Σeˣ.
fn source(graph: &Graph, id: NodeId) -> Option<Source> {
    match (&graph[id].op, &graph[id].operands[..]) {
        (Op::Map(Function::Sigmoid), _) => Some(Source::Sigmoid),
        (Op::Map(Function::Reciprocal), &[sum]) if graph[sum].op == Op::Combine(vec![1.0; 2]) => {
            let [a, b] = [0, 1].map(|n| graph[sum].operands[n]);
            let fits =
                |one, power| argument(graph, Function::Exp, power).is_some() && is_one(graph, one);
            (fits(a, b) || fits(b, a)).then_some(Source::Sigmoid)
        }
        (Op::Mul, &[powers, share]) => {
            argument(graph, Function::Exp, powers)?;
            softmax_with(graph, argument(graph, Function::Reciprocal, share)?)
        }
        _ => None,
    }
}

/// What makes a node the logarithm of a probability: −softplus x, or x − log Σeˣ.
fn log_source(graph: &Graph, id: NodeId) -> Option<Source> {
    let Op::Combine(signs) = &graph[id].op else { return None };
    match (&signs[..], &graph[id].operands[..]) {
        ([-1.0], &[x]) => argument(graph, Function::Softplus, x).map(|_| Source::Sigmoid),
        ([1.0, -1.0], &[_, log]) => softmax_with(graph, argument(graph, Function::Log, log)?),
        _ => None,
    }
}
