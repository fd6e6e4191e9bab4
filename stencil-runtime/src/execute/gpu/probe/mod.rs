//! Microbenchmarks, which measure the [`Rates`] of a device once and keep them on disk.

mod rig;
mod source;
#[cfg(test)]
mod tests;
mod timing;

use stencil_compiler::gpu::cost::Rates;
use stencil_compiler::gpu::kernel::Module;

use crate::backend::Backend;
use crate::backend::cache::{Cache, Key};
use crate::error::Failure;

/// The rates that [`measure`] stored for this device and driver. It only reads a small file.
pub(super) fn cached(backend: &impl Backend) -> Option<Rates> {
    cached_in(&Cache::of_user(), backend)
}

/// Measures the rates, and stores them if the disk allows. The device should be otherwise idle.
///
/// It takes 512 MiB of the device's memory while it runs, or as little as a quarter of that if there is no more.
/// A device without `f64` gets the rates of `f32` for it.
pub(super) fn measure(backend: &impl Backend) -> Result<Rates, Failure> {
    measure_into(&Cache::of_user(), backend)
}

fn cached_in(cache: &Cache, backend: &impl Backend) -> Option<Rates> {
    postcard::from_bytes(&cache.get(key(backend, &source::module(backend.limits())))?).ok()
}

fn measure_into<B: Backend>(cache: &Cache, backend: &B) -> Result<Rates, Failure> {
    if B::RUNS_IR {
        return Err(Failure::Other("an emulator has no rates of its own".into()));
    }
    let module = source::module(backend.limits());
    let rates = rig::Rig::new(backend, &module)?.measure()?;
    tracing::debug!(?rates, "measured the device");
    cache.put(key(backend, &module), &postcard::to_stdvec(&rates).expect("rates are plain data"));
    Ok(rates)
}

fn key(backend: &impl Backend, module: &Module) -> Key {
    Key::new(&["rates", env!("CARGO_PKG_VERSION"), &module.source, &backend.identity()])
}
