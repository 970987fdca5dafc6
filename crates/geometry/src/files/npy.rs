//! Reading NumPy arrays without trusting the sizes that their headers claim.

use std::io::{Read, Seek};
use std::path::Path;

use half::f16;
use ndarray::ArrayD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyError, ReadNpyExt, ReadableElement};
use zip::ZipArchive;

use crate::{Error, Result, ensure_memory};

/// NumPy's own limit on the header, whose length is claimed before it.
const MAX_HEADER_BYTES: u32 = 10_000;
/// Two are needed. The time to parse a header doubles with each one that is nested.
const MAX_BRACKETS: usize = 4;

/// Where an archive comes from. Behind this trait the reader of archives is compiled only once.
pub(super) trait Source: Read + Seek {}

impl<R: Read + Seek> Source for R {}

/// The array in the bytes of a `.npy` file, or what is wrong with them.
pub(super) fn parse<T: ReadableElement>(
    bytes: &[u8],
) -> std::result::Result<ArrayD<T>, ReadNpyError> {
    element_count(bytes).and_then(|_| ArrayD::read_npy(bytes))
}

/// The elements that a file's header claims, if its bytes can hold them.
fn element_count(bytes: &[u8]) -> std::result::Result<usize, ReadNpyError> {
    check_header(bytes)?;
    let shape = Header::from_reader(&mut { bytes })?.shape;
    match shape.iter().try_fold(1_usize, |count, &axis| count.checked_mul(axis)) {
        Some(count) if count <= bytes.len() => Ok(count),
        _ => Err(ReadNpyError::MissingData),
    }
}

fn check_header(bytes: &[u8]) -> std::io::Result<()> {
    let (len, rest) = match *bytes.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, ref rest @ ..] => (u16::from_le_bytes([a, b]).into(), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return Ok(()),
    };
    let brackets = rest.iter().take(len as usize).filter(|byte| b"([{".contains(byte));
    if len > MAX_HEADER_BYTES || brackets.count() > MAX_BRACKETS {
        return Err(std::io::Error::other("its header is not that of a plain array"));
    }
    Ok(())
}

/// The array in a `.npy` file of floating-point or whole numbers, or of booleans.
pub fn read_numbers(path: &Path) -> Result<ArrayD<f64>> {
    let failed = Error::file("read", path);
    ensure_room(path.metadata().map_err(&failed)?.len() as f64, path)?;
    as_numbers(&std::fs::read(path).map_err(&failed)?, path)
}

fn ensure_room(bytes: f64, path: &Path) -> Result<()> {
    ensure_memory(bytes, &path.display().to_string(), |_| "use a smaller array".into())
}

/// One of the arrays in a `.npz` file.
pub fn read_named_numbers(path: &Path, key: &str) -> Result<ArrayD<f64>> {
    let file = std::fs::File::open(path).map_err(Error::file("read", path))?;
    let bytes = ZipArchive::new(&mut std::io::BufReader::new(file) as &mut dyn Source)
        .map_err(Into::into)
        .and_then(|mut archive| entry(&mut archive, key));
    let help = format!("write it with numpy.savez, and name an array {key:?}");
    as_numbers(
        &bytes.map_err(|cause| {
            Error::invalid(format!("cannot read {key:?} in {}: {cause}", path.display()), help)
        })?,
        path,
    )
}

/// The bytes of one array in an archive.
pub(super) fn entry(
    archive: &mut ZipArchive<&mut dyn Source>,
    key: &str,
) -> std::result::Result<Vec<u8>, Box<dyn std::error::Error>> {
    let entry = archive.by_name(&format!("{key}.npy"))?;
    let (size, mut bytes) = (entry.size(), Vec::new());
    bytes.try_reserve_exact(size as usize)?;
    // One byte more reaches the end of the entry, where its checksum is verified.
    entry.take(size.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn as_numbers(bytes: &[u8], path: &Path) -> Result<ArrayD<f64>> {
    // The numbers are read in their own type, and then widened.
    if let Ok(count) = element_count(bytes) {
        ensure_room((bytes.len() + count * size_of::<f64>()) as f64, path)?;
    }
    let mut array = parse::<f64>(bytes);
    macro_rules! or_as {
        ($($type:ty),*) => {$(
            if matches!(array, Err(ReadNpyError::WrongDescriptor(_))) {
                array = parse::<$type>(bytes).map(|array| array.mapv(|value| value as f64));
            }
        )*};
    }
    or_as!(f32, i64, i32, i16, i8, u64, u32, u16, u8);
    if matches!(array, Err(ReadNpyError::WrongDescriptor(_))) {
        array = parse::<bool>(bytes).map(|array| array.mapv(f64::from));
    }
    if matches!(array, Err(ReadNpyError::WrongDescriptor(_))) {
        array = parse_halves(bytes);
    }
    array.map_err(|cause| {
        Error::invalid(
            format!("{} is not an array of numbers: {cause}", path.display()),
            "write it with numpy.save",
        )
    })
}

/// The library has no float16, so the header is made to call its bits uint16.
fn parse_halves(bytes: &[u8]) -> std::result::Result<ArrayD<f64>, ReadNpyError> {
    let (mut relabelled, mut data) = (bytes.to_vec(), bytes);
    Header::from_reader(&mut data)?;
    let header = &bytes[..bytes.len() - data.len()];
    if let Some(at) = header.windows(4).position(|code| matches!(code, b"<f2'" | b">f2'")) {
        relabelled[at + 1] = b'u';
    }
    Ok(parse::<u16>(&relabelled)?.mapv(|bits| f16::from_bits(bits).into()))
}
