//! The loop that applies a function's rule to a run of numbers.
//!
//! It is compiled for every function, precision and instruction set, which takes long. So it does
//! nothing else, and the engine and the trainer share it.

use std::cell::Cell;

use pullback_graph::Function;
use pullback_graph::rules::{RuleUser, Taylor, with_rule};

use super::lanes::{Lanes, MOST_LANES, Real};
use super::reverse::{ROW_VECTORS, Wide};
use super::span::Span;
use crate::{apart, with_lanes};

/// Writes f, f′ and f″ of `x`, which is whole rows long. f may go over `x`, and f″ is left out if
/// it has no room at all. At a kink they are those on the side that `heading` writes, when it is
/// given the place of a row.
#[inline(never)]
pub(crate) fn expand<T: Real>(
    function: Function,
    x: Span<T>,
    heading: &dyn Fn(usize, &mut [T]),
    out: [&[Cell<T>]; 3],
) {
    with_lanes!(T, zero => {
        let zero = Wide([zero; ROW_VECTORS]);
        with_rule(
            function,
            #[inline(always)]
            move |at| {
                std::hint::cold_path();
                let mut row = [T::default(); ROW_VECTORS * MOST_LANES];
                heading(at, &mut row);
                zero.load(&row)
            },
            EachRow { zero, x, out: &out },
        )
    })
}

struct EachRow<'a, V: Lanes> {
    zero: V,
    x: Span<'a, V::Scalar>,
    out: &'a [&'a [Cell<V::Scalar>]; 3],
}

impl<V: Lanes> RuleUser<V> for EachRow<'_, V> {
    type Output = ();

    #[inline(always)]
    fn run(self, rule: impl Fn(V, usize) -> Taylor<V> + Copy) {
        apart!(self.zero => {
            // Copies stay in registers, where what is borrowed would be read again after each write.
            let (zero, x, [values, slopes, bends], rule) = (self.zero, self.x, *self.out, rule);
            let len = values.len();
            assert!(slopes.len() >= len && (bends.is_empty() || bends.len() >= len));
            let x = x.part(0, len);
            for row in 0..len / V::LEN {
                let at = row * V::LEN;
                // SAFETY: `at + LEN` is at most `len`, which has been checked.
                unsafe {
                    let [value, slope, bend] = rule(zero.read_unchecked(x, at), at);
                    value.write_unchecked(values, at);
                    slope.write_unchecked(slopes, at);
                    if !bends.is_empty() {
                        bend.write_unchecked(bends, at);
                    }
                }
            }
        })
    }
}
