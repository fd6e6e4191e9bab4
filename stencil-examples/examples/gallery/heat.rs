//! The heat equation on a plate whose border keeps its temperatures.

use crate::{Output, with_progress};
use std::path::PathBuf;
use stencil_runtime::{Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// A .npy file of the temperatures to start from; by default, a cold plate with three hot patches on its border.
    input: Option<PathBuf>,
    #[arg(long, default_value_t = 30_000)]
    steps: usize,
    #[arg(long, default_value = "heat.png")]
    output: Output,
}

/// Diffusivity times the time step, over the squared spacing. Above 0.25 the scheme is unstable.
const RATE: f64 = 0.2;

stencil! {
    fn diffuse(u: &mut Grid<f64, 2>, rate: f64, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) { u += rate * laplace::<2>(u); }
        }
        Ok(())
    }
}

pub fn run(device: &Device, options: Options) -> anyhow::Result<()> {
    let patches =
        |index: [usize; 2]| if matches!(index, [0, 40..200 | 440..600] | [319, 240..400]) { 100.0 } else { 0.0 };
    let mut u = match options.input {
        Some(path) => Grid::load_npy(device, path)?,
        None => Grid::from_fn(device, [320, 640], patches)?,
    };
    with_progress(options.steps, |steps| diffuse(&mut u, RATE, steps.len()))?;
    options.output.save(&u)
}

#[test]
fn a_sine_decays_at_the_analytic_rate() -> Result<()> {
    let (wavenumber, steps) = (std::f64::consts::PI / 32.0, 200);
    let sine = |[i, j]: [usize; 2]| (wavenumber * i as f64).sin() * (wavenumber * j as f64).sin();
    let mut u = Grid::from_fn(&crate::test_device(), [33, 33], sine)?;
    diffuse(&mut u, RATE, steps)?;
    let exact = sine([10, 20]) * (-2.0 * wavenumber.powi(2) * RATE * steps as f64).exp();
    let found = u.get([10, 20])?;
    assert!((found / exact - 1.0).abs() < 2e-3, "{found}, not {exact}");
    Ok(())
}
