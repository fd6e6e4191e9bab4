//! Memory that short-lived grids have left, for those that follow them.
//!
//! A driver takes longer to allocate and free a buffer than a kernel to fill it, and waits for the device to do so.

use std::collections::VecDeque;

const MOST_BUFFERS: usize = 256;

/// Allocations with their sizes, the oldest first.
pub(super) struct Reserve<A> {
    kept: VecDeque<(usize, A)>,
    bytes: usize,
}

impl<A> Default for Reserve<A> {
    fn default() -> Self {
        Reserve { kept: VecDeque::new(), bytes: 0 }
    }
}

impl<A> Reserve<A> {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn put(&mut self, bytes: usize, allocation: A) {
        if self.kept.len() == MOST_BUFFERS {
            self.remove(0);
        }
        self.kept.push_back((bytes, allocation));
        self.bytes += bytes;
    }

    pub fn has(&self, bytes: usize) -> bool {
        self.kept.iter().any(|kept| kept.0 == bytes)
    }

    /// The newest of this size, which is the likeliest to be in a cache.
    pub fn take(&mut self, bytes: usize) -> Option<A> {
        self.remove(self.kept.iter().rposition(|kept| kept.0 == bytes)?)
    }

    /// Frees the oldest until it has no more than `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes {
            self.remove(0);
        }
    }

    fn remove(&mut self, position: usize) -> Option<A> {
        let (bytes, allocation) = self.kept.remove(position)?;
        self.bytes -= bytes;
        Some(allocation)
    }
}
