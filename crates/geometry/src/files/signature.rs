//! Telling files that Pullback wrote from a user's of the same name.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use super::write_atomically;
use crate::Result;

/// A PNG chunk that names the software: its length, its type, its text and their checksum.
const PNG_CHUNK: &[u8] = b"\0\0\0\x11tEXtSoftware\0Pullback\xac\xb0\x9b\x5b";
/// The bytes of a PNG file up to the end of its header, which has to come first.
const PNG_HEADER: usize = 33;
const PAGE_TITLE: &[u8] = b"<title>Pullback</title>";

/// Writes the bytes of a PNG file, so that [`is_signed`] knows it.
pub fn write_signed_png(path: &Path, png: &[u8]) -> Result<()> {
    let (header, rest) = png.split_at(PNG_HEADER.min(png.len()));
    write_atomically(path, |file| {
        [header, PNG_CHUNK, rest].iter().try_for_each(|x| file.write_all(x))
    })
}

/// Whether a file is a signed picture, or a page of the explorer.
pub fn is_signed(path: &Path) -> bool {
    let mut start = Vec::new();
    let holds = |start: &[u8], mark: &[u8]| start.windows(mark.len()).any(|part| part == mark);
    path.is_file()
        && File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start)).is_ok()
        && (holds(&start, PNG_CHUNK) || holds(&start, PAGE_TITLE))
}

/// The archive in a regular file, if it holds one.
pub(super) fn open_archive(path: &Path) -> Option<zip::ZipArchive<File>> {
    zip::ZipArchive::new(path.is_file().then(|| File::open(path).ok())??).ok()
}

/// Whether a file is an `.npz` archive of exactly these arrays, in this order.
pub fn holds_arrays(path: &Path, names: &[&str]) -> bool {
    open_archive(path).is_some_and(|archive| {
        let position = |name| archive.index_for_name(&format!("{name}.npy"));
        names.iter().map(position).eq((0..archive.len()).map(Some))
    })
}
