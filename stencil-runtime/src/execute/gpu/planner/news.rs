//! Wakes the calls that wait for kernels.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

/// Counts what the background has finished.
#[derive(Default)]
pub(super) struct News {
    count: Mutex<u64>,
    changed: Condvar,
}

impl News {
    pub fn count(&self) -> u64 {
        *self.count.lock().unwrap()
    }

    pub fn announce(&self) {
        *self.count.lock().unwrap() += 1;
        self.changed.notify_all();
    }

    /// Until the count is no longer the one that was `seen`, but no longer than `most`.
    pub fn wait(&self, seen: u64, most: Duration) {
        drop(self.changed.wait_timeout_while(self.count.lock().unwrap(), most, |count| *count == seen));
    }
}
