//! Pools, one axis after another.

use super::Call;
use super::Operator::{self, One};
use super::window::{AutoPad, Window, per_axis};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::{ensure, refusal};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "MaxPool" => One(max_pool),
        "AveragePool" => One(average_pool),
        _ => return None,
    })
}

/// Pools each spatial axis with `along(b, x, axis, window, stops)`.
fn pool(
    c: &Call,
    b: &mut Builder,
    along: impl Fn(&mut Builder, Id, usize, Window, usize) -> Result<Id>,
) -> Result<Id> {
    let mut x = c.input(0)?;
    let space = b.shape(x).split_off(b.axis(x, 2)?);
    let kernel = per_axis(c, "kernel_shape", space.len())?;
    let kernel = kernel.ok_or_else(|| refusal!("the kernel's shape is missing"))?;
    let (rounds_up, auto_pad) = (c.flag("ceil_mode", false)?, AutoPad::read(c)?);
    for (index, window) in Window::read(c, &space, &kernel)?.into_iter().enumerate() {
        let stops = window.stops(space[index], rounds_up && !auto_pad.is_same())?;
        // Here onnxruntime adds a window, and the standard does not.
        let is_ambiguous =
            auto_pad == AutoPad::Valid && stops != window.stops(space[index], false)?;
        ensure!(!is_ambiguous, "\"ceil_mode\" with the auto_pad \"VALID\" is not supported");
        x = along(b, x, index + 2, window, stops)?;
    }
    Ok(x)
}

fn max_pool(c: &Call, b: &mut Builder) -> Result<Id> {
    // It orders only the second output, which is not supported.
    c.accept(&["storage_order"]);
    pool(c, b, |b, x, axis, window, stops| {
        let len = b.shape(x)[axis];
        b.spend(stops.saturating_mul(window.taps))?;
        let groups = (0..stops).map(|stop| window.positions(stop, len));
        b.along(x, axis, |graph, x, axis| graph.max_of_groups(x, axis, groups))
    })
}

fn average_pool(c: &Call, b: &mut Builder) -> Result<Id> {
    let counts_padding = c.flag("count_include_pad", false)?;
    pool(c, b, |b, x, axis, window, stops| {
        let len = b.shape(x)[axis];
        let padded = window.before + len + window.after;
        // Here the standard's own cases and onnxruntime divide by different counts.
        let overhangs = stops.saturating_sub(1) * window.stride + window.span() > padded;
        let is_ambiguous = counts_padding && overhangs && window.dilation > 1;
        ensure!(
            !is_ambiguous,
            "\"count_include_pad\" with dilations and \"ceil_mode\" is not supported"
        );
        b.mix(x, axis, [stops, window.taps], |stop| {
            let count = match counts_padding {
                true => window.cells(stop).filter(|&cell| cell < padded).count(),
                false => window.positions(stop, len).count(),
            };
            window.positions(stop, len).map(move |position| (position, 1.0 / count as f64))
        })
    })
}
