//! Where grids live and programs run.

mod component;
pub(crate) mod held;
pub(crate) mod lent;
pub(crate) mod outermost;
pub(crate) mod part;
mod ranks;

pub(crate) use component::AnyGrid;
pub(crate) use ranks::{Ranks, Share, WriteAt};

use crate::error::{Error, Result};
use crate::execute;
use crate::execute::engine::{Engine, Executor};
use crate::execute::memory::Memory;
use crate::report::SegmentReport;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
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
    replicates: bool,
}

struct Shared {
    // Before the executor, since it may hold buffers.
    ranks: Option<Box<dyn Ranks>>,
    executor: Executor,
    name: Arc<str>,
    last_report: Mutex<Option<SegmentReport>>,
    serials: AtomicI64,
}

impl Device {
    /// The device that the environment variable `STENCIL_DEVICE` names, or else the best one
    /// present: CUDA, an OpenCL GPU or the CPU, among the back ends compiled in. It passes over a GPU that would
    /// refuse some programs, such as one without `f64`, and tells `tracing` why at the level `INFO`.
    pub fn auto() -> Result<Device> {
        match std::env::var_os("STENCIL_DEVICE").filter(|name| !name.is_empty()) {
            Some(name) => Device::open(&name.to_string_lossy()),
            None => Device::new(execute::best(0), None).with_environment(),
        }
    }

    /// The device called `cuda`, `cuda:1`, `opencl`, `opencl:1`, `cpu` or `reference` (the plain
    /// interpreter). One that is missing is an error, never a fall-back.
    pub fn open(name: &str) -> Result<Device> {
        Device::new(Device::engine_named(name)?, None).with_environment()
    }

    pub(crate) fn engine_named(name: &str) -> Result<Box<dyn Engine>> {
        execute::open(name).map_err(|reason| Error::NoDevice { name: name.to_owned(), reason })
    }

    pub(crate) fn with_environment(self) -> Result<Device> {
        #[cfg(feature = "gpu")]
        crate::backend::cache::Cache::size_of_user().map_err(Error::Argument)?;
        if let Some(text) = std::env::var_os("STENCIL_TUNE").filter(|text| !text.is_empty()) {
            let seconds = text.to_str().and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
            let refusal = || Error::Argument(format!("STENCIL_TUNE is {text:?}, but must be a number of seconds"));
            self.set_tuning(Some(seconds.ok_or_else(refusal)?).filter(|budget| !budget.is_zero()));
        }
        Ok(self)
    }

    pub(crate) fn new(engine: Box<dyn Engine>, ranks: Option<Box<dyn Ranks>>) -> Device {
        let (executor, last_report) = (Executor { memory: Memory::default(), engine }, Mutex::default());
        let shared = Arc::new(Shared {
            name: executor.engine.name().into(),
            ranks,
            executor,
            last_report,
            serials: AtomicI64::new(0),
        });
        Device { shared, replicates: false }
    }

    /// What the device is, such as `cpu` or a GPU's product name.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    pub(crate) fn shared_name(&self) -> Arc<str> {
        self.shared.name.clone()
    }

    /// Refuses, from now on, any buffer that would take [`Device::memory_in_use`] past `bytes`.
    /// Frees the temporary buffers and the reserve.
    pub fn set_memory_limit(&self, bytes: usize) {
        self.memory().set_limit(bytes);
    }

    /// The bytes held by grids, and by the temporary buffers that are kept for their next call.
    pub fn memory_in_use(&self) -> usize {
        self.memory().in_use()
    }

    /// The bytes that grids which are made again and again have left, for the next ones. They are freed when memory
    /// runs short or reaches the limit, and with the device's last grid.
    pub fn memory_in_reserve(&self) -> usize {
        self.memory().in_reserve()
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
        self.engine().set_tuning(budget);
    }

    /// With `true`, a call on a GPU waits until its job has its final kernels, as a benchmark or a test wants.
    ///
    /// By default it starts at once, on kernels that suit any shape, and changes to faster ones between two steps when
    /// other threads have compiled them. The results are the same. A job that has had less than about a millisecond of
    /// work is not planned either way.
    pub fn set_waiting_for_plans(&self, waits: bool) {
        self.engine().set_waiting_for_plans(waits);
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
        &*self.executor().engine
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.executor().memory
    }

    pub(crate) fn executor(&self) -> &Executor {
        &self.shared.executor
    }
}

/// A device that is not distributed has one rank, so a program can use these with or without the feature `mpi`.
impl Device {
    /// This process's number among those that share the device, from zero.
    pub fn rank(&self) -> usize {
        self.ranks().map_or(0, Ranks::own)
    }

    /// How many processes share the device.
    pub fn rank_count(&self) -> usize {
        self.ranks().map_or(1, Ranks::count)
    }

    /// The same device, but every rank holds all of each grid that is made on it. That suits small grids, such as
    /// tables, wavelets and traces. A segment may use grids of both kinds.
    pub fn replicated(&self) -> Device {
        Device { shared: self.shared.clone(), replicates: true }
    }

    pub(crate) fn ranks(&self) -> Option<&dyn Ranks> {
        self.shared.ranks.as_deref()
    }

    /// `outcome`, unless another rank has failed or is not about the same `task`.
    pub(crate) fn agree<T>(&self, task: impl Hash, outcome: Result<T>) -> Result<T> {
        match self.ranks() {
            Some(ranks) => ranks.verdict(digest(task), outcome.as_ref().err()).and(outcome),
            None => outcome,
        }
    }
}

/// The same in every process of one program.
pub(crate) fn digest(task: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    task.hash(&mut hasher);
    hasher.finish()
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
