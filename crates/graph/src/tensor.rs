//! Constant tensors.

use std::sync::Arc;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure_shape};
use crate::shape::element_count;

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
    #[inline]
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
    #[inline]
    pub fn smallest_normal(self) -> f64 {
        match self {
            Self::Float32 => f32::MIN_POSITIVE.into(),
            Self::Float64 => f64::MIN_POSITIVE,
        }
    }

    /// The stored bits of the significand.
    #[inline]
    pub const fn mantissa_bits(self) -> u32 {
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
    /// Half precision.
    Float16(Arc<Vec<f16>>),
    /// The upper half of single precision.
    Bfloat16(Arc<Vec<bf16>>),
    /// Single precision.
    Float32(Arc<Vec<f32>>),
    /// Double precision.
    Float64(Arc<Vec<f64>>),
}

macro_rules! values_from {
    ($($variant:ident($type:ty)),*) => {$(
        impl From<Vec<$type>> for Values {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(Arc::new(values))
            }
        }
    )*};
}
values_from!(Float16(f16), Bfloat16(bf16), Float32(f32), Float64(f64));

/// Evaluates an expression with a tensor's elements, whatever their type.
macro_rules! with_elements {
    ($tensor:expr, $elements:ident => $body:expr) => {
        match &$tensor.values {
            Values::Float16($elements) => $body,
            Values::Bfloat16($elements) => $body,
            Values::Float32($elements) => $body,
            Values::Float64($elements) => $body,
        }
    };
}

/// A constant, such as a weight matrix.
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    shape: Vec<usize>,
    values: Values,
    name: Option<Arc<str>>,
}

impl Tensor {
    /// A tensor from its elements in row-major order.
    pub fn new(shape: &[usize], values: impl Into<Values>) -> Result<Self> {
        let tensor = Self { shape: shape.to_vec(), values: values.into(), name: None };
        let len = tensor.len();
        ensure_shape!(element_count(shape)? == len, "{len} values do not fill the shape {shape:?}");
        Ok(tensor)
    }

    /// A tensor with no axes.
    pub fn scalar(value: f64) -> Self {
        Self { shape: Vec::new(), values: vec![value].into(), name: None }
    }

    /// The tensor as a weight, for which whoever runs the graph may put in other values. So no pass
    /// that keeps a graph's meaning looks at these.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Its name, if it is a weight.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The narrowest type to compute in that holds the elements.
    pub fn precision(&self) -> Precision {
        match self.values {
            Values::Float64(_) => Precision::Float64,
            _ => Precision::Float32,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        with_elements!(self, elements => elements.len())
    }

    /// The memory that the elements take.
    pub fn bytes(&self) -> usize {
        with_elements!(self, elements => size_of_val(elements.as_slice()))
    }

    /// Whether the two are clones of one tensor, which is found without reading their elements.
    pub fn shares_elements(&self, other: &Self) -> bool {
        let address = |x: &Self| with_elements!(x, elements => Arc::as_ptr(elements).addr());
        address(self) == address(other)
    }

    /// Whether some axis has length zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at a row-major index below [`len`](Self::len).
    #[inline(always)]
    pub fn get(&self, index: usize) -> f64 {
        match &self.values {
            Values::Float16(values) => widened(values[index]),
            Values::Bfloat16(values) => values[index].to_f32().into(),
            Values::Float32(values) => values[index].into(),
            Values::Float64(values) => values[index],
        }
    }

    /// All elements, in double precision.
    pub fn to_vec(&self) -> Vec<f64> {
        (0..self.len()).map(|index| self.get(index)).collect()
    }
}

/// This asks the processor what it can do, which must not bloat every loop over a tensor.
#[inline(never)]
fn widened(x: f16) -> f64 {
    x.to_f32().into()
}
