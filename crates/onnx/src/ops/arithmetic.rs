//! Arithmetic and the elementary functions, element by element.

use pullback_graph::{Comparison, Function};

use super::Call;
use super::Operator::{self, Map, One};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::data::Kind;
use crate::error::ensure;
use crate::proto::DataType;

/// Constants up to this size may be part of a shape, where 49 / 49 must be exactly 1.
const SMALL: usize = 64;

type Binary = fn(&mut Builder, Id, Id) -> Result<Id>;

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "Abs" => Map(Function::Abs),
        "Acos" => Map(Function::Acos),
        "Acosh" => Map(Function::Acosh),
        "Asin" => Map(Function::Asin),
        "Asinh" => Map(Function::Asinh),
        "Atan" => Map(Function::Atan),
        "Atanh" => Map(Function::Atanh),
        "Cos" => Map(Function::Cos),
        "Cosh" => Map(Function::Cosh),
        "Erf" => Map(Function::Erf),
        // TensorFlow's converter writes it, though the standard has no such operator.
        "Erfc" => Map(Function::Erfc),
        "Exp" => Map(Function::Exp),
        "Log" => Map(Function::Log),
        "Reciprocal" => Map(Function::Reciprocal),
        "Sign" => Map(Function::Sign),
        "Sin" => Map(Function::Sin),
        "Sinh" => Map(Function::Sinh),
        "Sqrt" => Map(Function::Sqrt),
        "Tan" => Map(Function::Tan),
        "Neg" => One(|c, b| b.scale(c.input(0)?, -1.0)),
        "Ceil" => One(|c, b| round(c, b, ceil)),
        "Floor" => One(|c, b| round(c, b, |b, x| b.map(Function::Floor, x))),
        "Round" => One(|c, b| round(c, b, |b, x| b.map(Function::Round, x))),
        "Add" | "Sum" => One(|c, b| exact(c, b, Builder::add)),
        "Sub" => One(|c, b| exact(c, b, Builder::sub)),
        "Mul" => One(|c, b| exact(c, b, Builder::mul)),
        "Max" => One(|c, b| chain(c, b, larger)),
        "Min" => One(|c, b| chain(c, b, smaller)),
        "Mean" => One(mean),
        "Div" => One(divide),
        "Mod" => One(remainder),
        "Pow" => One(power),
        "Scaler" => One(scaler),
        _ => return None,
    })
}

/// A binary operation, applied to all inputs from left to right.
fn chain(c: &Call, b: &mut Builder, operation: Binary) -> Result<Id> {
    let inputs = c.inputs()?;
    inputs[1..].iter().try_fold(inputs[0], |result, &x| operation(b, result, x))
}

fn exact(c: &Call, b: &mut Builder, operation: Binary) -> Result<Id> {
    let result = chain(c, b, operation)?;
    // T5 casts log 0 to an integer, in a branch that it then discards. As an index it is refused.
    check_exact(c, b, result, |value| !value.is_finite())?;
    Ok(result)
}

/// Refuses integers that a double may have rounded.
fn check_exact(c: &Call, b: &mut Builder, x: Id, is_excused: fn(f64) -> bool) -> Result<()> {
    if c.kind() == Kind::Integer && b.is_known(x) {
        let is_exact =
            b.values(x)?.iter().all(|&value| value.abs() < 2_f64.powi(53) || is_excused(value));
        ensure!(is_exact, "an integer is undefined, or past the limit of 2^53");
    }
    Ok(())
}

/// A function of two constant inputs, rounded towards zero if it gives integers.
fn fold(c: &Call, b: &mut Builder, function: impl Fn(f64, f64) -> f64) -> Result<Id> {
    let round = if c.kind() == Kind::Integer { f64::trunc } else { std::convert::identity };
    let result = b.fold(c.input(0)?, c.input(1)?, |x, y| round(function(x, y)))?;
    check_exact(c, b, result, |_| false)?;
    Ok(result)
}

fn is_small(b: &Builder, x: Id) -> bool {
    b.is_known(x) && b.size(x) <= SMALL
}

fn should_fold(c: &Call, b: &Builder) -> Result<bool> {
    Ok(c.kind() == Kind::Integer || c.inputs()?.iter().all(|&x| is_small(b, x)))
}

pub(super) fn larger(b: &mut Builder, x: Id, y: Id) -> Result<Id> {
    extreme(b, x, y, true)
}

pub(super) fn smaller(b: &mut Builder, x: Id, y: Id) -> Result<Id> {
    extreme(b, x, y, false)
}

fn extreme(b: &mut Builder, x: Id, y: Id, is_largest: bool) -> Result<Id> {
    // `x` is kept unless `y` beats it, so a NaN gets through from the operand that varies.
    let (x, y) = if b.varies(x) { (x, y) } else { (y, x) };
    if let Some(bound) = b.as_number(y).filter(|bound| !bound.is_nan() && b.rank(y) <= b.rank(x)) {
        let (low, high) =
            if is_largest { (bound, f64::INFINITY) } else { (f64::NEG_INFINITY, bound) };
        return b.map(Function::Clip(low, high), x);
    }
    let (high, low) = if is_largest { (y, x) } else { (x, y) };
    let is_beaten = b.compare(Comparison::Greater, high, low)?;
    b.select(is_beaten, y, x)
}

/// The input, made whole. A length that the file computes in single precision is first rounded to
/// that, so that 10 × 0.7 is 7 and not just under it.
pub(super) fn round(
    c: &Call,
    b: &mut Builder,
    whole: fn(&mut Builder, Id) -> Result<Id>,
) -> Result<Id> {
    let mut x = c.input(0)?;
    if c.input_type(0) == Some(DataType::Float) && is_small(b, x) {
        x = b.fold(x, x, |value, _| (value as f32).into())?;
    }
    whole(b, x)
}

/// `x`, rounded towards zero.
pub(super) fn truncate(b: &mut Builder, x: Id) -> Result<Id> {
    let (sign, size) = (b.map(Function::Sign, x)?, b.map(Function::Abs, x)?);
    let whole = b.map(Function::Floor, size)?;
    b.mul(sign, whole)
}

fn ceil(b: &mut Builder, x: Id) -> Result<Id> {
    let negated = b.scale(x, -1.0)?;
    let floor = b.map(Function::Floor, negated)?;
    b.scale(floor, -1.0)
}

fn mean(c: &Call, b: &mut Builder) -> Result<Id> {
    let sum = chain(c, b, Builder::add)?;
    b.scale(sum, 1.0 / c.inputs()?.len() as f64)
}

fn divide(c: &Call, b: &mut Builder) -> Result<Id> {
    let (x, y) = (c.input(0)?, c.input(1)?);
    match c.kind() {
        Kind::Integer if !(b.is_known(x) && b.is_known(y)) => whole_quotient(b, x, y, true),
        _ if should_fold(c, b)? => fold(c, b, |x, y| x / y),
        _ => b.div(x, y),
    }
}

/// The quotient of integers, rounded towards zero or else down. Half a unit more keeps a whole
/// quotient from falling short by rounding.
fn whole_quotient(b: &mut Builder, x: Id, y: Id, truncates: bool) -> Result<Id> {
    let sign = b.map(Function::Sign, y)?;
    let (mut x, y) = (b.mul(x, sign)?, b.mul(y, sign)?);
    let outer = if truncates { b.map(Function::Sign, x)? } else { b.scalar(1.0)? };
    x = b.mul(x, outer)?;
    x = b.affine(x, 1.0, 0.5)?;
    let quotient = b.div(x, y)?;
    let whole = b.map(Function::Floor, quotient)?;
    b.mul(whole, outer)
}

/// Of integers or of constants. The result has the sign of the dividend with `fmod`, else of the divisor.
fn remainder(c: &Call, b: &mut Builder) -> Result<Id> {
    let truncates = c.flag("fmod", false)?;
    let (x, y) = (c.input(0)?, c.input(1)?);
    if c.kind() == Kind::Integer && !(b.is_known(x) && b.is_known(y)) {
        let quotient = whole_quotient(b, x, y, truncates)?;
        let multiple = b.mul(quotient, y)?;
        return b.sub(x, multiple);
    }
    fold(c, b, |x, y| if !truncates && (x % y) * y < 0.0 { x % y + y } else { x % y })
}

fn power(c: &Call, b: &mut Builder) -> Result<Id> {
    let (base, exponent) = (c.input(0)?, c.input(1)?);
    if should_fold(c, b)? {
        return fold(c, b, f64::powf);
    }
    let shape = b.common_shape(base, exponent)?;
    if !b.varies(exponent) {
        // A learnt exponent is read too: exp(p·log x) would be wrong for x ≤ 0.
        let exponents = b.values(exponent)?;
        if let Some(&first) = exponents.first().filter(|&&p| exponents.iter().all(|&q| q == p)) {
            let power = b.map(Function::Power(first), base)?;
            return b.broadcast(power, &shape);
        }
        if !b.is_known(base) {
            return mixed_powers(b, base, exponent, exponents);
        }
        return fold(c, b, f64::powf);
    }
    let log = b.map(Function::Log, base)?;
    let product = b.mul(exponent, log)?;
    b.map(Function::Exp, product)
}

/// Each distinct exponent is applied by itself, so that a base may be zero or negative.
fn mixed_powers(b: &mut Builder, base: Id, exponent: Id, mut distinct: Vec<f64>) -> Result<Id> {
    distinct.sort_by(f64::total_cmp);
    distinct.dedup();
    ensure!(distinct.len() <= SMALL, "more than {SMALL} distinct exponents are not supported");
    distinct.into_iter().try_fold(b.scalar(f64::NAN)?, |others, value| {
        let (power, value) = (b.map(Function::Power(value), base)?, b.scalar(value)?);
        let applies = b.compare(Comparison::Equal, exponent, value)?;
        b.select(applies, power, others)
    })
}

/// scikit-learn's (x − offset)·scale.
fn scaler(c: &Call, b: &mut Builder) -> Result<Id> {
    let offset = b.vector(c.floats("offset")?.unwrap_or(vec![0.0]))?;
    let scale = b.vector(c.floats("scale")?.unwrap_or(vec![1.0]))?;
    let centred = b.sub(c.input(0)?, offset)?;
    b.mul(centred, scale)
}
