//! Seeded random programs, which `build.rs` writes, behind one interface.

use std::array;

use fastrand::Rng;
use stencil_runtime::{Device, Element, Grid, Kernels, Result};

// Generated code may leave a parameter unused, or have many.
#[allow(unused, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/random_programs.rs"));
}

/// Makes grids and host values from a seed, runs a program for some steps, and gives the bits of each grid's cells.
pub type Run = fn(&Device, shape: &[usize], steps: usize, seed: u64) -> Result<Vec<Vec<u64>>>;

/// A program that is valid at every shape of its rank, and whose values stay finite for 20 steps.
#[derive(Clone, Copy)]
pub struct RandomProgram {
    /// Its number and the generator's seed.
    pub name: &'static str,
    /// The call of `stencil!`, to show when a test fails.
    pub source: &'static str,
    /// The length of the shapes that it takes.
    pub rank: usize,
    /// Whether its time loop was drawn with no barrier in it.
    pub fusable: bool,
    /// What `cargo build` generated for it.
    pub kernels: &'static Kernels,
    /// Runs it. Cells of every type are given as the bits of the equal `f64`, and all NaNs alike.
    pub run: Run,
}

/// The programs of this build.
pub fn programs() -> &'static [RandomProgram] {
    generated::PROGRAMS
}

/// Every `f32` and `i32` is an `f64`, so these bits lose nothing and can be read back as numbers.
fn bits<T: Element + Into<f64>, const RANK: usize>(grid: &Grid<T, RANK>) -> Result<Vec<u64>> {
    let values = grid.to_vec()?.into_iter().map(Into::<f64>::into);
    Ok(values.map(|value| if value.is_nan() { f64::NAN } else { value }.to_bits()).collect())
}

/// The arguments of one call.
struct Inputs<'a> {
    device: &'a Device,
    random: Rng,
}

impl Inputs<'_> {
    fn new(device: &Device, seed: u64) -> Inputs<'_> {
        Inputs { device, random: Rng::with_seed(seed) }
    }

    /// Floats from -1 to 1, or integers from -1000 to 1000.
    fn grid<T: Cell, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Result<Grid<T, RANK>> {
        Grid::from_fn(self.device, shape, |_| T::cell(2.0 * self.random.f64() - 1.0))
    }

    /// Floats from 0.5 to 1, or integers from 1 to 9.
    fn host<T: HostValue>(&mut self) -> T {
        T::draw(&mut self.random)
    }
}

trait Cell: Element {
    fn cell(unit: f64) -> Self;
}

trait HostValue {
    fn draw(random: &mut Rng) -> Self;
}

macro_rules! numbers {
    ($($number:ty: cells to $largest:literal, host values from $least:literal to $greatest:literal;)*) => {$(
        impl Cell for $number {
            fn cell(unit: f64) -> Self {
                ($largest * unit) as $number
            }
        }

        impl HostValue for $number {
            fn draw(random: &mut Rng) -> Self {
                ($least + ($greatest - $least) * random.f64()) as $number
            }
        }
    )*};
}

numbers! {
    f32: cells to 1.0, host values from 0.5 to 1.0;
    f64: cells to 1.0, host values from 0.5 to 1.0;
    i32: cells to 1000.0, host values from 1.0 to 10.0;
}

impl HostValue for bool {
    fn draw(random: &mut Rng) -> Self {
        random.bool()
    }
}

impl<T: HostValue, const LENGTH: usize> HostValue for [T; LENGTH] {
    fn draw(random: &mut Rng) -> Self {
        array::from_fn(|_| T::draw(random))
    }
}
