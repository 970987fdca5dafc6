//! Walking through several strided tensors together, as a list of runs.

use std::cell::Cell;
use std::ops::Range;

use super::lanes::Lanes;
use super::memory::Span;
use super::operand::offsets;

/// The numbers of one stream in a tile. All streams of a tile fit in the first-level cache.
pub(super) const TILE: usize = 512;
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
    len: usize,
    result: usize,
    operands: [usize; MAX_OPERANDS],
}

/// Runs of consecutive results, grouped into tiles.
pub(super) struct Walk {
    runs: Vec<Run>,
    /// The runs in each tile.
    pub tiles: Vec<Range<usize>>,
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

impl Walk {
    /// The walk over a shape, in one tile unless it is `tiled`. The first path is the result's.
    pub fn new(shape: &[usize], paths: &[Path], tiled: bool) -> Self {
        let (lengths, strides) = merge_axes(shape, paths);
        let (outer, row) = (&lengths[..lengths.len() - 1], lengths[lengths.len() - 1]);
        let steps = std::array::from_fn(|n| strides.get(1 + n).map_or(0, |own| own[outer.len()]));
        let mut rows: Vec<_> =
            paths.iter().zip(&strides).map(|(path, own)| offsets(outer, own, path.start)).collect();
        let mut walk = Self {
            runs: Vec::new(),
            tiles: Vec::new(),
            steps,
            last_result: 0,
            last_operands: [0; MAX_OPERANDS],
        };
        let (tile, mut filled) = (if tiled { TILE } else { usize::MAX }, 0);
        for _ in 0..outer.iter().product() {
            let [result, operands @ ..]: [usize; 1 + MAX_OPERANDS] =
                std::array::from_fn(|n| rows.get_mut(n).and_then(Iterator::next).unwrap_or(0));
            let moved = |by: usize| {
                std::array::from_fn(|n| operands[n].wrapping_add_signed(steps[n] * by as isize))
            };
            for done in (0..row).step_by(tile) {
                let run =
                    Run { len: tile.min(row - done), result: result + done, operands: moved(done) };
                let ends: [usize; MAX_OPERANDS] = moved(done + run.len - 1);
                walk.last_result = walk.last_result.max(run.result + run.len - 1);
                walk.last_operands = std::array::from_fn(|n| {
                    walk.last_operands[n].max(run.operands[n]).max(ends[n])
                });
                walk.runs.push(run);
                match walk.tiles.last_mut() {
                    Some(last) if run.len <= tile - filled => {
                        (last.end, filled) = (last.end + 1, filled + run.len)
                    }
                    _ => {
                        walk.tiles.push(walk.runs.len() - 1..walk.runs.len());
                        filled = run.len;
                    }
                }
            }
        }
        walk
    }

    /// Sets a tile of `out` to a function of some inputs, each given with the operand whose path
    /// it follows.
    #[inline(always)]
    pub fn for_each<V: Lanes, const N: usize>(
        &self,
        zero: V,
        tile: &Range<usize>,
        mut inputs: [(usize, Span<V::Scalar>); N],
        out: &[Cell<V::Scalar>],
        value: impl Fn([V; N]) -> V,
    ) {
        // These checks cover every unchecked access below.
        let out = &out[..self.last_result + V::LEN];
        let mut steps = [0; N];
        for (n, (operand, input)) in inputs.iter_mut().enumerate() {
            (steps[n], *input) =
                (self.steps[*operand], input.part(0, self.last_operands[*operand] + V::LEN));
        }
        // SAFETY: each index below is on a run, so it is at most the last one, which was checked.
        let number = |n: usize, at: usize| unsafe { *inputs[n].1.as_ptr().add(at) };

        // The common patterns of broadcasting get loops with no branch in them.
        macro_rules! vectors {
            ($n:ident => $moves:expr) => {
                for run in &self.runs[tile.clone()] {
                    let mut vectors = [zero; N];
                    for $n in 0..N {
                        if !$moves {
                            vectors[$n] = zero.repeat(number($n, run.operands[inputs[$n].0]));
                        }
                    }
                    let (Run { len, result, operands }, mut at) = (*run, 0);
                    while at < len {
                        for $n in 0..N {
                            if $moves {
                                // SAFETY: as for `number`.
                                vectors[$n] = unsafe {
                                    zero.read_unchecked(inputs[$n].1, operands[inputs[$n].0] + at)
                                };
                            }
                        }
                        if at + V::LEN <= len {
                            // SAFETY: as for `number`.
                            unsafe { value(vectors).write_unchecked(out, result + at) };
                        } else {
                            value(vectors).write_first(len - at, out, result + at);
                        }
                        at += V::LEN;
                    }
                }
            };
        }
        if steps == [1; N] {
            vectors!(_n => true)
        } else if N > 1 && (0..N).all(|n| steps[n] == isize::from(inputs[n].0 == 0)) {
            vectors!(n => inputs[n].0 == 0)
        } else if steps.iter().all(|step| matches!(step, 0 | 1)) {
            vectors!(n => steps[n] == 1)
        } else {
            for &Run { len, result, operands } in &self.runs[tile.clone()] {
                let mut vectors = [zero; N];
                for (at, out) in out[result..][..len].iter().enumerate() {
                    for n in 0..N {
                        vectors[n] = zero.repeat(number(
                            n,
                            operands[inputs[n].0].wrapping_add_signed(steps[n] * at as isize),
                        ));
                    }
                    out.set(value(vectors).lanes()[0]);
                }
            }
        }
    }
}
