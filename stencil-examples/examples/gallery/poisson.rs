//! Poisson's equation on the unit square, with zero on the walls, by multigrid V-cycles and by conjugate gradients.
//!
//! Values stand at the cells' centres. A right side `f` is scaled by the squared spacing, so `laplace(u) = f`.

use crate::Output;
use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use std::f64::consts::PI;
use std::time::Instant;
use stencil_runtime::{Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Cells along a side: a power of two.
    #[arg(long, default_value_t = 512)]
    size: usize,
    #[arg(long, default_value = "poisson.png")]
    output: Output,
}

/// The residual at which to stop, as a share of the right side.
const TOLERANCE: f64 = 1e-9;

stencil! {
    /// Red-black Gauss-Seidel.
    fn smooth(#[boundary(odd_reflect(0.0))] u: &mut Grid<f64, 2>, f: &Grid<f64, 2>, rounds: usize) -> Result<()> {
        for half in 0..2 * rounds {
            forall (i, j) in u {
                if (i + j + half) % 2 == 0 { u += 0.25 * (laplace::<2>(u) - f); }
            }
        }
        Ok(())
    }

    fn v_cycle(#[boundary(odd_reflect(0.0))] u: &mut Grid<f64, 2>, f: &Grid<f64, 2>) -> Result<()> {
        let [size, _] = u.shape();
        if size == 2 {
            return smooth(u, f, 10);
        }
        smooth(u, f, 2)?;
        let mut r: Grid<f64, 2> = Grid::zeros(u.device(), [size; 2])?;
        let mut coarse_f: Grid<f64, 2> = Grid::zeros(u.device(), [size / 2; 2])?;
        forall (i, j) in u { r = f - laplace::<2>(u); }
        forall (i, j) in coarse_f {
            coarse_f = r[2 * i, 2 * j] + r[2 * i, 2 * j + 1] + r[2 * i + 1, 2 * j] + r[2 * i + 1, 2 * j + 1];
        }
        #[boundary(odd_reflect(0.0))]
        let mut correction: Grid<f64, 2> = Grid::zeros(u.device(), [size / 2; 2])?;
        v_cycle(&mut correction, &coarse_f)?;
        forall (i, j) in u {
            // Blurring the steps along each axis makes the interpolation bilinear.
            let steps = correction[i / 2, j / 2];
            let ramps = steps + 0.25 * d2::<2>(steps, i);
            u += ramps + 0.25 * d2::<2>(ramps, j);
        }
        smooth(u, f, 2)
    }

    #[instances(RANK = [1, 2, 3])]
    fn squared_residual<const RANK: usize>(#[boundary(odd_reflect(0.0))] u: &Grid<f64, RANK>, f: &Grid<f64, RANK>) -> Result<f64> {
        let mut sum: f64 = 0.0;
        forall p in u { sum += (f - laplace::<2>(u)).powi(2); }
        Ok(sum)
    }

    /// From a `u` of zeros. Gives the number of iterations, if it converges.
    #[instances(RANK = [1, 2, 3])]
    fn conjugate_gradients<const RANK: usize>(u: &mut Grid<f64, RANK>, f: &Grid<f64, RANK>) -> Result<Option<usize>> {
        #[boundary(odd_reflect(0.0))]
        let mut direction = f.try_clone()?;
        let mut residual = f.try_clone()?;
        let mut squared: f64 = squared_residual(u, f)?;
        let (goal, spinner) = (TOLERANCE * TOLERANCE * squared, ProgressBar::no_length());
        for iteration in 1..=20 * u.shape()[0] {
            let (mut curvature, mut next): (f64, f64) = (0.0, 0.0);
            forall p in u { curvature += direction * laplace::<2>(direction); }
            forall p in u {
                u += (squared / curvature) * direction;
                residual -= (squared / curvature) * laplace::<2>(direction);
                next += residual * residual;
            }
            if next <= goal {
                return Ok(Some(iteration));
            }
            forall p in u { direction = residual + (next / squared) * direction; }
            squared = next;
            spinner.inc(1);
        }
        Ok(None)
    }

    fn largest_difference(a: &Grid<f64, 2>, b: &Grid<f64, 2>) -> Result<f64> {
        let mut largest: f64 = 0.0;
        forall (i, j) in a { largest = largest.max((a - b).abs()); }
        Ok(largest)
    }
}

/// Like [`conjugate_gradients`].
fn multigrid(u: &mut Grid<f64, 2>, f: &Grid<f64, 2>) -> Result<Option<usize>> {
    let goal = TOLERANCE * TOLERANCE * squared_residual(u, f)?;
    for cycle in 1..=30 {
        v_cycle(u, f)?;
        if squared_residual(u, f)? <= goal {
            return Ok(Some(cycle));
        }
    }
    Ok(None)
}

/// A solution that ripples faster towards one corner, and its right side.
fn problem(device: &Device, size: usize) -> Result<[Grid<f64, 2>; 2]> {
    let h = 1.0 / size as f64;
    // `sin(k x²)` and its second derivative, at a cell's centre.
    let chirp = |k: f64, index: usize| {
        let x = (index as f64 + 0.5) * h;
        let (sin, cos) = (k * x * x).sin_cos();
        (sin, 2.0 * k * cos - (2.0 * k * x).powi(2) * sin)
    };
    let at = |[i, j]: [usize; 2]| {
        let ((down, down_bend), (across, across_bend)) = (chirp(2.0 * PI, i), chirp(3.0 * PI, j));
        (down * across, h * h * (down_bend * across + down * across_bend))
    };
    Ok([Grid::from_fn(device, [size; 2], |index| at(index).0)?, Grid::from_fn(device, [size; 2], |index| at(index).1)?])
}

pub fn run(device: &Device, Options { size, output }: Options) -> anyhow::Result<()> {
    ensure!(size >= 2 && size.is_power_of_two(), "the size must be a power of two, from 2 on");
    let [exact, f] = problem(device, size)?;
    let solve = |name: &str, solver: fn(&mut Grid<f64, 2>, &Grid<f64, 2>) -> Result<Option<usize>>| {
        let (mut u, start) = (Grid::zeros(device, [size; 2])?, Instant::now());
        let iterations = solver(&mut u, &f)?.with_context(|| format!("{name} did not converge"))?;
        let (time, error) = (start.elapsed(), largest_difference(&u, &exact)?);
        println!("{name}: {iterations} iterations in {time:.2?}; {error:.2e} from the exact solution");
        anyhow::Ok(u)
    };
    solve("conjugate gradients", conjugate_gradients)?;
    output.save(&solve("multigrid", multigrid)?)
}

/// The iterations that each solver takes on a small problem, and its solution.
#[cfg(test)]
pub fn solved(device: &Device) -> Result<Vec<(Option<usize>, Vec<f64>)>> {
    let [_, f] = problem(device, 16)?;
    let solve = |solver: fn(&mut _, &_) -> Result<_>| {
        let mut u = Grid::zeros(device, f.shape())?;
        Ok((solver(&mut u, &f)?, u.to_vec()?))
    };
    [conjugate_gradients, multigrid].into_iter().map(solve).collect()
}

#[test]
fn both_solvers_approach_the_analytic_solution_at_second_order() -> Result<()> {
    let device = crate::test_device();
    let error = |size| {
        let [exact, f] = problem(&device, size)?;
        let (mut by_cycles, mut by_gradients) = (Grid::zeros(&device, [size; 2])?, Grid::zeros(&device, [size; 2])?);
        assert!(multigrid(&mut by_cycles, &f)?.is_some_and(|cycles| cycles <= 10));
        assert!(conjugate_gradients(&mut by_gradients, &f)?.is_some());
        assert!(largest_difference(&by_cycles, &by_gradients)? < 1e-7);
        largest_difference(&by_cycles, &exact)
    };
    let ratio = error(32)? / error(64)?;
    assert!((3.7..4.3).contains(&ratio), "{ratio}");
    Ok(())
}

#[test]
fn conjugate_gradients_serve_one_to_three_axes() -> Result<()> {
    fn largest_error<const RANK: usize>(shape: [usize; RANK]) -> Result<f64> {
        // Two modes of the discrete operator, each with its eigenvalue.
        let mode = |halves: f64, index: [usize; RANK]| {
            index.into_iter().zip(shape).fold((1.0, 0.0), |(value, rate), (i, n)| {
                let angle = halves * PI / n as f64;
                (value * (angle * (i as f64 + 0.5)).sin(), rate + 2.0 * angle.cos() - 2.0)
            })
        };
        let (device, modes) = (crate::test_device(), |index| [1.0, 2.0].map(|halves| mode(halves, index)));
        let f = Grid::from_fn(&device, shape, |index| modes(index).iter().map(|(value, rate)| value * rate).sum())?;
        let mut u = f.zeros_like()?;
        assert_eq!(conjugate_gradients(&mut u, &f)?, Some(2));
        let exact = Grid::from_fn(&device, shape, |index| modes(index).iter().map(|(value, _)| value).sum::<f64>())?;
        Ok(u.to_vec()?.iter().zip(exact.to_vec()?).map(|(u, exact)| (u - exact).abs()).fold(0.0, f64::max))
    }
    assert!(
        [largest_error([9])?, largest_error([5, 7])?, largest_error([4, 5, 6])?].iter().all(|&error| error < 1e-12)
    );
    Ok(())
}
