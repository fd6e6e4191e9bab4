//! `#[subnormals(flush)]` has one meaning on every engine, down to the last bit at the least normal number.

mod language;
mod operations;

use stencil_runtime::testing::{Simd, cpu};
use stencil_runtime::{Device, Result};
use stencil_tests::devices;

/// Runs `test` on every device. Outside a job of ranks, also at each SIMD level and without subnormal numbers.
#[track_caller]
fn on_every_engine(mut test: impl FnMut(&Device) -> Result<()>) {
    let mut engines = devices();
    if engines.iter().all(|device| device.rank_count() == 1) {
        engines.extend(Simd::available().map(|simd| cpu(simd, None)).chain(crate::capabilities::without_subnormals()));
    }
    for (number, device) in engines.into_iter().enumerate() {
        println!("on {}, engine {number}", device.name());
        test(&device).unwrap_or_else(|error| panic!("on {}: {error}", device.name()));
    }
}
