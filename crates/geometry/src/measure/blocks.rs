//! Finished tasks as bytes, for a checkpoint file or for another machine.
//!
//! A block is the task's first point, its numbers, and a checksum that includes the measurement's
//! fingerprint. A block that is cut short, damaged or from other inputs is never taken.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::assembly::Task;
use super::{Assembly, Measurement};
use crate::{Result, Workers, ensure};

const WORD: usize = 8;

impl Measurement {
    /// At most this many ranges of points that together cover the measurement.
    pub fn shares(&self, most: usize) -> Vec<Range<usize>> {
        let len = self.points().div_ceil(most.max(1)).next_multiple_of(self.task);
        (0..self.points()).step_by(len).map(|first| first..self.points().min(first + len)).collect()
    }

    /// Measures one of the [`shares`](Self::shares), for [`Assembly::insert`] on any machine.
    pub fn run_share(&self, points: Range<usize>, workers: &mut Workers) -> Result<Vec<u8>> {
        let is_boundary = |point: usize| {
            point == self.points() || (point < self.points() && point.is_multiple_of(self.task))
        };
        ensure!(
            is_boundary(points.start) && is_boundary(points.end),
            "the points {points:?} are not a share of this measurement",
            "run the same version of Pullback on every machine"
        );
        let mut assembly = Assembly::new(self, points)?;
        assembly.sweep(workers, &|_| Ok(()))?;
        Ok(assembly.tasks(0).map(|task| self.encode(&task)).collect::<Vec<_>>().concat())
    }

    pub(super) fn encode(&self, task: &Task) -> Vec<u8> {
        let mut bytes = (task.points.start as u64).to_le_bytes().to_vec();
        for part in &task.parts {
            bytes.extend(&*part.status);
            for (_, values) in &part.fields {
                bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
            }
            bytes
                .extend(part.notes(&task.points).flat_map(|note| note.load(Relaxed).to_le_bytes()));
        }
        bytes.extend(self.checksum(&bytes));
        bytes
    }

    fn checksum(&self, bytes: &[u8]) -> [u8; WORD] {
        let mut hasher = DefaultHasher::new();
        (self.fingerprint(), bytes).hash(&mut hasher);
        hasher.finish().to_le_bytes()
    }
}

impl Assembly<'_> {
    /// Takes in the bytes that [`Measurement::run_share`] returned.
    pub fn insert(&mut self, mut share: &[u8]) -> Result<()> {
        while !share.is_empty() {
            ensure!(
                self.read_block(&mut share).is_some(),
                "a worker returned points of another measurement",
                "run the same version of Pullback on every machine, with PULLBACK_SIMD=avx2 if their processors differ"
            );
        }
        Ok(())
    }

    /// Takes in the next block if it is a good one, and returns its length.
    pub(super) fn read_block(&mut self, reader: &mut impl Read) -> Option<usize> {
        let (measurement, mut first) = (self.measurement, [0; WORD]);
        reader.read_exact(&mut first).ok()?;
        let index =
            usize::try_from(u64::from_le_bytes(first)).ok()?.checked_sub(self.points.start)?
                / measurement.task;
        self.done.get(index)?;
        let Task { points, parts } = self.tasks(index).next()?;

        let words = |part: &super::record::Part| {
            part.notes(&points).count()
                + part.fields.iter().map(|(_, values)| values.len()).sum::<usize>()
        };
        let mut bytes = first.to_vec();
        bytes.resize(
            2 * WORD + parts.iter().map(|part| points.len() + WORD * words(part)).sum::<usize>(),
            0,
        );
        reader.read_exact(&mut bytes[WORD..]).ok()?;
        let (block, checksum) = bytes.split_last_chunk()?;
        if measurement.checksum(block) != *checksum {
            return None;
        }

        let mut rest = &block[WORD..];
        for mut part in parts {
            part.status.copy_from_slice(rest.split_off(..points.len())?);
            let mut words = rest.split_off(..WORD * words(&part))?.as_chunks::<WORD>().0.iter();
            for (_, values) in &mut part.fields {
                values
                    .iter_mut()
                    .zip(&mut words)
                    .for_each(|(value, word)| *value = f64::from_le_bytes(*word));
            }
            part.notes(&points)
                .zip(words)
                .for_each(|(note, word)| note.store(u64::from_le_bytes(*word), Relaxed));
        }
        self.done[index] = true;
        Some(bytes.len())
    }
}
