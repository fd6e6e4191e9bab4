//! Seeded random programs, which `build.rs` writes, behind one interface.

mod cells;
mod inputs;
pub mod scripts;
pub mod sweeps;

use stencil_plain::POINTS;
use stencil_runtime::{Device, Result};

pub use self::cells::Numbers;
use self::cells::numbers;
use self::inputs::Inputs;

// Generated code may leave a parameter unused, or have many.
#[allow(unused, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/programs.rs"));
}

/// Makes grids and host values from a seed, runs a program for some steps, and gives each grid and reduced variable.
pub type Run = fn(&Device, shape: &[usize], steps: usize, seed: u64) -> Result<Vec<Numbers>>;

/// A program that is valid at every shape of its rank, and whose values stay finite for 20 steps.
#[derive(Clone, Copy)]
pub struct RandomProgram {
    /// Its number and the generator's seed.
    pub name: &'static str,
    /// The call of `stencil!`, to show when a test fails.
    pub source: &'static str,
    /// The length of the shapes that it takes.
    pub rank: usize,
    /// Whether it was drawn with no barrier in it.
    pub fusable: bool,
    /// Runs it. A generic program takes `f32` for an even seed, and `f64` for an odd one.
    pub run: Run,
}

/// The programs of this build.
pub fn programs() -> &'static [RandomProgram] {
    generated::PROGRAMS
}

/// Its short programs with tiny guards, huge factors, odd counters, shadowed names and `cfg`. They may overflow.
pub fn delicate_programs() -> &'static [RandomProgram] {
    generated::DELICATE
}
