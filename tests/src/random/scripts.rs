//! Seeded random programs of loops, branches and calls.

use stencil_runtime::{Grid, Result};

// Generated code may leave a variable or a label unused.
#[allow(unused, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/scripts.rs"));
}

type Plane = Grid<f64, 2>;

/// A program for two grids of one shape, of at least 2 by 2 cells.
#[derive(Clone, Copy)]
pub struct RandomScript {
    /// Its text, to show when a test fails.
    pub source: &'static str,
    /// The function itself.
    pub program: Program,
}

/// It also takes the iterations of its first loop and a log, and gives its variables.
type Program = fn(&mut Plane, &mut Plane, usize, &mut Vec<f64>) -> Result<[f64; 4]>;

/// The scripts of this build.
pub fn scripts() -> &'static [RandomScript] {
    generated::SCRIPTS
}
