//! A folder of results: one run owns it at a time, and what it holds belongs together.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use super::atomic::{check_writable, pending};
use crate::{Error, Result, ensure};

const LOCK: &str = ".pullback-lock";

/// A folder that no other run writes to until this is dropped.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    lock: (PathBuf, File),
}

impl Folder {
    /// Makes the folder if need be, and takes it unless another run has it.
    pub fn claim(path: &Path) -> Result<Self> {
        std::fs::create_dir_all(path).map_err(Error::file("create the folder", path))?;
        let (lock, failed) = (path.join(LOCK), Error::file("write", path));
        let mut pending = pending();
        let file = loop {
            let file = File::options().write(true).create(true).truncate(false).open(&lock);
            let file = file.map_err(&failed)?;
            // Some network file systems have no locks, and a run there goes ahead unguarded.
            let (is_taken, name) =
                (matches!(file.try_lock(), Err(TryLockError::WouldBlock)), path.display());
            ensure!(
                !is_taken,
                "another run is writing to {name}",
                "wait for it, or give this run a folder of its own"
            );
            // A lock that its owner has removed in the meantime guards nothing.
            if is_current(&file, &lock) {
                break file;
            }
        };
        pending.removed_on_exit.push(lock.clone());
        Ok(Self { path: path.into(), lock: (lock, file) })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The paths of files that this run will write, checked before any long work. Earlier ones
    /// stay until the run's first file is complete, and are then all removed.
    pub fn prepare<const N: usize>(&self, names: [&str; N]) -> Result<[PathBuf; N]> {
        let paths = names.map(|name| self.path.join(name));
        paths.iter().try_for_each(|path| check_writable(path))?;
        paths.iter().for_each(|path| self.outdate(path.clone()));
        Ok(paths)
    }

    /// Has a file of an earlier run removed once this run's first file is complete.
    pub fn outdate(&self, path: PathBuf) {
        pending().outdated.push((self.path.clone(), path));
    }

    /// Moves those of some entries that exist into a new `earlier-N` inside the folder, in order,
    /// and returns where that is.
    pub fn set_aside(&self, names: impl IntoIterator<Item: AsRef<Path>>) -> Result<PathBuf> {
        let _whole = pending();
        let mut places = (1_u64..).map(|n| self.path.join(format!("earlier-{n}")));
        let earlier = places.find(|path| !path.exists()).expect("the names never end");
        std::fs::create_dir(&earlier).map_err(Error::file("create the folder", &earlier))?;
        for name in names {
            let path = self.path.join(&name);
            if path.exists() {
                std::fs::rename(&path, earlier.join(name)).map_err(Error::file("move", &path))?;
            }
        }
        Ok(earlier)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let mut pending = pending();
        pending.outdated.retain(|(folder, _)| *folder != self.path);
        pending.removed_on_exit.retain(|path| *path != self.lock.0);
        // One that stays is harmless, since only the lock on it counts.
        let _ = std::fs::remove_file(&self.lock.0);
    }
}

/// Whether an open file is still the one at its path.
fn is_current(file: &File, path: &Path) -> bool {
    let identity = |metadata: std::fs::Metadata| {
        #[cfg(unix)]
        return std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(not(unix))]
        return metadata.created().ok();
    };
    file.metadata().map(identity).ok() == path.metadata().map(identity).ok()
}
