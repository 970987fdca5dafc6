//! Comparisons, masks and conversions between kinds. True is 1 and false is 0.

use pullback_graph::Comparison::{self, Equal, Greater, GreaterOrEqual};
use pullback_graph::Function;

use super::Operator::{self, One};
use super::{Call, arithmetic};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::data::{Kind, width};
use crate::error::refusal;
use crate::proto::DataType;

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "Equal" => One(|c, b| b.compare(Equal, c.input(0)?, c.input(1)?)),
        "Greater" => One(|c, b| b.compare(Greater, c.input(0)?, c.input(1)?)),
        "GreaterOrEqual" => One(|c, b| b.compare(GreaterOrEqual, c.input(0)?, c.input(1)?)),
        "Less" => One(|c, b| b.compare(Greater, c.input(1)?, c.input(0)?)),
        "LessOrEqual" => One(|c, b| b.compare(GreaterOrEqual, c.input(1)?, c.input(0)?)),
        "Not" => One(|c, b| b.not(c.input(0)?)),
        "And" => One(|c, b| b.mul(c.input(0)?, c.input(1)?)),
        "Or" => One(|c, b| arithmetic::larger(b, c.input(0)?, c.input(1)?)),
        "Xor" => One(|c, b| differs(b, c.input(0)?, c.input(1)?)),
        "IsNaN" => One(|c, b| differs(b, c.input(0)?, c.input(0)?)),
        "IsInf" => One(is_infinite),
        "Where" => One(|c, b| b.select(c.input(0)?, c.input(1)?, c.input(2)?)),
        "Cast" | "CastLike" => One(cast),
        _ => return None,
    })
}

pub(super) fn differs(b: &mut Builder, x: Id, y: Id) -> Result<Id> {
    let equal = b.compare(Equal, x, y)?;
    b.not(equal)
}

fn is_infinite(c: &Call, b: &mut Builder) -> Result<Id> {
    let mut detect = |name, infinity| {
        // Nothing equals a NaN.
        let sought = b.scalar(if c.flag(name, true)? { infinity } else { f64::NAN })?;
        b.compare(Comparison::Equal, c.input(0)?, sought)
    };
    let above = detect("detect_positive", f64::INFINITY)?;
    let below = detect("detect_negative", f64::NEG_INFINITY)?;
    b.add(above, below)
}

/// The graph has one precision throughout, so a cast between floating-point types does nothing.
fn cast(c: &Call, b: &mut Builder) -> Result<Id> {
    c.accept(&["to", "saturate", "round_mode"]);
    let x = c.input(0)?;
    match (c.input_kind(0), c.kind()) {
        (Kind::Other, _) | (_, Kind::Other) => {
            Err(refusal!("strings, complex numbers and quantised types are not supported"))
        }
        (Kind::Real, Kind::Integer) => arithmetic::round(c, b, arithmetic::truncate),
        (Kind::Integer, Kind::Integer) if c.input_type(0) != c.data_type() => wrap(c, b, x),
        (Kind::Real | Kind::Integer, Kind::Boolean) => {
            let zero = b.scalar(0.0)?;
            differs(b, x, zero)
        }
        _ => Ok(x),
    }
}

/// An integer without the high bits that the output's type lacks.
fn wrap(c: &Call, b: &mut Builder, x: Id) -> Result<Id> {
    use DataType::{Int8, Int16, Int32, Int64};
    let Some(narrow) = c.data_type().filter(|&to| to != Int64) else { return Ok(x) };
    let period = 256_f64.powi(width(narrow) as i32);
    let below_zero = if matches!(narrow, Int8 | Int16 | Int32) { 0.5 } else { 0.0 };
    let turns = b.affine(x, 1.0 / period, below_zero)?;
    let turns = b.map(Function::Floor, turns)?;
    let excess = b.scale(turns, period)?;
    b.sub(x, excess)
}
