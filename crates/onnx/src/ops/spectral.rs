//! Fourier transforms, as products with their matrices, and the windows that go with them.
//!
//! The last axis of a signal holds its real part, and its imaginary part if it has one.

use std::f64::consts::TAU;

use super::Call;
use super::Operator::{self, One};
use super::call::length;
use super::window::Window;
use crate::Result;
use crate::builder::{Builder, Id};
use crate::data::Kind;
use crate::error::{ensure, refusal};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "DFT" => One(fourier),
        "STFT" => One(short_time_fourier),
        "HannWindow" => One(|c, b| cosine_window(c, b, [0.5, 0.5, 0.0])),
        "HammingWindow" => One(hamming_window),
        "BlackmanWindow" => One(|c, b| cosine_window(c, b, [0.42, 0.5, 0.08])),
        _ => return None,
    })
}

fn hamming_window(c: &Call, b: &mut Builder) -> Result<Id> {
    let (alpha, beta) = if c.opset() >= 29 { (0.54, 0.46) } else { (25.0 / 46.0, 21.0 / 46.0) };
    cosine_window(c, b, [c.float("alpha", alpha)?, c.float("beta", beta)?, 0.0])
}

/// a₀ − a₁·cos φ + a₂·cos 2φ, over one turn of φ.
fn cosine_window(c: &Call, b: &mut Builder, a: [f64; 3]) -> Result<Id> {
    c.accept(&["output_datatype"]);
    ensure!(c.kind() == Kind::Real, "a window of whole numbers is not supported");
    let len = length(b.number(c.input(0)?)? as i64)?;
    let period = len as f64 - if c.flag("periodic", true)? { 0.0 } else { 1.0 };
    b.spend(len)?;
    let angles = (0..len).map(|n| TAU * n as f64 / period);
    b.vector(angles.map(|angle| a[0] - a[1] * angle.cos() + a[2] * (2.0 * angle).cos()))
}

fn fourier(c: &Call, b: &mut Builder) -> Result<Id> {
    let x = c.input(0)?;
    let axis = match c.optional(2)? {
        Some(axis) => b.number(axis)? as i64,
        None => c.int("axis", if c.opset() >= 20 { -2 } else { 1 })?,
    };
    let (axis, rank) = (b.axis(x, axis)?, b.rank(x));
    ensure!(axis + 1 < rank, "the last axis holds the real and imaginary parts");
    let (is_inverse, is_onesided) = (c.flag("inverse", false)?, c.flag("onesided", false)?);
    let len = b.shape(x)[axis];
    let period = match c.optional(1)? {
        Some(period) => length(b.number(period)? as i64)?,
        None if is_inverse && is_onesided => 2 * len.saturating_sub(1),
        None => len,
    };
    let mut order = Vec::from_iter(0..rank);
    order.swap(axis, rank - 2);
    let turned = b.transpose(x, &order)?;
    let spectrum = transform(b, turned, period, is_inverse, is_onesided)?;
    b.transpose(spectrum, &order)
}

fn short_time_fourier(c: &Call, b: &mut Builder) -> Result<Id> {
    let (mut x, window) = (c.input(0)?, c.optional(2)?);
    if b.rank(x) == 2 {
        x = b.unsqueeze(x, 2)?;
    }
    b.dims::<3>(x)?;
    let stride = length(b.number(c.input(1)?)? as i64)?;
    let stated = c.optional(3)?.map(|len| length(b.number(len)? as i64)).transpose()?;
    let taps = stated.or(window.map(|window| b.size(window)));
    let taps = taps.ok_or_else(|| refusal!("it has neither a window nor a frame length"))?;
    ensure!(taps > 0 && stride > 0, "the frames' length and step must be positive");
    let mut frames = Window { taps, stride, ..Window::STILL }.unfold(b, x, 1)?;
    if let Some(window) = window {
        let column = b.reshape(window, &[taps, 1])?;
        frames = b.mul(frames, column)?;
    }
    transform(b, frames, taps, false, c.flag("onesided", true)?)
}

/// yₖ = Σ xⱼ·exp(∓2πi·jk/n) along the second last axis, over n for the inverse. A one-sided
/// spectrum is the half k ≤ n/2 of that of a real signal.
fn transform(b: &mut Builder, x: Id, n: usize, is_inverse: bool, is_onesided: bool) -> Result<Id> {
    let mut shape = b.shape(x);
    let (axis, parts, half) = (shape.len() - 2, shape[shape.len() - 1], n / 2 + 1);
    ensure!(n > 0 && matches!(parts, 1 | 2), "the shape {shape:?} is no signal of length {n}");
    let to_real = is_inverse && is_onesided;
    // A signal that is too short is filled with zeros, which add nothing.
    let read = shape[axis].min(if to_real { half } else { n });
    let written = [if is_onesided && !is_inverse { half } else { n }, if to_real { 1 } else { 2 }];
    let matrix = b.matrix([read * parts, written[0] * written[1]], |row, column| {
        let (row, column) = (row as usize, column as usize);
        let (j, k) = (row / parts, column / written[1]);
        let (sin, cos) = turn(j * k % n, n);
        let sin = if is_inverse { sin } else { -sin };
        // The half that is left out has the conjugate of each term but those at its ends.
        let count = if to_real && j > 0 && 2 * j < n { 2.0 } else { 1.0 };
        let factor = if is_inverse { count / n as f64 } else { 1.0 };
        factor * [[cos, sin], [-sin, cos]][row % parts][column % written[1]]
    })?;
    let kept = b.slice(x, axis, 0, 1, read)?;
    let rows = b.flatten_from(kept, axis)?;
    let product = b.matmul(rows, matrix)?;
    shape[axis..].copy_from_slice(&written);
    b.reshape(product, &shape)
}

/// The sine and cosine of a share of a turn. They are exact at each quarter, so that what is real
/// has no imaginary part.
fn turn(share: usize, whole: usize) -> (f64, f64) {
    match (4 * share).is_multiple_of(whole) {
        true => [(0.0, 1.0), (1.0, 0.0), (0.0, -1.0), (-1.0, 0.0)][4 * share / whole],
        false => (TAU * share as f64 / whole as f64).sin_cos(),
    }
}
