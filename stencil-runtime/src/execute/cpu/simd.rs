//! Compiles a closure for each width of vectors, and runs one of the versions.

use super::flush_mode;
use stencil_ir::Subnormals;

/// Vector instructions that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    /// What every processor of the target has: SSE2, or NEON.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Simd {
    /// All, from the narrowest to the widest.
    pub fn available() -> impl Iterator<Item = Simd> {
        #[cfg(target_arch = "x86_64")]
        let wider = {
            use std::arch::is_x86_feature_detected as has;
            let has_avx2 = has!("avx2") && has!("fma");
            let has_avx512 = has_avx2 && has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
            [has_avx2.then_some(Level::Avx2), has_avx512.then_some(Level::Avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let wider = [None];
        [Level::Baseline].into_iter().chain(wider.into_iter().flatten()).map(Simd)
    }

    /// The widest.
    pub fn best() -> Simd {
        Simd::available().last().expect("the baseline is always there")
    }

    pub(super) fn name(self) -> &'static str {
        match self.0 {
            Level::Baseline if cfg!(target_arch = "x86_64") => "SSE2",
            Level::Baseline if cfg!(target_arch = "aarch64") => "NEON",
            Level::Baseline => "baseline instructions",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "AVX-512",
        }
    }

    /// Runs `work`, in the mode that the functions of a program with these `subnormals` expect at this level.
    ///
    /// # Safety
    /// As for [`flush_mode::with`].
    #[inline(always)]
    pub(super) unsafe fn in_mode(self, subnormals: Subnormals, work: impl FnOnce()) {
        // The baseline of x86 calls libraries for some operations, and the mode of ARM flushes other results.
        if subnormals == Subnormals::Keep || self.0 == Level::Baseline {
            return work();
        }
        // SAFETY: the caller's promise.
        unsafe { flush_mode::with(true, work) }
    }

    /// Only what is inlined into `work` gets these instructions.
    #[inline(always)]
    pub(super) fn run(self, work: impl FnOnce()) {
        match self.0 {
            Level::Baseline => with_baseline(work),
            #[cfg(target_arch = "x86_64")]
            _ => self.run_either(work, || {}),
        }
    }

    /// The same, with other work for the baseline.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(super) fn run_either(self, work: impl FnOnce(), at_baseline: impl FnOnce()) {
        match self.0 {
            Level::Baseline => with_baseline(at_baseline),
            // SAFETY: a level is made only where its features were detected.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: likewise.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { with_avx512(work) },
        }
    }
}

/// Apart from its caller, which would otherwise save registers for it at every level.
#[inline(never)]
fn with_baseline(work: impl FnOnce()) {
    work();
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn with_avx2(work: impl FnOnce()) {
    work();
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
fn with_avx512(work: impl FnOnce()) {
    work();
}
