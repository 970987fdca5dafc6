//! Turning gradients into steps.

use pullback_cpu::apart;
use pullback_cpu::reverse::{Affine, RowLanes};

use crate::{Optimizer, Recipe};

/// How fast Adam forgets the mean and the mean square of the gradient.
const BETA: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;

pub(super) struct Descent<V> {
    zero: V,
    rate: f64,
    /// What weight decay leaves of a weight in one step.
    kept: f64,
    adam: Option<Moments<V>>,
}

struct Moments<V> {
    /// For each map, the running mean of the gradient and of its square.
    means: Vec<Vec<[V; 2]>>,
    /// βᵗ, the weight that their start at zero still has.
    unfilled: [f64; 2],
}

impl<V: RowLanes> Descent<V> {
    pub fn new(zero: V, recipe: &Recipe, maps: &[Affine<V>]) -> Self {
        let adam = (recipe.optimizer == Optimizer::Adam).then(|| Moments {
            means: maps.iter().map(|map| vec![[zero; 2]; map.weights.len()]).collect(),
            unfilled: [1.0; 2],
        });
        Self { zero, rate: recipe.rate(), kept: 1.0 - recipe.rate() * recipe.weight_decay, adam }
    }

    /// Moves the weights against their gradient, and clears it.
    pub fn step(&mut self, maps: &mut [Affine<V>]) {
        let Self { zero, rate, kept, .. } = *self;
        if let Some(Moments { means, unfilled }) = &mut self.adam {
            *unfilled = [unfilled[0] * BETA[0], unfilled[1] * BETA[1]];
            let unbias = unfilled.map(|share| 1.0 / (1.0 - share));
            apart!(zero => for (map, means) in maps.iter_mut().zip(means) {
                for (gradient, [mean, square]) in map.gradient.iter_mut().zip(means) {
                    *mean = *mean * BETA[0] + *gradient * (1.0 - BETA[0]);
                    *square = *square * BETA[1] + *gradient * *gradient * (1.0 - BETA[1]);
                    *gradient = *mean * unbias[0] / ((*square * unbias[1]).sqrt() + EPSILON);
                }
            });
        }
        apart!(zero => for map in maps {
            for (weight, direction) in map.weights.iter_mut().zip(&mut map.gradient) {
                *weight = direction.mul_add(zero.splat(-rate), *weight * kept);
                *direction = zero;
            }
        });
    }
}
