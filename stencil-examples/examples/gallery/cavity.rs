//! The steady flow in a square whose lid slides to the right, by artificial compressibility on a staggered grid.
//!
//! `u` lives on the cells' left and right faces, `v` on their top and bottom ones. The picture is the speed.

use crate::{Output, with_progress};
use anyhow::ensure;
use stencil_runtime::{Device, Grid, Points, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Cells along a side.
    #[arg(long, default_value_t = 192, value_parser = clap::value_parser!(u16).range(24..))]
    size: u16,
    /// At 100 and at 1000, the result is compared with a published table.
    #[arg(long, default_value_t = 1000.0)]
    reynolds: f64,
    /// How many sides the lid travels.
    #[arg(long, default_value_t = 80.0)]
    time: f64,
    #[arg(long, default_value = "cavity.png")]
    output: Output,
}

/// From table I of Ghia, Ghia and Shin (J. Comput. Phys. 48, 1982): a height on the vertical centre line, and `u`
/// there at Reynolds numbers of 100 and 1000.
const GHIA: [(f64, [f64; 2]); 15] = [
    (0.9766, [0.84123, 0.65928]),
    (0.9688, [0.78871, 0.57492]),
    (0.9609, [0.73722, 0.51117]),
    (0.9531, [0.68717, 0.46604]),
    (0.8516, [0.23151, 0.33304]),
    (0.7344, [0.00332, 0.18719]),
    (0.6172, [-0.13641, 0.05702]),
    (0.5000, [-0.20581, -0.06080]),
    (0.4531, [-0.21090, -0.10648]),
    (0.2813, [-0.15662, -0.27805]),
    (0.1719, [-0.10150, -0.38289]),
    (0.1016, [-0.06434, -0.29730]),
    (0.0703, [-0.04775, -0.22220]),
    (0.0625, [-0.04192, -0.20196]),
    (0.0547, [-0.03717, -0.18109]),
];

stencil! {
    /// `dt` and `viscosity` are in units of a cell and of the lid's speed.
    fn advance(
        #[boundary((odd_reflect(1.0), odd_reflect(0.0)), none)] u: &mut Grid<f64, 2>,
        #[boundary(none, odd_reflect(0.0))] v: &mut Grid<f64, 2>,
        p: &mut Grid<f64, 2>,
        (dt, viscosity): (f64, f64),
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior([0, 1]) {
                let at_centre = p[i, j] + 0.25 * (u + u[i, j + 1]).powi(2);
                let at_corner = 0.25 * (u[i - 1, j] + u) * (v[i, j - 1] + v[i, j]);
                let outflow = d1_backward::<2>(at_centre, j) + d1_forward::<2>(at_corner, i);
                u += dt * (viscosity * laplace::<2>(u) - outflow);
            }
            forall (i, j) in v.interior([1, 0]) {
                let at_centre = p[i, j] + 0.25 * (v + v[i + 1, j]).powi(2);
                let at_corner = 0.25 * (u[i - 1, j] + u[i, j]) * (v[i, j - 1] + v);
                let outflow = d1_backward::<2>(at_centre, i) + d1_forward::<2>(at_corner, j);
                v += dt * (viscosity * laplace::<2>(v) - outflow);
            }
            forall (i, j) in p { p -= dt * (d1_forward::<2>(u[i, j], j) + d1_forward::<2>(v[i, j], i)); }
        }
        Ok(())
    }

    fn sample(u: &Grid<f64, 2>, places: &Points<2>) -> Result<Vec<f64>> {
        let mut values: Grid<f64, 1> = Grid::zeros(u.device(), [places.len()])?;
        forall n in places { values[n] = u[places[n]]; }
        values.to_vec()
    }

    fn speed(u: &Grid<f64, 2>, v: &Grid<f64, 2>, size: usize) -> Result<Grid<f64, 2>> {
        let mut speed: Grid<f64, 2> = Grid::zeros(u.device(), [size, size])?;
        forall (i, j) in speed { speed = 0.5 * (u[i, j] + u[i, j + 1]).hypot(v[i, j] + v[i + 1, j]); }
        Ok(speed)
    }
}

/// `u` and `v`.
fn simulate(device: &Device, size: usize, reynolds: f64, time: f64) -> anyhow::Result<[Grid<f64, 2>; 2]> {
    let (mut u, mut v) = (Grid::zeros(device, [size, size + 1])?, Grid::zeros(device, [size + 1, size])?);
    let (mut p, viscosity) = (Grid::zeros(device, [size, size])?, size as f64 / reynolds);
    // The limits of sound and diffusion together, and of central advection.
    let dt = (1.0 / (2.0 + 5.0 * viscosity)).min(1.5 * viscosity);
    let steps = (time * size as f64 / dt) as usize;
    with_progress(steps, |steps| advance(&mut u, &mut v, &mut p, (dt, viscosity), steps.len()))?;
    Ok([u, v])
}

/// The largest difference from a `column` of the table, as a share of the lid's speed.
fn difference_from_ghia(u: &Grid<f64, 2>, column: usize) -> Result<f64> {
    let size = u.shape()[0] as f64;
    let places = GHIA.map(|(height, _)| [(1.0 - height) * size - 0.5, size / 2.0]);
    let found = sample(u, &Points::from_vec(u.device(), places.to_vec())?)?;
    let differences = found.iter().zip(GHIA).map(|(found, (_, published))| (found - published[column]).abs());
    Ok(differences.max_by(f64::total_cmp).unwrap_or_default())
}

pub fn run(device: &Device, Options { size, reynolds, time, output }: Options) -> anyhow::Result<()> {
    ensure!(reynolds > 0.0 && reynolds.is_finite(), "the Reynolds number must be positive and finite");
    let [u, v] = simulate(device, size.into(), reynolds, time)?;
    if let Some(column) = [100.0, 1000.0].iter().position(|&published| published == reynolds) {
        println!("the centre line differs from Ghia et al.'s by at most {:.4}", difference_from_ghia(&u, column)?);
    }
    output.save(&speed(&u, &v, size.into())?)
}

#[test]
fn the_centre_line_is_that_of_ghia_et_al() -> anyhow::Result<()> {
    let [u, _] = simulate(&crate::test_device(), 24, 100.0, 15.0)?;
    let difference = difference_from_ghia(&u, 0)?;
    assert!(difference < 0.01, "{difference}");
    Ok(())
}
