//! A device's buffers: their accounting, the limit, the pool of temporaries, and the reserve.

use super::reserve::Reserve;
use crate::error::{Failure, Result};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// The reserve may take a device this far past the most memory that has been in use on it.
const MOST_PAST_THE_PEAK: usize = 256 << 20;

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

    /// Tells it from all others that exist.
    pub fn identity(&self) -> usize {
        std::ptr::from_ref(self.allocation()).addr()
    }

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
    pool: Mutex<BTreeMap<usize, SizeClass>>,
    /// Buffers of no grid's size: patches, and the cells of the host variables that segments reduce into.
    /// Their sizes are powers of two, so there are few.
    others: Mutex<Vec<Buffer>>,
    /// It is not in use, but counts towards the limit.
    reserve: Mutex<Reserve<Allocation>>,
    /// The sizes of the latest grids that were freed.
    freed: Mutex<Reserve<()>>,
    /// How many buffers the engine has been asked for.
    #[cfg(feature = "testing")]
    pub allocations: AtomicUsize,
}

impl Default for Memory {
    fn default() -> Memory {
        Memory {
            in_use: Arc::default(),
            peak: 0.into(),
            limit: usize::MAX.into(),
            pool: Mutex::default(),
            others: Mutex::default(),
            reserve: Mutex::default(),
            freed: Mutex::default(),
            #[cfg(feature = "testing")]
            allocations: 0.into(),
        }
    }
}

impl Memory {
    pub fn in_use(&self) -> usize {
        self.in_use.load(Relaxed)
    }

    pub fn in_reserve(&self) -> usize {
        self.reserve.lock().unwrap().bytes()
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
        if !self.has_freed(bytes) {
            self.freed.lock().unwrap().put(bytes, ());
        }
        self.remove_from_class(bytes, drop);
    }

    /// Whether a grid of this size was removed lately. Who makes another is likely to do so again and again.
    pub fn has_freed(&self, bytes: usize) -> bool {
        self.freed.lock().unwrap().has(bytes)
    }

    /// Removes a grid whose like will be made again. Its `buffer`, and the temporaries that were kept for it alone, go
    /// to the reserve.
    pub fn retire_grid(&self, buffer: Buffer) {
        let retire = |Buffer { allocation, lease }| self.reserve.lock().unwrap().put(lease.bytes, allocation);
        let bytes = buffer.size();
        retire(buffer);
        self.remove_from_class(bytes, retire);
    }

    fn remove_from_class(&self, bytes: usize, release: impl Fn(Buffer)) {
        let mut pool = self.pool.lock().unwrap();
        let class = pool.get_mut(&bytes).expect("the grid was added");
        class.grids -= 1;
        if class.grids == 0 {
            pool.remove(&bytes).into_iter().flat_map(|class| class.temporaries).for_each(release);
        }
        if pool.is_empty() {
            self.others.lock().unwrap().clear();
            self.free_reserve();
            self.freed.lock().unwrap().shrink_to(0);
        }
    }

    /// A buffer from the reserve. It holds whatever its last grid did.
    pub fn take_reserved(&self, bytes: usize) -> Option<Buffer> {
        let allocation = self.reserve.lock().unwrap().take(bytes)?;
        self.counted(bytes, |_| Ok(allocation)).ok()
    }

    pub fn free_reserve(&self) {
        self.reserve.lock().unwrap().shrink_to(0);
    }

    /// A buffer that an earlier call left. It holds whatever that call put there.
    pub fn take_temporary(&self, bytes: usize) -> Option<Buffer> {
        let pooled = self.pool.lock().unwrap().get_mut(&bytes).and_then(|class| class.temporaries.pop());
        let other = || {
            let mut others = self.others.lock().unwrap();
            others.iter().rposition(|other| other.size() == bytes).map(|position| others.remove(position))
        };
        pooled.or_else(other).or_else(|| self.take_reserved(bytes))
    }

    /// It is kept for as long as the device has a grid of its size; or if it has none now, any grid.
    pub fn keep_temporary(&self, buffer: Buffer) {
        match self.pool.lock().unwrap().get_mut(&buffer.lease.bytes) {
            Some(class) => class.temporaries.push(buffer),
            None if buffer.lease.bytes.is_power_of_two() => self.others.lock().unwrap().push(buffer),
            None => {}
        }
    }

    /// Frees the reserve too.
    pub fn free_temporaries(&self) {
        self.free_reserve();
        self.others.lock().unwrap().clear();
        self.pool.lock().unwrap().values_mut().for_each(|class| class.temporaries.clear());
    }

    /// A buffer of what `allocate` gives, unless that would pass the limit.
    pub fn lease(
        &self,
        bytes: usize,
        allocate: impl FnOnce() -> Result<Allocation, Failure>,
    ) -> Result<Buffer, Failure> {
        self.counted(bytes, |in_use| {
            let most = self.peak().max(in_use).saturating_add(MOST_PAST_THE_PEAK).min(self.limit());
            self.reserve.lock().unwrap().shrink_to(most.saturating_sub(in_use));
            #[cfg(feature = "testing")]
            self.allocations.fetch_add(1, Relaxed);
            allocate()
        })
    }

    /// `obtain` is told the bytes that are in use with these.
    fn counted(
        &self,
        bytes: usize,
        obtain: impl FnOnce(usize) -> Result<Allocation, Failure>,
    ) -> Result<Buffer, Failure> {
        let within_limit = |used: usize| used.checked_add(bytes).filter(|&total| total <= self.limit());
        let before = self.in_use.fetch_update(Relaxed, Relaxed, within_limit).map_err(|_| Failure::OutOfMemory)?;
        let lease = Lease { bytes, in_use: self.in_use.clone() };
        let allocation = obtain(before + bytes)?;
        self.peak.fetch_max(before + bytes, Relaxed);
        Ok(Buffer { allocation, lease })
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }
}
