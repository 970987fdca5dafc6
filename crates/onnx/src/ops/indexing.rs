//! Joining, splitting, and picking positions along an axis.

use super::Call;
use super::Operator::{self, Many, One, Sequence};
use super::call::{distinct_axes, length, lengths, position};
use super::shape::boundary;
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::{ensure, refusal};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "Concat" => One(|c, b| concat(c, b, &c.inputs()?, false)),
        "Split" => Many(split),
        "Slice" => One(slice),
        "Gather" => One(|c, b| gather(b, c.input(0)?, c.int("axis", 0)?, c.input(1)?)),
        "ReverseSequence" => One(reverse_sequence),
        "Trilu" => One(triangle),
        "SequenceConstruct" => Sequence(|c, _| c.inputs()),
        "SequenceEmpty" => Sequence(|c, _| {
            c.accept(&["dtype"]);
            Ok(Vec::new())
        }),
        "SequenceInsert" => Sequence(sequence_insert),
        "SplitToSequence" => Sequence(split_to_sequence),
        "SequenceAt" => One(sequence_at),
        "SequenceLength" => One(|c, b| b.scalar(c.sequence(0)?.len() as f64)),
        "ConcatFromSequence" => {
            One(|c, b| concat(c, b, c.sequence(0)?, c.flag("new_axis", false)?))
        }
        _ => return None,
    })
}

fn concat(c: &Call, b: &mut Builder, parts: &[Id], new_axis: bool) -> Result<Id> {
    let rank = parts.iter().map(|&part| b.rank(part)).max().unwrap_or(0) + usize::from(new_axis);
    let axis = distinct_axes(&[c.required_int("axis")?], rank)?[0];
    if new_axis { b.stack(parts, axis) } else { b.concat(parts, axis) }
}

/// The lengths of `count` parts of a given size, of which the last may be shorter.
fn chunks(b: &mut Builder, len: usize, size: usize, count: usize) -> Result<Vec<usize>> {
    b.spend(count.saturating_mul(64))?;
    Ok((0..count).map(|part| size.min(len.saturating_sub(part * size))).collect())
}

fn split(c: &Call, b: &mut Builder) -> Result<Vec<Id>> {
    c.accept(&["num_outputs"]);
    let (x, count) = (c.input(0)?, c.output_count().max(1));
    let axis = b.axis(x, c.int("axis", 0)?)?;
    let len = b.shape(x)[axis];
    let parts = match c.list(b, "split", 1)? {
        Some(parts) => lengths(&parts)?,
        None => chunks(b, len, len.div_ceil(count), count)?,
    };
    b.split(x, axis, &parts)
}

fn split_to_sequence(c: &Call, b: &mut Builder) -> Result<Vec<Id>> {
    let (x, given, keeps_axis) = (c.input(0)?, c.optional(1)?, c.flag("keepdims", true)?);
    let axis = b.axis(x, c.int("axis", 0)?)?;
    let len = b.shape(x)[axis];
    let parts = match given {
        Some(parts) if b.rank(parts) > 0 => lengths(&b.integers(parts)?)?,
        _ => {
            let size = given.map_or(Ok(1), |size| length(b.number(size)? as i64))?;
            ensure!(size > 0, "the parts must not be empty");
            chunks(b, len, size, len.div_ceil(size))?
        }
    };
    let dropped = if keeps_axis || given.is_some() { vec![] } else { vec![axis] };
    b.split(x, axis, &parts)?.into_iter().map(|part| b.squeeze(part, &dropped)).collect()
}

fn sequence_at(c: &Call, b: &mut Builder) -> Result<Id> {
    let parts = c.sequence(0)?;
    Ok(parts[position(b.number(c.input(1)?)? as i64, parts.len())?])
}

fn sequence_insert(c: &Call, b: &mut Builder) -> Result<Vec<Id>> {
    let mut parts = c.sequence(0)?.to_vec();
    b.spend(parts.len())?;
    let place = match c.optional(2)?.map(|place| b.number(place)).transpose()? {
        Some(place) if place != parts.len() as f64 => position(place as i64, parts.len())?,
        _ => parts.len(),
    };
    parts.insert(place, c.input(1)?);
    Ok(parts)
}

fn slice(c: &Call, b: &mut Builder) -> Result<Id> {
    let mut x = c.input(0)?;
    let (starts, ends) = (c.list(b, "starts", 1)?, c.list(b, "ends", 2)?);
    let (starts, ends) = starts.zip(ends).ok_or_else(|| refusal!("the bounds are missing"))?;
    let axes = c.list(b, "axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = c.integers(b, 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    let agree = [ends.len(), axes.len(), steps.len()] == [starts.len(); 3];
    ensure!(agree && !steps.contains(&0), "the starts, ends, axes and steps do not agree");
    for (index, axis) in distinct_axes(&axes, b.rank(x))?.into_iter().enumerate() {
        let (len, step) = (b.shape(x)[axis], steps[index]);
        let (start, span) = if step > 0 {
            let start = boundary(starts[index], len);
            (start, boundary(ends[index], len).saturating_sub(start))
        } else {
            // Going backwards, these are the boundaries just after the start and the end.
            let after = |index: i64| {
                boundary(if index == -1 { i64::MAX } else { index.saturating_add(1) }, len)
            };
            let first = after(starts[index]).max(1).min(len);
            (first.saturating_sub(1), first.saturating_sub(after(ends[index])))
        };
        x = b.slice(x, axis, start, step as isize, span.div_ceil(step.unsigned_abs() as usize))?;
    }
    Ok(x)
}

/// Some positions along an axis. Evenly spaced ones are a slice, which needs no copy.
pub(super) fn take(b: &mut Builder, x: Id, axis: usize, positions: &[usize]) -> Result<Id> {
    let mut steps = positions.windows(2).map(|pair| pair[1] as isize - pair[0] as isize);
    let step = steps.next().unwrap_or(1);
    if step != 0 && steps.all(|other| other == step) {
        return b.slice(x, axis, positions.first().copied().unwrap_or(0), step, positions.len());
    }
    b.mix(x, axis, [positions.len(), 1], |row| [(positions[row], 1.0)])
}

/// The positions along an axis that a tensor of indices holds, in row-major order.
pub(super) fn pick(b: &mut Builder, x: Id, axis: usize, indices: Id) -> Result<Id> {
    let len = b.shape(x)[axis];
    if b.is_known(indices) {
        let positions = b.integers(indices)?.into_iter().map(|index| position(index, len));
        return take(b, x, axis, &positions.collect::<Result<Vec<_>>>()?);
    }
    let mut line = vec![1; b.rank(x)];
    line[axis] = b.size(indices);
    let indices = b.reshape(indices, &line)?;
    let places = b.places(indices, len)?;
    b.take(x, places, axis)
}

pub(super) fn gather(b: &mut Builder, x: Id, axis: i64, indices: Id) -> Result<Id> {
    let (axis, shape) = (b.axis(x, axis)?, b.shape(x));
    let taken = pick(b, x, axis, indices)?;
    b.reshape(taken, &[&shape[..axis], &b.shape(indices), &shape[axis + 1..]].concat())
}

fn reverse_sequence(c: &Call, b: &mut Builder) -> Result<Id> {
    c.accept(&["batch_axis"]);
    let x = c.input(0)?;
    let axis = b.axis(x, c.int("time_axis", 0)?)?;
    let (len, lengths) = (b.shape(x)[axis], b.integers(c.input(1)?)?);
    ensure!(lengths.iter().all(|&own| own == len as i64), "padded sequences are not supported");
    b.slice(x, axis, len.saturating_sub(1), -1, len)
}

fn triangle(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, upper) = (c.input(0)?, c.flag("upper", true)?);
    let diagonal = c.optional(1)?.map_or(Ok(0.0), |k| b.number(k))? as i64;
    let size = [b.shape(x)[b.axis(x, -2)?], b.shape(x)[b.axis(x, -1)?]];
    let is_kept = |offset| if upper { offset >= diagonal } else { offset <= diagonal };
    let mask = b.matrix(size, |row, column| is_kept(column - row).into())?;
    let zero = b.scalar(0.0)?;
    b.select(mask, x, zero)
}
