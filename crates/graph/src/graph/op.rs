//! The graph's primitives, grouped by their derivative rule.

use std::sync::Arc;

use crate::{Function, Tensor};

/// One primitive. Elementwise ones broadcast their operands as NumPy does.
#[derive(Debug, Clone, PartialEq)]
pub enum Op {
    /// One of the graph's inputs.
    Input,
    /// A weight or any other constant.
    Constant(Tensor),

    /// Linear: rounds to float32, in which everything downstream is then computed.
    Narrow,
    /// Linear: the same elements in another shape.
    Reshape,
    /// Linear: element i is the operand's at offset + i·strides. Transposes, slices, broadcasts.
    View {
        /// The row-major index of the first element read.
        offset: usize,
        /// The step through the operand along each axis of the result.
        strides: Vec<isize>,
    },
    /// Linear: the operands, joined along an axis.
    Concat {
        /// The axis that grows.
        axis: usize,
    },
    /// Linear: Σ cᵢxᵢ elementwise, with one coefficient for each operand.
    Combine(Vec<f64>),
    /// Linear: a sparse matrix applied along one axis. Sums, gathers, pads, pools and resizes.
    Mix {
        /// The axis that the matrix acts on.
        axis: usize,
        /// One row for each position of the result.
        rows: Arc<SparseRows>,
    },

    /// Pointwise: a function of each element.
    Map(Function),
    /// Pointwise, in two variables: a cubic B-spline at positions (y and x, position), which gives
    /// (channel, position).
    Sample {
        /// The coefficients, as (channel, y, x).
        spline: Tensor,
        /// Whether they are mirrored beyond their ends. Otherwise the last one repeats.
        mirrored: bool,
    },

    /// Bilinear: the elementwise product.
    Mul,
    /// Bilinear: (…, m, k) times (…, k, n), with the leading axes broadcast.
    MatMul,
    /// Bilinear: an image (batch, height, width, channels), correlated with constant weights
    /// (outputs, channels / groups, height, width).
    Conv(Convolution),

    /// Select: 1 where the comparison of two operands holds and 0 elsewhere, with no derivative.
    Compare(Comparison),
    /// Select: the second operand where the first is not zero, and the third elsewhere.
    Where {
        /// The branches are known to meet with equal slopes, so that switching is no kink.
        seamless: bool,
    },
    /// Select: along one axis, the largest element of each group.
    Max {
        /// The axis that the groups index.
        axis: usize,
        /// One group for each position of the result. The weights are not used.
        groups: Arc<SparseRows>,
        /// The choice cancels downstream, as in softmax, so that switching is no kink.
        seamless: bool,
    },
    /// Select: along one axis, the first operand at the [places](Self::place) that the second holds.
    /// Their other axes broadcast.
    Take {
        /// The axis that the places index.
        axis: usize,
    },
    /// Select: the reverse of that. Each element of the first operand is added at the place that
    /// the same element of the second holds.
    Scatter {
        /// The axis that the places index.
        axis: usize,
    },
}

impl Op {
    /// A number as a place along an axis of this length. It is held within the axis, and NaN is 0.
    #[inline]
    pub fn place(index: f64, len: usize) -> usize {
        (index as usize).min(len - 1)
    }

    /// Whether each element of the result depends only on the matching elements of the operands.
    pub fn is_elementwise(&self) -> bool {
        use Op::*;
        matches!(self, Narrow | Combine(_) | Map(_) | Mul | Compare(_) | Where { .. })
    }
}

/// A relation between two numbers. None holds of a NaN.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// a > b
    Greater,
    /// a ≥ b
    GreaterOrEqual,
    /// a = b
    Equal,
}

/// How a kernel moves over an image. Each pair is (height, width).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Convolution {
    /// The step between outputs.
    pub strides: [usize; 2],
    /// The step between the kernel's taps.
    pub dilations: [usize; 2],
    /// The zeros before and after each axis.
    pub padding: [(usize, usize); 2],
    /// The number of independent groups of channels.
    pub groups: usize,
}

/// A sparse matrix, as rows of (index, weight).
#[derive(Debug, Clone, PartialEq)]
pub struct SparseRows {
    starts: Vec<usize>,
    indices: Vec<usize>,
    weights: Vec<f64>,
}

impl<Row: IntoIterator<Item = (usize, f64)>> FromIterator<Row> for SparseRows {
    fn from_iter<Rows: IntoIterator<Item = Row>>(rows: Rows) -> Self {
        let mut matrix = Self { starts: vec![0], indices: Vec::new(), weights: Vec::new() };
        for row in rows {
            for (index, weight) in row {
                matrix.indices.push(index);
                matrix.weights.push(weight);
            }
            matrix.starts.push(matrix.indices.len());
        }
        matrix
    }
}

impl SparseRows {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The indices and the weights of one row.
    #[inline]
    pub fn row(&self, row: usize) -> (&[usize], &[f64]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.indices[entries.clone()], &self.weights[entries])
    }

    /// The transposed matrix, given the number of columns.
    pub fn transposed(&self, columns: usize) -> Self {
        let mut transposed = vec![Vec::new(); columns];
        for row in 0..self.len() {
            let (indices, weights) = self.row(row);
            indices.iter().zip(weights).for_each(|(&n, &weight)| transposed[n].push((row, weight)));
        }
        transposed.into_iter().collect()
    }

    /// The indices of all rows, one row after another.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }
}
