//! Microbenchmarks, which measure the [`Rates`] of a device; and the [`Gauge`], which says when they run.

mod gauge;
mod rig;
mod source;
#[cfg(all(test, feature = "testing"))]
mod tests;
mod timing;
mod turns;

pub(crate) use gauge::Gauge;
pub(crate) use turns::{Turn, Turns};

use stencil_compiler::gpu::cost::Rates;

use super::compiled::compile_unless_cancelled;
use crate::backend::{Backend, Effort};
use crate::background::in_parallel;
use crate::error::Failure;

/// What the microbenchmarks found.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    /// A device without `f64` has the rates of `f32` for it.
    pub rates: Rates,
    /// Whether the device seemed otherwise idle, and had the memory for all of them.
    pub is_sound: bool,
}

/// Runs the microbenchmarks. They take 512 MiB of the device's memory meanwhile, if it has that, and all other
/// work waits for its turn.
fn measure<B: Backend>(backend: &B, turns: &Turns) -> Result<Measurement, Failure> {
    if B::RUNS_IR {
        return Err(Failure::Other("an emulator has no rates of its own".into()));
    }
    let modules = source::parts(backend.limits());
    let names = modules.iter().flat_map(|module| &module.entries).map(|entry| entry.name.as_str());
    let compiled = in_parallel(&modules, |module| compile_unless_cancelled(backend, module, Effort::Full));
    let compiled = compiled.into_iter().collect::<Result<Vec<_>, _>>()?;
    let kernels = names.zip(compiled.into_iter().flatten()).map(|(name, (kernel, _))| (name, kernel)).collect();

    let _alone = turns.alone();
    // The user's queued work would be timed too.
    backend.finish()?;
    rig::Rig::new(backend, &kernels)?.measure(|| turns.is_awaited())
}
