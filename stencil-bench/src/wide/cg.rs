//! Conjugate gradients on -div(k grad x) = b: 5 points, zero outside.

use super::{Call, Scale};
use std::f64::consts::TAU;
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    #[point]
    fn loss(p: Field<f64>, k: Field<f64>, x: Axis) -> f64 {
        let flux = 0.5 * (k + k.shift(x, 1)) * (p.shift(x, 1) - p);
        flux.shift(x, -1) - flux
    }

    /// From an `x` of zeros. Gives the iterations and the relative residual.
    fn solve(
        x: &mut Grid<f64, 2>,
        #[boundary(clamp)] kappa: &Grid<f64, 2>,
        b: &Grid<f64, 2>,
        tolerance: f64,
        most: usize,
    ) -> Result<(usize, f64)> {
        let mut r = b.try_clone()?;
        #[boundary(constant(0.0))]
        let mut p = b.try_clone()?;
        let mut ap: Grid<f64, 2> = Grid::zeros(x.device(), x.shape())?;
        let mut rr = 0.0;
        forall (i, j) in r { rr += r * r; }
        let first = rr;
        for iteration in 1..=most {
            let mut pap = 0.0;
            forall (i, j) in x {
                ap = loss(p, kappa, i) + loss(p, kappa, j);
                pap += p * ap;
            }
            let alpha = rr / pap;
            let mut next = 0.0;
            forall (i, j) in x {
                x += alpha * p;
                r -= alpha * ap;
                next += r * r;
            }
            if (next / first).sqrt() < tolerance {
                return Ok((iteration, (next / first).sqrt()));
            }
            let beta = next / rr;
            forall (i, j) in x { p = r + beta * p; }
            rr = next;
        }
        Ok((most, (rr / first).sqrt()))
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, steps) = scale.pick([(16, 20), (512, 2000), (512, 2000)]);
    let wave = |i: usize| (TAU * (i as f64 + 0.5) / n as f64).sin();
    let kappa = Grid::from_fn(device, [n; 2], |[i, j]| 1.0 + 0.9 * wave(i) * wave(j))?;
    let b = Grid::from_fn(device, [n; 2], |[i, j]| 1.0 + wave(i) + wave(j))?;
    Ok(Box::new(move || {
        let mut x = Grid::zeros(b.device(), [n; 2])?;
        solve(&mut x, &kappa, &b, 0.0, steps)?;
        x.get([n / 2; 2])
    }))
}
