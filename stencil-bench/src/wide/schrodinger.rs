//! Gross-Pitaevskii, `i psi_t = -laplace(psi) / 2 + (V + g |psi|^2) psi`: periodic, order 4 in space, RK4, f64.

use super::{Call, Scale};
use std::f64::consts::TAU;
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    type Complex = [f64; 2];

    #[point]
    fn rate(psi: Field<Complex>, v: f64, g: f64) -> Complex {
        let h = -0.5 * laplace::<4>(psi) + (v + g * (psi[0] * psi[0] + psi[1] * psi[1])) * psi;
        [h[1], -h[0]]
    }

    fn start(psi: &mut Grid<Complex, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        let [n, _] = psi.shape();
        forall (i, j) in psi {
            let (y, x) = (i as f64 / n as f64 - 0.5, j as f64 / n as f64 - 0.5);
            let phase = TAU * j as f64 / 16.0;
            psi = (-40.0 * (x * x + y * y)).exp() * [phase.cos(), phase.sin()];
            v = x * x + y * y;
        }
        Ok(())
    }

    fn evolve(
        #[boundary(periodic)] psi: &mut Grid<Complex, 2>,
        #[boundary(periodic)] v: &Grid<f64, 2>,
        g: f64,
        dt: f64,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in psi {
                let k1 = rate(psi, v, g);
                let k2 = rate(psi + 0.5 * dt * k1, v, g);
                let k3 = rate(psi + 0.5 * dt * k2, v, g);
                let k4 = rate(psi + dt * k3, v, g);
                psi += dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4);
            }
        }
        Ok(())
    }

    /// The first moment of the density along the last axis.
    fn moment(psi: &Grid<Complex, 2>) -> Result<f64> {
        let mut total: f64 = 0.0;
        forall (i, j) in psi { total += j as f64 * (psi[0] * psi[0] + psi[1] * psi[1]); }
        Ok(total)
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, steps) = scale.pick([(16, 3), (2048, 90), (8192, 400)]);
    let (mut psi, mut v) = (Grid::zeros(device, [n, n])?, Grid::zeros(device, [n, n])?);
    Ok(Box::new(move || {
        start(&mut psi, &mut v)?;
        evolve(&mut psi, &v, 0.5, 0.1, steps)?;
        moment(&psi)
    }))
}
