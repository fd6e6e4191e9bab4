//! The GPU and the cores that a rank takes on its machine.

use crate::device::Device;
use crate::error::{Error, Result};
use crate::execute::engine::Engine;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZero;
use std::{env, thread};

/// The engine of this `name`, or else that of [`Device::auto`], for the rank with this number on its machine.
pub(super) fn engine(name: Option<&str>, turn: usize) -> Result<Box<dyn Engine>> {
    let named = env::var_os("STENCIL_DEVICE").filter(|name| !name.is_empty());
    let in_turn =
        |kind: &str, ordinals: Vec<usize>| Some(format!("{kind}:{}", ordinals[turn.checked_rem(ordinals.len())?]));
    let name = match name.or(named.as_deref().map(|name| name.to_str().unwrap_or("?"))) {
        Some("cuda") => in_turn("cuda", cuda_gpus()).unwrap_or("cuda".into()),
        Some("opencl") => in_turn("opencl", opencl_devices(false)).unwrap_or("opencl".into()),
        Some(name) => name.into(),
        None => {
            let cuda = in_turn("cuda", cuda_gpus()).and_then(|name| Device::engine_named(&name).ok());
            let gpu = cuda.or_else(|| Device::engine_named(&in_turn("opencl", opencl_devices(true))?).ok());
            return gpu.map_or_else(|| Device::engine_named("cpu"), Ok);
        }
    };
    Device::engine_named(&name)
}

fn cuda_gpus() -> Vec<usize> {
    #[cfg(feature = "cuda")]
    if let Ok(count) = cust::init(cust::CudaFlags::empty()).and_then(|()| cust::device::Device::num_devices()) {
        return (0..count as usize).collect();
    }
    Vec::new()
}

/// Those of the same kind as the first, or as the first GPU.
#[cfg(feature = "opencl")]
fn opencl_devices(must_be_gpu: bool) -> Vec<usize> {
    let all = crate::backend::opencl::discover::devices().unwrap_or_default();
    let first = all.iter().find(|device| device.limits.is_gpu || !must_be_gpu);
    (0..all.len()).filter(|&ordinal| first.is_some_and(|first| first.name == all[ordinal].name)).collect()
}

#[cfg(not(feature = "opencl"))]
fn opencl_devices(_must_be_gpu: bool) -> Vec<usize> {
    Vec::new()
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
