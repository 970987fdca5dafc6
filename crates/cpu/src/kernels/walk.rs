//! Walking through several strided tensors together, as a list of runs.

use std::cell::Cell;

use super::lanes::Lanes;
use super::span::Span;
use pullback_graph::shape::offsets;

const MAX_OPERANDS: usize = 3;

/// How a walk moves through one tensor.
pub(super) struct Path {
    pub start: usize,
    pub strides: Vec<isize>,
}

impl Path {
    /// The path through a block of `points` points, from the path through one.
    pub fn through_block(start: usize, strides: &[isize], points: Option<usize>) -> Self {
        let (scale, point_stride) = points.map_or((1, 0), |points| (points, 1));
        let strides = strides.iter().map(|stride| stride * scale as isize).chain([point_stride]);
        Self { start: start * scale, strides: strides.collect() }
    }
}

/// Consecutive results, and where they and their operands start.
#[derive(Clone, Copy)]
struct Run {
    result: usize,
    operands: [usize; MAX_OPERANDS],
}

/// Runs of consecutive results, all of one length.
pub(super) struct Walk {
    runs: Vec<Run>,
    len: usize,
    /// The step through each operand along a run.
    steps: [isize; MAX_OPERANDS],
    /// The greatest index that is written, and that is read from each operand.
    last_result: usize,
    last_operands: [usize; MAX_OPERANDS],
}

/// The lengths and each path's strides, once axes that every path crosses as one are merged. The
/// result is consecutive along the last.
fn merge_axes(shape: &[usize], paths: &[Path]) -> (Vec<usize>, Vec<Vec<isize>>) {
    let (mut lengths, mut strides) = (Vec::<usize>::new(), vec![Vec::<isize>::new(); paths.len()]);
    for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] != 1) {
        let continues = |len: usize| {
            paths
                .iter()
                .zip(&strides)
                .all(|(path, own)| path.strides[axis] == own[0] * len as isize)
        };
        if lengths.first().is_some_and(|&len| continues(len)) {
            lengths[0] *= shape[axis];
        } else {
            lengths.insert(0, shape[axis]);
            paths
                .iter()
                .zip(&mut strides)
                .for_each(|(path, own)| own.insert(0, path.strides[axis]));
        }
    }
    if strides[0].last() != Some(&1) {
        lengths.push(1);
        strides.iter_mut().for_each(|own| own.push(1));
    }
    (lengths, strides)
}

/// One operand of a walk: the path that it follows, its numbers, and the stride of its streams.
pub(super) type Input<'a, T> = (usize, Span<'a, T>, usize);

/// One vector of results, with the elements of the operands that belong to it.
pub(super) struct Cursor<'a, V: Lanes, const N: usize> {
    zero: V,
    streams: usize,
    inputs: &'a [Input<'a, V::Scalar>; N],
    at: [usize; N],
    /// Whether each input has a number for each lane, or else one for all.
    moves: [bool; N],
    out: (&'a [Cell<V::Scalar>], usize),
    result: usize,
    /// The lanes that count.
    count: usize,
}

impl<V: Lanes, const N: usize> Cursor<'_, V, N> {
    /// One stream of each input.
    #[inline(always)]
    pub fn read(&self, stream: usize) -> [V; N] {
        assert!(stream < self.streams);
        let mut vectors = [self.zero; N];
        for n in 0..N {
            let (numbers, at) = (self.inputs[n].1, stream * self.inputs[n].2 + self.at[n]);
            // SAFETY: `for_each` has checked the last vector of its runs, in the last stream.
            vectors[n] = unsafe {
                if self.moves[n] {
                    self.zero.read_unchecked(numbers, at)
                } else {
                    self.zero.repeat(*numbers.as_ptr().add(at))
                }
            };
        }
        vectors
    }

    #[inline(always)]
    pub fn write(&self, stream: usize, value: V) {
        assert!(stream < self.streams);
        let (out, at) = (self.out.0, stream * self.out.1 + self.result);
        match self.count {
            // SAFETY: as for `read`.
            count if count == V::LEN => unsafe { value.write_unchecked(out, at) },
            1 => out[at].set(value.lanes()[0]),
            count => value.write_first(count, out, at),
        }
    }
}

impl Walk {
    /// The walk over a shape. The first path is the result's.
    pub fn new(shape: &[usize], paths: &[Path]) -> Self {
        let (lengths, strides) = merge_axes(shape, paths);
        let (outer, len) = (&lengths[..lengths.len() - 1], lengths[lengths.len() - 1]);
        let steps = std::array::from_fn(|n| strides.get(1 + n).map_or(0, |own| own[outer.len()]));
        let mut rows: Vec<_> =
            paths.iter().zip(&strides).map(|(path, own)| offsets(outer, own, path.start)).collect();
        let run = |_| {
            let [result, operands @ ..]: [usize; 1 + MAX_OPERANDS] =
                std::array::from_fn(|n| rows.get_mut(n).and_then(Iterator::next).unwrap_or(0));
            Run { result, operands }
        };
        let runs: Vec<_> = (0..outer.iter().product::<usize>() * len.min(1)).map(run).collect();
        let last = |step: isize, start: &dyn Fn(&Run) -> usize| {
            // A run that would step back past zero ends far beyond any operand, and so is refused.
            let end = |at: usize| at.checked_add_signed(step * (len as isize - 1));
            let reach = |at: usize| end(at).map_or(usize::MAX, |end| at.max(end));
            runs.iter().map(start).map(reach).max().map_or(0, |at| at.min(isize::MAX as usize))
        };
        let last_result = last(1, &|run| run.result);
        let last_operands = std::array::from_fn(|n| last(steps[n], &|run| run.operands[n]));
        Self { runs, len, steps, last_result, last_operands }
    }

    /// Visits every vector of `out`, which comes with the stride of its streams.
    #[inline(always)]
    pub fn for_each<V: Lanes, const N: usize>(
        &self,
        zero: V,
        streams: usize,
        mut inputs: [Input<V::Scalar>; N],
        (out, stride): (&[Cell<V::Scalar>], usize),
        visit: impl Fn(Cursor<V, N>),
    ) {
        // These checks cover every unchecked access of a cursor.
        let out = (&out[..(streams - 1) * stride + self.last_result + V::LEN], stride);
        let (len, mut steps) = (self.len, [0; N]);
        for (n, (operand, input, stride)) in inputs.iter_mut().enumerate() {
            let reach = (streams - 1) * *stride + self.last_operands[*operand] + V::LEN;
            (steps[n], *input) = (self.steps[*operand], input.part(0, reach));
        }
        // Visits `count` results at a time, and then any that are left.
        macro_rules! runs {
            ($count:expr, $n:ident => $moves:expr, $step:expr) => {
                for &Run { result, operands } in &self.runs {
                    macro_rules! visit {
                        ($done:expr, $lanes:expr) => {{
                            let (mut at, mut moves) = ([0; N], [false; N]);
                            for $n in 0..N {
                                at[$n] = operands[inputs[$n].0]
                                    .wrapping_add_signed($step * $done as isize);
                                moves[$n] = $moves;
                            }
                            let (inputs, result) = (&inputs, result + $done);
                            visit(Cursor {
                                zero,
                                streams,
                                inputs,
                                at,
                                moves,
                                out,
                                result,
                                count: $lanes,
                            })
                        }};
                    }
                    let whole = len / $count;
                    for vector in 0..whole {
                        visit!(vector * $count, $count);
                    }
                    if whole * $count < len {
                        visit!(whole * $count, len - whole * $count);
                    }
                }
            };
        }
        // The common patterns of broadcasting get loops with no branch in them.
        if steps == [1; N] {
            runs!(V::LEN, n => true, 1)
        } else if N > 1 && (0..N).all(|n| steps[n] == isize::from(inputs[n].0 == 0)) {
            runs!(V::LEN, n => inputs[n].0 == 0, isize::from(inputs[n].0 == 0))
        } else if steps.iter().all(|step| matches!(step, 0 | 1)) {
            runs!(V::LEN, n => steps[n] == 1, steps[n])
        } else {
            runs!(1, n => false, steps[n])
        }
    }
}
