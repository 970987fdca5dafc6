//! Constant tensors, and the arithmetic of shapes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure_shape};

/// The most elements that one tensor may have.
const MAX_ELEMENTS: usize = 1 << 31;

/// A floating-point type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// IEEE single precision.
    Float32,
    /// IEEE double precision.
    Float64,
}

impl Precision {
    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Float32 => f32::EPSILON.into(),
            Self::Float64 => f64::EPSILON,
        }
    }

    /// The size of one number.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Float32 => 4,
            Self::Float64 => 8,
        }
    }

    /// The smallest positive number that has all its digits.
    pub fn smallest_normal(self) -> f64 {
        match self {
            Self::Float32 => f32::MIN_POSITIVE.into(),
            Self::Float64 => f64::MIN_POSITIVE,
        }
    }

    /// The stored bits of the significand.
    pub(crate) const fn mantissa_bits(self) -> u32 {
        match self {
            Self::Float32 => f32::MANTISSA_DIGITS - 1,
            Self::Float64 => f64::MANTISSA_DIGITS - 1,
        }
    }

    /// The name that NumPy gives the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Float32 => "float32",
            Self::Float64 => "float64",
        }
    }
}

impl std::str::FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::Float32, Self::Float64].into_iter().find(|known| known.name() == name);
        known.ok_or_else(|| Error::UnknownPrecision(name.into()))
    }
}

/// A tensor's elements in row-major order, in the type they came in. Clones share them.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    /// Single precision.
    Float32(Arc<Vec<f32>>),
    /// Double precision.
    Float64(Arc<Vec<f64>>),
}

impl From<Vec<f32>> for Values {
    fn from(values: Vec<f32>) -> Self {
        Self::Float32(Arc::new(values))
    }
}

impl From<Vec<f64>> for Values {
    fn from(values: Vec<f64>) -> Self {
        Self::Float64(Arc::new(values))
    }
}

/// A constant, such as a weight matrix.
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    shape: Vec<usize>,
    values: Values,
}

impl Tensor {
    /// A tensor from its elements in row-major order.
    pub fn new(shape: &[usize], values: impl Into<Values>) -> Result<Self> {
        let tensor = Self { shape: shape.to_vec(), values: values.into() };
        let len = tensor.len();
        ensure_shape!(element_count(shape)? == len, "{len} values do not fill the shape {shape:?}");
        Ok(tensor)
    }

    /// A tensor with no axes.
    pub fn scalar(value: f64) -> Self {
        Self { shape: Vec::new(), values: vec![value].into() }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The type of the elements.
    pub fn precision(&self) -> Precision {
        match self.values {
            Values::Float32(_) => Precision::Float32,
            Values::Float64(_) => Precision::Float64,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        match &self.values {
            Values::Float32(values) => values.len(),
            Values::Float64(values) => values.len(),
        }
    }

    /// Whether some axis has length zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at a row-major index below [`len`](Self::len).
    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        match &self.values {
            Values::Float32(values) => values[index].into(),
            Values::Float64(values) => values[index],
        }
    }

    /// All elements, in double precision.
    pub fn to_vec(&self) -> Vec<f64> {
        (0..self.len()).map(|index| self.get(index)).collect()
    }
}

/// The number of elements of a shape, if it is within the limit.
pub(crate) fn element_count(shape: &[usize]) -> Result<usize> {
    // An empty axis must not hide the others, whose strides are still computed.
    let bound = shape.iter().try_fold(1_usize, |count, &axis| count.checked_mul(axis.max(1)));
    match bound {
        Some(..=MAX_ELEMENTS) => Ok(shape.iter().product()),
        _ => Err(Error::TooLarge(format!(
            "a tensor of shape {shape:?} is past the limit of {MAX_ELEMENTS} elements"
        ))),
    }
}

/// The strides of a row-major tensor.
pub(crate) fn row_major_strides(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product::<usize>() as isize).collect()
}

/// Whether these strides visit consecutive elements.
pub(crate) fn is_row_major(shape: &[usize], strides: &[isize]) -> bool {
    let dense = row_major_strides(shape);
    (0..shape.len()).all(|axis| shape[axis] == 1 || strides[axis] == dense[axis])
}

/// The shape to which NumPy would broadcast all of these.
pub(crate) fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let mut common = vec![1; rank];
    for shape in shapes {
        for (common, &axis) in common.iter_mut().rev().zip(shape.iter().rev()) {
            let fits = axis == *common || axis == 1 || *common == 1;
            ensure_shape!(fits, "the shapes {shapes:?} do not broadcast together");
            if *common == 1 {
                *common = axis;
            }
        }
    }
    Ok(common)
}

/// The strides that read a row-major tensor as if it were broadcast to `rank` axes.
pub(crate) fn broadcast_strides(shape: &[usize], rank: usize) -> Vec<isize> {
    let own = row_major_strides(shape).into_iter().zip(shape);
    let own = own.map(|(stride, &axis)| if axis == 1 { 0 } else { stride });
    std::iter::repeat_n(0, rank - shape.len()).chain(own).collect()
}
