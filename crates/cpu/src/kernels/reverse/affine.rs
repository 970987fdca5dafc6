//! The linear rule y = Wx, and its transposes with respect to x and to W.

use super::row::{ROW_VECTORS, Row, RowLanes};
use crate::{Lanes, Real, apart};

/// The weights of an affine map, and their gradient.
///
/// The bias is the weight of one more input, whose row holds ones in a stream of values. A stream
/// of derivatives leaves that row out.
pub struct Affine<V> {
    zero: V,
    /// The number of inputs, with that of the bias, and of outputs.
    shape: [usize; 2],
    /// The step through the weights along each of the two. The longer axis is contiguous.
    strides: [usize; 2],
    /// The weights, in an order of this type's own and padded with zeros.
    pub weights: Vec<V>,
    /// What [`add_gradient`](Self::add_gradient) has summed, in the order of the weights.
    pub gradient: Vec<V>,
}

impl<V: RowLanes> Affine<V> {
    /// A map with `weight(input, output)` as its weights. The input `inputs` is the bias.
    pub fn new(
        zero: V,
        inputs: usize,
        outputs: usize,
        weight: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let shape = [inputs + 1, outputs];
        let padded = shape[0].max(outputs).next_multiple_of(V::LEN);
        let strides = if shape[0] >= outputs { [1, padded] } else { [padded, 1] };
        let gradient = vec![zero; padded / V::LEN * shape[0].min(outputs)];
        let mut map = Self { zero, shape, strides, weights: gradient.clone(), gradient };
        for input in 0..=inputs {
            for output in 0..outputs {
                let at = map.position(input, output);
                V::numbers_mut(&mut map.weights)[at] = V::Scalar::from_f64(weight(input, output));
            }
        }
        map
    }

    /// The number of inputs, without that of the bias, and of outputs.
    pub fn shape(&self) -> [usize; 2] {
        [self.shape[0] - 1, self.shape[1]]
    }

    /// Where a weight is among the [numbers](RowLanes::numbers) of the weights or the gradient.
    pub fn position(&self, input: usize, output: usize) -> usize {
        input * self.strides[0] + output * self.strides[1]
    }

    /// Sets `y` to the outputs of Wx from `first` on.
    #[inline(always)]
    pub fn apply(&self, x: &[Row<V>], first: usize, y: &mut [Row<V>]) {
        let [per_input, per_output] = self.strides;
        let weights = &V::numbers(&self.weights)[first * per_output..];
        let store = |_, sum| sum;
        apart!(self.zero => product(self.zero, weights, [per_output, per_input], x, y, store));
    }

    /// Sets each vector v of `x` to `merge(v, Wᵀȳ)`, for the cotangent ȳ of the outputs.
    #[inline(always)]
    pub fn apply_transposed(
        &self,
        cotangent: &[Row<V>],
        x: &mut [Row<V>],
        merge: impl Fn(V, V) -> V + Copy,
    ) {
        let weights = V::numbers(&self.weights);
        apart!(self.zero => product(self.zero, weights, self.strides, cotangent, x, merge));
    }

    /// Adds ȳxᵀ, summed over the points, to the gradient.
    #[inline(always)]
    pub fn add_gradient(&mut self, x: &[Row<V>], cotangent: &[Row<V>]) {
        let (long, short) = if self.strides[0] == 1 { (x, cotangent) } else { (cotangent, x) };
        let (zero, gradient) = (self.zero, &mut self.gradient[..]);
        let per_line = self.strides[0].max(self.strides[1]) / V::LEN;
        apart!(zero => {
            for (column, rows) in long.chunks(V::LEN).enumerate() {
                for (line, other) in short.iter().enumerate() {
                    let sum = &mut gradient[line * per_line + column];
                    // With its length known, a full group is computed without a branch.
                    *sum = *sum + match rows.get(..V::LEN) {
                        Some(full) => inner_products(zero, full, *other),
                        None => inner_products(zero, rows, *other),
                    };
                }
            }
        });
    }
}

/// out[r] = merge(out[r], Σ_d weights[r·strides[0] + d·strides[1]]·x[d])
#[inline(always)]
fn product<V: Lanes>(
    zero: V,
    weights: &[V::Scalar],
    strides: [usize; 2],
    x: &[Row<V>],
    out: &mut [Row<V>],
    merge: impl Fn(V, V) -> V + Copy,
) {
    let done = match V::HAS_32_REGISTERS {
        true => tiles::<V, 4>(zero, weights, strides, x, out, 0, merge),
        false => tiles::<V, 2>(zero, weights, strides, x, out, 0, merge),
    };
    tiles::<V, 1>(zero, weights, strides, x, out, done, merge);
}

/// The rows of a [`product`] from `first` on, `M` at a time. Returns the first that is left.
#[inline(always)]
fn tiles<V: Lanes, const M: usize>(
    zero: V,
    weights: &[V::Scalar],
    [per_row, per_term]: [usize; 2],
    x: &[Row<V>],
    out: &mut [Row<V>],
    mut first: usize,
    merge: impl Fn(V, V) -> V,
) -> usize {
    let last = out.len().saturating_sub(1) * per_row + x.len().saturating_sub(1) * per_term;
    assert!(last < weights.len(), "there are more rows than weights");
    for tile in out[first..].as_chunks_mut::<M>().0 {
        let mut sums = [[zero; ROW_VECTORS]; M];
        for (term, row) in x.iter().enumerate() {
            for m in 0..M {
                let at = (first + m) * per_row + term * per_term;
                // SAFETY: `at` is at most `last`, which has been checked.
                let weight = zero.repeat(unsafe { *weights.get_unchecked(at) });
                for n in 0..ROW_VECTORS {
                    sums[m][n] = weight.mul_add(row[n], sums[m][n]);
                }
            }
        }
        for m in 0..M {
            for n in 0..ROW_VECTORS {
                tile[m][n] = merge(tile[m][n], sums[m][n]);
            }
        }
        first += M;
    }
    first
}

/// The vector whose lane n is the sum over the points of `rows[n]·other`.
///
/// Summing all the rows in one tree costs an addition for each, where a horizontal sum costs four.
#[inline(always)]
fn inner_products<V: RowLanes>(zero: V, rows: &[Row<V>], other: Row<V>) -> V {
    macro_rules! tree {
        ($at:expr;) => {
            match rows.get($at) {
                Some(row) => {
                    let mut sum = row[0] * other[0];
                    for n in 1..ROW_VECTORS {
                        sum = row[n].mul_add(other[n], sum);
                    }
                    sum
                }
                None => zero,
            }
        };
        ($at:expr; $half:literal $($rest:literal)*) => {
            match $at < rows.len() {
                true => tree!($at; $($rest)*).pair_sums(tree!($at + $half; $($rest)*)),
                false => zero,
            }
        };
    }
    match V::LEN {
        2 => tree!(0; 1),
        4 => tree!(0; 2 1),
        8 => tree!(0; 4 2 1),
        _ => tree!(0; 8 4 2 1),
    }
}
