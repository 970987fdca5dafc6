//! Primitives in which each result depends on one element of each operand.

use std::ops::Range;

use super::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::Arena;
use super::operand::{Operand, Place, Task};
use super::walk::{Path, Walk};
use crate::tensor::{broadcast_strides, row_major_strides};
use crate::{Comparison, Result, apart, with_lanes};

/// What is done with the elements.
pub(super) enum Rule {
    /// One or two coefficients: the planner splits longer sums.
    Combine(Vec<f64>),
    /// The terms of Leibniz's rule.
    Mul(Vec<Vec<(usize, usize)>>),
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
    /// ∂(ab) = ∂a·b + a·∂b
    FirstOrder,
    /// ∂ᵢⱼ(ab) = ∂ᵢⱼa·b + a·∂ᵢⱼb + ∂ᵢa·∂ⱼb + ∂ⱼa·∂ᵢb, given the streams of ∂ᵢ and ∂ⱼ.
    SecondOrder(usize, usize),
    Compare(Comparison),
    /// b or c by the value of a, given whether b and c have this stream.
    Choose(bool, bool),
}

impl Formula {
    fn is_linear(self) -> bool {
        matches!(self, Self::Multiple(..) | Self::Sum(..))
    }
}

impl Rule {
    fn formula(&self, stream: usize, has_stream: impl Fn(usize) -> bool) -> Formula {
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
            Self::Mul(leibniz) => match leibniz[stream][..] {
                [] => Formula::Zero,
                [(i, j)] => Formula::Product(i, j),
                [_, _] => Formula::FirstOrder,
                [.., (i, j)] => Formula::SecondOrder(i, j),
            },
            Self::Compare(comparison) if stream == 0 => Formula::Compare(*comparison),
            Self::Compare(_) => Formula::Zero,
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

    /// One copy for each part of a concatenation.
    pub fn concat(task: &Task, axis: usize) -> Result<Vec<Box<dyn Kernel>>> {
        let (mut start, inner) = (0, task.shape[axis + 1..].iter().product::<usize>());
        let mut copies = Vec::<Box<dyn Kernel>>::new();
        for (operand, (_, shape)) in task.operands.iter().enumerate() {
            let reads = vec![(operand, 0, row_major_strides(shape))];
            copies.push(Box::new(Self::new(Rule::Combine(vec![1.0]), task, shape, start, reads)?));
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
        let formula = |s| (s, rule.formula(s, |operand| s == 0 || operands[operand].varies()));
        let mut formulas: Vec<_> = (0..task.streams.count()).rev().map(formula).collect();
        // Adding a constant in place changes only the value.
        let in_place = |operand: usize| matches!(operands[operand], Operand::Jets(place) if place == task.result);
        formulas.retain(
            |formula| !matches!(formula.1, Formula::Multiple(operand, 1.0) if in_place(operand)),
        );
        // Only Leibniz's rule reads a stream again for the next, and so gains from small tiles.
        let tiled = formulas.iter().any(|formula| matches!(formula.1, Formula::FirstOrder));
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
        let walk = Walk::new(&shape, &paths, tiled);
        Ok(Self { operands, walk, result: task.result, formulas })
    }

    /// Computes one stream of one tile.
    #[inline(always)]
    fn apply<V: Lanes<Scalar = T>>(
        &self,
        zero: V,
        arena: Arena,
        tile: &Range<usize>,
        s: usize,
        formula: Formula,
    ) {
        let out = &self.result.cells::<T>(arena)[s * self.result.stride..];
        // Sets `out` to an expression of some streams, each named as (operand, stream).
        macro_rules! set {
            ($($name:ident = ($operand:expr, $stream:expr)),* => $value:expr) => {
                apart!(zero => {
                    let inputs = [$(($operand, self.operands[$operand].stream(arena, $stream))),*];
                    self.walk.for_each(zero, tile, inputs, out, #[inline(always)] |[$($name),*]| $value)
                })
            };
        }
        match formula {
            Formula::Zero => set!(=> zero),
            Formula::Multiple(operand, c) => set!(a = (operand, s) => a * c),
            Formula::Sum(c, d) => set!(a = (0, s), b = (1, s) => b.mul_add(b.splat(d), a * c)),
            Formula::Product(i, j) => set!(a = (0, i), b = (1, j) => a * b),
            Formula::FirstOrder => {
                set!(a = (0, 0), da = (0, s), b = (1, 0), db = (1, s) => da.mul_add(b, a * db))
            }
            Formula::SecondOrder(i, j) => set!(
                a = (0, 0), ai = (0, i), aj = (0, j), aij = (0, s),
                b = (1, 0), bi = (1, i), bj = (1, j), bij = (1, s)
                => aij.mul_add(b, a * bij) + ai.mul_add(bj, aj * bi)
            ),
            Formula::Compare(comparison) => set!(a = (0, 0), b = (1, 0) => {
                let holds = match comparison {
                    Comparison::Greater => b.lt(a),
                    Comparison::GreaterOrEqual => b.le(a),
                    Comparison::Equal => a.equals(b),
                };
                V::select(holds, zero + 1.0, zero)
            }),
            Formula::Choose(has_b, has_c) => set!(a = (0, 0), b = (1, s), c = (2, s) => {
                V::select(a.equals(zero), if has_c { c } else { zero }, if has_b { b } else { zero })
            }),
        }
    }
}

impl<T: Real> Kernel for Elementwise<T> {
    fn run(&self, arena: Arena) {
        with_lanes!(T, zero => for tile in &self.walk.tiles {
            for &(stream, formula) in &self.formulas {
                self.apply(zero, arena, tile, stream, formula);
            }
        })
    }
}
