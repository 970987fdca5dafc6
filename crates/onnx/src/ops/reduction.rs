//! Sums, means, extremes and norms over axes.

use pullback_graph::{Function, Graph};

use super::Operator::{self, One};
use super::call::distinct_axes;
use super::{Call, arithmetic};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::data::Kind;
use crate::error::ensure;

/// Reduces some axes, each of which stays with length 1.
type Reduction = fn(&mut Builder, Id, &[usize]) -> Result<Id>;

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "ReduceSum" => One(|c, b| reduce(c, b, sum)),
        "ReduceMean" => {
            One(|c, b| reduce(c, b, if c.kind() == Kind::Integer { whole_mean } else { mean }))
        }
        "ReduceMax" => One(|c, b| reduce(c, b, max)),
        "ReduceMin" => One(|c, b| reduce(c, b, min)),
        "ReduceProd" => One(|c, b| reduce(c, b, product)),
        "ReduceSumSquare" => One(|c, b| reduce(c, b, sum_of_squares)),
        "ReduceL1" => One(|c, b| reduce(c, b, |b, x, axes| norm(b, x, axes, false))),
        "ReduceL2" => One(|c, b| reduce(c, b, |b, x, axes| norm(b, x, axes, true))),
        "ReduceLogSum" => One(|c, b| reduce(c, b, log_sum)),
        "ReduceLogSumExp" => One(|c, b| reduce(c, b, log_sum_exp)),
        "GlobalAveragePool" => One(|c, b| over_space(c, b, mean)),
        "GlobalMaxPool" => One(|c, b| over_space(c, b, max)),
        "CumSum" => One(cumulative_sum),
        _ => return None,
    })
}

fn reduce(c: &Call, b: &mut Builder, reduction: Reduction) -> Result<Id> {
    let x = c.input(0)?;
    ensure!(b.size(x) > 0, "an empty tensor is not supported");
    let mut axes = distinct_axes(&c.list(b, "axes", 1)?.unwrap_or_default(), b.rank(x))?;
    if !c.flag("noop_with_empty_axes", false)? && axes.is_empty() {
        axes = (0..b.rank(x)).collect();
    }
    let mut result = reduction(b, x, &axes)?;
    if c.kind() == Kind::Integer {
        result = arithmetic::truncate(b, result)?;
    }
    if c.flag("keepdims", true)? { Ok(result) } else { b.squeeze(result, &axes) }
}

fn over_space(c: &Call, b: &mut Builder, reduction: Reduction) -> Result<Id> {
    let x = c.input(0)?;
    reduction(b, x, &(2..b.rank(x)).collect::<Vec<_>>())
}

fn sum(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    axes.iter().try_fold(x, |x, &axis| b.along(x, axis, Graph::sum))
}

fn mean(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    axes.iter().try_fold(x, |x, &axis| b.along(x, axis, Graph::mean))
}

/// The mean of integers, for truncation. Half a unit more keeps a whole mean from falling short.
fn whole_mean(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    let total = sum(b, x, axes)?;
    let sign = b.map(Function::Sign, total)?;
    let half = b.scale(sign, 0.5)?;
    let total = b.add(total, half)?;
    b.scale(total, b.size(total) as f64 / b.size(x) as f64)
}

fn max(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    // The largest of one element is no choice, and so no kink.
    let shape = b.shape(x);
    let mut axes = axes.iter().filter(|&&axis| shape[axis] != 1);
    axes.try_fold(x, |x, &axis| b.along(x, axis, Graph::max))
}

fn min(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    let negated = b.scale(x, -1.0)?;
    let largest = max(b, negated, axes)?;
    b.scale(largest, -1.0)
}

/// Multiplies one half of each axis by the other, until one position is left.
fn product(b: &mut Builder, mut x: Id, axes: &[usize]) -> Result<Id> {
    for &axis in axes {
        while let len @ 2.. = b.shape(x)[axis] {
            let half = len / 2;
            let (first, second) = (b.slice(x, axis, 0, 1, half)?, b.slice(x, axis, half, 1, half)?);
            let parts = [b.mul(first, second)?, b.slice(x, axis, 2 * half, 1, len % 2)?];
            x = b.concat(&parts, axis)?;
        }
    }
    Ok(x)
}

fn sum_of_squares(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    let squares = b.mul(x, x)?;
    sum(b, squares, axes)
}

/// The Euclidean norm, or else the sum of absolute values.
pub(super) fn norm(b: &mut Builder, x: Id, axes: &[usize], euclidean: bool) -> Result<Id> {
    if euclidean {
        let square = sum_of_squares(b, x, axes)?;
        return b.map(Function::Sqrt, square);
    }
    let sizes = b.map(Function::Abs, x)?;
    sum(b, sizes, axes)
}

fn log_sum(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    let total = sum(b, x, axes)?;
    b.map(Function::Log, total)
}

fn log_sum_exp(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    axes.iter().try_fold(x, |x, &axis| b.log_sum_exp(x, axis))
}

fn cumulative_sum(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, axis) = (c.input(0)?, b.number(c.input(1)?)? as i64);
    let axis = b.axis(x, axis)?;
    let (skip, reverse) = (usize::from(c.flag("exclusive", false)?), c.flag("reverse", false)?);
    let len = b.shape(x)[axis];
    b.mix(x, axis, [len, len.div_ceil(2)], |row| {
        let terms = if reverse { row + skip..len } else { 0..row + 1 - skip };
        terms.map(|index| (index, 1.0))
    })
}
