//! The memory that kernels work in.
//!
//! A kernel may write its result over an operand, so results are slices of cells and operands are
//! [`Span`]s, which do not promise that their numbers stay the same.

use std::alloc::{Layout, alloc_zeroed};
use std::cell::Cell;

use super::lanes::Real;
use super::span::Span;
use pullback_graph::{Error, Result};

/// A cache line, which is also the widest vector. Buffers start on one.
pub(crate) const LINE_BYTES: usize = 64;
/// The most lines that a kernel reads or writes at once. Streams are a multiple of this long, and
/// as many spare lines follow each buffer.
pub(crate) const ROW_LINES: usize = 4;

/// Types for which all zero bytes are a value.
pub trait Zeroable: Copy + private::Sealed {}

mod private {
    pub trait Sealed {}
}

impl<T: Copy + private::Sealed> Zeroable for T {}
impl private::Sealed for u8 {}
impl private::Sealed for f32 {}
impl private::Sealed for f64 {}

/// A vector of zeros, or an error where `vec!` would abort.
///
/// Large ones ask Linux for huge pages: on small networks, faulting a result in 4 KiB at a time
/// takes longer than computing it.
pub fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let refused = || Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) };
    let layout = Layout::array::<T>(len).map_err(|_| refused())?;
    if len == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the layout's size is not zero.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return Err(refused());
    }
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = start.align_offset(HUGE_PAGE);
        if let Some(rest @ HUGE_PAGE..) = layout.size().checked_sub(skipped) {
            let whole_pages = rest / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the range lies in the allocation, and the advice leaves its contents alone.
            unsafe { libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
        }
    }
    // SAFETY: the global allocator made `len` elements of `T`, and zero bytes are a `T`.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), len, len) })
}

/// Zeroed cache lines that can be seen as numbers of either precision.
pub(crate) struct Buffer {
    words: Vec<f64>,
    first: usize,
}

impl Buffer {
    pub fn new(bytes: usize) -> Result<Self> {
        let words =
            zeros::<f64>((bytes + (1 + ROW_LINES) * LINE_BYTES).div_ceil(size_of::<f64>()))?;
        Ok(Self { first: words.as_ptr().align_offset(LINE_BYTES), words })
    }

    /// A buffer of `len` numbers, which `fill` sets.
    pub fn filled<T: Real>(len: usize, fill: impl FnOnce(&mut [T])) -> Result<Self> {
        let mut buffer = Self::new(len * size_of::<T>())?;
        let start = buffer.words[buffer.first..].as_mut_ptr().cast::<T>();
        // SAFETY: `new` made room for `len` aligned numbers, and any bits are one of either type.
        fill(unsafe { std::slice::from_raw_parts_mut(start, len) });
        Ok(buffer)
    }

    #[inline(always)]
    pub fn span<T: Real>(&self) -> Span<'_, T> {
        let words = &self.words[self.first..];
        let len = size_of_val(words) / size_of::<T>();
        // SAFETY: the words are aligned for both types, and any bits are a number of either.
        unsafe { std::slice::from_raw_parts(words.as_ptr().cast::<T>(), len) }.into()
    }

    #[inline(always)]
    pub fn arena(&mut self, scratch_line: usize) -> Arena<'_> {
        Arena {
            words: Cell::from_mut(&mut self.words[self.first..]).as_slice_of_cells(),
            scratch_line,
        }
    }
}

/// One thread's working memory, in which the planner has given each tensor a place.
#[derive(Clone, Copy)]
pub(crate) struct Arena<'a> {
    words: &'a [Cell<f64>],
    scratch_line: usize,
}

impl<'a> Arena<'a> {
    /// The memory after all tensors, which a kernel may use while it runs.
    #[inline(always)]
    pub fn scratch<T: Real>(self) -> &'a [Cell<T>] {
        self.cells(self.scratch_line)
    }
    /// Everything from a cache line on.
    #[inline(always)]
    pub fn cells<T: Real>(self, line: usize) -> &'a [Cell<T>] {
        let words = &self.words[line * (LINE_BYTES / size_of::<f64>())..];
        // SAFETY: `T` is f32 or f64, so any bytes are a `T` and it needs no stricter alignment.
        unsafe {
            std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words) / size_of::<T>())
        }
    }
}
