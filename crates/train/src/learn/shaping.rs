//! The gradient of penalties: a forward pass of values and tangents, and its reverse.

use pullback_cpu::reverse::{
    Affine, ROW_VECTORS, Row, RowLanes, add_to_metric, chain, chain_transposed, expand_rows,
};
use pullback_cpu::{Real, apart};
use pullback_geometry::Result;
use pullback_graph::Function;

use super::cost::{Metric, cost};
use super::samples::{Block, Embedding, Samples};
use super::source::Source;
use crate::penalty::hidden_name;
use crate::task::Examples;
use crate::{Job, PenaltyKind};

/// The units that are finished at once, while all their streams are in the first-level cache.
const UNITS_AT_ONCE: usize = 12;

/// Penalties that are taken at the same points, and so share a pass.
pub(super) struct Group {
    /// The position of the layer, the kind and the weight of each.
    terms: Vec<(usize, PenaltyKind, f64)>,
    /// A target's points. Without one, the points are fresh.
    target: Option<Examples>,
}

impl Group {
    /// One group for each target, and one for all other penalties.
    pub fn all(Job { task, recipe, .. }: &Job) -> Result<Vec<Self>> {
        let mut groups = vec![Self { terms: Vec::new(), target: None }];
        for penalty in recipe.penalty.iter().filter(|penalty| penalty.weight > 0.0) {
            let layer = penalty.position(recipe)?;
            let term = (layer, penalty.kind, penalty.weight);
            match &penalty.target {
                None => groups[0].terms.push(term),
                Some(target) => {
                    let theirs = penalty.target_layer.as_deref();
                    let target = Some(target.examples(task, theirs, &hidden_name(layer))?);
                    groups.push(Self { terms: vec![term], target });
                }
            }
        }
        groups.retain(|group| !group.terms.is_empty());
        Ok(groups)
    }

    /// Its points, with the tangents of their embedding.
    pub fn samples<'a, T: Real>(
        &'a self,
        job: &Job<'a>,
        embedding: &'a Embedding,
    ) -> Result<Samples<'a, T>> {
        let source = Source::everywhere(job.task, self.target.as_ref(), job.seed);
        Samples::new(job.task, embedding, source)
    }
}

/// Some units in the stream of values, and then in that of each coordinate.
type Streams<V> = Vec<Vec<Row<V>>>;

struct Layer<V> {
    /// f′ and the tangents of the sums. The reverse pass turns them into the sums' cotangents.
    sums: Streams<V>,
    /// f″
    bends: Vec<Row<V>>,
    /// The metric, and the derivative of the penalties by it. Both are empty if it has none.
    metric: Vec<Row<V>>,
    pull: Vec<Row<V>>,
}

/// The memory for the pass of one [`Group`].
pub(super) struct Shaper<'a, V> {
    zero: V,
    function: Function,
    group: &'a Group,
    /// The input of each map up to the last penalised layer, and then a few units of that layer.
    /// Only the values have a row for the bias.
    inputs: Vec<Streams<V>>,
    layers: Vec<Layer<V>>,
    target: Vec<Row<V>>,
}

impl<'a, V: RowLanes> Shaper<'a, V> {
    pub fn new(zero: V, Job { task, recipe, .. }: &Job, group: &'a Group) -> Self {
        let k = task.dimension();
        let rows = |count: usize| vec![[zero + 1.0; ROW_VECTORS]; count];
        let matrix = |is_needed: bool| rows(if is_needed { k * k } else { 0 });
        let last = group.terms.iter().map(|term| term.0).max().unwrap_or(0);
        let widths = [&[task.input_size()], &recipe.hidden[..last], &[UNITS_AT_ONCE]].concat();
        let input = |units: usize| (0..=k).map(|s| rows(units + usize::from(s == 0))).collect();
        let layer = |(position, &units): (usize, &usize)| {
            let metric = matrix(group.terms.iter().any(|term| term.0 == position));
            Layer {
                sums: vec![rows(units); 1 + k],
                bends: rows(units),
                pull: metric.clone(),
                metric,
            }
        };
        Self {
            zero,
            function: recipe.activation.function(),
            group,
            inputs: widths.into_iter().map(input).collect(),
            layers: recipe.hidden[..=last].iter().enumerate().map(layer).collect(),
            target: matrix(group.target.is_some()),
        }
    }

    /// Adds the gradient of the penalties, summed over a block of points with these weights, to
    /// each map's, and returns that sum.
    pub fn add_gradient(
        &mut self,
        maps: &mut [Affine<V>],
        block: &Block<V::Scalar>,
        weights: Row<V>,
    ) -> f64 {
        self.load(block);
        self.forward(maps);
        let total = self.costs(weights);
        self.backward(maps);
        total
    }

    fn load(&mut self, block: &Block<V::Scalar>) {
        let size = self.inputs[0][1].len();
        apart!(self.zero => {
            for (stream, rows) in self.inputs[0].iter_mut().enumerate() {
                block.load(stream * size, &mut rows[..size]);
            }
            block.load(self.inputs[0].len() * size + 1, &mut self.target);
        });
    }

    fn forward(&mut self, maps: &[Affine<V>]) {
        let (zero, k, last) = (self.zero, self.inputs[0].len() - 1, self.layers.len() - 1);
        for (position, (layer, map)) in self.layers.iter_mut().zip(maps).enumerate() {
            let (before, after) = self.inputs.split_at_mut(position + 1);
            let (x, y) = (&before[position], &mut after[0]);
            layer.metric.fill([zero; ROW_VECTORS]);
            for first in (0..layer.bends.len()).step_by(UNITS_AT_ONCE) {
                let units = first..layer.bends.len().min(first + UNITS_AT_ONCE);
                // Nothing reads the last layer again, so its units all pass through the same rows.
                let kept = if position == last { 0..units.len() } else { units.clone() };
                let (slopes, sums) = layer.sums.split_at_mut(1);
                let (values, slopes) = (&mut y[0][kept.clone()], &mut slopes[0][units.clone()]);
                map.apply(&x[0], first, values);
                expand_rows(self.function, values, slopes, Some(&mut layer.bends[units.clone()]));
                for i in 0..k {
                    let sums = &mut sums[i][units.clone()];
                    map.apply(&x[1 + i], first, sums);
                    chain(zero, slopes, sums, &mut y[1 + i][kept.clone()]);
                    for j in 0..if layer.metric.is_empty() { 0 } else { i + 1 } {
                        let (u, v) = (&y[1 + i][kept.clone()], &y[1 + j][kept.clone()]);
                        add_to_metric(zero, u, v, &mut layer.metric[i * k + j]);
                    }
                }
            }
        }
    }

    fn costs(&mut self, weights: Row<V>) -> f64 {
        let (zero, k) = (self.zero, self.inputs[0].len() - 1);
        apart!(zero => {
            for layer in self.layers.iter_mut().filter(|layer| !layer.metric.is_empty()) {
                layer.pull.fill([zero; ROW_VECTORS]);
                for i in 0..k {
                    for j in 0..i {
                        layer.metric[j * k + i] = layer.metric[i * k + j];
                    }
                }
            }
            let mut total = zero;
            for &(position, kind, weight) in &self.group.terms {
                let (layer, mut weights) = (&mut self.layers[position], weights);
                for lanes in &mut weights {
                    *lanes = *lanes * weight;
                }
                let metric = Metric { k, g: &layer.metric, target: &self.target };
                total = total + cost(zero, kind, metric, weights, &mut layer.pull);
            }
            total.sum().to_f64()
        })
    }

    /// Once a map has its gradient, its input is overwritten with that input's cotangent.
    fn backward(&mut self, maps: &mut [Affine<V>]) {
        let last = self.layers.len() - 1;
        for (position, (layer, map)) in self.layers.iter_mut().zip(maps).enumerate().rev() {
            let later = (position < last).then(|| &self.inputs[position + 1][..]);
            chain_transposed(self.zero, &mut layer.sums, &layer.bends, later, &layer.pull);
            let [inputs, _] = map.shape();
            for (x, cotangent) in self.inputs[position].iter_mut().zip(&layer.sums) {
                map.add_gradient(x, cotangent);
                if position > 0 {
                    map.apply_transposed(cotangent, &mut x[..inputs], |_, sum| sum);
                }
            }
        }
    }
}
