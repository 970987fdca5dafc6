//! An orthogonal frame of the tangent space, and the second derivatives split along it.
//!
//! Number the derivative streams s₀, s₁, …: first the k tangents ∂ᵢz, then the ∂ᵢⱼz. Gram–Schmidt
//! on the tangents gives orthogonal vectors qₐ, and each stream splits as
//!
//! ```text
//! s_b = Σₐ c(a, b) qₐ + (q_b for a tangent, or the second fundamental form II for a ∂ᵢⱼz)
//! ```
//!
//! The splitting can be had from inner products alone, or with twice the digits from the streams.

use pullback_cpu::Group;
use pullback_graph::{Streams, pair_count, pair_index};

use super::{Doubles, safe_reciprocal};

/// Symmetric tables are packed by [`pair_index`].
pub(crate) struct Frame<V> {
    /// sₐ·s_b. Its first entries are the metric.
    pub products: Vec<V>,
    /// For tangents a, |qₐ|² on the diagonal and c(a, b) beside it. Beyond them, II·II.
    split: Vec<V>,
    /// qₐ = Σᵢ u(i, a) ∂ᵢz, for i ≤ a.
    u: Vec<V>,
    /// 1 / |qₐ|, and zero where qₐ vanishes.
    inverse_lengths: Vec<V>,
    /// The streams as Gram–Schmidt leaves them, and the splitting that it finds.
    streams: Vec<V>,
    refined: Vec<V>,
}

impl<V: Doubles> Frame<V> {
    #[inline(always)]
    pub fn new(zero: V, k: usize, streams: usize) -> Self {
        let table = vec![zero; pair_count(streams)];
        Self {
            products: table.clone(),
            split: table.clone(),
            u: vec![zero; pair_count(k)],
            inverse_lengths: vec![zero; k],
            streams: Vec::new(),
            refined: table,
        }
    }

    /// gᵢⱼ
    #[inline(always)]
    pub fn metric(&self, i: usize, j: usize) -> V {
        self.products[pair_index(i, j)]
    }

    /// |qₐ|². Their product is det g.
    #[inline(always)]
    pub fn pivot(&self, a: usize) -> V {
        self.split[pair_index(a, a)]
    }

    /// c(a, b), the coefficient of qₐ in stream b > a.
    #[inline(always)]
    pub fn coefficient(&self, a: usize, b: usize) -> V {
        self.split[pair_index(a, b)]
    }

    /// The inner product of the normal parts of two second-derivative streams.
    #[inline(always)]
    pub fn normal_product(&self, a: usize, b: usize) -> V {
        self.split[pair_index(a, b)]
    }

    /// The coefficient of ∂ᵢz in qₐ, for i ≤ a.
    #[inline(always)]
    pub fn tangent_in_frame(&self, i: usize, a: usize) -> V {
        self.u[pair_index(i, a)]
    }

    /// eₐⁱ, the components of the unit vector along qₐ. They vanish for i > a.
    #[inline(always)]
    pub fn unit(&self, i: usize, a: usize) -> V {
        self.tangent_in_frame(i, a) * self.inverse_lengths[a]
    }

    /// gⁱʲ = Σₐ eₐⁱ eₐʲ, for i ≤ j.
    #[inline(always)]
    pub fn inverse_metric(&self, k: usize, i: usize, j: usize) -> V {
        let mut sum = self.unit(i, j) * self.unit(j, j);
        for a in j + 1..k {
            sum = self.unit(i, a).mul_add(self.unit(j, a), sum);
        }
        sum
    }

    /// κ² = Σ gᵢᵢgⁱⁱ / k: the squared condition number of J with its columns scaled to length one.
    #[inline(always)]
    pub fn squared_condition(&self, k: usize) -> V {
        let mut sum = self.metric(0, 0).splat(0.0);
        for i in 0..k {
            sum = self.metric(i, i).mul_add(self.inverse_metric(k, i, i), sum);
        }
        sum * (1.0 / k as f64)
    }

    /// Sets the products to those of the first half of the units less those of the second, and
    /// returns a sum of the values.
    #[inline(always)]
    pub fn signed_products(&mut self, streams: Streams, group: &Group<V>) -> V {
        let [positive, negative] = group.halves();
        let values = positive.inner_products(streams, &mut self.products)
            + negative.inner_products(streams, &mut self.refined);
        for n in 0..self.products.len() {
            self.products[n] = self.products[n] - self.refined[n];
        }
        values
    }

    /// Splits `count` streams by Gaussian elimination on their inner products.
    #[inline(always)]
    pub fn split_products(&mut self, k: usize, count: usize) {
        let split = &mut self.split[..pair_count(count)];
        split.copy_from_slice(&self.products[..pair_count(count)]);
        for a in 0..k {
            let reciprocal = safe_reciprocal(split[pair_index(a, a)]);
            for b in a + 1..count {
                let coefficient = split[pair_index(a, b)] * reciprocal;
                for c in b..count {
                    split[pair_index(b, c)] =
                        (-coefficient).mul_add(split[pair_index(a, c)], split[pair_index(b, c)]);
                }
                split[pair_index(a, b)] = coefficient;
            }
        }
        self.invert(k);
    }

    /// Splits the streams themselves, in the lanes of a mask, by modified Gram–Schmidt.
    #[inline(always)]
    pub fn split_streams(&mut self, k: usize, count: usize, group: &Group<V>, lanes: V::Mask) {
        group.copy_derivatives(&mut self.streams);
        let (len, zero) = (self.streams.len() / count, self.products[0].splat(0.0));
        self.refined.fill(zero);
        for b in 0..count {
            let (earlier, stream) = self.streams[..(b + 1) * len].split_at_mut(b * len);
            // The second sweep removes the rounding of the first, which can exceed a small II.
            for _ in 0..2 {
                for a in 0..b.min(k) {
                    let q = &earlier[a * len..][..len];
                    let coefficient = group.total(dot(zero, q, stream))
                        * safe_reciprocal(self.refined[pair_index(a, a)]);
                    for n in 0..len {
                        stream[n] = (-coefficient).mul_add(q[n], stream[n]);
                    }
                    self.refined[pair_index(a, b)] = self.refined[pair_index(a, b)] + coefficient;
                }
            }
            for a in k..b {
                self.refined[pair_index(a, b)] =
                    group.total(dot(zero, &earlier[a * len..][..len], stream));
            }
            self.refined[pair_index(b, b)] = group.total(dot(zero, stream, stream));
        }
        for n in 0..pair_count(count) {
            self.split[n] = V::select(lanes, self.refined[n], self.split[n]);
        }
        self.invert(k);
    }

    /// |Σ wₘ IIₘ|² from the streams, after [`split_streams`](Self::split_streams).
    #[inline(always)]
    pub fn squared_normal_length(&self, k: usize, weights: &[V], group: &Group<V>) -> V {
        let (len, zero) = (self.streams.len() / (k + weights.len()), weights[0].splat(0.0));
        let mut sum = zero;
        for n in 0..len {
            let mut component = zero;
            for (m, weight) in weights.iter().enumerate() {
                component = weight.mul_add(self.streams[(k + m) * len + n], component);
            }
            sum = component.mul_add(component, sum);
        }
        group.total(sum)
    }

    /// Finds u from qₐ = ∂ₐz − Σ_b c(b, a) q_b.
    #[inline(always)]
    fn invert(&mut self, k: usize) {
        for a in 0..k {
            self.inverse_lengths[a] = safe_reciprocal(self.pivot(a)).sqrt();
            self.u[pair_index(a, a)] = self.pivot(a).splat(1.0);
            for i in 0..a {
                let mut sum = self.coefficient(i, a);
                for b in i + 1..a {
                    sum = self.coefficient(b, a).mul_add(self.tangent_in_frame(i, b), sum);
                }
                self.u[pair_index(i, a)] = -sum;
            }
        }
    }
}

/// a·b, lane by lane.
#[inline(always)]
pub fn dot<V: Doubles>(zero: V, a: &[V], b: &[V]) -> V {
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [zero; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        for n in 0..4 {
            sums[n] = a[n].mul_add(b[n], sums[n]);
        }
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum = a.mul_add(*b, sum);
    }
    sum
}
