//! Seeded random sweeps, which `build.rs` writes.

use super::{Inputs, Run, numbers};

// Generated code may leave a variable unused, or add zero.
#[allow(unused, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/sweeps.rs"));
}

/// A time loop around a sweep, which is valid at every shape of its rank.
#[derive(Clone, Copy)]
pub struct RandomSweep {
    /// Its number and the generator's seed.
    pub name: &'static str,
    /// The call of `stencil!`, to show when a test fails.
    pub source: &'static str,
    /// The length of the shapes that it takes.
    pub rank: usize,
    /// Runs it.
    pub run: Run,
}

/// The sweeps of this build.
pub fn sweeps() -> &'static [RandomSweep] {
    generated::SWEEPS
}
