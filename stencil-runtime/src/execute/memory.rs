//! A device's buffers: their accounting, the limit, and the pool of temporaries.

use crate::error::{Failure, Result};
use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// Memory of whichever type an engine likes. It gets that type back from [`Buffer::get`].
pub(crate) type Allocation = Box<dyn Any + Send + Sync>;

/// An engine's allocation, counted against its device for as long as it lives.
pub(crate) struct Buffer {
    allocation: Allocation,
    lease: Lease,
}

impl Buffer {
    /// The allocation, as the type that its engine made.
    pub fn get<B: Any>(&self) -> &B {
        self.allocation().downcast_ref().expect("a buffer goes only to the engine that made it")
    }

    #[cfg(feature = "gpu")]
    pub fn size(&self) -> usize {
        self.lease.bytes
    }

    pub fn allocation(&self) -> &dyn Any {
        &*self.allocation
    }

    /// Like [`Buffer::get`].
    pub fn get_mut<B: Any>(&mut self) -> &mut B {
        self.allocation.downcast_mut().expect("a buffer goes only to the engine that made it")
    }
}

struct Lease {
    bytes: usize,
    in_use: Arc<AtomicUsize>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.in_use.fetch_sub(self.bytes, Relaxed);
    }
}

/// The grids whose buffers have one size, and the temporaries that are kept for them.
#[derive(Default)]
struct SizeClass {
    grids: usize,
    temporaries: Vec<Buffer>,
}

pub(crate) struct Memory {
    in_use: Arc<AtomicUsize>,
    peak: AtomicUsize,
    limit: AtomicUsize,
    pool: Mutex<HashMap<usize, SizeClass>>,
    /// Buffers of no grid's size: patches, and the cells of the host variables that segments reduce into.
    /// Their sizes are powers of two, so there are few.
    others: Mutex<Vec<Buffer>>,
}

impl Default for Memory {
    fn default() -> Memory {
        Memory {
            in_use: Arc::default(),
            peak: 0.into(),
            limit: usize::MAX.into(),
            pool: Mutex::default(),
            others: Mutex::default(),
        }
    }
}

impl Memory {
    pub fn in_use(&self) -> usize {
        self.in_use.load(Relaxed)
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    pub fn set_limit(&self, bytes: usize) {
        self.limit.store(bytes, Relaxed);
        self.free_temporaries();
    }

    /// Temporaries of this size are worth keeping until the matching [`Memory::remove_grid`].
    pub fn add_grid(&self, bytes: usize) {
        self.pool.lock().unwrap().entry(bytes).or_default().grids += 1;
    }

    pub fn remove_grid(&self, bytes: usize) {
        let mut pool = self.pool.lock().unwrap();
        let class = pool.get_mut(&bytes).expect("the grid was added");
        class.grids -= 1;
        if class.grids == 0 {
            pool.remove(&bytes);
        }
        if pool.is_empty() {
            self.others.lock().unwrap().clear();
        }
    }

    /// A buffer that an earlier call left. It holds whatever that call put there.
    pub fn take_temporary(&self, bytes: usize) -> Option<Buffer> {
        let pooled = self.pool.lock().unwrap().get_mut(&bytes).and_then(|class| class.temporaries.pop());
        pooled.or_else(|| self.others.lock().unwrap().extract_if(.., |other| other.lease.bytes == bytes).next())
    }

    /// It is kept for as long as the device has a grid of its size; or if it has none now, any grid.
    pub fn keep_temporary(&self, buffer: Buffer) {
        match self.pool.lock().unwrap().get_mut(&buffer.lease.bytes) {
            Some(class) => class.temporaries.push(buffer),
            None if buffer.lease.bytes.is_power_of_two() => self.others.lock().unwrap().push(buffer),
            None => {}
        }
    }

    pub fn free_temporaries(&self) {
        self.others.lock().unwrap().clear();
        self.pool.lock().unwrap().values_mut().for_each(|class| class.temporaries.clear());
    }

    /// A buffer of what `allocate` gives, unless that would pass the limit.
    pub fn lease(
        &self,
        bytes: usize,
        allocate: impl FnOnce() -> Result<Allocation, Failure>,
    ) -> Result<Buffer, Failure> {
        let within_limit = |used: usize| used.checked_add(bytes).filter(|&total| total <= self.limit());
        let before = self.in_use.fetch_update(Relaxed, Relaxed, within_limit).map_err(|_| Failure::OutOfMemory)?;
        let lease = Lease { bytes, in_use: self.in_use.clone() };
        let allocation = allocate()?;
        self.peak.fetch_max(before + bytes, Relaxed);
        Ok(Buffer { allocation, lease })
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }
}
