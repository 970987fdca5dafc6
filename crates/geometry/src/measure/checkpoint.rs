//! Keeping finished blocks in a file, so that a long run can be resumed.

use std::fs::{File, TryLockError};
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::{Assembly, Measurement};
use crate::{Error, Geometry, Result, Workers, ensure};

const HEADER: &[u8] = b"Unfinished work of Pullback. It is safe to delete this file.\n";
/// Runs with fewer operations, about a second's worth, are quicker to repeat than to record.
const WORTH_RECORDING: f64 = 2e10;

/// The file of a run's finished blocks. It stays until it is discarded.
#[must_use = "discard the checkpoint once the result is safe"]
pub struct Checkpoint(Option<(PathBuf, File)>);

impl Checkpoint {
    /// Removes the file.
    pub fn discard(self) {
        // A file that stays is harmless: it is only ever used for the same measurement.
        self.0.inspect(|(path, _)| drop(std::fs::remove_file(path)));
    }
}

impl Measurement {
    /// [`run`](Self::run), adding each finished block to a file, and taking those that an
    /// interrupted run with the very same inputs left there. Blocks of other inputs are dropped.
    pub fn run_resumably(
        &self,
        path: &Path,
        workers: &mut Workers,
    ) -> Result<(Geometry, Checkpoint)> {
        if self.compiled.operations_per_point * (self.points() as f64) < WORTH_RECORDING {
            return Ok((self.run(workers)?, Checkpoint(None)));
        }
        self.check_memory(workers)?;
        let mut assembly = self.assembly()?;
        let file = Mutex::new(open(path, &mut assembly)?);
        assembly.sweep(workers, &|task| {
            let block = self.encode(task);
            file.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .write_all(&block)
                .map_err(Error::file("write", path))
        })?;
        let file = file.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok((assembly.finish(workers)?, Checkpoint(Some((path.into(), file)))))
    }
}

/// Takes in the good blocks of a file, and leaves it ready for more.
fn open(path: &Path, assembly: &mut Assembly) -> Result<File> {
    let (failed, name) = (Error::file("write", path), path.display());
    // Windows would not shorten a file that is opened to append.
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
    let mut file = file.map_err(&failed)?;
    // Some network file systems have no locks, and then the checksums are the only guard.
    let in_use = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    ensure!(!in_use, "another run is writing {name}", "wait for it, or write somewhere else");

    let (mut reader, mut header) = (BufReader::new(&file), Vec::new());
    reader.by_ref().take(HEADER.len() as u64).read_to_end(&mut header).map_err(&failed)?;
    ensure!(
        HEADER.starts_with(&header),
        "{name} exists and is not a checkpoint",
        "move it, or choose another name"
    );
    let good: usize = std::iter::from_fn(|| assembly.read_block(&mut reader)).sum();
    file.set_len((header.len() + good) as u64).map_err(&failed)?;
    file.seek(SeekFrom::End(0)).map_err(&failed)?;
    file.write_all(&HEADER[header.len()..]).map_err(&failed)?;
    Ok(file)
}
