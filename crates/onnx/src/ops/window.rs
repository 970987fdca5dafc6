//! How a kernel slides over the spatial axes, for convolutions and pools.

use super::Call;
use super::call::lengths;
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::{ensure, refusal};

/// A kernel's path along one axis.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub after: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AutoPad {
    Explicit,
    Valid,
    /// Pads to keep the length, with the odd cell at the end.
    SameUpper,
    SameLower,
}

impl AutoPad {
    pub fn read(c: &Call) -> Result<Self> {
        let modes = [
            ("NOTSET", Self::Explicit),
            ("VALID", Self::Valid),
            ("SAME_UPPER", Self::SameUpper),
            ("SAME_LOWER", Self::SameLower),
        ];
        c.mode("auto_pad", &modes)
    }

    pub fn is_same(self) -> bool {
        matches!(self, Self::SameUpper | Self::SameLower)
    }

    /// The share of some padding that goes before the axis.
    pub fn before(self, total: i64) -> i64 {
        if self == Self::SameUpper { total.div_euclid(2) } else { total - total.div_euclid(2) }
    }
}

/// An attribute with `count` lengths.
pub(super) fn per_axis(c: &Call, name: &'static str, count: usize) -> Result<Option<Vec<usize>>> {
    let values = c.ints(name)?.map(|values| lengths(&values)).transpose()?;
    let fits = values.as_ref().is_none_or(|values| values.len() == count);
    ensure!(fits, "the attribute {name:?} must have {count} numbers");
    Ok(values)
}

impl Window {
    /// Leaves an axis as it is.
    pub const STILL: Self = Self { taps: 1, stride: 1, dilation: 1, before: 0, after: 0 };

    /// The windows with their padding as written.
    pub fn explicit(c: &Call, kernel: &[usize]) -> Result<Vec<Self>> {
        let rank = kernel.len();
        let stated = per_axis(c, "kernel_shape", rank)?;
        ensure!(stated.is_none_or(|stated| stated == kernel), "the kernel's shape is misstated");
        let strides = per_axis(c, "strides", rank)?.unwrap_or(vec![1; rank]);
        let dilations = per_axis(c, "dilations", rank)?.unwrap_or(vec![1; rank]);
        let pads = per_axis(c, "pads", 2 * rank)?.unwrap_or(vec![0; 2 * rank]);
        let is_padded = pads.iter().any(|&pad| pad > 0);
        ensure!(!is_padded || AutoPad::read(c)? == AutoPad::Explicit, "pads and auto_pad conflict");
        let is_positive = kernel.iter().chain(&strides).chain(&dilations).all(|&len| len > 0);
        ensure!(is_positive, "kernels, strides and dilations must be positive");
        let window = |axis: usize| Self {
            taps: kernel[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            before: pads[axis],
            after: pads[rank + axis],
        };
        Ok((0..rank).map(window).collect())
    }

    /// The windows over axes of the given lengths.
    pub fn read(c: &Call, space: &[usize], kernel: &[usize]) -> Result<Vec<Self>> {
        let (mut windows, auto_pad) = (Self::explicit(c, kernel)?, AutoPad::read(c)?);
        for (window, &len) in windows.iter_mut().zip(space).filter(|_| auto_pad.is_same()) {
            let last = len.saturating_sub(1) / window.stride * window.stride;
            let total = (last + window.span()).saturating_sub(len);
            window.before = auto_pad.before(total as i64) as usize;
            window.after = total - window.before;
        }
        Ok(windows)
    }

    /// The cells from the first tap to the last.
    pub fn span(self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    /// The number of stops. With `overhang` the last may pass the end, if it starts on the data.
    pub fn stops(self, len: usize, overhang: bool) -> Result<usize> {
        let slack = if overhang { self.stride - 1 } else { 0 };
        let room = (self.before + len + self.after + slack).checked_sub(self.span());
        let last = room.ok_or_else(|| refusal!("the kernel does not fit a length of {len}"))?;
        let last = last / self.stride;
        Ok(if overhang && last * self.stride >= self.before + len { last } else { last + 1 })
    }

    /// `x` with two axes in place of one: the stops, and what lies under each tap there.
    pub fn unfold(self, b: &mut Builder, x: Id, axis: usize) -> Result<Id> {
        let mut shape = b.shape(x);
        let (len, stops) = (shape[axis], self.stops(shape[axis], false)?);
        let spread = b.mix(x, axis, [stops.saturating_mul(self.taps), 1], |row| {
            let cell = row / self.taps * self.stride + row % self.taps * self.dilation;
            cell.checked_sub(self.before).filter(|&at| at < len).map(|at| (at, 1.0))
        })?;
        shape.splice(axis..=axis, [stops, self.taps]);
        b.reshape(spread, &shape)
    }

    /// The cells under the taps at one stop, counted from the start of the padding.
    pub fn cells(self, stop: usize) -> impl Iterator<Item = usize> {
        (0..self.taps).map(move |tap| stop * self.stride + tap * self.dilation)
    }

    /// The positions of the data under the taps at one stop.
    pub fn positions(self, stop: usize, len: usize) -> impl Iterator<Item = usize> {
        let positions = self.cells(stop).filter_map(move |cell| cell.checked_sub(self.before));
        positions.filter(move |&position| position < len)
    }
}
