//! The pointwise rule on rows.

use std::cell::Cell;

use super::row::{Row, RowLanes};
use crate::kernels::expand::expand;
use crate::{Jets, Real};
use pullback_graph::{Function, Precision};

/// The pointwise rule: replaces x in `values` with f(x), and writes f′(x) and f″(x).
#[inline(always)]
pub fn expand_rows<V: RowLanes>(
    function: Function,
    values: &mut [Row<V>],
    slopes: &mut [Row<V>],
    bends: Option<&mut [Row<V>]>,
) {
    let out = [values, slopes, bends.unwrap_or_default()];
    let out = out.map(|rows| V::numbers_mut(rows.as_flattened_mut()));
    match V::Scalar::PRECISION {
        Precision::Float32 => expand_single(function, out.map(cells_of)),
        Precision::Float64 => expand_double(function, out.map(cells_of)),
    }
}

#[inline(always)]
fn cells_of<T: Real, Same: Real>(numbers: &mut [T]) -> &[Cell<Same>] {
    assert!(size_of::<T>() == size_of::<Same>() && align_of::<T>() == align_of::<Same>());
    // SAFETY: the types have one layout, any bits are a number, and the borrow is exclusive.
    unsafe { std::slice::from_raw_parts(numbers.as_mut_ptr().cast(), numbers.len()) }
}

// These are not generic, so that a caller's crate does not compile the table of functions again.
#[inline(never)]
fn expand_single(function: Function, out: [&[Cell<f32>]; 3]) {
    expand(function, out[0].into(), &|_, heading| heading.fill(0.0), out)
}

#[inline(never)]
fn expand_double(function: Function, out: [&[Cell<f64>]; 3]) {
    expand(function, out[0].into(), &|_, heading| heading.fill(0.0), out)
}

impl Jets<'_> {
    /// Copies one unit of one stream at the first `to.len()` points of the block.
    #[inline]
    pub fn copy_unit<T: Real>(&self, stream: usize, unit: usize, to: &mut [T]) {
        if self.precision() == T::PRECISION {
            let place = self.stored.place;
            let from = &place.cells::<T>(self.arena)[stream * place.stride + unit * self.block..];
            to.iter_mut().zip(from).for_each(|(to, from)| *to = from.get());
        } else {
            (0..).zip(to).for_each(|(point, to)| *to = T::from_f64(self.get(stream, unit, point)));
        }
    }
}
