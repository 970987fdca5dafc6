//! A layer's jets for one block of points, and their reduction to inner products.

use crate::kernels::{Arena, Buffer, LINE_BYTES, Place, clear};
use crate::plan::Stored;
use crate::{Lanes, Real, Span, apart};
use pullback_graph::{Precision, Result, Streams, pair_index};

/// The streams that are multiplied with each other in one pass.
const PASS: usize = 5;

/// The jets of one tap, while they are in cache.
#[derive(Clone, Copy)]
pub struct Jets<'a> {
    pub(crate) arena: Arena<'a>,
    pub(crate) stored: Stored,
    streams: Streams,
    pub(crate) block: usize,
}

impl<'a> Jets<'a> {
    pub(crate) fn new(arena: Arena<'a>, stored: Stored, streams: Streams, block: usize) -> Self {
        let jets = Self { arena, stored, streams, block };
        match stored.precision {
            Precision::Float32 => jets.clear_padding::<f32>(),
            Precision::Float64 => jets.clear_padding::<f64>(),
        }
        jets
    }

    /// Zeroes the rest of each stream's last line, so that sums can read whole vectors.
    fn clear_padding<T: Real>(&self) {
        let (place, len) = (self.stored.place, self.units() * self.block);
        let padding = len..len.next_multiple_of(LINE_BYTES / size_of::<T>());
        for stream in (0..self.streams.count()).filter(|_| !padding.is_empty()) {
            let cells = &place.cells::<T>(self.arena)[stream * place.stride..];
            clear(&cells[padding.clone()]);
        }
    }

    /// The number of elements at each point.
    pub fn units(&self) -> usize {
        self.stored.units
    }

    /// The type that the jets were computed in.
    #[inline]
    pub fn precision(&self) -> Precision {
        self.stored.precision
    }

    /// The relative rounding error in each stream, if nothing upstream cancels or amplifies it.
    pub fn noise(&self) -> f64 {
        self.stored.noise
    }

    /// One number.
    #[inline]
    pub fn get(&self, stream: usize, unit: usize, point: usize) -> f64 {
        let place = self.stored.place;
        let at = stream * place.stride + unit * self.block + point;
        match self.precision() {
            Precision::Float32 => place.cells::<f32>(self.arena)[at].get().into(),
            Precision::Float64 => place.cells::<f64>(self.arena)[at].get(),
        }
    }

    /// Widens a range (least, greatest) for each of the first points, to hold a function of all its
    /// values that are not NaN.
    #[inline(always)]
    pub fn widen(&self, ranges: &mut [(f64, f64)], of: impl Fn(f64) -> f64) {
        match self.precision() {
            Precision::Float32 => self.typed_widen::<f32>(ranges, of),
            Precision::Float64 => self.typed_widen::<f64>(ranges, of),
        }
    }

    #[inline(always)]
    fn typed_widen<T: Real>(&self, ranges: &mut [(f64, f64)], of: impl Fn(f64) -> f64) {
        let values = &self.stored.place.cells::<T>(self.arena)[..self.units() * self.block];
        for unit in values.chunks_exact(self.block) {
            for (value, (low, high)) in unit.iter().zip(&mut *ranges) {
                let x = of(value.get().to_f64());
                (*low, *high) =
                    (if x < *low { x } else { *low }, if x > *high { x } else { *high });
            }
        }
    }

    /// One stream at one point, folded into `N` sums: unit u is added to sum u mod `N`, with the
    /// weights taken in turn.
    pub fn fold<const N: usize>(
        &self,
        stream: usize,
        point: usize,
        weights: &[[f64; N]],
    ) -> [f64; N] {
        match self.precision() {
            Precision::Float32 => self.typed_fold::<f32, N>(stream, point, weights),
            Precision::Float64 => self.typed_fold::<f64, N>(stream, point, weights),
        }
    }

    fn typed_fold<T: Real, const N: usize>(
        &self,
        stream: usize,
        point: usize,
        weights: &[[f64; N]],
    ) -> [f64; N] {
        let (place, mut sums) = (self.stored.place, [0.0; N]);
        let cells =
            &place.cells::<T>(self.arena)[stream * place.stride..][..self.units() * self.block];
        for (cells, weights) in cells.chunks(N * self.block).zip(weights.iter().cycle()) {
            for n in 0..N {
                sums[n] += weights[n]
                    * cells.get(n * self.block + point).map_or(0.0, |x| x.get().to_f64());
            }
        }
        sums
    }

    /// The points from `first` on that fit in one vector. If the block has a single point, every
    /// lane of a result stands for it.
    #[inline(always)]
    pub fn group<V: Lanes<Scalar = f64>>(&self, zero: V, first: usize) -> Group<'a, V> {
        let (len, step) = match self.block {
            1 => (self.units().div_ceil(V::LEN), V::LEN),
            block => (self.units(), block),
        };
        Group { jets: *self, zero, first, len, step }
    }
}

/// Jets that were computed elsewhere, in float64.
pub struct HeldJets {
    memory: Buffer,
    stored: Stored,
    streams: Streams,
    block: usize,
}

impl HeldJets {
    /// `number` gives each (stream, unit, point).
    pub fn new(
        streams: Streams,
        units: usize,
        points: usize,
        number: impl Fn(usize, usize, usize) -> f64,
    ) -> Result<Self> {
        let block = points.max(1).next_multiple_of(LINE_BYTES / size_of::<f64>());
        let place = Place { line: 0, stride: units * block };
        let memory = Buffer::filled(streams.count() * place.stride, |numbers| {
            for (row, to) in numbers.chunks_mut(block).enumerate() {
                (0..points).for_each(|point| to[point] = number(row / units, row % units, point));
            }
        })?;
        let stored = Stored { place, units, precision: Precision::Float64, noise: f64::EPSILON };
        Ok(Self { memory, stored, streams, block })
    }

    /// The jets, as the kernels would hand them over.
    pub fn jets(&mut self) -> Jets<'_> {
        Jets::new(self.memory.arena(0), self.stored, self.streams, self.block)
    }
}

/// The jets at one vector of points, read in double precision. Each stream is a list of vectors.
#[derive(Clone, Copy)]
pub struct Group<'a, V> {
    jets: Jets<'a>,
    zero: V,
    first: usize,
    len: usize,
    step: usize,
}

impl<V: Lanes<Scalar = f64>> Group<'_, V> {
    /// The first and the second half of the units, each of which must fill whole vectors.
    #[inline(always)]
    pub fn halves(&self) -> [Self; 2] {
        let len = self.len / 2;
        [Self { len, ..*self }, Self { len, first: self.first + len * self.step, ..*self }]
    }

    /// Turns a sum over a stream's vectors into the sum over the units of each point.
    #[inline(always)]
    pub fn total(&self, sum: V) -> V {
        if self.jets.block == 1 { sum.repeat(sum.sum()) } else { sum }
    }

    /// Sets `products[pair_index(a, b)]` to the inner product of the derivative streams a + 1 and
    /// b + 1, and returns the sum of the values, which shows whether they are finite.
    #[inline(always)]
    pub fn inner_products(&self, streams: Streams, products: &mut [V]) -> V {
        match self.jets.precision() {
            Precision::Float32 => self.typed_products::<f32>(streams.count() - 1, products),
            Precision::Float64 => self.typed_products::<f64>(streams.count() - 1, products),
        }
    }

    /// Copies the derivative streams, one after another.
    #[inline(always)]
    pub fn copy_derivatives(&self, to: &mut Vec<V>) {
        to.clear();
        for stream in 1..self.jets.streams.count() {
            for n in 0..self.len {
                to.push(match self.jets.precision() {
                    Precision::Float32 => self.read(self.stream::<f32>(stream), n),
                    Precision::Float64 => self.read(self.stream::<f64>(stream), n),
                });
            }
        }
    }

    #[inline(always)]
    fn stream<T: Real>(&self, stream: usize) -> Span<'_, T> {
        let place = self.jets.stored.place;
        let span =
            Span::from(place.cells::<T>(self.jets.arena)).skip(stream * place.stride + self.first);
        span.part(0, self.len.saturating_sub(1) * self.step + V::LEN)
    }

    #[inline(always)]
    fn read<T: Real>(&self, stream: Span<T>, n: usize) -> V {
        self.zero.read_converted(stream, n * self.step)
    }

    #[inline(always)]
    fn typed_products<T: Real>(&self, count: usize, products: &mut [V]) -> V {
        let mut values = self.zero;
        for first in (0..count).step_by(PASS) {
            values = match count - first {
                1 => apart!(self.zero => self.triangle::<T, 1>(first, products)),
                2 => apart!(self.zero => self.triangle::<T, 2>(first, products)),
                3 => apart!(self.zero => self.triangle::<T, 3>(first, products)),
                4 => apart!(self.zero => self.triangle::<T, 4>(first, products)),
                _ => apart!(self.zero => self.triangle::<T, PASS>(first, products)),
            };
        }
        for earlier in (0..count).step_by(PASS) {
            // The sums of a rectangle must stay in registers.
            for later in (earlier + PASS..count).step_by(if V::HAS_32_REGISTERS { 4 } else { 2 }) {
                apart!(self.zero => match V::HAS_32_REGISTERS {
                    true => self.rectangle::<T, 4>(earlier, later, count, products),
                    false => self.rectangle::<T, 2>(earlier, later, count, products),
                });
            }
        }
        values
    }

    /// The products among `N` consecutive derivative streams, and the sum of the values.
    #[inline(always)]
    fn triangle<T: Real, const N: usize>(&self, first: usize, products: &mut [V]) -> V {
        let (value, mut values) = (self.stream::<T>(0), self.zero);
        let (mut streams, mut sums) = ([value; N], [[self.zero; N]; N]);
        for a in 0..N {
            streams[a] = self.stream(1 + first + a);
        }
        for n in 0..self.len {
            let mut x = [self.zero; N];
            for b in 0..N {
                x[b] = self.read(streams[b], n);
                for a in 0..N {
                    if a <= b {
                        sums[b][a] = x[a].mul_add(x[b], sums[b][a]);
                    }
                }
            }
            values = values + self.read(value, n);
        }
        for b in 0..N {
            for a in 0..N {
                if a <= b {
                    products[pair_index(first + a, first + b)] = self.total(sums[b][a]);
                }
            }
        }
        self.total(values)
    }

    /// The products of one pass of streams with `N` later ones. The last stream pads the latter.
    #[inline(always)]
    fn rectangle<T: Real, const N: usize>(
        &self,
        earlier: usize,
        later: usize,
        count: usize,
        products: &mut [V],
    ) {
        let (mut rows, mut columns) = ([self.stream::<T>(0); PASS], [self.stream::<T>(0); N]);
        let mut sums = [[self.zero; N]; PASS];
        for a in 0..PASS {
            rows[a] = self.stream(1 + earlier + a);
        }
        for b in 0..N {
            columns[b] = self.stream(count.min(1 + later + b));
        }
        for n in 0..self.len {
            let mut y = [self.zero; N];
            for b in 0..N {
                y[b] = self.read(columns[b], n);
            }
            for a in 0..PASS {
                let x = self.read(rows[a], n);
                for b in 0..N {
                    sums[a][b] = x.mul_add(y[b], sums[a][b]);
                }
            }
        }
        let sums = sums;
        for a in 0..PASS {
            for b in 0..N {
                products[pair_index(earlier + a, (later + b).min(count - 1))] =
                    self.total(sums[a][b]);
            }
        }
    }
}
