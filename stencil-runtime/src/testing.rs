//! Control over plans and kernels, for this project's tests. It is no stable interface.

#[cfg(feature = "cuda")]
pub use crate::backend::cuda::{CudaBuild, compile_cuda, cuda_target};
pub use crate::execute::cpu::{Blocking, Simd};
pub use crate::execute::gpu::probe::Measurement;
use crate::execute::policy::Survey;
pub use crate::execute::policy::{Breadth, Surveyed};
use std::sync::Arc;
pub use stencil_compiler::gpu::{cost, kernel, schedule as plan};
pub use stencil_ir::sweep;

use crate::backend::cache::Cache;
use crate::backend::emulator::Emulator;
use crate::device::Device;
use crate::execute::gpu::Gpu;
use crate::execute::gpu::probe::Gauge;
use crate::execute::policy::{Forced, Policy};

fn set_policy(device: &Device, policy: Policy) {
    device.engine().set_policy(policy);
}

fn on(emulator: Emulator) -> Device {
    Device::new(Box::new(Gpu::new(emulator)), None)
}

/// Makes a device that runs kernels follow `plan` from now on; with `None`, choose its own again.
pub fn force_plan(device: &Device, plan: Option<plan::Plan>) {
    set_policy(device, plan.map_or(Policy::Model, |plan| Forced::policy(vec![(plan, u64::MAX)])));
}

/// Makes it change from each of `plans` to the next after so many steps, and at the end of a run, round and round.
pub fn force_changes(device: &Device, plans: Vec<(plan::Plan, u64)>) {
    set_policy(device, Forced::policy(plans));
}

/// Times plans of each job to which `call` gives `least_work`, the model's choice first. None, unless the device runs kernels.
pub fn survey(
    device: &Device,
    breadth: Breadth,
    least_work: std::time::Duration,
    call: impl FnOnce() -> crate::Result<()>,
) -> crate::Result<Vec<Vec<Surveyed>>> {
    let survey = Arc::new(Survey { breadth, least_work, work: Default::default(), found: Default::default() });
    set_policy(device, Policy::Survey(survey.clone()));
    let outcome = call();
    set_policy(device, Policy::Model);
    outcome.map(|()| survey.found.lock().unwrap().clone())
}

/// Makes every sweep on a device follow `steering` from now on.
pub fn steer_sweeps(device: &Device, steering: sweep::Steering) {
    device.engine().steering().inspect(|own| *own.lock().unwrap() = steering);
}

/// How often the host has waited for a device that runs kernels: for its queued work, or for a transfer.
pub fn waits(device: &Device) -> u64 {
    device.engine().waits()
}

/// How many buffers of grids and temporaries a device's driver has been asked for.
pub fn allocations(device: &Device) -> usize {
    device.memory().allocations.load(std::sync::atomic::Ordering::Relaxed)
}

/// What the kernels of a device may use, if it runs any.
pub fn limits(device: &Device) -> Option<&kernel::Limits> {
    device.engine().limits()
}

/// A CPU that uses the vectors of `simd`, and fuses steps by `blocking` wherever that is legal, even on small grids.
pub fn cpu(simd: Simd, blocking: Option<Blocking>) -> Device {
    Device::new(Box::new(crate::execute::cpu::Cpu::steered(simd, blocking)), None)
}

/// A device that runs kernel IR on the host, after `inspect` has seen or changed each module.
pub fn emulator(dialect: kernel::Dialect, inspect: impl Fn(&mut kernel::Module) + Send + Sync + 'static) -> Device {
    on(Emulator::new(dialect).inspected_by(inspect))
}

/// An emulator of a device that takes the kernels of `target`, which `inspect` sees.
pub fn emulator_of(target: kernel::Target, inspect: impl Fn(&mut kernel::Module) + Send + Sync + 'static) -> Device {
    on(Emulator::of(target).inspected_by(inspect))
}

/// The first OpenCL device, with no more than these `capabilities`.
#[cfg(feature = "opencl")]
pub fn opencl_with_only(capabilities: kernel::Capabilities) -> Result<Device, String> {
    let backend = crate::backend::opencl::OpenCl::open(0).map_err(|failure| failure.to_string())?;
    Ok(Device::new(Box::new(Gpu::new(backend.with_only(capabilities))), None))
}

/// The first OpenCL device, planned for and compiled for in the background as a GPU is.
#[cfg(feature = "opencl")]
pub fn opencl_as_gpu() -> Result<Device, String> {
    let backend = crate::backend::opencl::OpenCl::open(0).map_err(|failure| failure.to_string())?;
    Ok(Device::new(Box::new(Gpu::new(backend.taken_for_a_gpu())), None))
}

/// The names of those that `Device::auto` may take, if these were the OpenCL devices, each with its product's name.
#[cfg(feature = "opencl")]
pub fn chosen_among(devices: &[(&str, &kernel::Limits)]) -> Vec<String> {
    crate::execute::choice::alike(devices, true)
}

/// An emulator whose kernels do nothing. Its microbenchmarks find what `measure` gives, at the time of `clock`, and
/// their results and its plans are kept in `folder`.
pub fn idle_emulator(
    folder: &std::path::Path,
    clock: impl Fn() -> std::time::Duration + Send + Sync + 'static,
    measure: impl Fn() -> Measurement + Send + Sync + 'static,
) -> Device {
    let idle = |module: &mut kernel::Module| module.kernels.iter_mut().for_each(|kernel| kernel.body.clear());
    let gauge = Gauge::new(Cache::in_folder(folder), clock, move |_, _| Ok(measure()));
    Device::new(Box::new(Gpu::with(Emulator::default().inspected_by(idle), gauge, Cache::in_folder(folder))), None)
}

/// An emulator that keeps its plans in `folder`, shows each module to `inspect`, and tells `count` of each launch.
pub fn observed_emulator(
    folder: &std::path::Path,
    inspect: impl Fn(&mut kernel::Module) + Send + Sync + 'static,
    count: impl Fn(u64) + Send + Sync + 'static,
) -> Device {
    let emulator = Emulator::default().inspected_by(inspect).counted_by(count);
    Device::new(Box::new(Gpu::with(emulator, Gauge::default(), Cache::in_folder(folder))), None)
}

/// The first NVIDIA GPU, given the PTX of an older `architecture`, such as 75, and 4,096 bytes of parameters.
#[cfg(feature = "cuda")]
pub fn cuda_as(architecture: u32) -> Result<Device, String> {
    let backend = crate::backend::cuda::Cuda::open_as(architecture).map_err(|failure| failure.to_string())?;
    Ok(Device::new(Box::new(Gpu::new(backend)), None))
}

/// An emulator that runs one thread at a time from barrier to barrier, and not one statement at a time for all threads.
pub fn emulator_by_regions(dialect: kernel::Dialect) -> Device {
    on(Emulator::new(dialect).by_regions())
}

/// An emulator that tells `count` of each launch, with the number of its accesses to global memory.
pub fn counting_emulator(count: impl Fn(u64) + Send + Sync + 'static) -> Device {
    on(Emulator::new(kernel::Dialect::Cuda).counted_by(count))
}

#[cfg(feature = "mpi")]
pub use crate::distribute::place_on_machine;
