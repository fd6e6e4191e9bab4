//! The GPU and the cores that a rank takes on its machine.

use crate::device::Device;
use crate::error::{Error, Result};
use crate::execute::engine::Engine;
use crate::execute::{self, choice};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZero;
use std::{env, thread};

/// The engine of this `name`, or else that of [`Device::auto`], for the rank with this number on its machine.
pub(super) fn engine(name: Option<&str>, turn: usize) -> Result<Box<dyn Engine>> {
    let named = env::var_os("STENCIL_DEVICE").filter(|name| !name.is_empty());
    let Some(name) = name.or(named.as_deref().map(|name| name.to_str().unwrap_or("?"))) else {
        return Ok(execute::best(turn));
    };
    let alike = match name {
        "cuda" => choice::cuda_gpus(),
        "opencl" => choice::opencl_devices(false),
        _ => Vec::new(),
    };
    Device::engine_named(choice::in_turn(alike, turn).as_deref().unwrap_or(name))
}

/// An equal part of the machine's cores, or fewer if the launcher has bound this rank to fewer.
pub(super) fn threads(ranks_on_machine: usize) -> Result<ThreadPool> {
    // SAFETY: it has no preconditions.
    let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    let allowed = thread::available_parallelism().map_or(1, NonZero::get);
    let own = (usize::try_from(cores).unwrap_or(allowed) / ranks_on_machine).clamp(1, allowed);
    // With zero, rayon reads the variable.
    let pool = ThreadPoolBuilder::new().num_threads(if env::var_os("RAYON_NUM_THREADS").is_some() { 0 } else { own });
    // Kernels are planned and compiled on these threads, so they get the stack of a main thread.
    pool.stack_size(8 << 20).build().map_err(|cause| Error::Device(format!("threads could not be started: {cause}")))
}
