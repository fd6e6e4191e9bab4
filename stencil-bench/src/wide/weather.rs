//! A weather-style step for temperature, vapour and cloud water, on axes (z, y, x), periodic in y and x:
//! limited 4th-order diffusion, 5th-order upwind advection, implicit vertical diffusion, saturation adjustment.
//! Winds are Courant numbers on the cells' low faces; `kz` is a diffusion number on their top faces.

use super::{Call, Scale};
use std::f64::consts::TAU;
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    const HYPER: f64 = 0.02;
    /// Latent heat over heat capacity.
    const LCP: f64 = 2490.0;
    /// A body has no `while`, so Newton's method gets this many tries.
    const NEWTON: usize = 6;

    #[point]
    fn hyper_outflow(f: Field<f64>, lap: Field<f64>, x: Axis) -> f64 {
        let flux = lap.shift(x, 1) - lap;
        let limited = if flux * (f.shift(x, 1) - f) > 0.0 { 0.0 } else { flux };
        limited - limited.shift(x, -1)
    }

    #[point]
    fn upwind5_outflow(f: Field<f64>, wind: Field<f64>, x: Axis) -> f64 {
        let centred = 37.0 * (f + f.shift(x, -1)) - 8.0 * (f.shift(x, 1) + f.shift(x, -2)) + (f.shift(x, 2) + f.shift(x, -3));
        let damping = 10.0 * (f - f.shift(x, -1)) - 5.0 * (f.shift(x, 1) - f.shift(x, -2)) + (f.shift(x, 2) - f.shift(x, -3));
        let flux = (wind * centred - wind.abs() * damping) / 60.0;
        flux.shift(x, 1) - flux
    }

    /// The mixing ratio at saturation (Tetens).
    #[point]
    fn saturation(t: f64, p: f64) -> f64 { 380.0 / p * (17.27 * (t - 273.0) / (t - 36.0)).exp() }

    #[point]
    fn adjust([t, vapour, cloud]: [f64; 3], p: f64) -> [f64; 3] {
        let (dry, water) = (t - LCP * cloud, vapour + cloud);
        let mut t = dry;
        let mut done = water <= saturation(dry, p);
        for _ in 0..NEWTON {
            if !done {
                let qs = saturation(t, p);
                let step = (t - dry - LCP * (water - qs)) / (1.0 + LCP * qs * 4092.99 / (t - 36.0).powi(2));
                t -= step;
                done = step.abs() < 1e-10;
            }
        }
        let cloud = (t - dry) / LCP;
        [t, water - cloud, cloud]
    }

    fn advance(
        #[boundary(constant(0.0), periodic, periodic)] q: &mut Grid<[f64; 3], 3>,
        #[boundary(periodic)] u: &Grid<f64, 3>,
        #[boundary(periodic)] v: &Grid<f64, 3>,
        #[boundary(constant(0.0))] kz: &Grid<f64, 3>,
        pressure: &Grid<f64, 1>,
        steps: usize,
    ) -> Result<()> {
        let [nz, ny, nx] = q.shape();
        #[boundary(constant(0.0))]
        let mut upper: Grid<f64, 3> = Grid::zeros(q.device(), q.shape())?;
        for _ in 0..steps {
            forall (k, j, i) in q {
                for c in 0..3 {
                    let lap = d2::<2>(q[c], j) + d2::<2>(q[c], i);
                    q[c] -= HYPER * (hyper_outflow(q[c], lap, j) + hyper_outflow(q[c], lap, i));
                }
            }
            forall (k, j, i) in q {
                for c in 0..3 { q[c] -= upwind5_outflow(q[c], v, j) + upwind5_outflow(q[c], u, i); }
            }
            sweep (k, j, i) in q {
                let below = kz[k - 1, j, i];
                let pivot = 1.0 / (1.0 + below + kz - below * upper[k - 1, j, i]);
                upper = kz * pivot;
                q = (q + below * q[k - 1, j, i]) * pivot;
            }
            sweep (k, j, i) in ((0..nz - 1).rev(), 0..ny, 0..nx) { q += upper * q[k + 1, j, i]; }
            forall (k, j, i) in q { q = adjust(q, pressure[k]); }
        }
        Ok(())
    }

    /// Fills `q`, and gives the two winds and `kz`.
    fn start(q: &mut Grid<[f64; 3], 3>, pressure: &Grid<f64, 1>) -> Result<[Grid<f64, 3>; 3]> {
        let [nz, n, _] = q.shape();
        let mut u: Grid<f64, 3> = Grid::zeros(q.device(), [nz, n, n])?;
        let (mut v, mut kz) = (u.try_clone()?, u.try_clone()?);
        forall (k, j, i) in q {
            let (z, y, x) = (k as f64 / nz as f64, TAU * j as f64 / n as f64, TAU * i as f64 / n as f64);
            let t = 295.0 - 40.0 * z + 2.0 * (x + 0.3).sin() * (y + 0.1).cos();
            q = [t, saturation(t, pressure[k]) * (0.8 + 0.3 * (2.0 * x + y + 0.2).sin()), 0.0];
            u = 0.1 * (1.0 + z) * y.sin();
            v = 0.1 * x.cos();
            kz = if k == nz - 1 { 0.0 } else { 0.05 * (1.5 + (x + y).sin()) };
        }
        Ok([u, v, kz])
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (nz, n, steps) = scale.pick([(5, 8, 2), (80, 128, 10), (80, 512, 350)]);
    let pressure = Grid::from_fn(device, [nz], |[k]| 1e5 * (-0.8 * k as f64 / nz as f64).exp())?;
    let mut initial = Grid::zeros(device, [nz, n, n])?;
    let [u, v, kz] = start(&mut initial, &pressure)?;
    Ok(Box::new(move || {
        let mut q = initial.try_clone()?;
        advance(&mut q, &u, &v, &kz, &pressure, steps)?;
        Ok(q.get([nz / 2, n / 3, n / 5])?[0])
    }))
}
