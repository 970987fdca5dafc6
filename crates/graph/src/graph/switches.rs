//! Where a graph may fail to be smooth: at switches between branches, and at poles.
//!
//! Whether a switch ever acts, or a pole is ever near, depends on the inputs. So each comes with a
//! **witness**, a node whose values tell.

use super::{Graph, NodeId, Op};
use crate::{Function, Number};

/// The ways in which a node can fail to be smooth.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Breaks {
    /// It lies behind a switch at which slopes change and values do not, such as ReLU.
    pub kinks: bool,
    /// It lies behind a switch at which values may change too.
    pub jumps: bool,
}

impl Breaks {
    const KINKS: Self = Self { kinks: true, jumps: false };
    const JUMPS: Self = Self { kinks: false, jumps: true };

    /// Whether there are any.
    pub fn any(self) -> bool {
        self.kinks || self.jumps
    }

    fn or(self, other: Self) -> Self {
        Self { kinks: self.kinks || other.kinks, jumps: self.jumps || other.jumps }
    }
}

/// A node that chooses between branches.
#[derive(Debug, Clone, PartialEq)]
pub struct Switch {
    /// The node that chooses.
    pub node: NodeId,
    /// The node whose values show the choice.
    pub witness: NodeId,
    /// The values of the witness at which the branch changes, or `None` if each is a branch.
    edges: Option<[f64; 2]>,
}

impl Switch {
    /// The values of the witness that keep to one branch, if there is one for all of `low..=high`.
    pub fn branch(&self, low: f64, high: f64) -> Option<(f64, f64)> {
        let Some([first, second]) = self.edges else {
            return (low == high).then_some((low, high));
        };
        let branches = [(f64::NEG_INFINITY, first), (first, second), (second, f64::INFINITY)];
        branches.into_iter().find(|&(from, to)| from <= low && low <= high && high <= to)
    }
}

/// A function whose derivatives grow without bound as its argument nears some value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pole {
    /// The argument.
    pub witness: NodeId,
    function: Function,
}

impl Pole {
    /// How far a value of the witness is from the pole.
    #[inline]
    pub fn distance<N: Number>(&self, x: N) -> N {
        use Function::*;
        match self.function {
            Asin | Acos | Acosh | Atanh => (x.abs() - 1.0).abs(),
            Tan => x.apply(Cos).abs(),
            _ => x.abs(),
        }
    }
}

impl Graph {
    /// The switches upstream of `outputs` that could turn out never to act. A maximum always does.
    pub fn switches(&self, outputs: &[NodeId]) -> Vec<Switch> {
        let (mut counts, mut switches) = (vec![false; self.nodes.len()], Vec::new());
        outputs.iter().for_each(|output| counts[output.0] = true);
        for (id, node) in self.nodes().rev().filter(|(_, node)| node.kinked) {
            if !counts[id.0] {
                continue;
            }
            let has_idle_mask = node.op == Op::Where { seamless: true };
            node.operands[usize::from(has_idle_mask)..].iter().for_each(|x| counts[x.0] = true);
            let edges = match node.op {
                Op::Compare(_) => None,
                Op::Map(function) if function.jumps() => None,
                Op::Map(Function::Clip(low, high)) => Some([low, high]),
                Op::Map(Function::HardSwish) => Some([-3.0, 3.0]),
                Op::Map(function) if function.is_kinked() => Some([0.0, 0.0]),
                _ => continue,
            };
            switches.push(Switch {
                node: id,
                witness: edges.map_or(id, |_| node.operands[0]),
                edges,
            });
        }
        switches
    }

    /// The poles upstream of `outputs`.
    pub fn poles(&self, outputs: &[NodeId]) -> Vec<Pole> {
        use Function::*;
        // The sum in a softmax is at least 1.
        let sums_exponentials = |x: NodeId| {
            let sum = &self[self.before_reshapes(x)];
            matches!(sum.op, Op::Mix { .. }) && self[sum.operands[0]].op == Op::Map(Exp)
        };
        let pole = |id: NodeId| match (&self[id].op, &self[id].operands[..]) {
            (&Op::Map(Power(p)), _) if p >= 0.0 && p.fract() == 0.0 => None,
            (
                &Op::Map(
                    function @ (Log | Sqrt | Reciprocal | Power(_) | Asin | Acos | Acosh | Atanh
                    | Tan),
                ),
                &[x],
            ) => (!sums_exponentials(x)).then_some(Pole { witness: x, function }),
            _ => None,
        };
        self.varying_ancestors(outputs).into_iter().filter_map(pole).collect()
    }

    /// The breaks of each of `outputs`, given the switches that never act.
    pub fn breaks(&self, outputs: &[NodeId], idle: &[NodeId]) -> Vec<Breaks> {
        let mut is_idle = vec![false; self.nodes.len()];
        idle.iter().for_each(|id| is_idle[id.0] = true);
        let mut found = vec![Breaks::default(); self.nodes.len()];
        for (id, node) in self.nodes().filter(|(_, node)| node.kinked) {
            found[id.0] = self.breaks_at(&node.op, &node.operands, is_idle[id.0], |x| found[x.0]);
        }
        outputs.iter().map(|output| found[output.0]).collect()
    }

    /// The breaks of a node that varies, from those of its operands.
    pub(super) fn breaks_at(
        &self,
        op: &Op,
        operands: &[NodeId],
        is_idle: bool,
        of: impl Fn(NodeId) -> Breaks,
    ) -> Breaks {
        let all = |ids: &[NodeId]| ids.iter().map(|&id| of(id)).fold(Breaks::default(), Breaks::or);
        let joins = |mask: NodeId, branches: &[NodeId]| of(mask).jumps && self.meet(mask, branches);
        let steps = Breaks { kinks: false, jumps: !is_idle };
        match (op, operands) {
            (Op::Compare(_), _) => steps,
            (Op::Map(function), _) if function.jumps() => steps,
            (Op::Map(function), _) if function.is_kinked() && !is_idle => {
                all(operands).or(Breaks::KINKS)
            }
            (Op::Max { seamless: false, .. }, _) => all(operands).or(Breaks::KINKS),
            (Op::Where { seamless: true }, [_, branches @ ..]) => all(branches),
            (Op::Where { .. }, [mask, branches @ ..]) if joins(*mask, branches) => {
                all(branches).or(Breaks::KINKS)
            }
            // Any number is a mask, so one that varies can switch without a comparison.
            (Op::Where { .. }, &[mask, ..]) if self[mask].varies && !self[mask].kinked => {
                all(operands).or(Breaks::JUMPS)
            }
            // So is any number a place. One made by comparing or rounding has its own switches.
            (Op::Take { .. } | Op::Scatter { .. }, &[_, at])
                if self[at].varies && (!self[at].kinked || of(at).kinks) =>
            {
                all(operands).or(Breaks::JUMPS)
            }
            (Op::Mul, &[mask, x] | &[x, mask]) if joins(mask, &[x]) => of(x).or(Breaks::KINKS),
            _ => all(operands),
        }
    }

    /// Whether branches plainly have one value where their mask changes, as in max(a, b), x·(x > 0)
    /// and a leaky ReLU. Any others are tried on the inputs.
    fn meet(&self, mask: NodeId, branches: &[NodeId]) -> bool {
        let mask = &self[self.before_reshapes(mask)];
        let vanish = |x: NodeId| branches.iter().all(|&branch| self.vanishes_with(x, branch, 4));
        match (&mask.op, &mask.operands[..]) {
            (Op::Compare(_), &[a, b]) if branches == [a, b] || branches == [b, a] => true,
            (Op::Compare(_), &[x, level] | &[level, x]) if self.is_zero(level) => vanish(x),
            (Op::Map(Function::Sign), &[x]) => vanish(x),
            _ => false,
        }
    }

    /// Whether a node is 0 wherever `x` is, as far as a few steps back show.
    fn vanishes_with(&self, x: NodeId, id: NodeId, steps: usize) -> bool {
        let vanishes = |&operand: &NodeId| steps > 0 && self.vanishes_with(x, operand, steps - 1);
        match self[id].op {
            _ if id == x || self.is_zero(id) => true,
            Op::Mul => self[id].operands.iter().any(vanishes),
            Op::Combine(_) | Op::Map(Function::Abs) => self[id].operands.iter().all(vanishes),
            _ => false,
        }
    }

    fn is_zero(&self, id: NodeId) -> bool {
        let node = &self[self.before_reshapes(id)];
        let Op::Constant(tensor) = &node.op else { return false };
        tensor.name().is_none() && (0..tensor.len()).all(|n| tensor.get(n) == 0.0)
    }
}
