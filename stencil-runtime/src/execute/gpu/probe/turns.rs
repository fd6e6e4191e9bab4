//! Keeps the user's work off a device while it is measured.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

thread_local! {
    /// A second read lock would wait behind a measurement that waits for the first.
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(crate) struct Turns {
    lock: RwLock<()>,
    is_awaited: AtomicBool,
}

/// The right to give the device work. Any number of threads may have it.
pub(crate) struct Turn<'a>(Option<RwLockReadGuard<'a, ()>>);

impl Turns {
    pub fn shared(&self) -> Turn<'_> {
        let wait = |_| {
            self.is_awaited.store(true, Relaxed);
            self.lock.read().unwrap_or_else(PoisonError::into_inner)
        };
        Turn((!HAS_TURN.replace(true)).then(|| self.lock.try_read().unwrap_or_else(wait)))
    }

    pub(super) fn alone(&self) -> RwLockWriteGuard<'_, ()> {
        self.is_awaited.store(false, Relaxed);
        self.lock.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a thread waits for the end of the measurement.
    pub(super) fn is_awaited(&self) -> bool {
        self.is_awaited.load(Relaxed)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.0.is_some() {
            HAS_TURN.set(false);
        }
    }
}
