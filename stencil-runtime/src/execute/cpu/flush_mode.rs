//! The mode in which an x86 processor flushes subnormal numbers itself, and so loses no time on them.
//!
//! Rust assumes IEEE arithmetic everywhere, and allows another mode only inside one block of assembly. So one block sets
//! the mode, calls a function through a pointer, and restores it: no compiler can move arithmetic across that. What it
//! calls is the generated loops, which are written for the mode, and the drivers around them, which use no floats.

/// Runs `work` with the flush mode on or off, and then restores the caller's, also before a panic goes on.
///
/// # Safety
/// With the mode on, `work` runs no code that expects IEEE arithmetic: not a user's, so it allocates nothing, and not
/// rayon's, which would take up other work.
#[cfg(target_arch = "x86_64")]
pub(super) unsafe fn with<R>(is_on: bool, work: impl FnOnce() -> R) -> R {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    /// The bits of MXCSR that flush results, and operands.
    const FLUSH: u32 = 1 << 15 | 1 << 6;

    extern "sysv64" fn enter(work: &mut &mut dyn FnMut()) {
        work();
    }

    let (mut work, mut outcome, mut words) = (Some(work), None, [0_u32; 2]);
    let mut caught: &mut dyn FnMut() = &mut || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
    // SAFETY: `enter` gets its argument and an aligned stack, keeps `r12`, and never unwinds. MXCSR ends as it began.
    unsafe {
        std::arch::asm!(
            "stmxcsr [r12]",
            "mov eax, [r12]",
            "and eax, {others}",
            "or eax, esi",
            "mov [r12 + 4], eax",
            "ldmxcsr [r12 + 4]",
            "call rdx",
            "ldmxcsr [r12]",
            others = const !FLUSH.cast_signed(),
            in("r12") &raw mut words,
            in("esi") if is_on { FLUSH } else { 0 },
            in("rdi") &raw mut caught,
            in("rdx") enter as extern "sysv64" fn(_),
            clobber_abi("sysv64"),
        );
    }
    outcome.expect("it has been called").unwrap_or_else(|panic| resume_unwind(panic))
}

/// Other processors run loops that need no mode.
#[cfg(not(target_arch = "x86_64"))]
pub(super) unsafe fn with<R>(_is_on: bool, work: impl FnOnce() -> R) -> R {
    work()
}

/// `bits`, of which the optimiser knows nothing. It would fold `x * 1.0` to `x`, which the mode does not.
#[inline(always)]
pub fn opaque(bits: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    let bits = {
        let mut bits = bits;
        // SAFETY: there is no instruction.
        unsafe { std::arch::asm!("/* {} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags)) };
        bits
    };
    bits
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use std::hint::black_box;

    fn flushes() -> bool {
        black_box(black_box(f32::MIN_POSITIVE) * 0.5).to_bits() == 0
    }

    #[test]
    fn the_mode_ends_with_its_work_even_in_a_panic() {
        // SAFETY: the work expects the mode, and its panic has no message and calls no hook.
        unsafe {
            assert_eq!(with(true, || [flushes(), with(false, flushes), flushes()]), [true, false, true]);
            assert!(!flushes());
            let outcome = std::panic::catch_unwind(|| with(true, || std::panic::resume_unwind(Box::new(()))));
            assert!(outcome.is_err() && !flushes());
        }
    }
}
