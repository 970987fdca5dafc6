//! A perceptron's forward and reverse pass over one block of samples.

use ndarray::Array2;
use pullback_cpu::reverse::{Affine, ROW_VECTORS, Row, RowLanes, expand_rows};
use pullback_cpu::{Real, apart};

use super::loss;
use super::samples::Block;
use crate::{Activation, Perceptron};

/// The units that are activated at once, while their sums are in the first-level cache.
const UNITS_AT_ONCE: usize = 32;

pub(super) struct Network<V> {
    zero: V,
    activation: Activation,
    pub maps: Vec<Affine<V>>,
    /// The input of each map, and its row of ones.
    inputs: Vec<Vec<Row<V>>>,
    /// For the output of each map, f′ there, or else the logits. The reverse pass turns them into
    /// the derivatives of the loss.
    outputs: Vec<Vec<Row<V>>>,

    labels: Row<V>,
    /// 0, 1, 2, …
    positions: Row<V>,
}

impl<V: RowLanes> Network<V> {
    /// The samples in one pass.
    pub const BLOCK: usize = ROW_VECTORS * V::LEN;

    pub fn new(zero: V, perceptron: &Perceptron) -> Self {
        let layers = || perceptron.layers.iter();
        let map = |layer: &Array2<f64>| {
            Affine::new(zero, layer.nrows() - 1, layer.ncols(), |i, j| layer[(i, j)])
        };
        let ones = [zero + 1.0; ROW_VECTORS];
        let mut positions = ones;
        (0..)
            .zip(V::numbers_mut(&mut positions))
            .for_each(|(n, to)| *to = Real::from_f64(n.into()));
        Self {
            zero,
            activation: perceptron.activation,
            maps: layers().map(map).collect(),
            inputs: layers().map(|layer| vec![ones; layer.nrows()]).collect(),
            outputs: layers().map(|layer| vec![ones; layer.ncols()]).collect(),

            labels: ones,
            positions,
        }
    }

    pub fn perceptron(&self) -> Perceptron {
        let layers = self.maps.iter().map(|map| {
            let ([inputs, outputs], weights) = (map.shape(), V::numbers(&map.weights));
            Array2::from_shape_fn((inputs + 1, outputs), |(i, j)| {
                weights[map.position(i, j)].to_f64()
            })
        });
        Perceptron {
            layers: layers.collect(),
            activation: self.activation,
            dtype: V::Scalar::PRECISION,
        }
    }

    /// Computes the logits of a block.
    pub fn forward(&mut self, block: &Block<V::Scalar>) {
        let (zero, size) = (self.zero, self.inputs[0].len() - 1);
        apart!(zero => {
            block.load(0, &mut self.inputs[0][..size]);
            block.load(size, std::slice::from_mut(&mut self.labels));
        });
        let (last, function) = (self.maps.len() - 1, self.activation.function());
        for (layer, map) in self.maps[..last].iter().enumerate() {
            let (before, after) = self.inputs.split_at_mut(layer + 1);
            for (n, slopes) in self.outputs[layer].chunks_mut(UNITS_AT_ONCE).enumerate() {
                let first = n * UNITS_AT_ONCE;
                let units = &mut after[0][first..][..slopes.len()];
                map.apply(&before[layer], first, units);
                expand_rows(function, units, slopes, None);
            }
        }
        self.maps[last].apply(&self.inputs[last], 0, &mut self.outputs[last]);
    }

    /// `weight` for the first `count` samples of a block, and zero for the others.
    #[inline(always)]
    pub fn weights(&self, count: usize, weight: f64) -> Row<V> {
        let (zero, mut weights) = (self.zero, self.positions);
        for lanes in &mut weights {
            *lanes = V::select(lanes.lt(zero.splat(count as f64)), zero.splat(weight), zero);
        }
        weights
    }

    /// Adds the gradient of `weight` times the summed loss of the block's first `count` samples
    /// to each map's, and returns that loss.
    pub fn backward(&mut self, count: usize, weight: f64) -> f64 {
        let (zero, last) = (self.zero, self.maps.len() - 1);
        let loss = apart!(zero => {
            let weights = self.weights(count, weight);
            loss::cross_entropy(zero, &mut self.outputs[last], self.labels, weights)
        });
        for (layer, map) in self.maps.iter_mut().enumerate().rev() {
            let (before, after) = self.outputs.split_at_mut(layer);
            map.add_gradient(&self.inputs[layer], &after[0]);
            if let Some(slopes) = before.last_mut() {
                map.apply_transposed(&after[0], slopes, V::mul);
            }
        }
        loss
    }

    /// How many of the block's first `count` samples have the logits of their own class.
    pub fn count_correct(&self, count: usize) -> usize {
        let logits = &self.outputs[self.maps.len() - 1];
        let is_correct = |&sample: &usize| {
            let logit = |class: usize| V::numbers(&logits[class])[sample].to_f64();
            let label = V::numbers(&self.labels)[sample].to_f64() as usize;
            crate::analyses::decide(logits.len(), logit, 0.0) == label
        };
        (0..count).filter(is_correct).count()
    }
}
