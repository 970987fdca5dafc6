//! Constant tensors.

use std::sync::Arc;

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
