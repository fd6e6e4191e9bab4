//! The loop around a call of a program, which the program itself cannot see.

use std::cell::Cell;
use stencil_ir::Obstacle;

thread_local! {
    static LINE: Cell<Option<u32>> = const { Cell::new(None) };
}

/// While it lives, this thread is in a loop of the host that calls functions.
pub struct HostLoop {
    outer: Option<u32>,
}

impl HostLoop {
    /// A loop whose first call is on this line.
    #[inline]
    pub fn enter(line: u32) -> HostLoop {
        HostLoop { outer: LINE.replace(Some(line)) }
    }

    /// Why the steps of the innermost one are not fused, if there is one.
    pub(crate) fn obstacle() -> Option<Obstacle> {
        let reason = || "the loop calls a program, and steps are not fused across calls".to_owned();
        LINE.get().map(|line| Obstacle { line, reason: reason() })
    }
}

impl Drop for HostLoop {
    #[inline]
    fn drop(&mut self) {
        LINE.set(self.outer);
    }
}
