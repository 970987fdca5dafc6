//! Where points come from.

use pullback_cpu::with_lanes;
use pullback_geometry::Coordinate;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use rand_chacha::ChaCha8Rng;

use crate::Task;
use crate::random::{Purpose, generator};
use crate::task::{Examples, Labelling, Rule, pattern};

pub(super) enum Source<'a> {
    /// Fresh uniform points outside the held-out region.
    Uniform { rule: &'a Rule, generator: ChaCha8Rng, words: Vec<u32> },
    /// Fresh uniform points of the whole manifold, without labels.
    Anywhere { axes: &'a [Coordinate], generator: ChaCha8Rng, words: Vec<u32> },
    /// Given points again and again, shuffled before each pass if there is a generator.
    Listed { examples: &'a Examples, order: Vec<usize>, next: usize, generator: Option<ChaCha8Rng> },
}

impl<'a> Source<'a> {
    pub fn training(task: &'a Task, seed: u64) -> Self {
        let generator = generator(seed, Purpose::Samples);
        match &task.labelling {
            Labelling::Rule(rule) => Self::Uniform { rule, generator, words: Vec::new() },
            Labelling::Data { examples, .. } => Self::listed(examples, Some(generator)),
        }
    }

    /// The points of a penalty: a target's, else the whole manifold, else the task's own.
    pub fn everywhere(task: &'a Task, target: Option<&'a Examples>, seed: u64) -> Self {
        let generator = generator(seed, Purpose::Penalties);
        match (target, task.manifold()) {
            (Some(examples), _) => Self::listed(examples, Some(generator)),
            (None, Some(manifold)) => {
                Self::Anywhere { axes: &manifold.coordinates, generator, words: Vec::new() }
            }
            (None, None) => Self::training(task, seed),
        }
    }

    /// The numbers in the metric that comes with each point.
    pub fn metric_entries(&self) -> usize {
        match self {
            Self::Listed { examples, .. } => examples.metrics.len() / examples.labels.len().max(1),
            _ => 0,
        }
    }

    pub fn in_order(examples: &'a Examples) -> Self {
        Self::listed(examples, None)
    }

    fn listed(examples: &'a Examples, generator: Option<ChaCha8Rng>) -> Self {
        Self::Listed { examples, order: (0..examples.labels.len()).collect(), next: 0, generator }
    }

    /// Overwrites `to` with the next examples.
    pub fn fill(&mut self, to: &mut Examples) {
        let (k, entries) = (to.points.len() / to.labels.len(), self.metric_entries());
        match self {
            Self::Uniform { rule, generator, words } => {
                words.resize(to.points.len(), 0);
                generator.fill(&mut words[..]);
                // With the number of bits known, the loops over them unroll and vectorise.
                with_lanes!(f64, _zero => match k {
                    1 => uniform::<1>(rule, words, generator, to),
                    2 => uniform::<2>(rule, words, generator, to),
                    3 => uniform::<3>(rule, words, generator, to),
                    _ => uniform::<4>(rule, words, generator, to),
                });
            }
            Self::Anywhere { axes, generator, words } => {
                words.resize(to.points.len(), 0);
                generator.fill(&mut words[..]);
                for (n, axis) in axes.iter().enumerate() {
                    let (low, step) = steps(axis);
                    for (point, words) in to.points.chunks_exact_mut(k).zip(words.chunks_exact(k)) {
                        point[n] = low + f64::from(words[n]) * step;
                    }
                }
            }
            Self::Listed { examples, order, next, generator } => {
                for (n, (point, label)) in
                    to.points.chunks_exact_mut(k).zip(&mut to.labels).enumerate()
                {
                    if let (0, Some(generator)) = (*next, &mut *generator) {
                        order.shuffle(generator);
                    }
                    point.copy_from_slice(&examples.points[order[*next] * k..][..k]);
                    *label = examples.labels[order[*next]];
                    if entries > 0 {
                        let metric = &examples.metrics[order[*next] * entries..][..entries];
                        to.metrics[n * entries..][..entries].copy_from_slice(metric);
                    }
                    *next = if *next + 1 == order.len() { 0 } else { *next + 1 };
                }
            }
        }
    }
}

/// The start of a coordinate, and the step that spreads 32 bits over its range.
#[inline(always)]
fn steps(axis: &Coordinate) -> (f64, f64) {
    (axis.low, axis.length() / 2_f64.powi(32))
}

#[inline(always)]
fn uniform<const K: usize>(rule: &Rule, words: &[u32], spare: &mut ChaCha8Rng, to: &mut Examples) {
    let axes: [_; K] = std::array::from_fn(|axis| steps(&rule.bits[axis].coordinate));
    let place =
        |words: [u32; K]| std::array::from_fn(|n| axes[n].0 + f64::from(words[n]) * axes[n].1);
    let points = to.points.as_chunks_mut::<K>().0;
    points.iter_mut().zip(words.as_chunks().0).for_each(|(point, &words)| *point = place(words));
    if rule.held_out.is_some() {
        for point in &mut *points {
            while rule.holds_out(point) {
                *point = place(std::array::from_fn(|_| spare.next_u32()));
            }
        }
    }
    // A copy of the rule on the stack cannot be changed by writing a label, so it stays in registers.
    let (switches, table): ([_; K], _) = (std::array::from_fn(|n| rule.bits[n].switch), rule.table);
    for (label, point) in to.labels.iter_mut().zip(points) {
        *label = (u32::from(table) >> pattern(|place| switches[place], point) & 1) as u16;
    }
}
