//! V(2,2) cycles on laplace(u) = f, on 2^m + 1 vertices: red-black Gauss-Seidel, full weighting, trilinear prolongation.
//! `f` is scaled by the squared spacing. The residual's norm is taken after each cycle.

use super::{Call, Scale};
use std::f64::consts::PI;
use stencil_runtime::{Device, Grid, Result, stencil};

struct Level {
    u: Grid<f64, 3>,
    f: Grid<f64, 3>,
    r: Grid<f64, 3>,
}

stencil! {
    fn smooth(u: &mut Grid<f64, 3>, f: &Grid<f64, 3>, sweeps: usize) -> Result<()> {
        for _ in 0..sweeps {
            for colour in 0..2 {
                forall (i, j, k) in u.interior(1) {
                    if (i + j + k) % 2 == colour { u += (laplace::<2>(u) - f) / 6.0; }
                }
            }
        }
        Ok(())
    }

    fn v_cycle(levels: &mut [Level]) -> Result<()> {
        let (level, coarser) = levels.split_first_mut().expect("a level");
        let u: &mut Grid<f64, 3> = &mut level.u;
        let f: &Grid<f64, 3> = &level.f;
        let r: &mut Grid<f64, 3> = &mut level.r;
        if coarser.is_empty() {
            return smooth(u, f, 1);
        }
        smooth(u, f, 2)?;
        let next = &mut coarser[0];
        let error: &mut Grid<f64, 3> = &mut next.u;
        let coarse_f: &mut Grid<f64, 3> = &mut next.f;
        forall (i, j, k) in u.interior(1) { r = f - laplace::<2>(u); }
        forall (i, j, k) in coarse_f.interior(1) {
            let mut sum = 0.0;
            for a in -1..=1 { for b in -1..=1 { for c in -1..=1 {
                sum += ((2 - a.abs()) * (2 - b.abs()) * (2 - c.abs())) as f64 / 64.0 * r[2 * i + a, 2 * j + b, 2 * k + c];
            } } }
            coarse_f = 4.0 * sum;
            error = 0.0;
        }
        v_cycle(coarser)?;
        let error: &Grid<f64, 3> = &coarser[0].u;
        forall (i, j, k) in u.interior(1) {
            for a in 0..2 { for b in 0..2 { for c in 0..2 {
                u += 0.125 * error[(i + a) / 2, (j + b) / 2, (k + c) / 2];
            } } }
        }
        smooth(u, f, 2)
    }

    fn clear(u: &mut Grid<f64, 3>) -> Result<()> {
        forall (i, j, k) in u { u = 0.0; }
        Ok(())
    }

    fn residual_norm(u: &Grid<f64, 3>, f: &Grid<f64, 3>) -> Result<f64> {
        let mut sum: f64 = 0.0;
        forall (i, j, k) in u.interior(1) { sum += (f - laplace::<2>(u)).powi(2); }
        Ok(sum.sqrt())
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, cycles) = scale.pick([(9, 2), (129, 20), (257, 20)]);
    let sides = std::iter::successors(Some(n), |&n| (n > 3).then_some(n / 2 + 1));
    let zeros = |n| Grid::zeros(device, [n; 3]);
    let mut levels =
        sides.map(|n| Ok(Level { u: zeros(n)?, f: zeros(n)?, r: zeros(n)? })).collect::<Result<Vec<_>>>()?;
    // An eigenvector of the discrete Laplacian, so the solution is the product of the sines.
    let angles = [1.0, 2.0, 3.0].map(|mode| mode * PI / (n - 1) as f64);
    let [x, y, z] = angles.map(|angle| Vec::from_iter((0..n).map(|i| (angle * i as f64).sin())));
    let eigenvalue: f64 = angles.iter().map(|angle| 2.0 * angle.cos() - 2.0).sum();
    levels[0].f = Grid::from_fn(device, [n; 3], |[i, j, k]| eigenvalue * x[i] * y[j] * z[k])?;
    Ok(Box::new(move || {
        clear(&mut levels[0].u)?;
        for _ in 0..cycles {
            v_cycle(&mut levels)?;
            residual_norm(&levels[0].u, &levels[0].f)?;
        }
        levels[0].u.get([n / 4; 3])
    }))
}
