//! Plain arrays in a file that NumPy opens.

use std::path::{Path, PathBuf};

use ndarray::ArrayViewD;
use ndarray_npy::NpzWriter;

use crate::{Result, write_atomically};

/// Writes named arrays as an `.npz` file.
pub fn save_arrays(path: &Path, arrays: &[(&str, ArrayViewD<f64>)]) -> Result<()> {
    write_atomically(path, |file| {
        let mut archive = NpzWriter::new(file);
        let written = arrays.iter().try_for_each(|(name, array)| archive.add_array(*name, array));
        written.and_then(|()| archive.finish()).map(drop).map_err(std::io::Error::other)
    })
}

/// The file of a result, which may be given by the folder that the command wrote it to.
pub fn result_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join("geometry.npz") } else { path.into() }
}
