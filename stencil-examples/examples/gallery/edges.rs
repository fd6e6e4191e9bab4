//! The edges in a picture: a blur against noise, and then the length of Sobel's gradient.

use crate::Output;
use std::path::PathBuf;
use stencil_runtime::{Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Any PNG file; by default, noisy discs on a chequered ground.
    input: Option<PathBuf>,
    #[arg(long, default_value = "edges.png")]
    output: Output,
}

stencil! {
    /// The weights 1, 2, 1.
    #[point]
    fn blur(f: Field<f32>, x: Axis) -> f32 { 0.25 * (f.shift(x, -1) + 2.0 * f + f.shift(x, 1)) }

    /// How fast the brightness changes, for each pixel.
    fn edges(#[boundary(reflect)] picture: &Grid<f32, 2>) -> Result<Grid<f32, 2>> {
        let mut slope: Grid<f32, 2> = Grid::zeros(picture.device(), picture.shape())?;
        forall (i, j) in picture {
            let smooth = blur(blur(picture, i), j);
            slope = d1::<2>(blur(smooth, j), i).hypot(d1::<2>(blur(smooth, i), j));
        }
        Ok(slope)
    }
}

pub fn run(device: &Device, Options { input, output }: Options) -> anyhow::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let discs = |[i, j]: [usize; 2]| {
        let covers = |[y, x, radius]: [f32; 3]| f32::from((i as f32 - y).hypot(j as f32 - x) < radius);
        let discs = [[150.0, 170.0, 110.0], [220.0, 290.0, 90.0], [120.0, 380.0, 60.0]].map(covers);
        0.25 * discs.iter().sum::<f32>() + 0.1 * ((i / 64 + j / 64) % 2) as f32 + 0.05 * random.f32()
    };
    let picture = match input {
        Some(path) => Grid::load_png(device, path)?,
        None => Grid::from_fn(device, [384, 512], discs)?,
    };
    output.save(&edges(&picture)?)
}

#[test]
fn a_ramp_has_its_analytic_slope() -> Result<()> {
    let ramp = Grid::from_fn(&crate::test_device(), [7, 7], |[i, j]| (3 * i + 4 * j) as f32)?;
    assert!(edges(&ramp)?.read_part([2..5, 2..5])?.iter().all(|slope| (slope - 5.0).abs() < 1e-5));
    Ok(())
}
