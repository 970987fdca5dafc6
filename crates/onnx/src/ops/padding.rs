//! Padding and cropping.

use super::Call;
use super::Operator::{self, One};
use super::call::{distinct_axes, length};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::{ensure, refusal};

/// The position of an axis of some length that stands in for one outside it.
type Edge = fn(i64, i64) -> i64;

pub(super) fn find(name: &str) -> Option<Operator> {
    (name == "Pad").then_some(One(pad))
}

fn pad(c: &Call, b: &mut Builder) -> Result<Id> {
    let mut x = c.input(0)?;
    let pads = c.list(b, "pads", 1)?.ok_or_else(|| refusal!("the pads are missing"))?;
    let axes = c.integers(b, 3)?.unwrap_or_else(|| (0..b.rank(x) as i64).collect());
    ensure!(pads.len() == 2 * axes.len(), "each axis needs two pads");
    let value = match c.optional(2)? {
        Some(value) => b.reshape(value, &[])?,
        None => b.scalar(c.float("value", 0.0)?)?,
    };
    let modes: [(_, Option<Edge>); 4] = [
        ("constant", None),
        ("edge", Some(|index, len| index.clamp(0, len - 1))),
        ("wrap", Some(i64::rem_euclid)),
        ("reflect", Some(reflect)),
    ];
    let edge = c.mode("mode", &modes)?;
    for (index, axis) in distinct_axes(&axes, b.rank(x))?.into_iter().enumerate() {
        let amounts = [pads[index], pads[axes.len() + index]];
        x = match edge {
            None => with_constant(b, x, axis, amounts, value)?,
            Some(edge) => with_edge(b, x, axis, amounts, edge)?,
        };
    }
    Ok(x)
}

fn reflect(index: i64, len: i64) -> i64 {
    let period = (2 * (len - 1)).max(1);
    index.rem_euclid(period).min((-index).rem_euclid(period))
}

/// `x` without the cells that negative amounts remove, and the cells that remain to be added.
fn crop(b: &mut Builder, x: Id, axis: usize, amounts: [i64; 2]) -> Result<(Id, [usize; 2])> {
    let [start, end] = amounts.map(|amount| length(amount.min(0).saturating_neg()));
    let (start, len) = (start?, b.shape(x)[axis]);
    let kept = len.checked_sub(start + end?).ok_or_else(|| refusal!("the pads leave nothing"))?;
    let added = [length(amounts[0].max(0))?, length(amounts[1].max(0))?];
    Ok((b.slice(x, axis, start, 1, kept)?, added))
}

/// `x` with a value before and after an axis. A negative amount removes cells.
pub(super) fn with_constant(
    b: &mut Builder,
    x: Id,
    axis: usize,
    amounts: [i64; 2],
    value: Id,
) -> Result<Id> {
    let (x, [before, after]) = crop(b, x, axis, amounts)?;
    let mut border = |len| {
        let mut shape = b.shape(x);
        shape[axis] = len;
        b.broadcast(value, &shape)
    };
    let parts = [border(before)?, x, border(after)?];
    b.concat(&parts, axis)
}

fn with_edge(b: &mut Builder, x: Id, axis: usize, amounts: [i64; 2], edge: Edge) -> Result<Id> {
    let (x, [before, after]) = crop(b, x, axis, amounts)?;
    let len = b.shape(x)[axis];
    if before + after == 0 {
        return Ok(x);
    }
    ensure!(len > 0, "an empty axis has no edge");
    let source = |row: usize| [(edge(row as i64 - before as i64, len as i64) as usize, 1.0)];
    b.mix(x, axis, [before + len + after, 1], source)
}
