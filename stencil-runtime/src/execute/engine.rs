//! What every engine offers, and an engine with the account of its memory.

use super::boxes::BoxCopy;
use super::executable::Executable;
use super::grids::Grids;
use super::memory::{Allocation, Buffer, Memory};
use crate::error::{Error, Failure, Result};
use crate::report::Execution;
use crate::transfer::{Rows, Staging};
use std::fmt::Display;
use std::time::Duration;
use stencil_ir::{Call, Layout, Type};

/// Holds cells and runs segments on them. Its work happens in order. If it [queues](Engine::queues), only transfers and
/// `finish` wait for that.
pub(crate) trait Engine: Send + Sync {
    fn name(&self) -> &str;

    /// Whether work may still be under way when the method that asks for it has returned.
    fn queues(&self) -> bool {
        false
    }

    /// Whether a script's totals should stay with it, where the host would have to wait for them.
    #[cfg(feature = "gpu")]
    fn keeps_scalars(&self) -> bool {
        false
    }

    /// How often the host has waited for it.
    #[cfg(feature = "testing")]
    fn waits(&self) -> u64 {
        0
    }

    /// That of its grids with this shape, or `None` if their size overflows.
    fn layout(&self, ty: Type, shape: &[usize]) -> Option<Layout> {
        Layout::new(ty, shape)
    }

    /// Zeros; `bytes` is a positive multiple of 128.
    fn allocate(&self, bytes: usize) -> Result<Allocation, Failure>;

    /// Queues the setting of all of a buffer to zero.
    fn clear(&self, buffer: &mut Buffer) -> Result<(), Failure>;

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure>;

    /// Queues the upload of a few bytes to the start of a buffer.
    fn send(&self, from: &[u8], to: &mut Buffer) -> Result<(), Failure> {
        self.upload(from, to, Rows::first_bytes(from.len()))
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure>;

    /// Queues the copy of all of a buffer to another of its size.
    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure>;

    /// Queues the copy of a box.
    #[allow(dead_code, reason = "it is offered to layers that a build may leave out")]
    fn copy_box(&self, from: &Buffer, to: &mut Buffer, copy: &BoxCopy) -> Result<(), Failure>;

    /// Waits for all queued work.
    fn finish(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// A staging buffer of so many bytes, if its copies are any better than the ordinary ones.
    #[allow(dead_code, reason = "likewise")]
    fn staging(&self, _bytes: usize) -> Result<Option<Box<dyn Staging>>, Failure> {
        Ok(None)
    }

    /// Has new jobs timed under many plans for about so long, if the engine runs kernels.
    fn set_tuning(&self, _budget: Option<Duration>) {}

    /// Has calls wait until their plans are settled, if it runs kernels.
    fn set_waiting_for_plans(&self, _waits: bool) {}

    /// Starts to compile what the first runs of `graphs` will need, and returns at once.
    fn prepare(&self, _graphs: &[&Executable]) {}

    /// What its kernels may use, if it runs any.
    #[cfg(feature = "testing")]
    fn limits(&self) -> Option<&stencil_compiler::gpu::kernel::Limits> {
        None
    }

    #[cfg(feature = "testing")]
    fn set_policy(&self, _policy: super::policy::Policy) {}

    /// What its sweeps follow, if it cuts them into tiles.
    #[cfg(feature = "testing")]
    fn steering(&self) -> Option<&std::sync::Mutex<stencil_ir::sweep::Steering>> {
        None
    }

    /// Tells it of a set of points with `rank` coordinates each, which it may need on the host to spread them.
    fn keep_points(&self, _serial: i64, _coordinates: Vec<f64>, _rank: usize) {}

    /// Frees what it has kept for a set of points.
    fn forget_points(&self, _serial: i64) {}

    /// Queues a call that has passed its checks and has at least one step. Takes the memory and the
    /// kernels that it needs before it writes to a grid.
    fn run(&self, segment: &Executable, call: &Call, grids: &mut Grids<'_>) -> Result<Execution>;
}

/// An engine, and the buffers that it has made.
pub(crate) struct Executor {
    pub memory: Memory,
    // After all that holds buffers, so that those are freed while it still exists.
    pub engine: Box<dyn Engine>,
}

impl Executor {
    /// A new buffer of zeros. The temporaries are given up before memory is said to be short.
    pub fn allocate(&self, bytes: usize, purpose: impl Display) -> Result<Buffer> {
        let attempt = || self.memory.lease(bytes, || self.engine.allocate(bytes));
        let mut outcome = attempt();
        if matches!(outcome, Err(Failure::OutOfMemory)) {
            self.memory.free_temporaries();
            outcome = attempt();
        }
        outcome.map_err(|failure| match failure {
            Failure::OutOfMemory => {
                let (name, in_use, limit) = (self.engine.name(), self.memory.in_use(), self.memory.limit());
                let limit = if limit == usize::MAX { String::new() } else { format!(" and a limit of {limit}") };
                Error::OutOfMemory(format!(
                    "{purpose} needs {bytes} bytes, but {name} is out of memory, with {in_use} bytes in use{limit}"
                ))
            }
            #[cfg(feature = "gpu")]
            other => self.error(format_args!("{purpose} could not get its {bytes} bytes"), other),
        })
    }

    /// A temporary buffer, whose cells may hold anything; or else a new one.
    pub fn reuse(&self, bytes: usize, purpose: impl Display) -> Result<Buffer> {
        self.memory.take_temporary(bytes).map_or_else(|| self.allocate(bytes, purpose), Ok)
    }

    /// The error for a `failure` of this device during `task`.
    pub fn error(&self, task: impl Display, failure: Failure) -> Error {
        let message = format!("{task} on {}: {failure}", self.engine.name());
        match failure {
            Failure::OutOfMemory => Error::OutOfMemory(message),
            #[cfg(feature = "opencl")]
            Failure::BufferTooLarge(_) => Error::OutOfMemory(message),
            #[cfg(feature = "gpu")]
            Failure::Other(_) => Error::Device(message),
        }
    }

    /// The same, during a segment of `program`.
    pub fn error_in(&self, program: &str, failure: Failure) -> Error {
        self.error(format_args!("`{program}` failed"), failure)
    }
}
