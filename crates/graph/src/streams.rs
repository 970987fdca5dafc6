//! The streams of a jet: a value with its derivatives along the coordinates.

/// Which derivatives a jet carries.
///
/// Stream 0 is the value. Then come ∂ᵢ for each coordinate, and ∂ᵢⱼ for each pair i ≤ j in the
/// order 00, 01, 11, 02, 12, 22, …
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Streams {
    /// The number of coordinates, k.
    pub coordinates: usize,
    /// Whether second derivatives are carried.
    pub second_order: bool,
}

/// The place of the unordered pair {i, j} in the order 00, 01, 11, 02, 12, 22, …
#[inline(always)]
pub const fn pair_index(i: usize, j: usize) -> usize {
    if i <= j { pair_count(j) + i } else { pair_count(i) + j }
}

/// The number of unordered pairs of `n` things, repeats included.
#[inline(always)]
pub const fn pair_count(n: usize) -> usize {
    n * (n + 1) / 2
}

impl Streams {
    /// The value alone.
    pub const VALUE: Self = Self { coordinates: 0, second_order: false };

    /// The number of streams.
    #[inline(always)]
    pub const fn count(self) -> usize {
        1 + self.coordinates + if self.second_order { pair_count(self.coordinates) } else { 0 }
    }

    /// The stream of ∂ᵢ.
    #[inline(always)]
    pub const fn first(self, i: usize) -> usize {
        1 + i
    }

    /// The stream of ∂ᵢⱼ.
    #[inline(always)]
    pub const fn second(self, i: usize, j: usize) -> usize {
        1 + self.coordinates + pair_index(i, j)
    }
}

/// Compiles an expression once for each of some common [`Streams`], given as (coordinates, second
/// order), and once for all others, so that its loops over coordinates can be unrolled.
#[macro_export]
macro_rules! unrolled {
    ($streams:ident for $(($coordinates:literal, $second_order:literal)),+ => $body:expr) => {
        match ($streams.coordinates, $streams.second_order) {
            $(($coordinates, $second_order) => {
                let $streams = $crate::Streams { coordinates: $coordinates, second_order: $second_order };
                $body
            })+
            _ => $body,
        }
    };
}
