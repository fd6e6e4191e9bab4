//! Schrödinger's equation between walls, with classical Runge-Kutta: a wave packet meets two slits.
//!
//! Planck's constant, the mass and the spacing are 1. The picture is the size of the wave function.

use crate::{Output, with_progress};
use stencil_runtime::{Complex, Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Cells along a side.
    #[arg(long, default_value_t = 384)]
    size: usize,
    #[arg(long, default_value_t = 1250)]
    steps: usize,
    #[arg(long, default_value = "schrodinger.png")]
    output: Output,
}

stencil! {
    const DT: f32 = 0.25;

    /// `psi` after a share of a step, at the rate of change that `trial` has.
    #[point]
    fn ahead(psi: Complex<f32>, trial: Field<Complex<f32>>, potential: f32, share: f32) -> Complex<f32> {
        psi - Complex::new(0.0, share * DT) * (potential * trial - 0.5 * laplace::<4>(trial))
    }

    /// The equation is linear, so the four stages nest as in Horner's scheme.
    fn evolve(#[boundary(odd_reflect(0.0))] psi: &mut Grid<Complex<f32>, 2>, potential: &Grid<f32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in psi {
                #[boundary(odd_reflect(0.0))]
                let first = ahead(psi, psi, potential, 1.0 / 4.0);
                #[boundary(odd_reflect(0.0))]
                let second = ahead(psi, first, potential, 1.0 / 3.0);
                #[boundary(odd_reflect(0.0))]
                let third = ahead(psi, second, potential, 1.0 / 2.0);
                psi = ahead(psi, third, potential, 1.0);
            }
        }
        Ok(())
    }

    fn set_up(psi: &mut Grid<Complex<f32>, 2>, potential: &mut Grid<f32, 2>) -> Result<()> {
        let [size, _] = psi.shape();
        forall (i, j) in psi {
            let [y, x] = [i, j].map(|index| (index as f32 + 0.5) / size as f32 - 0.5);
            psi = Complex::new(-90.0 * (y * y + (x + 0.25).powi(2)), 0.7 * j as f32).exp();
            potential = if x.abs() < 0.006 && (y.abs() - 0.045).abs() > 0.016 { 3.0 } else { 0.0 };
        }
        Ok(())
    }

    /// The square root of the size, so that the weak fringes show; and the probability in all.
    fn display(psi: &Grid<Complex<f32>, 2>) -> Result<(Grid<f32, 2>, f32)> {
        let mut picture: Grid<f32, 2> = Grid::zeros(psi.device(), psi.shape())?;
        let mut total: f32 = 0.0;
        forall (i, j) in psi {
            picture = psi.norm().sqrt();
            total += psi.norm_sqr();
        }
        Ok((picture, total))
    }
}

pub fn run(device: &Device, Options { size, steps, output }: Options) -> anyhow::Result<()> {
    let (mut psi, mut potential) = (Grid::zeros(device, [size; 2])?, Grid::zeros(device, [size; 2])?);
    set_up(&mut psi, &mut potential)?;
    let (_, before) = display(&psi)?;
    with_progress(steps, |steps| evolve(&mut psi, &potential, steps.len()))?;
    let (picture, after) = display(&psi)?;
    println!("{:.5} of the probability is kept", after / before);
    match output {
        Output::Npy(_) => output.save(&psi),
        _ => output.save(&picture),
    }
}

#[test]
fn a_state_of_the_box_turns_at_its_analytic_energy() -> Result<()> {
    let (device, shape, steps, level) = (crate::test_device(), [20, 30], 200, 0.1);
    let waves = [1.0 / 20.0, 2.0 / 30.0].map(|halves| halves * std::f32::consts::PI);
    let mode = |[i, j]: [usize; 2]| (waves[0] * (i as f32 + 0.5)).sin() * (waves[1] * (j as f32 + 0.5)).sin();
    let mut psi = Grid::from_fn(&device, shape, |index| Complex::from(mode(index)))?;
    evolve(&mut psi, &Grid::from_fn(&device, shape, |_| level)?, steps)?;
    let energy = level + 0.5 * (waves[0].powi(2) + waves[1].powi(2));
    let exact = Grid::from_fn(&device, shape, |index| mode(index) * Complex::cis(-energy * DT * steps as f32))?;
    assert!(psi.to_vec()?.iter().zip(exact.to_vec()?).all(|(found, exact)| (found - exact).norm() < 1e-4));
    Ok(())
}
