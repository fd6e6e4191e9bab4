//! Programs on several MPI ranks. Each test starts this binary again under `mpiexec`, on this machine only.

mod environment;
mod failures;
mod files;
mod job;
mod language;
mod progress;
mod results;
mod traffic;

use crate::memory::heat;
use stencil_runtime::{Device, Distribution, Grid, Result};

/// The numbers of ranks that results are compared on.
const RANK_COUNTS: [usize; 6] = [1, 2, 3, 4, 5, 6];

fn on_cpu<'a>() -> Distribution<'a> {
    Distribution::new().device("cpu")
}

/// Small whole numbers with no pattern.
fn rough<const RANK: usize>(device: &Device, shape: [usize; RANK]) -> Result<Grid<f64, RANK>> {
    Grid::from_fn(device, shape, |index| (index.iter().fold(7, |mixed, i| (mixed * 31 + i * i + i) % 1009) % 17) as f64)
}

/// Asserts that `run` gives on `device` what it gives on the interpreter.
#[track_caller]
fn assert_as_serial<T: PartialEq + std::fmt::Debug>(device: &Device, run: impl Fn(&Device) -> Result<T>) -> Result<()> {
    assert_eq!(run(device)?, run(&Device::open("reference")?)?, "on {} ranks", device.rank_count());
    Ok(())
}
