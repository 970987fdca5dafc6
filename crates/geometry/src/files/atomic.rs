//! Writing a file so that it is either whole or as it was before.

use std::fs::File;
use std::io::{BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The temporary files that are being written.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the files that are half written, and blocks all further writing, for a process that is
/// about to exit.
pub fn abandon_writes() {
    let paths = unfinished();
    paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
    std::mem::forget(paths);
}

/// Writes a file beside `path`, and moves it there once it is complete and on disk.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> std::io::Result<()>,
) -> Result<()> {
    // Through a link, the file that it points to is replaced, as an ordinary write would.
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let attempt = || {
        let temporary = {
            let mut paths = unfinished();
            temporary_beside(&target).inspect(|temporary| paths.push(temporary.path().into()))?
        };
        let mut writer = BufWriter::with_capacity(1 << 18, temporary.as_file());
        let written = write(&mut writer).and_then(|()| writer.into_inner()?.sync_all());
        let mut paths = unfinished();
        paths.retain(|path| path != temporary.path());
        written?;
        temporary.persist(&target)?;
        Ok(())
    };
    attempt().map_err(Error::file("write", path))
}

/// Checks, before a long run, that [`write_atomically`] will be allowed to write `path`.
pub fn check_writable(path: &Path) -> Result<()> {
    temporary_beside(path).map(drop).map_err(Error::file("write", path))
}

fn temporary_beside(path: &Path) -> std::io::Result<NamedTempFile> {
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Err(std::io::Error::new(ErrorKind::InvalidInput, "it exists and is not a file"));
    }
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    // A new file gets the usual permissions, and one that is replaced keeps its own.
    let temporary = tempfile::Builder::new()
        .prefix(".pullback-")
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    Ok(temporary)
}
