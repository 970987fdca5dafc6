//! Walking through several strided tensors together, as a list of runs.

use std::ops::Range;

use super::operand::offsets;

/// The numbers of one stream in a tile. All streams of a tile fit in the first-level cache.
pub(super) const TILE: usize = 256;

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

/// Runs of consecutive results, grouped into tiles.
pub(super) struct Walk {
    /// The step through each operand along a run.
    pub steps: Vec<isize>,
    /// For each run: its length, and its start in the result and in each operand.
    table: Vec<usize>,
    /// The part of the table for each tile.
    pub tiles: Vec<Range<usize>>,
}

impl Walk {
    /// The walk over a shape. The first path is the result's.
    pub fn new(shape: &[usize], paths: &[Path]) -> Self {
        // Merge the axes that every path crosses as if they were one, starting from the last.
        let mut lengths = Vec::<usize>::new();
        let mut strides = vec![Vec::<isize>::new(); paths.len()];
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

        let (outer, run) = (&lengths[..lengths.len() - 1], lengths[lengths.len() - 1]);
        let steps: Vec<_> = strides.iter().map(|own| own[outer.len()]).collect();
        let mut rows: Vec<_> =
            paths.iter().zip(&strides).map(|(path, own)| offsets(outer, own, path.start)).collect();
        let mut walk = Self { steps: steps[1..].to_vec(), table: Vec::new(), tiles: Vec::new() };
        let (mut starts, mut filled) = (Vec::new(), TILE);
        for _ in 0..outer.iter().product() {
            starts.clear();
            starts.extend(rows.iter_mut().flat_map(Iterator::next));
            for done in (0..run).step_by(TILE) {
                let (len, first) = (TILE.min(run - done), walk.table.len());
                walk.table.push(len);
                let moved = |(start, step): (&usize, &isize)| {
                    start.wrapping_add_signed(step * done as isize)
                };
                walk.table.extend(starts.iter().zip(&steps).map(moved));
                match walk.tiles.last_mut() {
                    Some(tile) if filled + len <= TILE => {
                        (tile.end, filled) = (walk.table.len(), filled + len)
                    }
                    _ => {
                        walk.tiles.push(first..walk.table.len());
                        filled = len;
                    }
                }
            }
        }
        walk
    }

    /// The runs of a tile, each as its length and its starts.
    #[inline(always)]
    pub fn runs(&self, tile: &Range<usize>) -> impl Iterator<Item = &[usize]> {
        let (mut rest, width) = (&self.table[tile.clone()], 2 + self.steps.len());
        std::iter::from_fn(move || rest.split_off(..width))
    }
}
