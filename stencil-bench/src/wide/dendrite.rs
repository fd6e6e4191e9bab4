//! Kobayashi's phase field: crystals of sixfold symmetry grow into an undercooled melt. Periodic, f32.

use super::{Call, Scale};
use std::f32::consts::FRAC_1_PI;
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    const DX: f32 = 0.03;
    const DT: f32 = 1e-4;
    const RELAXATION: f32 = 3e-4;
    const WIDTH: f32 = 0.01;
    const ANISOTROPY: f32 = 0.02;
    const LATENT_HEAT: f32 = 1.8;

    fn grow(
        #[boundary(periodic)] phase: &mut Grid<f32, 2>,
        #[boundary(periodic)] heat: &mut Grid<f32, 2>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in phase {
                let (gy, gx) = (d1::<2>(phase, i), d1::<2>(phase, j));
                let (sin, cos) = (6.0 * gy.atan2(gx)).sin_cos();
                let (width, slope) = (WIDTH * (1.0 + ANISOTROPY * cos), -6.0 * WIDTH * ANISOTROPY * sin);
                let (square, twist) = (width * width, width * slope);
                let surface = d1::<2>(twist * gx, i) - d1::<2>(twist * gy, j)
                    + d1::<2>(square, i) * gy + d1::<2>(square, j) * gx + square * laplace::<2>(phase);
                let drive = 0.9 * FRAC_1_PI * (10.0 * (1.0 - heat)).atan();
                let change = DT / RELAXATION * (surface / (DX * DX) + phase * (1.0 - phase) * (phase - 0.5 + drive));
                phase += change;
                heat += DT / (DX * DX) * laplace::<2>(heat) + LATENT_HEAT * change;
            }
        }
        Ok(())
    }

    fn solid(phase: &Grid<f32, 2>) -> Result<f64> {
        let mut cells: f64 = 0.0;
        forall (i, j) in phase { cells += phase as f64; }
        Ok(cells)
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, steps) = scale.pick([(16, 3), (1024, 100), (4096, 1000)]);
    let is_seed = |cell: [usize; 2]| cell.iter().map(|i| (i % 128).abs_diff(8).pow(2)).sum::<usize>() < 20;
    let seeds = Grid::from_fn(device, [n; 2], |cell| f32::from(is_seed(cell)))?;
    Ok(Box::new(move || {
        let (mut phase, mut heat) = (seeds.try_clone()?, Grid::zeros(seeds.device(), [n; 2])?);
        grow(&mut phase, &mut heat, steps)?;
        solid(&phase)
    }))
}
