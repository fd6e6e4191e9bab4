//! A device's buffers: their accounting, the limit, and the pool of spares.

use crate::backend::Failure;
use crate::device::Device;
use crate::engine::Allocation;
use crate::error::{Error, Result};
use std::any::Any;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// An engine's allocation, counted against its device for as long as it lives.
pub(crate) struct Buffer {
    allocation: Allocation,
    lease: Lease,
}

impl Buffer {
    /// The allocation, as the type that its engine made.
    pub fn get<B: Any>(&self) -> &B {
        self.allocation.downcast_ref().expect("a buffer goes only to the engine that made it")
    }

    /// The allocation, if it is a `B`.
    #[cfg(feature = "cuda")]
    pub fn downcast<B: Any>(&self) -> Option<&B> {
        self.allocation.downcast_ref()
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

/// The grids whose buffers have one size, and the spares that are kept for them.
#[derive(Default)]
struct SizeClass {
    grids: usize,
    spares: Vec<Buffer>,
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
        self.free_spares();
    }

    /// Spares of this size are worth keeping until the matching [`Memory::remove_grid`].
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
    pub fn take_spare(&self, bytes: usize) -> Option<Buffer> {
        let pooled = self.pool.lock().unwrap().get_mut(&bytes).and_then(|class| class.spares.pop());
        pooled.or_else(|| self.others.lock().unwrap().extract_if(.., |other| other.lease.bytes == bytes).next())
    }

    /// It is kept for as long as the device has a grid of its size; or if it has none now, any grid.
    pub fn keep_spare(&self, buffer: Buffer) {
        match self.pool.lock().unwrap().get_mut(&buffer.lease.bytes) {
            Some(class) => class.spares.push(buffer),
            None if buffer.lease.bytes.is_power_of_two() => self.others.lock().unwrap().push(buffer),
            None => {}
        }
    }

    pub fn free_spares(&self) {
        self.others.lock().unwrap().clear();
        self.pool.lock().unwrap().values_mut().for_each(|class| class.spares.clear());
    }

    /// The lease, and the total that it makes; `None` if that would pass the limit.
    fn lease(&self, bytes: usize) -> Option<(Lease, usize)> {
        let within_limit = |used: usize| used.checked_add(bytes).filter(|&total| total <= self.limit.load(Relaxed));
        let before = self.in_use.fetch_update(Relaxed, Relaxed, within_limit).ok()?;
        Some((Lease { bytes, in_use: self.in_use.clone() }, before + bytes))
    }
}

impl Device {
    /// A new buffer of zeros. The spares are given up before memory is said to be short.
    pub(crate) fn allocate(&self, bytes: usize, purpose: impl Display) -> Result<Buffer> {
        let memory = self.memory();
        let attempt = || {
            let (lease, total) = memory.lease(bytes).ok_or(Failure::OutOfMemory)?;
            let allocation = self.engine().allocate(bytes)?;
            memory.peak.fetch_max(total, Relaxed);
            Ok(Buffer { allocation, lease })
        };
        let mut outcome = attempt();
        if matches!(outcome, Err(Failure::OutOfMemory)) {
            memory.free_spares();
            outcome = attempt();
        }
        outcome.map_err(|failure| match failure {
            Failure::OutOfMemory => {
                let limit = match memory.limit.load(Relaxed) {
                    usize::MAX => String::new(),
                    limit => format!(" and a limit of {limit}"),
                };
                let (name, in_use) = (self.name(), memory.in_use());
                Error::OutOfMemory(format!(
                    "{purpose} needs {bytes} bytes, but {name} is out of memory, with {in_use} bytes in use{limit}"
                ))
            }
            other => self.error(format_args!("{purpose} could not be allocated"), other),
        })
    }
}
