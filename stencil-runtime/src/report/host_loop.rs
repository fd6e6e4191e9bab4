//! The loop around a call of a program, which the program itself cannot see.

use std::cell::Cell;
use std::sync::Arc;
use stencil_ir::Obstacle;

thread_local! {
    static LINE: Cell<Option<u32>> = const { Cell::new(None) };
    /// The latest that was asked for.
    static OBSTACLE: Cell<Option<Arc<Obstacle>>> = const { Cell::new(None) };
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
    pub(crate) fn obstacle() -> Option<Arc<Obstacle>> {
        let (line, reason) = (LINE.get()?, "the loop calls a program, and steps are not fused across calls");
        let known = OBSTACLE.take().filter(|known| known.line == line);
        let obstacle = known.unwrap_or_else(|| Arc::new(Obstacle { line, reason: reason.to_owned() }));
        OBSTACLE.set(Some(obstacle.clone()));
        Some(obstacle)
    }
}

impl Drop for HostLoop {
    #[inline]
    fn drop(&mut self) {
        LINE.set(self.outer);
    }
}
