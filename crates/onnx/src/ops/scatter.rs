//! Gathering and scattering by tensors of indices, which may depend on the input.

use pullback_graph::Comparison;

use super::Call;
use super::Operator::{self, One};
use super::call::{length, position};
use super::indexing::{pick, take};
use super::padding;
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::ensure;

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "GatherElements" => One(gather_elements),
        "GatherND" => One(gather_nd),
        "ScatterElements" => One(scatter_elements),
        "ScatterND" => One(scatter_nd),
        _ => return None,
    })
}

/// How the updates at a place meet its old value.
#[derive(Clone, Copy, PartialEq)]
enum Reduction {
    Replace,
    Add,
    Multiply,
    /// The largest, or with −1 the smallest.
    Extreme(f64),
}

impl Reduction {
    fn read(c: &Call) -> Result<Self> {
        let modes = [
            ("none", Self::Replace),
            ("add", Self::Add),
            ("mul", Self::Multiply),
            ("max", Self::Extreme(1.0)),
            ("min", Self::Extreme(-1.0)),
        ];
        c.mode("reduction", &modes)
    }
}

/// The data, the indices, and the axis along which they index single elements.
fn by_element(c: &Call, b: &Builder) -> Result<(Id, Id, usize)> {
    let (x, indices) = (c.input(0)?, c.input(1)?);
    let (axis, from, to) = (b.axis(x, c.int("axis", 0)?)?, b.shape(x), b.shape(indices));
    let fits = from.len() == to.len() && (0..to.len()).all(|n| n == axis || to[n] <= from[n]);
    ensure!(fits, "the indices {to:?} do not fit the shape {from:?}");
    Ok((x, indices, axis))
}

/// The row-major place in `x` of the element that each of some known indices picks.
fn offsets(b: &mut Builder, x: Id, indices: Id, axis: usize) -> Result<Vec<usize>> {
    let (from, to) = (b.shape(x), b.shape(indices));
    let locate = |(mut element, index): (usize, i64)| {
        let (mut offset, mut stride) = (0, 1);
        for other in (0..to.len()).rev() {
            let index = if other == axis { index } else { (element % to[other]) as i64 };
            offset += stride * position(index, from[other])?;
            (element, stride) = (element / to[other], stride * from[other]);
        }
        Ok(offset)
    };
    b.integers(indices)?.into_iter().enumerate().map(locate).collect()
}

fn gather_elements(c: &Call, b: &mut Builder) -> Result<Id> {
    let (mut x, indices, axis) = by_element(c, b)?;
    if b.is_known(indices) {
        let (offsets, flat) = (offsets(b, x, indices, axis)?, b.flatten_from(x, 0)?);
        let taken = take(b, flat, 0, &offsets)?;
        return b.reshape(taken, &b.shape(indices));
    }
    for (other, len) in b.shape(indices).into_iter().enumerate().filter(|&(n, _)| n != axis) {
        x = b.slice(x, other, 0, 1, len)?;
    }
    let places = b.places(indices, b.shape(x)[axis])?;
    b.take(x, places, axis)
}

fn scatter_elements(c: &Call, b: &mut Builder) -> Result<Id> {
    let ((x, indices, axis), updates) = (by_element(c, b)?, c.input(2)?);
    ensure!(b.shape(updates) == b.shape(indices), "the updates do not fit the indices");
    if b.is_known(indices) {
        let (offsets, column) = (offsets(b, x, indices, axis)?, b.reshape(x, &[b.size(x), 1])?);
        return update_known(c, b, column, &offsets);
    }
    let places = b.places(indices, b.shape(x)[axis])?;
    update_varying(c, b, x, places, updates, axis)
}

/// The first input as a matrix, the row that each tuple of the second input picks, and the shape
/// that those rows have together. The first `shared` axes are common to both inputs.
fn by_row(c: &Call, b: &mut Builder, shared: usize) -> Result<(Id, Id, Vec<usize>)> {
    let (x, indices) = (c.input(0)?, c.input(1)?);
    let (from, mut to) = (b.shape(x), b.shape(indices));
    let depth = to.pop().unwrap_or(0);
    let fits = depth > 0 && shared + depth <= from.len() && to.starts_with(&from[..shared]);
    ensure!(fits, "the indices {:?} do not fit the shape {from:?}", b.shape(indices));
    let (indexed, rest) = from.split_at(shared + depth);
    let (count, per_item): (usize, usize) = (to.iter().product(), to[shared..].iter().product());
    b.spend(count)?;
    let (tuples, mut rows) = (
        b.reshape(indices, &[count, depth])?,
        b.vector((0..count).map(|n| (n / per_item) as f64))?,
    );
    for (column, &len) in indexed[shared..].iter().enumerate() {
        let index = b.index(tuples, 1, column)?;
        let (places, start) = (b.places(index, len)?, b.scale(rows, len as f64)?);
        rows = b.add(start, places)?;
    }
    let matrix = b.reshape(x, &[indexed.iter().product(), rest.iter().product()])?;
    Ok((matrix, rows, [&to, rest].concat()))
}

fn gather_nd(c: &Call, b: &mut Builder) -> Result<Id> {
    let (matrix, rows, shape) = by_row(c, b, length(c.int("batch_dims", 0)?)?)?;
    let taken = pick(b, matrix, 0, rows)?;
    b.reshape(taken, &shape)
}

fn scatter_nd(c: &Call, b: &mut Builder) -> Result<Id> {
    let (matrix, rows, _) = by_row(c, b, 0)?;
    if b.is_known(rows) {
        let count = b.shape(matrix)[0];
        let rows: Result<Vec<_>> = b.integers(rows)?.iter().map(|&n| position(n, count)).collect();
        return update_known(c, b, matrix, &rows?);
    }
    let places = b.unsqueeze(rows, 1)?;
    let updates = b.reshape(c.input(2)?, &[b.size(rows), b.shape(matrix)[1]])?;
    let updated = update_varying(c, b, matrix, places, updates, 0)?;
    b.reshape(updated, &b.shape(c.input(0)?))
}

/// Each row of the result comes from its old self and the updates that arrive at it.
fn update_known(c: &Call, b: &mut Builder, old: Id, rows: &[usize]) -> Result<Id> {
    let [count, width] = b.dims(old)?;
    b.spend(count + rows.len())?;
    let mut groups = Vec::from_iter((0..count).map(|row| vec![row]));
    rows.iter().enumerate().for_each(|(update, &row)| groups[row].push(count + update));
    let new = b.reshape(c.input(2)?, &[rows.len(), width])?;
    let both = b.concat(&[old, new], 0)?;
    let updated = match Reduction::read(c)? {
        Reduction::Replace => {
            take(b, both, 0, &Vec::from_iter(groups.iter().map(|group| group[group.len() - 1])))?
        }
        Reduction::Add => {
            b.mix(both, 0, [count, 1], |row| groups[row].iter().map(|&n| (n, 1.0)))?
        }
        Reduction::Extreme(sign) => {
            let signed = b.scale(both, sign)?;
            let largest =
                b.along(signed, 0, |graph, x, axis| graph.max_of_groups(x, axis, groups))?;
            b.scale(largest, sign)?
        }
        Reduction::Multiply => {
            // A row with fewer updates than others is multiplied by ones.
            let (ones, spare) = (b.filled(&[1, width], 1.0)?, count + rows.len());
            let all = b.concat(&[both, ones], 0)?;
            (1..groups.iter().map(Vec::len).max().unwrap_or(0)).try_fold(old, |product, n| {
                let source = |row: usize| [(*groups[row].get(n).unwrap_or(&spare), 1.0)];
                let factor = b.mix(all, 0, [count, 1], source)?;
                b.mul(product, factor)
            })?
        }
    };
    b.reshape(updated, &b.shape(c.input(0)?))
}

fn update_varying(
    c: &Call,
    b: &mut Builder,
    old: Id,
    places: Id,
    updates: Id,
    axis: usize,
) -> Result<Id> {
    let reduction = Reduction::read(c)?;
    ensure!(
        matches!(reduction, Reduction::Replace | Reduction::Add),
        "only the reduction \"add\" is supported where an index depends on the input"
    );
    let (shape, zero) = (b.shape(old), b.scalar(0.0)?);
    let spread = |b: &mut Builder, x| {
        let sums = b.scatter(x, places, axis, shape[axis])?;
        (0..shape.len()).try_fold(sums, |sums, other| {
            let missing = shape[other] - b.shape(sums)[other];
            padding::with_constant(b, sums, other, [0, missing as i64], zero)
        })
    };
    let sums = spread(b, updates)?;
    if reduction == Reduction::Add {
        return b.add(old, sums);
    }
    // The standard allows no place twice. Where one comes twice with one value, it gets that.
    let ones = b.filled(&b.shape(updates), 1.0)?;
    let arrivals = spread(b, ones)?;
    let is_kept = b.compare(Comparison::Equal, arrivals, zero)?;
    let divisor = b.add(arrivals, is_kept)?;
    let mean = b.div(sums, divisor)?;
    b.select(is_kept, old, mean)
}
