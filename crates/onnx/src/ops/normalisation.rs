//! Normalisation layers.

use pullback_graph::{Function, Graph};

use super::Call;
use super::Operator::{self, One};
use crate::builder::{Builder, Id};
use crate::error::ensure;
use crate::{Error, Result};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "BatchNormalization" => One(batch),
        "LayerNormalization" => One(|c, b| layer(c, b, true)),
        "RMSNormalization" => One(|c, b| layer(c, b, false)),
        "InstanceNormalization" => One(|c, b| group(c, b, None)),
        "GroupNormalization" => One(|c, b| group(c, b, Some(c.count("num_groups")?))),
        "LpNormalization" => One(unit_length),
        _ => return None,
    })
}

fn epsilon(c: &Call) -> Result<f64> {
    // `stash_type` is the precision of the sums, and the graph has one precision throughout.
    c.accept(&["stash_type"]);
    c.float("epsilon", 1e-5)
}

/// A vector with one number for each channel, shaped to broadcast along axis 1 of `x`.
pub(super) fn per_channel(b: &mut Builder, vector: Id, x: Id) -> Result<Id> {
    let mut shape = vec![1; b.rank(x).saturating_sub(1).max(1)];
    shape[0] = b.size(vector);
    b.reshape(vector, &shape)
}

fn scale_channels(b: &mut Builder, x: Id, scale: Id, bias: Id) -> Result<Id> {
    let (scale, bias) = (per_channel(b, scale, x)?, per_channel(b, bias, x)?);
    let scaled = b.mul(x, scale)?;
    b.add(scaled, bias)
}

/// (x − mean)·scale / √(variance + ε) + bias, with the stored statistics.
fn batch(c: &Call, b: &mut Builder) -> Result<Id> {
    c.accept(&["momentum"]);
    if c.flag("training_mode", false)? || c.output_count() > 1 {
        return Err(Error::TrainingMode);
    }
    let guarded = b.affine(c.input(4)?, 1.0, epsilon(c)?)?;
    let inverse_deviation = b.map(Function::Power(-0.5), guarded)?;
    let scale = b.mul(c.input(1)?, inverse_deviation)?;
    let scaled_mean = b.mul(c.input(3)?, scale)?;
    let bias = b.sub(c.input(2)?, scaled_mean)?;
    scale_channels(b, c.input(0)?, scale, bias)
}

/// `x` with a mean square of 1 over the axes from `first` on, and a mean of 0 if it is `centred`.
fn normalised(b: &mut Builder, x: Id, first: usize, centred: bool, epsilon: f64) -> Result<Id> {
    let build = if centred { Graph::standardise } else { Graph::normalise };
    let rows = b.flatten_from(x, first)?;
    let rows = b.along(rows, first, |graph, x, axis| build(graph, x, axis, epsilon))?;
    b.reshape(rows, &b.shape(x))
}

fn layer(c: &Call, b: &mut Builder, centred: bool) -> Result<Id> {
    let x = c.input(0)?;
    let x = normalised(b, x, b.axis(x, c.int("axis", -1)?)?, centred, epsilon(c)?)?;
    let scaled = b.mul(x, c.input(1)?)?;
    b.add_bias(scaled, c.optional(2)?)
}

/// Normalises each group of channels, or each channel by itself.
fn group(c: &Call, b: &mut Builder, groups: Option<usize>) -> Result<Id> {
    let (x, scale, bias) = (c.input(0)?, c.input(1)?, c.input(2)?);
    let shape = b.shape(x);
    let channels = shape[b.axis(x, 1)?];
    let groups = groups.unwrap_or(channels);
    let divides = groups > 0 && channels.is_multiple_of(groups);
    ensure!(divides, "{channels} channels make no {groups} groups");
    let members = channels / groups * shape[2..].iter().product::<usize>();
    let grouped = b.reshape(x, &[shape[0], groups, members])?;
    let grouped = normalised(b, grouped, 2, true, epsilon(c)?)?;
    // Before opset 21 the scale and the bias have one number for each group.
    let x = if b.size(scale) == channels { b.reshape(grouped, &shape)? } else { grouped };
    let result = scale_channels(b, x, scale, bias)?;
    b.reshape(result, &shape)
}

fn unit_length(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, order) = (c.input(0)?, c.int("p", 2)?);
    ensure!(order == 1 || order == 2, "the norm p = {order} is not supported");
    let norm = super::reduction::norm(b, x, &[b.axis(x, c.int("axis", -1)?)?], order == 2)?;
    // The zero vector stays zero.
    let guarded = b.map(Function::Clip(f32::MIN_POSITIVE.into(), f64::INFINITY), norm)?;
    b.div(x, guarded)
}
