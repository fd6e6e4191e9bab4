//! Where grids live and programs run.

use crate::backend::Failure;
#[cfg(feature = "mpi")]
use crate::distribute::Cluster;
use crate::engine::{self, Engine, Policy};
use crate::error::{Error, Result};
use crate::memory::Memory;
use crate::report::SegmentReport;
use std::fmt;
use std::hash::Hash;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A processor and its memory.
///
/// Clones are cheap, and are the same device. Each [`Device::open`] makes another, with a memory
/// limit of its own, and the grids of one segment must all be on one.
#[derive(Clone)]
pub struct Device {
    shared: Arc<Shared>,
    #[cfg(feature = "mpi")]
    replicates: bool,
}

struct Shared {
    #[cfg(feature = "mpi")]
    cluster: Option<Cluster>,
    memory: Memory,
    // After all that holds buffers, so that those are freed while it still exists.
    engine: Box<dyn Engine>,
    last_report: Mutex<Option<SegmentReport>>,
    serials: AtomicI64,
}

impl Device {
    /// The device that the environment variable `STENCIL_DEVICE` names, or else the best one
    /// present: CUDA, an OpenCL GPU or the CPU, among the back ends compiled in.
    pub fn auto() -> Result<Device> {
        match std::env::var_os("STENCIL_DEVICE").filter(|name| !name.is_empty()) {
            Some(name) => Device::open(&name.to_string_lossy()),
            None => Device::new(engine::best()).with_environment(),
        }
    }

    /// The device called `cuda`, `cuda:1`, `opencl`, `opencl:1`, `cpu` or `reference` (the plain
    /// interpreter). One that is missing is an error, never a fall-back.
    pub fn open(name: &str) -> Result<Device> {
        let engine = engine::open(name).map_err(|reason| Error::NoDevice { name: name.to_owned(), reason })?;
        Device::new(engine).with_environment()
    }

    fn with_environment(self) -> Result<Device> {
        if let Some(text) = std::env::var_os("STENCIL_TUNE").filter(|text| !text.is_empty()) {
            let seconds = text.to_str().and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
            let refusal = || Error::Argument(format!("STENCIL_TUNE is {text:?}, but must be a number of seconds"));
            self.set_tuning(Some(seconds.ok_or_else(refusal)?).filter(|budget| !budget.is_zero()));
        }
        Ok(self)
    }

    pub(crate) fn new(engine: Box<dyn Engine>) -> Device {
        let shared = Shared {
            #[cfg(feature = "mpi")]
            cluster: None,
            memory: Memory::default(),
            engine,
            last_report: Mutex::default(),
            serials: AtomicI64::new(0),
        };
        Device {
            shared: Arc::new(shared),
            #[cfg(feature = "mpi")]
            replicates: false,
        }
    }

    /// What the device is, such as `cpu` or a GPU's product name.
    pub fn name(&self) -> &str {
        self.engine().name()
    }

    /// Refuses, from now on, any buffer that would take [`Device::memory_in_use`] past `bytes`.
    /// Frees the spare buffers.
    pub fn set_memory_limit(&self, bytes: usize) {
        self.memory().set_limit(bytes);
    }

    /// The bytes held by grids, and by the spare buffers that are kept for their next call.
    pub fn memory_in_use(&self) -> usize {
        self.memory().in_use()
    }

    /// The most that [`Device::memory_in_use`] has been.
    pub fn peak_memory(&self) -> usize {
        self.memory().peak()
    }

    /// Has each job that is new to a GPU timed under many plans, for about `budget`, before its first call runs.
    ///
    /// A job is one segment on grids of certain shapes. Plans run on copies of the grids, and the fastest is
    /// kept if it gives the baseline's bits. It is remembered on disk, so later runs use it at no cost, with or
    /// without this setting. `None` turns tuning off, which is the default unless the environment variable
    /// `STENCIL_TUNE` gives a number of seconds. The CPU has no plans to tune.
    pub fn set_tuning(&self, budget: Option<Duration>) {
        self.engine().set_policy(budget.map_or(Policy::Model, Policy::Tuned));
    }

    /// How the latest segment on this device was run, by whichever thread. [`Report::of`](crate::Report::of)
    /// covers a whole call.
    pub fn last_report(&self) -> Option<SegmentReport> {
        self.shared.last_report.lock().unwrap().clone()
    }

    pub(crate) fn set_report(&self, report: SegmentReport) {
        *self.shared.last_report.lock().unwrap() = Some(report);
    }

    /// A number that it has not given before. Ranks that make the same calls get the same.
    pub(crate) fn next_serial(&self) -> i64 {
        self.shared.serials.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn engine(&self) -> &dyn Engine {
        &*self.shared.engine
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.shared.memory
    }

    /// The error for a `failure` of this device during `task`.
    pub(crate) fn error(&self, task: impl fmt::Display, failure: Failure) -> Error {
        let message = format!("{task} on {}: {failure}", self.name());
        match failure {
            Failure::OutOfMemory => Error::OutOfMemory(message),
            Failure::Other(_) => Error::Device(message),
        }
    }

    /// The same, during a segment of `program`.
    pub(crate) fn error_in(&self, program: &str, failure: Failure) -> Error {
        self.error(format_args!("`{program}` failed"), failure)
    }
}

/// A device that is not distributed has one rank, so a program can use these with or without the feature `mpi`.
impl Device {
    /// This process's number among those that share the device, from zero.
    pub fn rank(&self) -> usize {
        self.place()[0]
    }

    /// How many processes share the device.
    pub fn rank_count(&self) -> usize {
        self.place()[1]
    }

    fn place(&self) -> [usize; 2] {
        #[cfg(feature = "mpi")]
        if let Some(cluster) = self.cluster() {
            return [cluster.rank, cluster.ranks];
        }
        [0, 1]
    }

    /// The same device, but every rank holds all of each grid that is made on it. That suits small grids, such as
    /// tables, wavelets and traces. A segment may use grids of both kinds.
    pub fn replicated(&self) -> Device {
        Device {
            shared: self.shared.clone(),
            #[cfg(feature = "mpi")]
            replicates: true,
        }
    }

    /// `outcome`, unless another rank has failed or is not about the same `task`.
    #[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
    pub(crate) fn agree<T>(&self, task: impl Hash, outcome: Result<T>) -> Result<T> {
        #[cfg(feature = "mpi")]
        if let Some(cluster) = self.cluster() {
            return cluster.agree(task, outcome);
        }
        outcome
    }
}

#[cfg(feature = "mpi")]
impl Device {
    pub(crate) fn with_cluster(mut self, cluster: Cluster) -> Device {
        Arc::get_mut(&mut self.shared).expect("it has just been opened").cluster = Some(cluster);
        self
    }

    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        self.shared.cluster.as_ref()
    }

    pub(crate) fn replicates(&self) -> bool {
        self.replicates
    }
}

/// Devices are equal when one is a clone of the other.
impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
