//! Flow past a cylinder by projection on a staggered grid, in units of a cell and of the inflow.
//! Inflow at the left, p = 0 past the right, free-slip walls. `p` is scaled by dt.

use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    const JACOBI: usize = 50;
    const DT: f32 = 0.1;
    const NU: f32 = 0.2;

    fn advance(
        #[boundary(reflect, clamp)] u: &mut Grid<f32, 2>,
        #[boundary(none, (odd_reflect(0.0), clamp))] v: &mut Grid<f32, 2>,
        #[boundary(clamp, (clamp, constant(0.0)))] p: &mut Grid<f32, 2>,
        #[boundary(constant(0), (constant(0), constant(1)))] fluid: &Grid<u8, 2>,
        steps: usize,
    ) -> Result<()> {
        let [ny, nx] = p.shape();
        let mut u_star = u.try_clone()?;
        let mut v_star = v.try_clone()?;
        let mut divergence: Grid<f32, 2> = Grid::zeros(p.device(), [ny, nx])?;
        for _ in 0..steps {
            forall (i, j) in (0..ny, 1..nx + 1) {
                let across = 0.25 * (v[i, j - 1] + v[i, j] + v[i + 1, j - 1] + v[i + 1, j]);
                let change = NU * laplace::<2>(u) - u * d1::<2>(u, j) - across * d1::<2>(u, i);
                u_star = if fluid[i, j - 1] == 1 && fluid[i, j] == 1 { u + DT * change } else { 0.0 };
            }
            forall (i, j) in v.interior([1, 0]) {
                let along = 0.25 * (u[i - 1, j] + u[i, j] + u[i - 1, j + 1] + u[i, j + 1]);
                let change = NU * laplace::<2>(v) - along * d1::<2>(v, j) - v * d1::<2>(v, i);
                v_star = if fluid[i - 1, j] == 1 && fluid[i, j] == 1 { v + DT * change } else { 0.0 };
            }
            forall (i, j) in p { divergence = u_star[i, j + 1] - u_star[i, j] + v_star[i + 1, j] - v_star[i, j]; }
            for _ in 0..JACOBI {
                forall (i, j) in p {
                    let open = fluid as f32;
                    let sum = open[i - 1, j] * p[i - 1, j] + open[i + 1, j] * p[i + 1, j]
                        + open[i, j - 1] * p[i, j - 1] + open[i, j + 1] * p[i, j + 1];
                    let count = open[i - 1, j] + open[i + 1, j] + open[i, j - 1] + open[i, j + 1];
                    p = open * (sum - divergence) / count.max(1.0);
                }
            }
            forall (i, j) in (0..ny, 1..nx + 1) {
                u = if fluid[i, j - 1] == 1 && fluid[i, j] == 1 { u_star - (p[i, j] - p[i, j - 1]) } else { 0.0 };
            }
            forall (i, j) in v.interior([1, 0]) {
                v = if fluid[i - 1, j] == 1 && fluid[i, j] == 1 { v_star - (p[i, j] - p[i - 1, j]) } else { 0.0 };
            }
        }
        Ok(())
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (ny, nx, steps) = scale.pick([(12, 20, 2), (512, 1024, 80), (512, 1024, 500)]);
    let is_fluid = |[i, j]: [usize; 2]| i.abs_diff(ny / 2 + 1).pow(2) + j.abs_diff(nx / 4).pow(2) > (ny / 8).pow(2);
    let fluid = Grid::from_fn(device, [ny, nx], |cell| u8::from(is_fluid(cell)))?;
    let inflow = Grid::from_fn(device, [ny, nx + 1], |_| 1.0)?;
    Ok(Box::new(move || {
        let zeros = |shape| Grid::zeros(fluid.device(), shape);
        let (mut u, mut v, mut p) = (inflow.try_clone()?, zeros([ny + 1, nx])?, zeros([ny, nx])?);
        advance(&mut u, &mut v, &mut p, &fluid, steps)?;
        Ok(u.get([ny / 2 + ny / 8 + 4, nx / 4])?.into())
    }))
}
