//! The random programs of the tests as plain Rust loops: an oracle that owes nothing to `stencil!`.
//!
//! This crate depends on no part of the compiler. rustc resolves the programs' names, `cfg`s and types, and does their
//! arithmetic; it is built without overflow checks, so integers wrap. Each float also carries a bound on how far the
//! rules of arithmetic let `stencil!` be from it, which is zero unless a stencil sum, a multiply-add or a sum over a region led to it.

// Few programs, or those of another seed, may leave some of this unused.
#![allow(dead_code, unused_imports)]

mod differences;
mod draws;
mod elementary;
mod float;
mod grid;
mod number;
mod planes;
mod points;
mod sums;

pub use draws::{Draws, Kind, POINTS, Terrain};
pub use planes::Plane;

/// What the generated code uses.
#[allow(non_camel_case_types)]
mod prelude {
    pub(crate) use crate::differences::Difference;
    pub(crate) use crate::draws::{Draws, POINTS};
    pub(crate) use crate::float::{Float, chosen, summed};
    pub(crate) use crate::grid::{Grid, Rule::*, region};
    pub(crate) use crate::number::{cast, closed};
    pub(crate) use crate::points::moved;
    pub(crate) use crate::{Expected, Plain};

    pub(crate) type f32 = Float<core::primitive::f32>;
    pub(crate) type f64 = Float<core::primitive::f64>;
}

// Generated code may leave a variable unused, or have needless parentheses.
#[allow(unused, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/programs.rs"));
    include!(concat!(env!("OUT_DIR"), "/sweeps.rs"));
    include!(concat!(env!("OUT_DIR"), "/scripts.rs"));
}

/// One number of a result.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    /// Those of the equal `f64` or `i64`, with all NaNs alike.
    pub bits: u64,
    /// How far from it a result may be. Zero asks for the same bits. It is infinite where a rounding may have changed
    /// a decision.
    pub error: f64,
}

impl Expected {
    /// Whether a number with these bits is right.
    pub fn admits(self, bits: u64) -> bool {
        let is_near = self.error > 0.0 && (f64::from_bits(bits) - f64::from_bits(self.bits)).abs() <= self.error;
        bits == self.bits || is_near || self.error == f64::INFINITY
    }
}

/// A program or a sweep.
#[derive(Clone, Copy)]
pub struct Plain {
    /// Whether no result may have a bound: it was drawn `#[strict]`, and sums no floats over a region.
    pub is_exact: bool,
    is_strict: bool,
    flushes: bool,
    run: fn(shape: &[usize], steps: usize, seed: u64) -> Vec<Vec<Expected>>,
}

impl Plain {
    /// Makes grids and host values from a seed, takes some steps, and gives each grid and reduced variable.
    pub fn run(self, shape: &[usize], steps: usize, seed: u64) -> Vec<Vec<Expected>> {
        sums::IS_STRICT.set(self.is_strict);
        float::FLUSHES.set(self.flushes);
        (self.run)(shape, steps, seed)
    }

    /// The same as if it were `#[strict]`.
    pub fn strict(self) -> Plain {
        Plain { is_strict: true, ..self }
    }
}

/// The programs of this build, in the order of those that `stencil!` compiles.
pub static PROGRAMS: &[Plain] = generated::PROGRAMS;
/// Its delicate programs.
pub static DELICATE: &[Plain] = generated::DELICATE;
/// Its sweeps.
pub static SWEEPS: &[Plain] = generated::SWEEPS;

/// Takes two grids, a number of iterations and a log, and gives its variables.
pub type PlainScript = fn(&mut Plane, &mut Plane, usize, &mut Vec<f64>) -> planes::Result<[f64; 4]>;

/// Its scripts.
pub static SCRIPTS: &[PlainScript] = generated::SCRIPTS;
