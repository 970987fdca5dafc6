//! Dealing the trials into two halves whose noise is independent, and each half into shares.
//!
//! A strand is what is never taken apart: one of the user's groups, or else one row. A block is a
//! run of strands, long enough that its noise is independent of the next block's.

use std::collections::HashMap;

use pullback_geometry::{Result, ensure};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::trials::Design;

/// The most shares in a half. The bootstrap and the tests resample them.
pub(crate) const SHARES: usize = 16;
/// Blocks that are fewer than this apart are neighbours.
const NEIGHBOURHOOD: usize = 4;

/// The strand of each of a design's rows, numbered in the order of their first rows.
pub(crate) struct Strands {
    pub of_row: Vec<usize>,
    pub count: usize,
}

impl Strands {
    pub fn new(design: &Design, groups: Option<&[usize]>) -> Result<Self> {
        let rows = design.rows.len();
        let Some(groups) = groups else {
            return Ok(Self { of_row: (0..rows).collect(), count: rows });
        };
        let mut numbers = HashMap::new();
        let number = |&row: &usize| {
            let next = numbers.len();
            *numbers.entry(groups[row]).or_insert(next)
        };
        let of_row = design.rows.iter().map(number).collect();
        ensure!(
            numbers.len() > 1,
            "all trials are in one group",
            "give two or more, or no groups at all"
        );
        Ok(Self { of_row, count: numbers.len() })
    }
}

pub(crate) struct Split {
    /// The rows of each share, in order. Those of the first half come first.
    pub shares: Vec<Vec<usize>>,
    /// The half of every row that has one.
    halves: Vec<u8>,
    pub blocks: usize,
    /// The place in time of each share, if it is a single block that may be too short for the noise.
    places: Option<Vec<usize>>,
}

impl Split {
    /// Cuts the strands into so many blocks, and deals those.
    pub fn new(design: &Design, strands: &Strands, blocks: usize, seed: u64) -> Self {
        let block = |&n: &usize| strands.of_row[n] * blocks / strands.count;
        let mut members: Vec<_> = (0..design.rows.len()).collect();
        members.sort_by_key(block);
        let mut sorted: Vec<_> = members.chunk_by(|a, b| block(a) == block(b)).collect();
        sorted.sort_by_key(|block| design.keys[block[block.len() / 2]]);

        // Neighbours go to different halves and shares, so that each covers the whole manifold.
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut cover = Cover { design, leads: vec![0.0; design.occupancy.len()] };
        let count = SHARES.min(blocks / 2);
        let (mut order, mut shares) = (Vec::from_iter(0..count), vec![Vec::new(); 2 * count]);
        let mut halves = vec![0; design.rows[design.rows.len() - 1] + 1];
        for neighbours in sorted.chunks_mut(2 * count) {
            order.shuffle(&mut rng);
            for (pair, share) in neighbours.chunks_mut(2).zip(&order) {
                pair.shuffle(&mut rng);
                if cover.lead(pair[0]) > cover.lead(pair[pair.len() - 1]) {
                    pair.reverse();
                }
                for (half, block) in pair.iter().enumerate() {
                    cover.add(block, half);
                    for row in block.iter().map(|&n| design.rows[n]) {
                        shares[half * count + share].push(row);
                        halves[row] = half as u8;
                    }
                }
            }
        }
        shares.iter_mut().for_each(|rows| rows.sort_unstable());
        let is_tight = blocks < strands.count && blocks == shares.len();
        let place = |rows: &Vec<usize>| block(&design.rows.partition_point(|&row| row < rows[0]));
        let places = is_tight.then(|| shares.iter().map(place).collect());
        Self { shares, halves, blocks, places }
    }

    /// The shares in each half.
    pub fn per_half(&self) -> usize {
        self.shares.len() / 2
    }

    /// Whether two shares are so close in time that they may still have noise in common.
    pub fn are_neighbours(&self, a: usize, b: usize) -> bool {
        self.places.as_ref().is_some_and(|places| places[a].abs_diff(places[b]) < NEIGHBOURHOOD)
    }

    /// A number, below that of the shares, which most neighbours have in common.
    pub fn period_of(&self, share: usize) -> usize {
        self.places.as_ref().map_or(share, |places| places[share] / NEIGHBOURHOOD)
    }

    pub fn half_of(&self, row: usize) -> usize {
        self.halves[row].into()
    }

    pub fn rows_of(&self, half: usize) -> Vec<usize> {
        self.shares[half * self.per_half()..][..self.per_half()].concat()
    }
}

/// How evenly the two halves cover the cells of a coarse grid.
struct Cover<'a> {
    design: &'a Design,
    /// For each cell, how many more rows the first half has than the second.
    leads: Vec<f64>,
}

impl Cover<'_> {
    /// How far the first half leads where a block lies.
    fn lead(&self, block: &[usize]) -> f64 {
        let cells = block.iter().map(|&n| self.design.cells[n]);
        cells.map(|cell| self.leads[cell] / self.design.occupancy[cell].powi(2)).sum()
    }

    fn add(&mut self, block: &[usize], half: usize) {
        block.iter().for_each(|&n| self.leads[self.design.cells[n]] += [1.0, -1.0][half]);
    }
}
