//! Which elements of each node can vary. The answer holds for every input, and is never a guess.

use crate::shape::{broadcast_shapes, broadcast_strides, offsets, row_major_strides};
use crate::{Function, Graph, NodeId, Op, Result, Tensor};

/// A number this low swallows any ordinary one that is added to it, in either precision.
const HIDDEN: f64 = -1e30;
/// Only a product this shallow, such as a span's, is worth searching for zeros among its weights.
const SHALLOW: usize = 64;

/// What is known of one element.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Zero,
    /// −∞, or as good as that: a score that a mask hides.
    Hidden,
    /// The same at every input.
    Fixed,
    Varies,
}

use Kind::*;

/// The kind of each element of a node. An axis along which they are all alike has length 1.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Pattern {
    pub shape: Vec<usize>,
    pub kinds: Vec<Kind>,
}

impl Pattern {
    pub fn uniform(kind: Kind, rank: usize) -> Self {
        Self { shape: vec![1; rank], kinds: vec![kind] }
    }

    fn new(mut shape: Vec<usize>, mut kinds: Vec<Kind>) -> Self {
        if kinds.is_empty() {
            return Self::uniform(Fixed, shape.len());
        }
        for axis in 0..shape.len() {
            let inner: usize = shape[axis + 1..].iter().product();
            let blocks = || kinds.chunks(inner * shape[axis]);
            if shape[axis] > 1
                && blocks().all(|block| block[inner..] == block[..block.len() - inner])
            {
                kinds = blocks().flat_map(|block| &block[..inner]).copied().collect();
                shape[axis] = 1;
            }
        }
        Self { shape, kinds }
    }

    fn of(tensor: &Tensor) -> Self {
        let kind = |x: f64| {
            if x == 0.0 {
                Zero
            } else if x <= HIDDEN {
                Hidden
            } else {
                Fixed
            }
        };
        Self::new(tensor.shape().to_vec(), (0..tensor.len()).map(|n| kind(tensor.get(n))).collect())
    }

    /// The kinds over a shape that this one broadcasts to.
    fn over(&self, shape: &[usize]) -> Vec<Kind> {
        offsets(shape, &broadcast_strides(&self.shape, shape.len()), 0)
            .map(|at| self.kinds[at])
            .collect()
    }

    fn varies(&self) -> bool {
        self.kinds.contains(&Varies)
    }
}

/// The pattern of a node that varies. `known` has those of its operands that do, and `value`
/// works out a constant.
pub(super) fn of_node(
    graph: &Graph,
    id: NodeId,
    known: &mut [Option<Pattern>],
    value: &dyn Fn(NodeId) -> Result<Tensor>,
) -> Result<Pattern> {
    let (node, rank) = (&graph[id], graph.shape(id).len());
    let is_searched = node.op.is_elementwise()
        || matches!(node.op, Op::Concat { .. })
        || (node.op == Op::MatMul && graph.fan_in(id) <= SHALLOW);
    for &x in node.operands.iter().filter(|&&x| is_searched && !graph[x].varies) {
        if known[x.0].is_none() {
            known[x.0] = Some(Pattern::of(&value(x)?));
        }
    }
    let own = |&x: &NodeId| {
        known[x.0].clone().unwrap_or_else(|| Pattern::uniform(Fixed, graph.shape(x).len()))
    };
    let x = Vec::from_iter(node.operands.iter().map(own));
    let from = |n: usize| graph.shape(node.operands[n]);
    let whole = Pattern::uniform(
        if x.is_empty() || x.iter().any(Pattern::varies) { Varies } else { Fixed },
        rank,
    );
    Ok(match &node.op {
        _ if node.size() == 0 || node.operands.iter().any(|&x| graph[x].size() == 0) => whole,
        Op::Reshape | Op::View { .. } if x[0].kinds.len() == 1 => {
            Pattern::uniform(x[0].kinds[0], rank)
        }
        Op::Reshape => Pattern::new(node.shape.clone(), x[0].over(from(0))),
        Op::View { offset, strides } => {
            let all = x[0].over(from(0));
            Pattern::new(
                node.shape.clone(),
                offsets(&node.shape, strides, *offset).map(|at| all[at]).collect(),
            )
        }
        &Op::Concat { axis } => {
            let mut shape = broadcast_shapes(
                &Vec::from_iter(x.iter().map(|part| with(&part.shape, axis, 1)))
                    .iter()
                    .map(Vec::as_slice)
                    .collect::<Vec<_>>(),
            )?;
            let parts =
                Vec::from_iter((0..x.len()).map(|n| x[n].over(&with(&shape, axis, from(n)[axis]))));
            let outer: usize = shape[..axis].iter().product();
            let runs = (0..outer).flat_map(|n| {
                parts
                    .iter()
                    .flat_map(move |part| &part[n * part.len() / outer..][..part.len() / outer])
            });
            shape[axis] = node.shape[axis];
            Pattern::new(shape, runs.copied().collect())
        }
        Op::Mix { axis, rows } | Op::Max { axis, groups: rows, .. } => {
            let (shape, len) = (with(&x[0].shape, *axis, rows.len()), x[0].shape[*axis]);
            let mut strides = row_major_strides(&x[0].shape);
            let step = std::mem::take(&mut strides[*axis]) as usize;
            let inner: usize = shape[axis + 1..].iter().product();
            let gathered = |(at, start): (usize, usize)| {
                let (indices, weights) = rows.row(at / inner % rows.len());
                let kinds = indices.iter().take(if len == 1 { 1 } else { usize::MAX });
                let kinds = kinds.map(|&index| x[0].kinds[start + index % len * step]);
                match (&node.op, kinds.max()) {
                    (_, Some(kind)) if weights == [1.0] => kind,
                    (_, Some(Varies)) => Varies,
                    (Op::Mix { .. }, None | Some(Zero)) => Zero,
                    _ => Fixed,
                }
            };
            let kinds = offsets(&shape, &strides, 0).enumerate().map(gathered).collect();
            Pattern::new(shape, kinds)
        }
        Op::MatMul => product(&x[0], &x[1])?,
        op if op.is_elementwise() => {
            let shape = broadcast_shapes(&Vec::from_iter(x.iter().map(|x| &x.shape[..])))?;
            let (all, mut kinds) = (Vec::from_iter(x.iter().map(|x| x.over(&shape))), Vec::new());
            let is_mask_known = !graph[node.operands[0]].varies;
            let element = |at: usize| {
                kinds.clear();
                kinds.extend(all.iter().map(|operand| operand[at]));
                elementwise(op, &kinds, is_mask_known)
            };
            Pattern::new(shape, (0..all[0].len()).map(element).collect())
        }
        _ => whole,
    })
}

pub(super) fn with(shape: &[usize], axis: usize, len: usize) -> Vec<usize> {
    [&shape[..axis], &[len], &shape[axis + 1..]].concat()
}

fn elementwise(op: &Op, x: &[Kind], is_mask_known: bool) -> Kind {
    let plain = if x.contains(&Varies) { Varies } else { Fixed };
    match (op, x) {
        (Op::Narrow, &[kind]) => kind,
        (Op::Combine(_), _) if x.iter().all(|&kind| kind == Zero) => Zero,
        (Op::Combine(factors), _) if x.contains(&Hidden) => {
            let stays = |(&kind, &factor): (&Kind, &f64)| kind != Hidden || factor >= 1.0;
            if x.iter().zip(factors).all(stays) { Hidden } else { plain }
        }
        (Op::Map(Function::Exp), [Hidden]) => Zero,
        (Op::Mul, _) if x.contains(&Zero) => Zero,
        (Op::Where { .. }, &[Zero, _, no]) => no,
        (Op::Where { .. }, &[_, yes, _]) if is_mask_known => yes,
        // Either branch is then the same number, or as good as that.
        (Op::Where { .. }, &[_, yes @ Zero, Zero]) => yes,
        _ => plain,
    }
}

fn product(a: &Pattern, b: &Pattern) -> Result<Pattern> {
    let [left, right] = [a, b].map(|x| x.shape.split_at(x.shape.len() - 2));
    let batch = broadcast_shapes(&[left.0, right.0])?;
    let (rows, depth, columns) = (left.1[0], left.1[1].max(right.1[0]), right.1[1]);
    let (a, b) = (
        a.over(&[&batch[..], &[rows, depth]].concat()),
        b.over(&[&batch[..], &[depth, columns]].concat()),
    );
    let element = |at: usize| {
        let (row, matrix) =
            (&a[at / columns * depth..][..depth], &b[at / columns / rows * depth * columns..]);
        let mut sum = Zero;
        for (&a, &b) in row.iter().zip(matrix[at % columns..].iter().step_by(columns)) {
            sum = sum.max(elementwise(&Op::Mul, &[a, b], false));
            if sum == Varies {
                break;
            }
        }
        sum
    };
    let kinds = (0..a.len() / depth * columns).map(element).collect();
    Ok(Pattern::new([&batch[..], &[rows, columns]].concat(), kinds))
}
