//! Control over plans and kernels, for this project's tests. It is no stable interface.

#[cfg(feature = "cuda")]
pub use crate::backend::cuda::{CudaBuild, compile_cuda};
pub use crate::engine::Survey;
pub use crate::engine::cpu::{Blocking, Simd};
pub use stencil_compiler::{kernel, plan, sweep};

use crate::backend::emulator::Emulator;
use crate::device::Device;
use crate::engine::{Gpu, Policy};

/// Makes a device that runs kernels follow `plan` from now on; with `None`, choose its own again.
pub fn force_plan(device: &Device, plan: Option<plan::Plan>) {
    device.engine().set_policy(plan.map_or(Policy::Model, Policy::Forced));
}

/// Makes a device that runs kernels time `plans` of each call of `program`, and report them as trials.
pub fn survey(device: &Device, program: String, plans: Survey) {
    device.engine().set_policy(Policy::Survey(program, plans));
}

/// Makes every sweep on a device follow `steering` from now on.
pub fn steer_sweeps(device: &Device, steering: sweep::Steering) {
    device.engine().steer_sweeps(steering);
}

/// The plan of a trial, as data.
pub fn plan_of(trial: &crate::Trial) -> &plan::Plan {
    &trial.plan
}

/// What the kernels of a device may use, if it runs any.
pub fn limits(device: &Device) -> Option<&kernel::Limits> {
    device.engine().limits()
}

/// A CPU that uses the vectors of `simd`, and fuses steps by `blocking` wherever that is legal, however small the grids.
pub fn cpu(simd: Simd, blocking: Option<Blocking>) -> Device {
    Device::new(Box::new(crate::engine::cpu::Cpu::steered(simd, blocking)))
}

/// A device that runs kernel IR on the host, after `inspect` has seen or changed each module.
pub fn emulator(dialect: kernel::Dialect, inspect: impl Fn(&mut kernel::Module) + Send + Sync + 'static) -> Device {
    Device::new(Box::new(Gpu::new(Emulator::new(dialect).inspected_by(inspect))))
}

/// An emulator that runs one item at a time from barrier to barrier, and not one statement at a time for all items.
pub fn emulator_by_regions(dialect: kernel::Dialect) -> Device {
    Device::new(Box::new(Gpu::new(Emulator::new(dialect).by_regions())))
}

/// An emulator that tells `count` of each launch, with the number of its accesses to global memory.
pub fn counting_emulator(count: impl Fn(u64) + Send + Sync + 'static) -> Device {
    Device::new(Box::new(Gpu::new(Emulator::new(kernel::Dialect::Cuda).counted_by(count))))
}

/// The number by which a rank has chosen its GPU, and among how many it has divided its machine's cores.
#[cfg(feature = "mpi")]
pub fn place_on_machine(device: &Device) -> Option<[usize; 2]> {
    device.cluster().map(|cluster| cluster.place_on_machine())
}
