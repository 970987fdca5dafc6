//! The loop that applies a function's rule to a run of vectors.

use pullback_graph::Function;
use pullback_graph::rules::{RuleUser, Taylor, with_rule};

use super::lanes::Lanes;
use super::span::Span;
use crate::apart;

/// Hands f, f′ and f″ to `take`, with their place, for each vector among the first `len` numbers of
/// `x`. At a kink they are those on the side that `heading` gives for that place.
#[inline(always)]
pub(crate) fn expand<V: Lanes>(
    zero: V,
    function: Function,
    x: Span<V::Scalar>,
    len: usize,
    heading: impl Fn(usize) -> V + Copy,
    take: impl Fn(usize, Taylor<V>) + Copy,
) {
    with_rule(function, heading, EachVector { zero, x, len, take })
}

struct EachVector<'a, V: Lanes, Take> {
    zero: V,
    x: Span<'a, V::Scalar>,
    len: usize,
    take: Take,
}

impl<V: Lanes, Take: Fn(usize, Taylor<V>) + Copy> RuleUser<V> for EachVector<'_, V, Take> {
    type Output = ();

    #[inline(always)]
    fn run(self, rule: impl Fn(V, usize) -> Taylor<V> + Copy) {
        apart!(self.zero => {
            // Copies stay in registers, where what is borrowed would be read again after each write.
            let (zero, x, len, take, rule) = (self.zero, self.x.part(0, self.len), self.len, self.take, rule);
            for vector in 0..len / V::LEN {
                take(vector * V::LEN, rule(zero.read(x, vector * V::LEN), vector * V::LEN));
            }
        })
    }
}
