//! The elements of constants.

use half::{bf16, f16};
use pullback_graph::{Tensor, Values};

use crate::external::DataFiles;
use crate::proto::{DataType, TensorProto};
use crate::{Error, Result};

/// What a tensor's elements are. Integers and booleans are held as doubles, which is exact up to
/// 2⁵³, so that each operator is written once for all three.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Real,
    Integer,
    Boolean,
    /// Strings, complex numbers and quantised types.
    Other,
}

impl Kind {
    pub fn of(data_type: Option<DataType>) -> Self {
        use DataType::*;
        match data_type {
            Some(Float | Double | Float16 | Bfloat16) => Self::Real,
            Some(Bool) => Self::Boolean,
            Some(_) => Self::Integer,
            None => Self::Other,
        }
    }

    /// Whether all elements of a tensor are of this kind.
    pub fn holds(self, tensor: &Tensor) -> bool {
        let mut values = (0..tensor.len()).map(|index| tensor.get(index));
        match self {
            Self::Integer => values.all(|value| value.fract() == 0.0),
            Self::Boolean => values.all(|value| value == 0.0 || value == 1.0),
            Self::Real | Self::Other => true,
        }
    }
}

pub(crate) fn known_type(code: i32) -> Option<DataType> {
    code.try_into().ok()
}

/// The `data_location` of a tensor whose elements are in another file.
const EXTERNAL: i32 = 1;

/// Reads a constant.
pub(crate) fn decode(proto: &TensorProto, files: &mut DataFiles) -> Result<Tensor> {
    let corrupt = |cause: &str| Error::Corrupt(format!("the tensor {:?} {cause}", proto.name));
    let data_type = known_type(proto.data_type).ok_or_else(|| corrupt("has no known type"))?;
    let shape: Option<Vec<usize>> = proto.dims.iter().map(|&axis| axis.try_into().ok()).collect();
    let shape = shape.ok_or_else(|| corrupt("has an axis of negative length"))?;
    let size = shape.iter().try_fold(width(data_type), |size, &axis| size.checked_mul(axis));
    let size = size.ok_or_else(|| corrupt("is absurdly large"))?;
    let values = if let Some(given) = files.given.get(&proto.name) {
        given.values().clone()
    } else if proto.data_location == EXTERNAL {
        from_bytes(data_type, &files.read(proto, size)?)
    } else if proto.raw_data.is_empty() {
        from_fields(data_type, proto)
    } else if proto.raw_data.len() == size {
        from_bytes(data_type, &proto.raw_data)
    } else {
        return Err(corrupt(&format!("has {} bytes, and needs {size}", proto.raw_data.len())));
    };
    Tensor::new(&shape, values).map_err(|cause| corrupt(&format!("is malformed: {cause}")))
}

/// Writes a constant so that [`decode`] gives it back. Real numbers keep their own [`Tensor::precision`].
pub(crate) fn encode(name: &str, tensor: &Tensor, data_type: Option<DataType>) -> TensorProto {
    let (data_type, bytes): (_, Vec<u8>) = match (data_type, tensor.values()) {
        (Some(whole), _) if Kind::of(data_type) != Kind::Real => {
            // The largest 64-bit integers were rounded up when they were read.
            let largest = if whole == DataType::Uint64 { u64::MAX.into() } else { i64::MAX.into() };
            let bytes = |index| (tensor.get(index) as i128).min(largest).to_le_bytes();
            let low = |index| bytes(index).into_iter().take(width(whole));
            (whole, (0..tensor.len()).flat_map(low).collect())
        }
        (_, Values::Float64(values)) => {
            (DataType::Double, values.iter().flat_map(|value| value.to_le_bytes()).collect())
        }
        _ => {
            let single = |index| (tensor.get(index) as f32).to_le_bytes();
            (DataType::Float, (0..tensor.len()).flat_map(single).collect())
        }
    };
    TensorProto {
        name: name.into(),
        dims: tensor.shape().iter().map(|&axis| axis as i64).collect(),
        data_type: data_type.into(),
        raw_data: bytes.into(),
        ..TensorProto::default()
    }
}

/// The bytes in one element.
pub(crate) fn width(data_type: DataType) -> usize {
    use DataType::*;
    match data_type {
        Bool | Int8 | Uint8 => 1,
        Int16 | Uint16 | Float16 | Bfloat16 => 2,
        Int32 | Uint32 | Float => 4,
        Int64 | Uint64 | Double => 8,
    }
}

/// The bytes in one element once it is decoded.
fn decoded_width(data_type: Option<DataType>) -> usize {
    use DataType::*;
    match data_type {
        None => 0,
        Some(Float16 | Bfloat16) => 2,
        Some(Double | Int32 | Uint32 | Int64 | Uint64) => 8,
        Some(_) => 4,
    }
}

/// The memory that decoding some constants takes. Those in data files are read one by one.
pub(crate) fn bytes_to_decode(constants: &[TensorProto]) -> f64 {
    let (mut kept, mut passing) = (0.0, 0.0_f64);
    for proto in constants {
        let data_type = known_type(proto.data_type);
        let mut count = proto.dims.iter().map(|&len| len as f64).product::<f64>().abs();
        if proto.data_location == EXTERNAL {
            passing = passing.max(count * data_type.map_or(0, width) as f64);
        } else {
            // A damaged file may claim any shape, but an element takes a byte at least.
            count = count.min(prost::Message::encoded_len(proto) as f64);
        }
        kept += count * decoded_width(data_type) as f64;
    }
    kept + passing
}

fn from_bytes(data_type: DataType, bytes: &[u8]) -> Values {
    macro_rules! read {
        ($stored:ty, $convert:expr) => {{
            let stored = bytes.as_chunks().0.iter().map(|&chunk| <$stored>::from_le_bytes(chunk));
            stored.map($convert).collect::<Vec<_>>().into()
        }};
    }
    match data_type {
        DataType::Float => read!(f32, f32::from),
        DataType::Double => read!(f64, f64::from),
        DataType::Float16 => read!(f16, f16::from),
        DataType::Bfloat16 => read!(bf16, bf16::from),
        DataType::Bool => read!(u8, |byte| f32::from(byte != 0)),
        DataType::Uint8 => read!(u8, f32::from),
        DataType::Int8 => read!(i8, f32::from),
        DataType::Uint16 => read!(u16, f32::from),
        DataType::Int16 => read!(i16, f32::from),
        DataType::Uint32 => read!(u32, f64::from),
        DataType::Int32 => read!(i32, f64::from),
        DataType::Uint64 => read!(u64, |value| value as f64),
        DataType::Int64 => read!(i64, |value| value as f64),
    }
}

fn from_fields(data_type: DataType, proto: &TensorProto) -> Values {
    let doubles = |values: &mut dyn Iterator<Item = f64>| values.collect::<Vec<_>>().into();
    match data_type {
        DataType::Float => proto.float_data.clone().into(),
        DataType::Double => proto.double_data.clone().into(),
        DataType::Int64 => doubles(&mut proto.int64_data.iter().map(|&value| value as f64)),
        DataType::Uint32 | DataType::Uint64 => {
            doubles(&mut proto.uint64_data.iter().map(|&value| value as f64))
        }
        // Each narrower element is in the low bytes of an int32.
        _ => {
            let low = |value: &i32| value.to_le_bytes().into_iter().take(width(data_type));
            from_bytes(data_type, &proto.int32_data.iter().flat_map(low).collect::<Vec<_>>())
        }
    }
}
