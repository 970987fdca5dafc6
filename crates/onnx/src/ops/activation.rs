//! Activation functions.

use pullback_graph::{Comparison, Function, Graph, NodeId};

use super::Operator::{self, Map, One};
use super::{Call, arithmetic};
use crate::builder::{Builder, Id};
use crate::error::ensure;
use crate::{Error, Result};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "Relu" => Map(Function::Relu),
        "Tanh" => Map(Function::Tanh),
        "Sigmoid" => Map(Function::Sigmoid),
        "Softplus" => Map(Function::Softplus),
        "Softsign" => Map(Function::Softsign),
        "Mish" => Map(Function::Mish),
        "HardSwish" => Map(Function::HardSwish),
        "Elu" => One(|c, b| b.map(Function::Elu(c.float("alpha", 1.0)?), c.input(0)?)),
        "LeakyRelu" => One(|c, b| b.map(Function::LeakyRelu(c.float("alpha", 0.01)?), c.input(0)?)),
        "Celu" => One(|c, b| stretched(b, Function::Elu(1.0), c.input(0)?, c.float("alpha", 1.0)?)),
        "Swish" => {
            One(|c, b| stretched(b, Function::Silu, c.input(0)?, 1.0 / c.float("alpha", 1.0)?))
        }
        "Gelu" => One(gelu),
        "Selu" => One(selu),
        "HardSigmoid" => One(hard_sigmoid),
        "PRelu" => One(prelu),
        "ThresholdedRelu" => One(thresholded_relu),
        "Clip" => One(clip),
        "Softmax" => One(|c, b| softmax(c, b, Graph::softmax)),
        "LogSoftmax" => One(|c, b| softmax(c, b, Graph::log_softmax)),
        "Dropout" => One(dropout),
        _ => return None,
    })
}

/// width·function(x / width)
pub(super) fn stretched(b: &mut Builder, function: Function, x: Id, width: f64) -> Result<Id> {
    ensure!(width > 0.0 && width.is_finite(), "the function's parameter must be positive");
    let argument = b.scale(x, 1.0 / width)?;
    let value = b.map(function, argument)?;
    b.scale(value, width)
}

fn gelu(c: &Call, b: &mut Builder) -> Result<Id> {
    let function =
        c.mode("approximate", &[("none", Function::Gelu), ("tanh", Function::GeluTanh)])?;
    b.map(function, c.input(0)?)
}

fn selu(c: &Call, b: &mut Builder) -> Result<Id> {
    let elu = b.map(Function::Elu(c.float("alpha", 1.673_263_242_354_377_2)?), c.input(0)?)?;
    b.scale(elu, c.float("gamma", 1.050_700_987_355_480_5)?)
}

fn hard_sigmoid(c: &Call, b: &mut Builder) -> Result<Id> {
    let line = b.affine(c.input(0)?, c.float("alpha", 0.2)?, c.float("beta", 0.5)?)?;
    b.map(Function::Clip(0.0, 1.0), line)
}

fn prelu(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, slope) = (c.input(0)?, c.input(1)?);
    if let Some(slope) = b.as_number(slope) {
        return b.map(Function::LeakyRelu(slope), x);
    }
    let below = b.mul(x, slope)?;
    above_or(b, x, 0.0, below)
}

fn thresholded_relu(c: &Call, b: &mut Builder) -> Result<Id> {
    let zero = b.scalar(0.0)?;
    above_or(b, c.input(0)?, c.float("alpha", 1.0)?, zero)
}

/// `x` where it is above a threshold, and `below` elsewhere.
fn above_or(b: &mut Builder, x: Id, threshold: f64, below: Id) -> Result<Id> {
    let threshold = b.scalar(threshold)?;
    let is_above = b.compare(Comparison::Greater, x, threshold)?;
    b.select(is_above, x, below)
}

fn clip(c: &Call, b: &mut Builder) -> Result<Id> {
    let mut bound = |name, index, default| match c.optional(index)? {
        Some(bound) => Ok(bound),
        None => b.scalar(c.float(name, default)?),
    };
    let (low, high) = (bound("min", 1, f64::NEG_INFINITY)?, bound("max", 2, f64::INFINITY)?);
    if let (Some(low), Some(high)) = (b.as_number(low), b.as_number(high)) {
        ensure!(!low.is_nan() && !high.is_nan(), "a bound is NaN");
        return b.map(Function::Clip(low.min(high), high), c.input(0)?);
    }
    let raised = arithmetic::larger(b, c.input(0)?, low)?;
    arithmetic::smaller(b, raised, high)
}

fn softmax(
    c: &Call,
    b: &mut Builder,
    build: fn(&mut Graph, NodeId, usize) -> pullback_graph::Result<NodeId>,
) -> Result<Id> {
    let x = c.input(0)?;
    if c.opset() >= 13 {
        return b.softmax(x, b.axis(x, c.int("axis", -1)?)?, build);
    }
    // Before opset 13 it acts on all axes from the given one on.
    let axis = b.axis(x, c.int("axis", 1)?)?;
    let rows = b.flatten_from(x, axis)?;
    let result = b.softmax(rows, axis, build)?;
    b.reshape(result, &b.shape(x))
}

fn dropout(c: &Call, b: &mut Builder) -> Result<Id> {
    c.accept(&["ratio", "seed"]);
    let mut setting = |index, default| c.optional(index)?.map_or(Ok(default), |x| b.number(x));
    if setting(2, 0.0)? != 0.0 && setting(1, 0.5)? != 0.0 {
        return Err(Error::TrainingMode);
    }
    c.input(0)
}
