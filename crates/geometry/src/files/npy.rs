//! Reading NumPy arrays without trusting the sizes that their headers claim.

use std::path::Path;

use ndarray::ArrayD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyError, ReadNpyExt, ReadableElement};

use crate::{Error, Result};

/// The array in the bytes of a `.npy` file, or what is wrong with them.
pub(super) fn parse<T: ReadableElement>(
    bytes: &[u8],
) -> std::result::Result<ArrayD<T>, ReadNpyError> {
    let shape = Header::from_reader(&mut { bytes })?.shape;
    match shape.iter().try_fold(1_usize, |count, &axis| count.checked_mul(axis)) {
        Some(count) if count <= bytes.len() => ArrayD::read_npy(bytes),
        _ => Err(ReadNpyError::MissingData),
    }
}

/// The array in a `.npy` file of floating-point or whole numbers.
pub fn read_numbers(path: &Path) -> Result<ArrayD<f64>> {
    let bytes = std::fs::read(path).map_err(Error::file("read", path))?;
    let mut array = parse::<f64>(&bytes);
    macro_rules! or_as {
        ($($type:ty),*) => {$(
            if matches!(array, Err(ReadNpyError::WrongDescriptor(_))) {
                array = parse::<$type>(&bytes).map(|array| array.mapv(|value| value as f64));
            }
        )*};
    }
    or_as!(f32, i64, i32, i16, i8, u64, u32, u16, u8);
    array.map_err(|cause| {
        Error::invalid(
            format!("{} is not an array of numbers: {cause}", path.display()),
            "write it with numpy.save",
        )
    })
}
