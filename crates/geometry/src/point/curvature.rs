//! Curvature from the second fundamental form, with an estimate of its rounding error.

use pullback_graph::{pair_count, pair_index};

use super::Doubles;
use super::frame::Frame;

/// The second derivatives of a layer, as its [`Frame`] has split them.
#[derive(Clone, Copy)]
pub(crate) struct SecondForm<'a, V> {
    pub frame: &'a Frame<V>,
    pub k: usize,
}

type Pair = (usize, usize);

impl<V: Doubles> SecondForm<'_, V> {
    #[inline(always)]
    fn stream(self, (i, j): Pair) -> usize {
        self.k + pair_index(i, j)
    }

    /// IIᵢⱼ·IIₖₗ
    #[inline(always)]
    fn dot(self, a: Pair, b: Pair) -> V {
        self.frame.normal_product(self.stream(a), self.stream(b))
    }

    /// The Gauss equation: Rᵢⱼₖₗ = IIᵢₖ·IIⱼₗ − IIᵢₗ·IIⱼₖ. For a surface, R₁₂₁₂ = K det g.
    #[inline(always)]
    pub fn riemann(self, (i, j): Pair, (k, l): Pair) -> V {
        self.dot((i, k), (j, l)) - self.dot((i, l), (j, k))
    }

    /// Ricⱼₗ = gⁱᵏ Rᵢⱼₖₗ
    #[inline(always)]
    pub fn ricci(self, inverse_metric: &[V], j: usize, l: usize) -> V {
        let mut sum = inverse_metric[0].splat(0.0);
        for i in 0..self.k {
            for k in 0..self.k {
                sum = inverse_metric[pair_index(i, k)].mul_add(self.riemann((i, j), (k, l)), sum);
            }
        }
        sum
    }

    /// Γˡᵢⱼ, the coefficient of ∂ₗz in ∂ᵢⱼz.
    #[inline(always)]
    pub fn christoffel(self, l: usize, pair: Pair) -> V {
        let mut sum = self.frame.coefficient(l, self.stream(pair));
        for a in l + 1..self.k {
            sum = self
                .frame
                .tangent_in_frame(l, a)
                .mul_add(self.frame.coefficient(a, self.stream(pair)), sum);
        }
        sum
    }

    /// ∂ₗgᵢⱼ = ∂ᵢₗz·∂ⱼz + ∂ᵢz·∂ⱼₗz
    #[inline(always)]
    pub fn metric_slope(self, l: usize, (i, j): Pair) -> V {
        let products = &self.frame.products;
        products[pair_index(j, self.stream((i, l)))] + products[pair_index(i, self.stream((j, l)))]
    }

    /// ∂ₗ log √det g = Γⁱᵢₗ
    #[inline(always)]
    pub fn log_volume_slope(self, l: usize) -> V {
        let mut sum = self.christoffel(0, (0, l));
        for i in 1..self.k {
            sum = sum + self.christoffel(i, (i, l));
        }
        sum
    }
}

/// The curvature at a vector of points, and the scratch space to compute it.
pub(crate) struct Curvature<V> {
    /// The mean sectional curvature: K for a surface, and 0 for a curve.
    pub sectional: V,
    /// The size of the terms that cancel in it: about |∂²z|² / det g for a surface.
    pub terms: V,
    /// The error that the noise in the jets leaves in it.
    pub error: V,
    /// |gⁱʲ IIᵢⱼ|², and the size of the terms that cancel in its root.
    pub squared_trace: V,
    pub trace_size: V,
    /// gⁱʲ
    pub inverse_metric: Vec<V>,
    /// gⁱʲ, counted twice off the diagonal.
    pub trace_weights: Vec<V>,
    /// |∂ᵢⱼz| and |IIᵢⱼ|
    lengths: Vec<(V, V)>,
    /// The components of one plane eₐ ∧ e_b of the frame.
    plane: Vec<V>,
}

impl<V: Doubles> Curvature<V> {
    #[inline(always)]
    pub fn new(zero: V, k: usize) -> Self {
        let table = vec![zero; pair_count(k)];
        Self {
            sectional: zero,
            terms: zero,
            error: zero,
            squared_trace: zero,
            trace_size: zero,
            inverse_metric: table.clone(),
            trace_weights: table.clone(),
            lengths: vec![(zero, zero); pair_count(k)],
            plane: table,
        }
    }

    /// `tilt` is the angle by which rounding may have turned the tangent space.
    #[inline(always)]
    pub fn compute(&mut self, second: SecondForm<V>, tilt: V) {
        let (SecondForm { frame, k }, zero) = (second, tilt.splat(0.0));
        for j in 0..k {
            for i in 0..=j {
                let (m, stream) = (pair_index(i, j), second.stream((i, j)));
                self.inverse_metric[m] = frame.inverse_metric(k, i, j);
                self.trace_weights[m] = self.inverse_metric[m] * if i == j { 1.0 } else { 2.0 };
                let (whole, normal) =
                    (frame.products[pair_index(stream, stream)], second.dot((i, j), (i, j)));
                self.lengths[m] = (whole.abs().sqrt(), normal.abs().sqrt());
            }
        }
        self.trace(second);

        (self.sectional, self.terms, self.error) = (zero, zero, zero);
        for b in 1..k {
            for a in 0..b {
                self.add_plane(second, (a, b), tilt);
            }
        }
        let share = 1.0 / pair_count(k - 1).max(1) as f64;
        (self.sectional, self.terms, self.error) =
            (self.sectional * share, self.terms * share, self.error * share);
    }

    #[inline(always)]
    fn trace(&mut self, SecondForm { frame, k }: SecondForm<V>) {
        let zero = self.terms.splat(0.0);
        let (mut squared, mut terms) = (zero, zero);
        for m in 0..pair_count(k) {
            let mut row = zero;
            for n in 0..pair_count(k) {
                row = self.trace_weights[n].mul_add(frame.normal_product(k + m, k + n), row);
            }
            squared = self.trace_weights[m].mul_add(row, squared);
            terms = self.trace_weights[m].abs().mul_add(self.lengths[m].0, terms);
        }
        (self.squared_trace, self.trace_size) = (squared, terms);
    }

    /// Adds the sectional curvature Rᵢⱼₖₗ Pⁱʲ Pᵏˡ of the plane P = eₐ ∧ e_b, summed over i < j and
    /// k < l. A surface has the one component P¹² = 1 / √det g, so K = R₁₂₁₂ / det g.
    #[inline(always)]
    fn add_plane(&mut self, second: SecondForm<V>, (a, b): Pair, tilt: V) {
        let (frame, zero) = (second.frame, tilt.splat(0.0));
        for j in 1..=b {
            for i in 0..j.min(a + 1) {
                let swapped = if j <= a { frame.unit(j, a) * frame.unit(i, b) } else { zero };
                self.plane[pair_index(i, j)] = frame.unit(i, a) * frame.unit(j, b) - swapped;
            }
        }
        for j in 1..=b {
            for i in 0..j.min(a + 1) {
                let mut row = zero;
                for l in 1..=b {
                    for k in 0..l.min(a + 1) {
                        row = second
                            .riemann((i, j), (k, l))
                            .mul_add(self.plane[pair_index(k, l)], row);
                    }
                }
                // One factor at a time: P² can overflow on a saturated layer where K does not.
                let component = self.plane[pair_index(i, j)];
                self.sectional = row.mul_add(component, self.sectional);
                let (ii, jj, ij) = (
                    self.lengths[pair_index(i, i)],
                    self.lengths[pair_index(j, j)],
                    self.lengths[pair_index(i, j)],
                );
                let terms = ii.0 * jj.0 + ij.0 * ij.0;
                // A tilt moves each II by tilt·|∂²z|.
                let error = tilt * (ii.0 * jj.1 + ii.1 * jj.0 + ij.0 * ij.1 * 2.0 + tilt * terms);
                self.terms = (terms * component).mul_add(component, self.terms);
                self.error = (error * component).mul_add(component, self.error);
            }
        }
    }
}
