//! Small, whole simulations. They share only the progress bar and the output file here.

mod cavity;
mod cylinder;
mod edges;
mod euler;
mod gray_scott;
mod heat;
mod life;
mod poisson;
#[cfg(test)]
mod same_bits;
mod schrodinger;
mod seismic;
mod shallow_water;
mod weno;

use anyhow::Result;
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;
use stencil_runtime::{Device, Element, Grid};

/// Runs a simulation on the best device, or on the one that STENCIL_DEVICE names, and writes its picture.
///
/// An output that ends in .npy, .vti or .vtk gets the numbers instead.
#[derive(Parser)]
enum Example {
    /// Heat spreads through a plate.
    Heat(heat::Options),
    /// A seismic shot in layered ground, and its gather.
    Seismic(seismic::Options),
    /// Lattice Boltzmann flow past a cylinder.
    Cylinder(cylinder::Options),
    /// The lid-driven cavity.
    Cavity(cavity::Options),
    /// Patterns from reaction and diffusion.
    GrayScott(gray_scott::Options),
    /// Poisson's equation, by multigrid and by conjugate gradients.
    Poisson(poisson::Options),
    /// Dams break in shallow water, with WENO5 and RK4.
    ShallowWater(shallow_water::Options),
    /// A blast in a closed box, with HLLC and an adaptive step.
    Euler(euler::Options),
    /// A quantum wave packet meets two slits.
    Schrodinger(schrodinger::Options),
    /// The edges in a picture.
    Edges(edges::Options),
    /// Conway's Life.
    Life(life::Options),
}

impl Example {
    fn run(self, device: &Device) -> Result<()> {
        match self {
            Example::Heat(options) => heat::run(device, options),
            Example::Seismic(options) => seismic::run(device, options),
            Example::Cylinder(options) => cylinder::run(device, options),
            Example::Cavity(options) => cavity::run(device, options),
            Example::GrayScott(options) => gray_scott::run(device, options),
            Example::Poisson(options) => poisson::run(device, options),
            Example::ShallowWater(options) => shallow_water::run(device, options),
            Example::Euler(options) => euler::run(device, options),
            Example::Schrodinger(options) => schrodinger::run(device, options),
            Example::Edges(options) => edges::run(device, options),
            Example::Life(options) => life::run(device, options),
        }
    }
}

fn main() -> Result<()> {
    let (example, device) = (Example::parse(), &Device::auto()?);
    println!("on {}", device.name());
    example.run(device)
}

/// Takes `steps` in a few long runs, so that steps can still be fused, under a progress bar.
fn with_progress(steps: usize, mut advance: impl FnMut(Range<usize>) -> stencil_runtime::Result<()>) -> Result<()> {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} steps, {eta} left")?;
    let bar = if cfg!(test) { ProgressBar::hidden() } else { ProgressBar::new(steps as u64).with_style(style) };
    let length = steps.div_ceil(50).max(20);
    for first in (0..steps).step_by(length) {
        bar.set_position(first as u64);
        advance(first..steps.min(first + length))?;
    }
    bar.finish_and_clear();
    Ok(())
}

/// A file to write. Its name is checked before the run, not after.
#[derive(Clone)]
enum Output {
    Png(PathBuf),
    Npy(PathBuf),
    Vtk(PathBuf),
}

impl FromStr for Output {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Output, Self::Err> {
        match name.to_lowercase().rsplit_once('.') {
            Some((_, "png")) => Ok(Output::Png(name.into())),
            Some((_, "npy")) => Ok(Output::Npy(name.into())),
            Some((_, "vti" | "vtk")) => Ok(Output::Vtk(name.into())),
            _ => Err("it must end in .png, .npy, .vti or .vtk"),
        }
    }
}

impl Output {
    fn save<T: Element>(&self, grid: &Grid<T, 2>) -> Result<()> {
        let path = match self {
            Output::Png(path) => grid.save_png(path).map(|()| path),
            Output::Npy(path) => grid.save_npy(path).map(|()| path),
            Output::Vtk(path) => grid.save_vtk(path).map(|()| path),
        };
        println!("wrote {}", path?.display());
        Ok(())
    }
}

/// The device of the tests: the CPU, unless STENCIL_DEVICE names another.
#[cfg(test)]
fn test_device() -> Device {
    Device::open(&std::env::var("STENCIL_DEVICE").unwrap_or("cpu".into())).unwrap()
}
