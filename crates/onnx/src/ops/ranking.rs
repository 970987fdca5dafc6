//! The places of the largest elements. They come from comparisons, so the graph knows that they jump.

use pullback_graph::{Comparison, Graph};

use super::Call;
use super::Operator::{self, Many, One};
use super::call::length;
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::ensure;

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "ArgMax" => One(|c, b| place_of_extreme(c, b, 1.0)),
        "ArgMin" => One(|c, b| place_of_extreme(c, b, -1.0)),
        "TopK" => Many(top),
        _ => return None,
    })
}

fn place_of_extreme(c: &Call, b: &mut Builder, sign: f64) -> Result<Id> {
    let x = b.scale(c.input(0)?, sign)?;
    let axis = b.axis(x, c.int("axis", 0)?)?;
    let place = places_of_largest(b, x, axis, 1, c.flag("select_last_index", false)?)?;
    if c.flag("keepdims", true)? { Ok(place) } else { b.squeeze(place, &[axis]) }
}

fn top(c: &Call, b: &mut Builder) -> Result<Vec<Id>> {
    c.accept(&["sorted"]);
    let x = c.input(0)?;
    let count = match c.optional(1)? {
        Some(count) => length(b.number(count)? as i64)?,
        None => c.count("k")?,
    };
    let axis = b.axis(x, c.int("axis", -1)?)?;
    let signed = b.scale(x, if c.flag("largest", true)? { 1.0 } else { -1.0 })?;
    let places = places_of_largest(b, signed, axis, count, false)?;
    Ok(vec![b.take(x, places, axis)?, places])
}

/// The places of the `count` largest, in order. Among equals the first leads, or else the last.
fn places_of_largest(b: &mut Builder, x: Id, axis: usize, count: usize, last: bool) -> Result<Id> {
    let len = b.shape(x)[axis];
    ensure!((1..=len).contains(&count), "an axis of length {len} has no {count} largest");
    b.spend(len)?;
    // Each place has a priority from 1 up, which settles ties, and 0 once it is taken.
    let priority = |place| if last { place + 1 } else { len - place } as f64;
    let priorities = b.vector((0..len).map(priority))?;
    let shape = [&[len], &vec![1; b.rank(x) - axis - 1][..]].concat();
    let mut priorities = b.reshape(priorities, &shape)?;
    let (mut rest, mut places) = (x, Vec::new());
    let (zero, lowest) = (b.scalar(0.0)?, b.scalar(f64::NEG_INFINITY)?);
    for _ in 0..count {
        let largest = b.along(rest, axis, Graph::max)?;
        let is_smaller = b.compare(Comparison::Greater, largest, rest)?;
        let contenders = b.select(is_smaller, zero, priorities)?;
        let winner = b.along(contenders, axis, Graph::max)?;
        let is_taken = b.compare(Comparison::Equal, priorities, winner)?;
        places.push(b.mix(is_taken, axis, [1, len], |_| (0..len).map(|n| (n, n as f64)))?);
        (rest, priorities) =
            (b.select(is_taken, lowest, rest)?, b.select(is_taken, zero, priorities)?);
    }
    b.concat(&places, axis)
}
