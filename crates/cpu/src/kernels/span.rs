//! Operands, which a kernel may be overwriting as it reads them.

use std::cell::Cell;
use std::marker::PhantomData;

/// Numbers to read, which may belong to a buffer that is being written.
#[derive(Clone, Copy)]
pub struct Span<'a, T> {
    start: *const T,
    len: usize,
    borrow: PhantomData<&'a [Cell<T>]>,
}

impl<'a, T> From<&'a [T]> for Span<'a, T> {
    #[inline(always)]
    fn from(values: &'a [T]) -> Self {
        Self { start: values.as_ptr(), len: values.len(), borrow: PhantomData }
    }
}

impl<'a, T> From<&'a [Cell<T>]> for Span<'a, T> {
    #[inline(always)]
    fn from(cells: &'a [Cell<T>]) -> Self {
        Self { start: cells.as_ptr().cast(), len: cells.len(), borrow: PhantomData }
    }
}

impl<T: Copy> Span<'_, T> {
    #[inline(always)]
    pub(super) fn as_ptr(self) -> *const T {
        self.start
    }

    /// The `len` numbers from `at` on.
    #[inline(always)]
    pub(crate) fn part(self, at: usize, len: usize) -> Self {
        assert!(len <= self.len && at <= self.len - len, "a kernel read past its operand");
        Self { start: self.start.wrapping_add(at), len, ..self }
    }

    /// The numbers from `at` on.
    #[inline(always)]
    pub(crate) fn skip(self, at: usize) -> Self {
        self.part(at, self.len.wrapping_sub(at))
    }

    /// Asks for a number to be brought into cache. The index may be past the end.
    #[inline(always)]
    pub(super) fn prefetch(self, at: usize) {
        let address = self.start.wrapping_add(at);
        // SAFETY: a prefetch is a hint, which neither reads nor faults.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }

    #[inline(always)]
    pub(crate) fn get(self, at: usize) -> T {
        // SAFETY: `part` has checked that the number is there.
        unsafe { *self.part(at, 1).start }
    }
}
