//! The pointwise rule on rows.

use std::cell::Cell;

use super::row::{ROW_VECTORS, Row, RowLanes};
use super::wide::Wide;
use crate::kernels::expand::expand;
use crate::{Jets, Lanes, Real, with_lanes};
use pullback_graph::{Function, Precision};

/// The pointwise rule: replaces x in the first rows with f(x), and writes f′(x) to the second and
/// f″(x) to any third.
#[inline(always)]
pub fn expand_rows<V: RowLanes, const ORDERS: usize>(
    function: Function,
    rows: [&mut [Row<V>]; ORDERS],
) {
    const { assert!(ORDERS == 2 || ORDERS == 3) };
    let out = rows.map(|rows| V::numbers_mut(rows.as_flattened_mut()));
    match V::Scalar::PRECISION {
        Precision::Float32 => expand_single(function, &out.map(cells_of)),
        Precision::Float64 => expand_double(function, &out.map(cells_of)),
    }
}

#[inline(always)]
fn cells_of<T: Real, Same: Real>(numbers: &mut [T]) -> &[Cell<Same>] {
    assert!(size_of::<T>() == size_of::<Same>() && align_of::<T>() == align_of::<Same>());
    // SAFETY: the types have one layout, any bits are a number, and the borrow is exclusive.
    unsafe { std::slice::from_raw_parts(numbers.as_mut_ptr().cast(), numbers.len()) }
}

// These are not generic, so that the table of functions is compiled once, in this crate. The
// loops with three outputs are the very ones that the engine's pointwise kernel runs.
macro_rules! expand_as {
    ($name:ident, $type:ty) => {
        #[inline(never)]
        fn $name(function: Function, out: &[&[Cell<$type>]]) {
            with_lanes!($type, zero => {
                let (zero, x) = (Wide([zero; ROW_VECTORS]), out[0]);
                match out.get(2) {
                    None => expand_into(zero, function, [x, out[1]]),
                    Some(&bends) => expand_into(zero, function, [x, out[1], bends]),
                }
            })
        }
    };
}
/// Replaces the first of `out` by a function of it, and writes its derivatives to the others.
#[inline(always)]
fn expand_into<V: Lanes, const ORDERS: usize>(
    zero: V,
    function: Function,
    out: [&[Cell<V::Scalar>]; ORDERS],
) {
    expand(
        zero,
        function,
        out[0].into(),
        out[0].len(),
        #[inline(always)]
        move |_| zero,
        #[inline(always)]
        move |at, taylor| {
            for order in 0..ORDERS {
                taylor[order].write(out[order], at);
            }
        },
    );
}

expand_as!(expand_single, f32);
expand_as!(expand_double, f64);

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
