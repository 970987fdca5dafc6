//! Asking at run time what the processor has, so that one portable build is fast everywhere.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The instruction sets that the kernels are compiled for.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "each variant is the instruction set of that name")]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// What every processor of the target has.
    Baseline(Baseline),
}

#[cfg(target_arch = "x86_64")]
type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Baseline = fearless_simd::Neon;

impl InstructionSet {
    /// The widest set that the processor has. `PULLBACK_SIMD=avx2` or `baseline` caps it.
    #[inline]
    pub fn active() -> Self {
        static ACTIVE: LazyLock<InstructionSet> = LazyLock::new(InstructionSet::detect);
        *ACTIVE
    }

    #[cfg(target_arch = "x86_64")]
    fn detect() -> Self {
        let level = Level::new();
        let cap = std::env::var("PULLBACK_SIMD").unwrap_or_default();
        match (cap.as_str(), level.as_avx512(), level.as_avx2()) {
            ("baseline", ..) | (_, None, None) => {
                Self::Baseline(level.as_sse2().expect("every x86-64 processor has SSE2"))
            }
            ("avx2", _, Some(simd)) | (_, None, Some(simd)) => Self::Avx2(simd),
            (_, Some(simd), _) => Self::Avx512(simd),
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn detect() -> Self {
        Self::Baseline(Level::new().as_neon().expect("every AArch64 processor has NEON"))
    }
}

/// The second-level cache that a core can count on. More than 1 MiB is not used.
pub(super) fn second_level_cache_bytes() -> usize {
    static KIB: LazyLock<u32> = LazyLock::new(|| {
        cfg_select! {
            // Intel and AMD both give the size in the upper half of this register.
            target_arch = "x86_64" => std::arch::x86_64::__cpuid(0x8000_0006).ecx >> 16,
            _ => 1024,
        }
    });
    ((*KIB).clamp(256, 1024) as usize) << 10
}

/// Evaluates an expression as a function of its own. See [`Lanes::apart`](crate::Lanes::apart).
#[macro_export]
macro_rules! apart {
    ($zero:expr => $body:expr) => {
        $crate::Lanes::apart(
            $zero,
            #[inline(always)]
            || $body,
        )
    };
}

/// Evaluates an expression with a vector of zeros of the active instruction set.
///
/// ```
/// use pullback_cpu::{Lanes, with_lanes};
/// use pullback_graph::Number;
///
/// let root = with_lanes!(f64, zero => (zero + 9.0).sqrt().lanes()[0]);
/// assert_eq!(root, 3.0);
/// ```
#[macro_export]
macro_rules! with_lanes {
    ($type:ty, $zero:ident => $body:expr) => {
        match $crate::InstructionSet::active() {
            #[cfg(target_arch = "x86_64")]
            $crate::InstructionSet::Avx512(simd) => $crate::with_lanes!(@ simd, $type, $zero => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::InstructionSet::Avx2(simd) => $crate::with_lanes!(@ simd, $type, $zero => $body),
            $crate::InstructionSet::Baseline(simd) => $crate::with_lanes!(@ simd, $type, $zero => $body),
        }
    };
    (@ $simd:ident, $type:ty, $zero:ident => $body:expr) => {
        $crate::Simd::vectorize(
            $simd,
            #[inline(always)]
            || {
                let $zero = $crate::Vector::<$type, _>::zero($simd);
                $body
            },
        )
    };
}
