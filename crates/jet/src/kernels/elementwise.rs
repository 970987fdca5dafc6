//! Primitives in which each result depends on one element of each operand.

use std::cell::Cell;
use std::ops::Range;

use super::Kernel;
use super::lanes::{Lanes, Real};
use super::memory::{Arena, Span};
use super::operand::{Operand, Place, Task};
use super::walk::{Path, Walk};
use crate::tensor::{broadcast_strides, row_major_strides};
use crate::{Comparison, Result, with_lanes};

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
    rule: Rule,
    operands: Vec<Operand<T>>,
    walk: Walk,
    result: Place,
    streams: usize,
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
        let walk = Walk::new(&[shape, &[task.points]].concat(), &paths);
        Ok(Self { rule, operands, walk, result: task.result, streams: task.streams.count() })
    }

    /// Computes one stream of one tile.
    #[inline(always)]
    fn apply<V: Lanes<Scalar = T>>(&self, zero: V, arena: Arena, tile: &Range<usize>, s: usize) {
        let out = &self.result.cells::<T>(arena)[s * self.result.stride..];
        let present = |operand: usize| s == 0 || self.operands[operand].varies();
        // Sets `out` to an expression of some streams, each named as (operand, stream).
        macro_rules! set {
            ($($name:ident = ($operand:expr, $stream:expr)),* => $value:expr) => {{
                let inputs = [$(($operand, self.operands[$operand].stream(arena, $stream))),*];
                self.for_each(zero, tile, inputs, out, #[inline(always)] |[$($name),*]| $value)
            }};
        }
        match &self.rule {
            Rule::Combine(coefficients) => {
                let mut terms =
                    coefficients.iter().enumerate().filter(|&(operand, _)| present(operand));
                match (terms.next(), terms.next()) {
                    (Some((_, &c)), Some((_, &d))) => {
                        set!(a = (0, s), b = (1, s) => b.mul_add(zero + d, a * c))
                    }
                    (Some((operand, &c)), None) => set!(a = (operand, s) => a * c),
                    (None, _) => set!(=> zero),
                }
            }
            Rule::Mul(leibniz) => match leibniz[s][..] {
                [(i, j)] => set!(a = (0, i), b = (1, j) => a * b),
                [_, _] => {
                    set!(a = (0, 0), da = (0, s), b = (1, 0), db = (1, s) => da.mul_add(b, a * db))
                }
                [.., (i, j)] => set!(
                    a = (0, 0), ai = (0, i), aj = (0, j), aij = (0, s),
                    b = (1, 0), bi = (1, i), bj = (1, j), bij = (1, s)
                    => aij.mul_add(b, a * bij) + ai.mul_add(bj, aj * bi)
                ),
                [] => set!(=> zero),
            },
            Rule::Compare(_) if s > 0 => set!(=> zero),
            Rule::Compare(comparison) => set!(a = (0, 0), b = (1, 0) => {
                let holds = match comparison {
                    Comparison::Greater => b.lt(a),
                    Comparison::GreaterOrEqual => b.le(a),
                    Comparison::Equal => a.equals(b),
                };
                V::select(holds, zero + 1.0, zero)
            }),
            Rule::Where => set!(mask = (0, 0), yes = (1, s), no = (2, s) => {
                let (yes, no) = (if present(1) { yes } else { zero }, if present(2) { no } else { zero });
                V::select(mask.equals(zero), no, yes)
            }),
        }
    }

    #[inline(always)]
    fn for_each<V: Lanes<Scalar = T>, const N: usize>(
        &self,
        zero: V,
        tile: &Range<usize>,
        inputs: [(usize, Span<T>); N],
        out: &[Cell<T>],
        value: impl Fn([V; N]) -> V,
    ) {
        let mut steps = [0; N];
        for n in 0..N {
            steps[n] = self.walk.steps[inputs[n].0];
        }
        let vectorises = steps.iter().all(|step| matches!(step, 0 | 1));
        for run in self.walk.runs(tile) {
            let (len, to) = (run[0], run[1]);
            let mut starts = [0; N];
            for n in 0..N {
                starts[n] = run[2 + inputs[n].0];
            }
            let (mut vectors, mut done) = ([zero; N], 0);
            while vectorises && done < len {
                for n in 0..N {
                    vectors[n] = match steps[n] {
                        0 => zero.repeat(inputs[n].1.get(starts[n])),
                        _ => zero.read(inputs[n].1, starts[n] + done),
                    };
                }
                value(vectors).write_first(len - done, out, to + done);
                done += V::LEN;
            }
            for at in done..len {
                for n in 0..N {
                    let index = starts[n].wrapping_add_signed(steps[n] * at as isize);
                    vectors[n] = zero.repeat(inputs[n].1.get(index));
                }
                out[to + at].set(value(vectors).lanes()[0]);
            }
        }
    }

    /// The streams that change. Adding a constant in place changes only the value.
    fn changed_streams(&self) -> usize {
        match (&self.rule, &self.operands[..]) {
            (Rule::Combine(c), [Operand::Jets(place), Operand::Constant(..)])
                if c[0] == 1.0 && *place == self.result =>
            {
                1
            }
            _ => self.streams,
        }
    }
}

impl<T: Real> Kernel for Elementwise<T> {
    fn run(&self, arena: Arena) {
        let streams = self.changed_streams();
        with_lanes!(T, zero => for tile in &self.walk.tiles {
            // A stream reads only streams up to itself, so going down is safe in place.
            for stream in (0..streams).rev() {
                self.apply(zero, arena, tile, stream);
            }
        })
    }
}
