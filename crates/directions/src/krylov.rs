//! Block Golub–Kahan bidiagonalisation, with thick restarts.
//!
//! Orthonormal inputs V and outputs U grow by turns, so that JV = UB for a small matrix B, and JᵀU
//! lies in the span of V and one more block. If Bq = σp, then J(Vq) = σ(Up), and the part of Jᵀ(Up) in
//! that block is the residual. Unlike a method on JᵀJ, this keeps the digits of small stretches.

use nalgebra::DMatrix;
use ndarray::Array2;
use pullback_geometry::linear::norm;
use pullback_geometry::{Error, Result};
use rand_chacha::ChaCha8Rng;

use crate::basis::Basis;
use crate::jacobian::Jacobian;

pub(crate) struct Krylov<'a, 'p> {
    jacobian: &'a Jacobian<'p>,
    random: &'a mut ChaCha8Rng,
    /// The vectors in a block.
    width: usize,
    /// V, and then the next block.
    inputs: Basis,
    outputs: Basis,
    /// The columns of B, without the zeros at their ends.
    columns: Vec<Vec<f64>>,
    /// For each of the latest outputs u, the coefficients of Jᵀu on the next block.
    couplings: Vec<Vec<f64>>,
    /// The most that Jᵀ has differed from the transpose of J, which only rounding makes it do.
    pub asymmetry: f64,
    /// The largest stretch that has been seen.
    pub largest: f64,
}

/// A direction within the space.
pub(crate) struct Candidate {
    pub stretch: f64,
    /// |Jᵀu − σv|
    pub residual: f64,
    /// q and p. A direction that B takes to zero may have no p.
    on_inputs: Vec<f64>,
    on_outputs: Option<Vec<f64>>,
}

impl<'a, 'p> Krylov<'a, 'p> {
    pub fn new(jacobian: &'a Jacobian<'p>, width: usize, random: &'a mut ChaCha8Rng) -> Self {
        Self {
            jacobian,
            random,
            width,
            inputs: Basis::new(jacobian.forward.map.inputs),
            outputs: Basis::new(jacobian.forward.map.outputs),
            columns: Vec::new(),
            couplings: Vec::new(),
            asymmetry: 0.0,
            largest: 0.0,
        }
    }

    /// The dimension of V.
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    /// Whether V is the whole space of inputs.
    pub fn is_whole(&self) -> bool {
        self.len() == self.inputs.dimension
    }

    /// Takes in the next block, and gives the number of products that this took.
    pub fn grow(&mut self) -> Result<usize> {
        let (Jacobian { forward, backward }, width) = (self.jacobian, self.width);
        let (first_input, first_output) = (self.len(), self.outputs.len());
        self.inputs.fill_to(first_input + width, self.random);
        let block = &self.inputs.units[first_input..];
        for image in forward.times(block, |image| self.outputs.split(image, width))? {
            self.columns.push(self.outputs.absorb(image));
        }
        self.couplings.clear();
        let block = &self.outputs.units[first_output..];
        let images = backward.times(block, |image| self.inputs.split(image, width))?;
        for (row, image) in (first_output..).zip(images) {
            let mut coefficients = self.inputs.absorb(image);
            self.couplings.push(coefficients.split_off(self.len()));
            for (column, coefficient) in coefficients.into_iter().enumerate() {
                self.asymmetry = self.asymmetry.max((coefficient - self.entry(row, column)).abs());
            }
        }
        Ok(self.len() - first_input)
    }

    fn entry(&self, row: usize, column: usize) -> f64 {
        self.columns[column].get(row).copied().unwrap_or(0.0)
    }

    /// The directions in V, from the most stretched on, or from the least.
    pub fn candidates(&mut self, least: bool) -> Result<Vec<Candidate>> {
        let (rows, len) = (self.outputs.len(), self.len());
        let (mut candidates, mut found) = (Vec::new(), Basis::new(len));
        if rows > 0 {
            let matrix = DMatrix::from_fn(rows, len, |row, column| self.entry(row, column));
            let failed = || Error::invalid("the search has broken down", "try another seed");
            let svd = matrix.clone().try_svd(true, true, f64::EPSILON, 100 * len + 1000);
            let svd = svd.ok_or_else(failed)?;
            let (left, right) = svd.u.zip(svd.v_t).ok_or_else(failed)?;
            // What the small decomposition itself misses counts towards the residual.
            let misses =
                &matrix * right.transpose() - &left * DMatrix::from_diagonal(&svd.singular_values);
            for (n, &stretch) in svd.singular_values.iter().enumerate() {
                let p = Vec::from_iter(left.column(n).iter().copied());
                found.units.push(right.row(n).iter().copied().collect());
                candidates.push(Candidate {
                    stretch,
                    residual: self.leak(&p).hypot(misses.column(n).norm()),
                    on_inputs: found.units[n].clone(),
                    on_outputs: Some(p),
                });
            }
            self.largest = self.largest.max(candidates[0].stretch);
        }
        found.fill_to(len, self.random);
        for on_inputs in found.units.split_off(candidates.len()) {
            candidates.push(Candidate { stretch: 0.0, residual: 0.0, on_inputs, on_outputs: None });
        }
        if least {
            candidates.reverse();
        }
        Ok(candidates)
    }

    /// The length of the part of Jᵀ(Up) that lies outside V.
    fn leak(&self, p: &[f64]) -> f64 {
        let mut leak = vec![0.0; self.width];
        for (coupling, weight) in self.couplings.iter().rev().zip(p.iter().rev()) {
            leak.iter_mut().zip(coupling).for_each(|(sum, x)| *sum += weight * x);
        }
        norm(&leak)
    }

    /// Shrinks V to some of its candidates.
    pub fn restart(&mut self, kept: &[Candidate]) {
        let mut outputs = Vec::new();
        let column = |Candidate { stretch, on_outputs, .. }: &'_ Candidate| {
            let Some(p) = on_outputs else { return Vec::new() };
            outputs.push(p.clone());
            [vec![0.0; outputs.len() - 1], vec![*stretch]].concat()
        };
        let columns = kept.iter().map(column).collect();
        let shape = (outputs.len(), self.outputs.len());
        self.outputs.mix(Array2::from_shape_fn(shape, |(n, i)| outputs[n][i]).view());
        self.mix_inputs(kept);
        self.columns = columns;
    }

    /// Some candidates as inputs.
    pub fn into_vectors(mut self, kept: &[Candidate]) -> Vec<Vec<f64>> {
        self.mix_inputs(kept);
        self.inputs.units.truncate(kept.len());
        self.inputs.units
    }

    fn mix_inputs(&mut self, kept: &[Candidate]) {
        let shape = (kept.len(), self.len());
        self.inputs.mix(Array2::from_shape_fn(shape, |(n, i)| kept[n].on_inputs[i]).view());
    }
}
