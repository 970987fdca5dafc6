//! Writing arrays into a file that NumPy opens.

use std::io::{Error, Seek, Write};
use std::path::Path;

use ndarray::ArrayViewD;
use ndarray_npy::NpzWriter;
use zip::write::SimpleFileOptions;

use super::write_atomically;
use crate::Result;

/// Where an archive goes. Behind this trait the writer of archives is compiled only once.
pub(super) trait Sink: Write + Seek {}

impl<W: Write + Seek> Sink for W {}

/// An `.npz` archive that is being written.
pub struct Npz<'a>(NpzWriter<&'a mut dyn Sink>);

impl<'a> Npz<'a> {
    /// Writes the arrays that `add` adds to a file, which appears whole or not at all.
    pub fn save(path: &Path, add: &dyn Fn(&mut Npz) -> std::io::Result<()>) -> Result<()> {
        write_atomically(path, |file| Npz::write(file, add))
    }

    pub(super) fn write(
        sink: &'a mut dyn Sink,
        add: &dyn Fn(&mut Npz) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        let stored = SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
        let mut archive = Self(NpzWriter::new_with_options(sink, stored.large_file(true)));
        if let Err(cause) = add(&mut archive) {
            // Dropped unfinished, the archive would try to write again and complain on the terminal.
            std::mem::forget(archive);
            return Err(cause);
        }
        archive.0.finish().map(drop).map_err(Error::other)
    }

    /// Adds an array of float64.
    pub fn numbers(&mut self, name: &str, array: ArrayViewD<f64>) -> std::io::Result<()> {
        self.0.add_array(name, &array).map_err(Error::other)
    }

    /// Adds an array of uint8.
    pub fn bytes(&mut self, name: &str, array: ArrayViewD<u8>) -> std::io::Result<()> {
        self.0.add_array(name, &array).map_err(Error::other)
    }

    /// Adds an array of booleans.
    pub fn flags(&mut self, name: &str, array: ArrayViewD<bool>) -> std::io::Result<()> {
        self.0.add_array(name, &array).map_err(Error::other)
    }
}

/// Writes named arrays as an `.npz` file.
pub fn save_arrays(path: &Path, arrays: &[(&str, ArrayViewD<f64>)]) -> Result<()> {
    Npz::save(path, &|npz| arrays.iter().try_for_each(|(name, x)| npz.numbers(name, x.view())))
}
