//! Any bytes are a result that can be shown and saved again, or an error.
#![no_main]

use std::io::{Cursor, Write};

use ndarray_npy::WriteNpyExt;
use pullback_geometry::Geometry;
use zip::write::{SimpleFileOptions, ZipWriter};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |file: &[u8]| Geometry::read_from(Cursor::new(file), "the file");
    if let Ok(geometry) = read(bytes).or_else(|_| read(&repacked(bytes))) {
        drop((geometry.to_string(), geometry.manifold().rebuild()));
        geometry.write_to(Cursor::new(Vec::new())).unwrap();
    }
});

/// The entries of an archive with true lengths and checksums, so that changes reach their readers.
fn repacked(bytes: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let mut rest = split(bytes, b"PK\x01\x02").0;
    while !rest.is_empty() {
        let entry;
        (entry, rest) = split(rest, b"PK\x03\x04");
        // The name follows 26 bytes of header.
        let (name, extra) = split(entry.get(26..).unwrap_or_default(), b".npy");
        let (name, array) = (String::from_utf8_lossy(name), split(extra, b"\x93NUMPY").1);
        if archive.start_file(format!("{name}.npy"), SimpleFileOptions::DEFAULT).is_err() {
            continue;
        }
        match &*name {
            "manifest" => ndarray::aview1(split(array, b"\n").1).write_npy(&mut archive).unwrap(),
            _ => archive.write_all(&[b"\x93NUMPY", array].concat()).unwrap(),
        }
    }
    archive.finish().unwrap().into_inner()
}

/// What comes before and after the first mark.
fn split<'a>(bytes: &'a [u8], mark: &[u8]) -> (&'a [u8], &'a [u8]) {
    let found = bytes.windows(mark.len()).position(|window| window == mark);
    found.map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + mark.len()..]))
}
