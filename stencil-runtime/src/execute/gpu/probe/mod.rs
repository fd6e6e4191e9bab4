//! Microbenchmarks, which measure the [`Rates`] of a device; and the [`Gauge`], which says when they run.

mod gauge;
mod rig;
mod source;
#[cfg(test)]
mod tests;
mod timing;

pub(crate) use gauge::Gauge;

use stencil_compiler::gpu::cost::Rates;

use crate::backend::Backend;
use crate::error::Failure;

/// What the microbenchmarks found.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    /// A device without `f64` has the rates of `f32` for it.
    pub rates: Rates,
    /// Whether the device seemed otherwise idle, and had the memory for all of them.
    pub is_sound: bool,
}

/// Runs the microbenchmarks. They take 512 MiB of the device's memory meanwhile, if it has that.
fn measure<B: Backend>(backend: &B) -> Result<Measurement, Failure> {
    if B::RUNS_IR {
        return Err(Failure::Other("an emulator has no rates of its own".into()));
    }
    rig::Rig::new(backend, &source::parts(backend.limits()))?.measure()
}
