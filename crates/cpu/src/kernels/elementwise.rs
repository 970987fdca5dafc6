//! Primitives in which each result depends on one element of each operand.

use super::kernel::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::task::{Argument, Task};
use super::walk::{Cursor, Path, Walk};
use crate::{apart, with_lanes};
use pullback_graph::rules::{leibniz, ties};
use pullback_graph::shape::{broadcast_strides, row_major_strides};
use pullback_graph::{Comparison, Result, Streams, unrolled};

/// What is done with the elements.
pub(super) enum Rule {
    /// One or two coefficients: the planner splits longer sums.
    Combine(Vec<f64>),
    Mul,
    Compare(Comparison),
    Where,
}

pub(super) struct Elementwise<T> {
    operands: Vec<Operand<T>>,
    walk: Walk,
    result: Place,
    /// For each stream that changes, how. A stream reads only streams up to itself, so they go
    /// from the last to the first, which is safe in place.
    formulas: Vec<(usize, Formula)>,
}

/// How one stream of the result follows from streams of the operands a, b and c.
#[derive(Clone, Copy, PartialEq)]
enum Formula {
    Zero,
    /// A multiple of the same stream of one operand.
    Multiple(usize, f64),
    Sum(f64, f64),
    /// One stream of a times one of b.
    Product(usize, usize),
    /// Every stream of the product of two jets.
    Leibniz(Streams),
    /// Every stream of a comparison.
    Compare(Comparison, Streams),
    /// b or c by the value of a, given whether b and c have this stream.
    Choose(bool, bool),
}

impl Formula {
    fn is_linear(self) -> bool {
        matches!(self, Self::Multiple(..) | Self::Sum(..))
    }
}

impl Rule {
    fn formula(
        &self,
        streams: Streams,
        stream: usize,
        has_stream: impl Fn(usize) -> bool,
    ) -> Formula {
        match self {
            Self::Combine(coefficients) => {
                let mut terms =
                    coefficients.iter().enumerate().filter(|&(operand, _)| has_stream(operand));
                match (terms.next(), terms.next()) {
                    (Some((_, &c)), Some((_, &d))) => Formula::Sum(c, d),
                    (Some((operand, &c)), None) => Formula::Multiple(operand, c),
                    (None, _) => Formula::Zero,
                }
            }
            Self::Mul if has_stream(0) => Formula::Product(stream, 0),
            Self::Mul => Formula::Product(0, stream),
            Self::Compare(comparison) => Formula::Compare(*comparison, streams),
            Self::Where => Formula::Choose(has_stream(1), has_stream(2)),
        }
    }
}

impl<T: Real> Elementwise<T> {
    /// A rule whose operands broadcast against each other.
    pub fn broadcasting(rule: Rule, task: &Task) -> Result<Self> {
        let read = |(operand, (_, shape)): (usize, &(_, &[usize]))| {
            (operand, 0, broadcast_strides(shape, task.shape.len()))
        };
        let reads = task.operands.iter().enumerate().map(read).collect();
        Self::new(rule, task, task.shape, 0, reads)
    }

    /// A strided copy.
    pub fn view(task: &Task, offset: usize, strides: &[isize]) -> Result<Self> {
        Self::new(
            Rule::Combine(vec![1.0]),
            task,
            task.shape,
            0,
            vec![(0, offset, strides.to_vec())],
        )
    }

    /// One copy for each part of a concatenation that was not computed in its place.
    pub fn concat(task: &Task, axis: usize) -> Result<Vec<Box<dyn Kernel>>> {
        let (mut start, inner) = (0, task.shape[axis + 1..].iter().product::<usize>());
        let mut copies = Vec::<Box<dyn Kernel>>::new();
        for (operand, (argument, shape)) in task.operands.iter().enumerate() {
            let target = task.result.skip::<T>(start * task.points);
            if !matches!(argument, Argument::Jets(place) if Some(*place) == target) {
                let reads = vec![(operand, 0, row_major_strides(shape))];
                copies.push(Box::new(Self::new(
                    Rule::Combine(vec![1.0]),
                    task,
                    shape,
                    start,
                    reads,
                )?));
            }
            start += shape[axis] * inner;
        }
        Ok(copies)
    }

    /// Fills the part of the result that has `shape` and begins at `start`, from reads given as
    /// (operand, offset, strides).
    fn new(
        rule: Rule,
        task: &Task,
        shape: &[usize],
        start: usize,
        reads: Vec<(usize, usize, Vec<isize>)>,
    ) -> Result<Self> {
        let mut paths =
            vec![Path::through_block(start, &row_major_strides(task.shape), Some(task.points))];
        let mut operands = Vec::new();
        for (operand, offset, strides) in reads {
            paths.push(Path::through_block(
                offset,
                &strides,
                task.varies(operand).then_some(task.points),
            ));
            operands.push(task.operand(operand)?);
        }
        let formula =
            |s| (s, rule.formula(task.streams, s, |operand| s == 0 || operands[operand].varies()));
        let mut formulas: Vec<_> = (0..task.streams.count()).rev().map(formula).collect();
        // Adding a constant in place changes only the value. A later part is never in place.
        let in_place = |operand: usize| {
            start == 0 && matches!(operands[operand], Operand::Jets(place) if place == task.result)
        };
        formulas.retain(
            |formula| !matches!(formula.1, Formula::Multiple(operand, 1.0) if in_place(operand)),
        );
        if matches!(rule, Rule::Mul) && operands.iter().all(Operand::varies) {
            formulas = vec![(0, Formula::Leibniz(task.streams))];
        }
        if matches!(rule, Rule::Compare(_)) {
            formulas.drain(..formulas.len() - 1);
        }
        let mut shape = [shape, &[task.points]].concat();
        // Where every stream is treated alike, the streams are just one more axis.
        if formulas.len() == task.streams.count()
            && formulas.iter().all(|formula| formula.1 == formulas[0].1 && formula.1.is_linear())
        {
            let strides = operands.iter().map(Operand::stride);
            for (path, stride) in
                paths.iter_mut().zip([task.result.stride].into_iter().chain(strides))
            {
                path.strides.insert(0, stride as isize);
            }
            shape.insert(0, formulas.len());
            formulas = vec![(0, formulas[0].1)];
        }
        let walk = Walk::new(&shape, &paths);
        Ok(Self { operands, walk, result: task.result, formulas })
    }

    /// Computes what one formula gives.
    #[inline(always)]
    fn apply<V: Lanes<Scalar = T>>(&self, zero: V, arena: Arena, s: usize, formula: Formula) {
        let out = &self.result.cells::<T>(arena)[s * self.result.stride..];
        // Sets `out` to an expression of some streams, each named as (operand, stream).
        macro_rules! set {
            ($($name:ident = ($operand:expr, $stream:expr)),* => $value:expr) => {
                apart!(zero => {
                    let inputs = [$(($operand, self.operands[$operand].stream(arena, $stream), 0)),*];
                    self.walk.for_each(zero, 1, inputs, (out, 0), #[inline(always)] |at| {
                        let [$($name),*] = at.read(0);
                        at.write(0, $value)
                    })
                })
            };
        }
        // Visits all streams of two operands together.
        macro_rules! whole_jets {
            ($streams:expr, $at:ident => $visit:expr) => {{
                let input =
                    |n: usize| (n, self.operands[n].stream(arena, 0), self.operands[n].stride());
                let (inputs, out) = ([input(0), input(1)], (out, self.result.stride));
                self.walk.for_each(
                    zero,
                    $streams.count(),
                    inputs,
                    out,
                    #[inline(always)]
                    |$at| $visit,
                )
            }};
        }
        match formula {
            Formula::Zero => set!(=> zero),
            Formula::Multiple(operand, c) => set!(a = (operand, s) => a * c),
            Formula::Sum(c, d) => set!(a = (0, s), b = (1, s) => b.mul_add(b.splat(d), a * c)),
            Formula::Product(i, j) => set!(a = (0, i), b = (1, j) => a * b),
            Formula::Leibniz(streams) => apart!(zero => unrolled!(streams for (2, true) => {
                whole_jets!(streams, at => product(streams, at))
            })),
            Formula::Compare(comparison, streams) => apart!(zero => {
                let varies = [0, 1].map(|n| self.operands[n].varies());
                whole_jets!(streams, at => compare(zero, comparison, streams, varies, at))
            }),
            Formula::Choose(has_b, has_c) => set!(a = (0, 0), b = (1, s), c = (2, s) => {
                V::select(a.equals(zero), if has_c { c } else { zero }, if has_b { b } else { zero })
            }),
        }
    }
}

#[inline(always)]
fn product<V: Lanes>(streams: Streams, at: Cursor<V, 2>) {
    leibniz(
        streams,
        #[inline(always)]
        |stream| at.read(stream),
        #[inline(always)]
        |stream, pairs| {
            let mut sum = pairs[0].0 * pairs[0].1;
            for n in 1..pairs.len() {
                sum = pairs[n].0.mul_add(pairs[n].1, sum);
            }
            at.write(stream, sum)
        },
    );
}

/// 1 or 0, with no derivatives. The operands' streams are all read before any is written.
#[inline(always)]
fn compare<V: Lanes>(
    zero: V,
    comparison: Comparison,
    streams: Streams,
    varies: [bool; 2],
    at: Cursor<V, 2>,
) {
    let [a, b] = at.read(0);
    let holds = ties::holds(
        comparison,
        a,
        b,
        #[inline(always)]
        || {
            ties::heading(
                zero,
                streams,
                #[inline(always)]
                |stream| {
                    let [a, b] = at.read(stream);
                    (if varies[0] { a } else { zero }) - if varies[1] { b } else { zero }
                },
            )
        },
    );
    at.write(0, V::select(holds, zero + 1.0, zero));
    for stream in 1..streams.count() {
        at.write(stream, zero);
    }
}

impl<T: Real> Kernel for Elementwise<T> {
    fn run(&self, arena: Arena) {
        with_lanes!(T, zero => for &(stream, formula) in &self.formulas {
            self.apply(zero, arena, stream, formula);
        })
    }
}
