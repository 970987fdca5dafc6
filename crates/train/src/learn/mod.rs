//! Training one network.
//!
//! Samples fill the lanes of the vectors, so a layer of four units wastes none of them. A step
//! allocates nothing, and passes its batch through the network a few vectors at a time.

mod cost;
mod loss;
mod network;
mod optimizer;
mod samples;
mod shaping;
mod source;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use network::Network;
use optimizer::Descent;
use pullback_cpu::reverse::RowLanes;
use pullback_cpu::{apart, with_lanes};
use pullback_geometry::{Error, Result};
use pullback_graph::{Precision, Streams};
use samples::{Embedding, Samples};
use shaping::{Group, Shaper};
use source::Source;

use crate::task::Examples;
use crate::{Job, Outcome, Perceptron, Run, Snapshot, Task};

/// The growth of the largest weight past which a penalised run has diverged.
const EXPLOSION: f64 = 1e3;

pub(crate) fn learn(job: &Job, stop: &AtomicBool) -> Result<Run> {
    match job.recipe.dtype {
        Precision::Float32 => with_lanes!(f32, zero => learn_with(zero, job, stop)),
        Precision::Float64 => with_lanes!(f64, zero => learn_with(zero, job, stop)),
    }
}

#[inline(never)]
fn learn_with<V: RowLanes>(zero: V, job: &Job, stop: &AtomicBool) -> Result<Run> {
    let Job { task, recipe, seed } = *job;
    let embedding = Embedding::plan(task, recipe.dtype, Streams::VALUE)?;
    let mut samples = Samples::new(task, &embedding, Source::training(task, seed))?;
    samples.add_noise(recipe.noise, recipe.embedding_noise, seed);
    let initial = Perceptron::initial(task, recipe, seed);
    let mut network = Network::new(zero, &initial);
    let mut descent = Descent::new(zero, recipe, &network.maps);

    let groups = Group::all(job)?;
    let streams = Streams { coordinates: task.dimension(), second_order: false };
    let tangents = (!groups.is_empty()).then(|| Embedding::plan(task, recipe.dtype, streams));
    let (tangents, mut shapers) = (tangents.transpose()?, Vec::new());
    for (group, tangents) in groups.iter().zip(tangents.iter().cycle()) {
        shapers.push((Shaper::new(zero, job, group), group.samples(job, tangents)?));
    }

    let (mut loss, mut checkpoints) = (Vec::with_capacity(recipe.steps), Vec::new());
    let (mut penalty, share) = (Vec::new(), 1.0 / recipe.batch as f64);
    let mut due = recipe.checkpoint_steps().into_iter().peekable();
    for step in 0..=recipe.steps {
        if due.next_if_eq(&step).is_some() {
            checkpoints.push(Snapshot { step, network: network.perceptron() });
        }
        if step == recipe.steps {
            break;
        }
        let (mut total, mut cost) = (0.0, 0.0);
        for count in blocks::<V>(recipe.batch) {
            if stop.load(Relaxed) {
                return Err(Error::Interrupted);
            }
            network.forward(&samples.take(count));
            total += network.backward(count, share);
            for (shaper, points) in &mut shapers {
                let weights = apart!(zero => network.weights(count, share));
                cost += shaper.add_gradient(&mut network.maps, &points.take(count), weights);
            }
        }
        loss.push(total);
        if !recipe.penalty.is_empty() {
            penalty.push(cost);
        }
        if !(total + cost).is_finite() {
            break;
        }
        descent.step(&mut network.maps);
    }

    let weights = network.perceptron();
    let last = loss.last().into_iter().chain(penalty.last());
    let overflowed = !last.chain(weights.layers.iter().flatten()).all(|x| x.is_finite());
    let mut score = |examples: &Examples| match overflowed {
        true => Ok(f64::NAN),
        false => accuracy(&mut network, task, &embedding, examples),
    };
    let test = task.test_examples();
    let accuracy = score(&test)?;
    let held_out_accuracy = task.held_out_examples().as_ref().map(score).transpose()?;
    // A penalty can throw weights so far that their units saturate, and then the loss looks well.
    let exploded = !groups.is_empty() && scale(&weights) > EXPLOSION * scale(&initial);
    let outcome = match exploded {
        true => Outcome::Diverged,
        false => Outcome::judge(&loss, accuracy, commonest_share(&test.labels, task.classes())),
    };
    Ok(Run {
        seed,
        recipe: recipe.clone(),
        outcome,
        loss,
        penalty,
        accuracy,
        held_out_accuracy,
        network: weights,
        checkpoints,
    })
}

/// The size of the largest weight, or 1 if that is more.
fn scale(network: &Perceptron) -> f64 {
    network.layers.iter().flatten().fold(1.0, |most, weight| weight.abs().max(most))
}

/// The sizes of the blocks in which some samples pass through the network.
fn blocks<V: RowLanes>(samples: usize) -> impl Iterator<Item = usize> {
    let block = Network::<V>::BLOCK;
    (0..samples.div_ceil(block)).map(move |n| block.min(samples - n * block))
}

fn accuracy<V: RowLanes>(
    network: &mut Network<V>,
    task: &Task,
    embedding: &Embedding,
    examples: &Examples,
) -> Result<f64> {
    let mut samples = Samples::new(task, embedding, Source::in_order(examples))?;
    let mut correct = 0;
    for count in blocks::<V>(examples.labels.len()) {
        network.forward(&samples.take(count));
        correct += network.count_correct(count);
    }
    Ok(correct as f64 / examples.labels.len() as f64)
}

fn commonest_share(labels: &[u16], classes: usize) -> f64 {
    let mut counts = vec![0_usize; classes];
    labels.iter().for_each(|&label| counts[usize::from(label)] += 1);
    counts.into_iter().max().unwrap_or(0) as f64 / labels.len() as f64
}
