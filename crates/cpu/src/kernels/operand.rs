//! How a kernel finds its operands.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;

use super::lanes::Real;
use super::memory::{Arena, Buffer, LINE_BYTES};
use super::span::Span;

/// Where a block of jets lies in the arena.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    /// Its first cache line.
    pub line: usize,
    /// The numbers from one stream to the next: a whole number of lines.
    pub stride: usize,
}

impl Place {
    /// The place that starts this many numbers later, if that is on a line.
    pub fn skip<T>(self, numbers: usize) -> Option<Self> {
        let bytes = numbers * size_of::<T>();
        bytes
            .is_multiple_of(LINE_BYTES)
            .then_some(Self { line: self.line + bytes / LINE_BYTES, ..self })
    }
    #[inline(always)]
    pub fn cells<T: Real>(self, arena: Arena<'_>) -> &[Cell<T>] {
        arena.cells(self.line)
    }
}

/// An operand as a kernel keeps it.
pub(crate) enum Operand<T> {
    Jets(Place),
    /// One stream, the same at every point.
    Constant(Arc<Buffer>, PhantomData<T>),
}

impl<T: Real> Operand<T> {
    pub fn varies(&self) -> bool {
        matches!(self, Self::Jets(_))
    }

    /// The numbers from one stream to the next.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        match self {
            Self::Jets(place) => place.stride,
            Self::Constant(..) => 0,
        }
    }

    /// The numbers from the start of a stream on.
    #[inline(always)]
    pub fn stream<'a>(&'a self, arena: Arena<'a>, stream: usize) -> Span<'a, T> {
        match self {
            Self::Jets(place) => Span::from(place.cells::<T>(arena)).skip(stream * place.stride),
            Self::Constant(buffer, _) => buffer.span(),
        }
    }
}
