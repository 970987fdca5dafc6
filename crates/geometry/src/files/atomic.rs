//! Writing a file so that it is either whole or as it was before.

use std::fs::File;
use std::io::{BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use super::Watched;
use crate::{Error, Result, check_interrupt};

/// What this process has yet to tidy up. Whoever holds it is not cut short by Ctrl-C.
pub(super) struct Pending {
    /// Locks, and the temporary files that are being written.
    pub removed_on_exit: Vec<PathBuf>,
    /// Folders, each with a file that must go before a new one arrives.
    pub outdated: Vec<(PathBuf, PathBuf)>,
}

pub(super) fn pending() -> MutexGuard<'static, Pending> {
    static PENDING: Mutex<Pending> =
        Mutex::new(Pending { removed_on_exit: Vec::new(), outdated: Vec::new() });
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the files that are half written, and blocks all further writing, for a process that is
/// about to exit.
pub fn abandon_writes() {
    let pending = pending();
    pending.removed_on_exit.iter().for_each(|path| drop(std::fs::remove_file(path)));
    std::mem::forget(pending);
}

/// Writes a file beside `path`, and moves it there once it is complete and on disk.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<Watched>) -> std::io::Result<()>,
) -> Result<()> {
    replace(path, Box::new(write))
}

type Writing<'a> = Box<dyn FnOnce(&mut BufWriter<Watched>) -> std::io::Result<()> + 'a>;

fn replace(path: &Path, write: Writing) -> Result<()> {
    let target = behind_link(path);
    let attempt = || {
        let temporary = {
            let paths = &mut pending().removed_on_exit;
            temporary_beside(&target).inspect(|temporary| paths.push(temporary.path().into()))?
        };
        let mut writer = BufWriter::with_capacity(1 << 18, Watched::new(temporary.as_file()));
        let written = write(&mut writer).and_then(|()| writer.into_inner()?.finish());
        let mut pending = pending();
        pending.removed_on_exit.retain(|path| path != temporary.path());
        written?;
        for (_, old) in pending.outdated.extract_if(.., |(folder, _)| path.starts_with(folder)) {
            if old != path && old.is_file() {
                std::fs::remove_file(behind_link(&old))?;
            }
        }
        temporary.persist(&target)?;
        Ok(())
    };
    attempt().map_err(|cause| check_interrupt().err().unwrap_or(Error::file("write", path)(cause)))
}

/// Through a link, the file that it points to is replaced, as by an ordinary write.
fn behind_link(path: &Path) -> PathBuf {
    let dangling = |_| path.read_link().map(|target| path.with_file_name("").join(target));
    path.canonicalize().or_else(dangling).unwrap_or_else(|_| path.into())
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
