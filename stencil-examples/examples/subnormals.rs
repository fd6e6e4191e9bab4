//! Times a wave and diffusion from a point, whose fronts are full of subnormal numbers, with and without flushing them.

use clap::Parser;
use std::any::type_name;
use std::time::Instant;
use stencil_runtime::{Device, Grid, Real, Result};

/// Times two programs with and without `#[subnormals(flush)]`, on the device that STENCIL_DEVICE names.
#[derive(Parser)]
struct Options {
    /// Multiplies the side of each grid.
    #[arg(long, default_value_t = 1)]
    scale: usize,
}

macro_rules! programs {
    ($module:ident $(, #[$mode:meta])?) => {
        mod $module {
            use stencil_runtime::{Grid, Real, Result, stencil};

            stencil! {
                $(#[$mode])?
                pub fn wave<T: Real>(u: &mut Grid<T, 3>, previous: &mut Grid<T, 3>) -> Result<()> {
                    for _ in 0..80 {
                        forall (i, j, k) in u.interior(4) { previous = 2.0 * u - previous + 0.1 * laplace::<8>(u); }
                        swap(u, previous);
                    }
                    Ok(())
                }

                $(#[$mode])?
                pub fn heat<T: Real>(u: &mut Grid<T, 2>) -> Result<()> {
                    for _ in 0..2000 {
                        forall (i, j) in u.interior(1) { u += 0.2 * laplace::<2>(u); }
                    }
                    Ok(())
                }
            }
        }
    };
}

programs!(ieee);
programs!(flushing, #[subnormals(flush)]);

/// The best of three calls, each on two new grids with a one in the middle.
fn seconds<T: Real, const RANK: usize>(
    (device, side): (&Device, usize),
    call: impl Fn(&mut Grid<T, RANK>, &mut Grid<T, RANK>) -> Result<()>,
) -> Result<f64> {
    device.set_waiting_for_plans(true);
    let point = Grid::from_fn(device, [side; RANK], |at| T::of((at == [side / 2; RANK]).into()))?;
    (0..3).try_fold(f64::INFINITY, |best, _| {
        let (mut u, mut other, start) = (point.try_clone()?, point.try_clone()?, Instant::now());
        call(&mut u, &mut other).map(|()| best.min(start.elapsed().as_secs_f64()))
    })
}

fn compare<T: Real>(device: &Device, scale: usize) -> Result<()> {
    let (cube, square) = ((device, 200 * scale), (device, 1500 * scale));
    let wave = [seconds(cube, ieee::wave::<T>)?, seconds(cube, flushing::wave::<T>)?];
    let heat = [seconds(square, |u, _| ieee::heat::<T>(u))?, seconds(square, |u, _| flushing::heat::<T>(u))?];
    for (name, [kept, flushed]) in [("wave", wave), ("heat", heat)] {
        let (ty, gain) = (type_name::<T>(), kept / flushed);
        println!("{name} in {ty}: {kept:.4} s, and {flushed:.4} s if it flushes: {gain:.2} times as fast");
    }
    Ok(())
}

fn main() -> Result<()> {
    let (Options { scale }, device) = (Options::parse(), Device::auto()?);
    println!("on {}", device.name());
    compare::<f32>(&device, scale)?;
    compare::<f64>(&device, scale)
}
