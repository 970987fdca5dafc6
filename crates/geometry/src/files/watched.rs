//! Reading and writing a large file in pieces, between which it can be interrupted.

use std::fs::File;
use std::io::{Error, Read, Result, Seek, SeekFrom, Write};

use crate::check_interrupt;

/// The most bytes that one call moves.
const PIECE: usize = 4 << 20;
/// The most bytes that wait for the disk, since the wait cannot be interrupted.
const MAX_UNSYNCED: usize = 64 << 20;

/// A file whose reads and writes fail once the job is [interrupted](crate::interruptible).
#[derive(Debug)]
pub struct Watched<'a> {
    file: &'a File,
    unsynced: usize,
}

impl<'a> Watched<'a> {
    pub(super) fn new(file: &'a File) -> Self {
        Self { file, unsynced: 0 }
    }

    /// Waits until all is on disk.
    pub(super) fn finish(self) -> Result<()> {
        self.file.sync_all()?;
        check_interrupt().map_err(Error::other)
    }
}

impl Read for Watched<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> Result<usize> {
        check_interrupt().map_err(Error::other)?;
        let len = bytes.len().min(PIECE);
        self.file.read(&mut bytes[..len])
    }
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        check_interrupt().map_err(Error::other)?;
        if self.unsynced > MAX_UNSYNCED {
            self.file.sync_data()?;
            self.unsynced = 0;
        }
        self.file.write(&bytes[..bytes.len().min(PIECE)]).inspect(|len| self.unsynced += len)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.flush()
    }
}

impl Seek for Watched<'_> {
    fn seek(&mut self, position: SeekFrom) -> Result<u64> {
        self.file.seek(position)
    }
}
