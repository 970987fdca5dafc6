//! Reading and changing shapes, and constants made from them.

use super::Call;
use super::Operator::{self, One};
use super::call::{distinct_axes, length, lengths};
use crate::Result;
use crate::builder::{Builder, Id, checked_size};
use crate::error::{ensure, refusal};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "Identity" => One(|c, _| c.input(0)),
        "ZipMap" => One(zip_map),
        "Shape" => One(shape),
        "Size" => One(|c, b| b.scalar(b.size(c.input(0)?) as f64)),
        "Reshape" => One(reshape),
        "Flatten" => One(flatten),
        "Squeeze" => One(squeeze),
        "Unsqueeze" => One(unsqueeze),
        "Transpose" => One(transpose),
        "Expand" => One(expand),
        "Tile" => One(tile),
        "DepthToSpace" => One(depth_to_space),
        "SpaceToDepth" => One(space_to_depth),
        "ConstantOfShape" => One(constant_of_shape),
        "Range" => One(range),
        _ => return None,
    })
}

/// scikit-learn's table of probabilities by class, which keeps their order.
fn zip_map(c: &Call, _: &mut Builder) -> Result<Id> {
    c.accept(&["classlabels_int64s", "classlabels_strings"]);
    c.input(0)
}

/// A boundary between `len` positions, which may be counted from the end or lie outside them.
pub(super) fn boundary(index: i64, len: usize) -> usize {
    (if index < 0 { index + len as i64 } else { index }).clamp(0, len as i64) as usize
}

fn shape(c: &Call, b: &mut Builder) -> Result<Id> {
    let shape = b.shape(c.input(0)?);
    let start = boundary(c.int("start", 0)?, shape.len());
    let end = boundary(c.int("end", i64::MAX)?, shape.len()).max(start);
    b.vector(shape[start..end].iter().map(|&len| len as f64))
}

fn reshape(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, wanted) = (c.input(0)?, b.integers(c.input(1)?)?);
    let (old, copies_zeros) = (b.shape(x), !c.flag("allowzero", false)?);
    let misfit = || refusal!("{old:?} cannot be reshaped to {wanted:?}");
    let free = wanted.iter().position(|&len| len == -1);
    let resolve = |(axis, &len): (usize, &i64)| match len {
        0 if copies_zeros => old.get(axis).copied().ok_or_else(misfit),
        _ if Some(axis) == free => Ok(1),
        _ => length(len),
    };
    let mut shape = wanted.iter().enumerate().map(resolve).collect::<Result<Vec<_>>>()?;
    if let Some(axis) = free {
        shape[axis] = b.size(x).checked_div(checked_size(&shape)?).ok_or_else(misfit)?;
    }
    b.reshape(x, &shape)
}

fn flatten(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, axis) = (c.input(0)?, c.int("axis", 1)?);
    let shape = b.shape(x);
    let axis = if axis == shape.len() as i64 { shape.len() } else { b.axis(x, axis)? };
    b.reshape(x, &[shape[..axis].iter().product(), shape[axis..].iter().product()])
}

fn squeeze(c: &Call, b: &mut Builder) -> Result<Id> {
    let x = c.input(0)?;
    let axes = match c.list(b, "axes", 1)? {
        // To onnxruntime it means all axes, and to the standard none.
        Some(axes) if axes.is_empty() => {
            return Err(refusal!("an empty list of axes is not supported"));
        }
        Some(axes) => distinct_axes(&axes, b.rank(x))?,
        None => (0..b.rank(x)).filter(|&axis| b.shape(x)[axis] == 1).collect(),
    };
    b.squeeze(x, &axes)
}

fn unsqueeze(c: &Call, b: &mut Builder) -> Result<Id> {
    let x = c.input(0)?;
    let axes = c.list(b, "axes", 1)?.ok_or_else(|| refusal!("the axes are missing"))?;
    checked_size(&vec![1; axes.len()])?;
    let mut axes = distinct_axes(&axes, b.rank(x) + axes.len())?;
    axes.sort_unstable();
    axes.into_iter().try_fold(x, |x, axis| b.unsqueeze(x, axis))
}

fn transpose(c: &Call, b: &mut Builder) -> Result<Id> {
    let x = c.input(0)?;
    let order = c.ints("perm")?.unwrap_or_else(|| (0..b.rank(x) as i64).rev().collect());
    b.transpose(x, &distinct_axes(&order, b.rank(x))?)
}

fn expand(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, wanted) = (c.input(0)?, lengths(&b.integers(c.input(1)?)?)?);
    let template = b.filled(&wanted, 0.0)?;
    let shape = b.common_shape(x, template)?;
    b.broadcast(x, &shape)
}

fn tile(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, repeats) = (c.input(0)?, lengths(&b.integers(c.input(1)?)?)?);
    ensure!(repeats.len() == b.rank(x), "{repeats:?} does not fit the shape {:?}", b.shape(x));
    repeats.into_iter().enumerate().try_fold(x, |x, (axis, count)| b.repeat(x, axis, count, false))
}

/// Splits the axes of `x`, and reorders them.
fn shuffle(b: &mut Builder, x: Id, split: [usize; 6], order: [usize; 6]) -> Result<Id> {
    let x = b.reshape(x, &split)?;
    b.transpose(x, &order)
}

fn depth_to_space(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, block) = (c.input(0)?, c.count("blocksize")?);
    let [batch, channels, height, width] = b.dims(x)?;
    let depth = channels / block / block;
    let moved = match c.mode("mode", &[("DCR", true), ("CRD", false)])? {
        true => shuffle(b, x, [batch, block, block, depth, height, width], [0, 3, 4, 1, 5, 2])?,
        false => shuffle(b, x, [batch, depth, block, block, height, width], [0, 1, 4, 2, 5, 3])?,
    };
    b.reshape(moved, &[batch, depth, height * block, width * block])
}

fn space_to_depth(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, block) = (c.input(0)?, c.count("blocksize")?);
    let [batch, channels, height, width] = b.dims(x)?;
    let (height, width) = (height / block, width / block);
    let order = c.mode("mode", &[("DCR", [0, 3, 5, 1, 2, 4]), ("CRD", [0, 1, 3, 5, 2, 4])])?;
    let moved = shuffle(b, x, [batch, channels, height, block, width, block], order)?;
    b.reshape(moved, &[batch, channels * block * block, height, width])
}

fn constant_of_shape(c: &Call, b: &mut Builder) -> Result<Id> {
    let shape = lengths(&b.integers(c.input(0)?)?)?;
    let value = c.tensor("value")?.map_or(vec![0.0], |value| value.to_vec());
    ensure!(value.len() == 1, "the value must be one number");
    b.filled(&shape, value[0])
}

fn range(c: &Call, b: &mut Builder) -> Result<Id> {
    c.accept(&["stash_type"]);
    let (start, end) = (b.number(c.input(0)?)?, b.number(c.input(1)?)?);
    let step = b.number(c.input(2)?)?;
    let count = ((end - start) / step).ceil().max(0.0) as usize;
    b.spend(count)?;
    b.vector((0..count).map(|index| start + index as f64 * step))
}
