//! The shallow-water equations on a torus: WENO5 on split fluxes in space, classical Runge-Kutta in time.
//!
//! A cell holds the depth and its flow along each axis. Gravity and the spacing are 1. The picture is the depth.

use crate::{Output, with_progress};
use stencil_runtime::{Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Cells along a side.
    #[arg(long, default_value_t = 256)]
    size: usize,
    #[arg(long, default_value_t = 200)]
    steps: usize,
    #[arg(long, default_value = "shallow-water.png")]
    output: Output,
}

stencil! {
    #[shared]
    use crate::weno::weno5;

    /// No wave is faster, where the water starts at rest and at most twice as deep as 1.
    const FASTEST: f32 = 2.0;
    const DT: f32 = 0.3;

    /// For each stage, how far ahead the next one looks, and its share of the step.
    const STAGES: [(f32, f32); 4] = [(0.5, 1.0 / 6.0), (0.5, 1.0 / 3.0), (1.0, 1.0 / 3.0), (0.0, 1.0 / 6.0)];

    /// What `flux` takes out of a cell along `x`. Each half of it is reconstructed from upwind.
    #[point]
    fn outflow(state: Field<[f32; 3]>, flux: Field<[f32; 3]>, x: Axis) -> [f32; 3] {
        let (forth, back) = (0.5 * (flux + FASTEST * state), 0.5 * (flux - FASTEST * state));
        let mut face = [0.0; 3];
        for n in 0..3 {
            let behind = [-2, -1, 0, 1, 2].map(|cells| forth[n].shift(x, cells));
            let ahead = [3, 2, 1, 0, -1].map(|cells| back[n].shift(x, cells));
            face[n] = weno5(behind) + weno5(ahead);
        }
        face - face.shift(x, -1)
    }

    fn advance(water: &mut Grid<[f32; 3], 2>, steps: usize) -> Result<()> {
        #[boundary(periodic)]
        let mut trial = water.try_clone()?;
        let mut next = water.try_clone()?;
        for _ in 0..steps {
            for (ahead, share) in STAGES {
                forall (i, j) in water {
                    let [depth, down, right] = trial;
                    let pressure = 0.5 * depth * depth;
                    let along_i = trial * (down / depth) + [0.0, pressure, 0.0];
                    let along_j = trial * (right / depth) + [0.0, 0.0, pressure];
                    let change = -DT * (outflow(trial, along_i, i) + outflow(trial, along_j, j));
                    next += share * change;
                    trial = water + ahead * change;
                }
            }
            forall (i, j) in water { (water, trial) = (next, next); }
        }
        Ok(())
    }

    fn depth(water: &Grid<[f32; 3], 2>) -> Result<Grid<f32, 2>> {
        let mut depth: Grid<f32, 2> = Grid::zeros(water.device(), water.shape())?;
        forall (i, j) in water { depth = water[0]; }
        Ok(depth)
    }
}

pub fn run(device: &Device, Options { size, steps, output }: Options) -> anyhow::Result<()> {
    let mut water = Grid::from_fn(device, [size; 2], |index| {
        let [y, x] = index.map(|index| index as f32 / size as f32);
        let is_dammed = (y - 0.4).hypot(x - 0.36) < 0.09 || (y - 0.62).hypot(x - 0.66) < 0.06;
        [if is_dammed { 2.0 } else { 1.0 }, 0.0, 0.0]
    })?;
    with_progress(steps, |steps| advance(&mut water, steps.len()))?;
    output.save(&depth(&water)?)
}

#[test]
fn a_dam_breaks_as_in_stokers_solution_along_either_axis() -> Result<()> {
    // Behind the bore, the flow that the rarefaction gives equals the flow that the jump needs.
    let mut middle: f32 = 1.5;
    for _ in 0..30 {
        middle += 0.5 * (2.0 * (2_f32.sqrt() - middle.sqrt()) - (middle - 1.0) * (0.5 + 0.5 / middle).sqrt());
    }
    let (steps, bore_speed) = (40, (0.5 * middle * (middle + 1.0)).sqrt());
    for shape in [[1, 96], [96, 1]] {
        let mut water =
            Grid::from_fn(&crate::test_device(), shape, |[i, j]| [if i + j < 48 { 2.0 } else { 1.0 }, 0.0, 0.0])?;
        advance(&mut water, steps)?;
        let depth = depth(&water)?.to_vec()?;
        assert!((depth[50] - middle).abs() < 2e-3, "{}, not {middle}", depth[50]);
        let bore = depth[48..].iter().take_while(|&&depth| depth > (1.0 + middle) / 2.0).count();
        assert!((bore as f32 - bore_speed * DT * steps as f32).abs() < 1.0, "the bore has moved {bore} cells");
    }
    Ok(())
}
