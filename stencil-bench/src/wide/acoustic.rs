//! An eighth-order acoustic wave, with a damping layer, a source and 1,024 receivers.

use super::survey::{clear, energy, ricker, shot};
use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Points, Result, stencil};

stencil! {
    #[shared]
    use super::survey::into_layer;

    /// The squared Courant number of four layers, and the damping in a step.
    fn model(m: &mut Grid<f32, 3>, damp: &mut Grid<f32, 3>, layer: usize) -> Result<()> {
        let [nz, ny, nx] = m.shape();
        forall (z, y, x) in m {
            m = (0.2 + 0.05 * (4 * z / nz) as f32).powi(2);
            damp = 0.1 * (into_layer(z, nz, layer).powi(2) + into_layer(y, ny, layer).powi(2) + into_layer(x, nx, layer).powi(2));
        }
        Ok(())
    }

    fn shoot(
        #[boundary(constant(0.0))] u: &mut Grid<f32, 3>,
        previous: &mut Grid<f32, 3>,
        m: &Grid<f32, 3>,
        damp: &Grid<f32, 3>,
        source: &Points<3>,
        wavelet: &Grid<f32, 1>,
        receivers: &Points<3>,
        gather: &mut Grid<f32, 2>,
    ) -> Result<()> {
        let [steps] = wavelet.shape();
        for t in 0..steps {
            forall (z, y, x) in u {
                previous = (2.0 * u - (1.0 - damp) * previous + m * laplace::<8>(u)) / (1.0 + damp);
            }
            swap(u, previous);
            forall s in source { u[source[s]] += wavelet[t]; }
            forall r in receivers { gather[t, r] = u[receivers[r]]; }
        }
        Ok(())
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, layer, steps) = scale.pick([(12, 2, 6), (256, 20, 64), (768, 40, 200)]);
    let cube = || Grid::zeros(device, [n; 3]);
    let (mut u, mut previous, mut m, mut damp) = (cube()?, cube()?, cube()?, cube()?);
    model(&mut m, &mut damp, layer)?;
    let ([source, receivers], wavelet) = (shot(device, n, layer)?, ricker(device, steps)?);
    let mut gather = Grid::zeros(device, [steps, receivers.len()])?;
    Ok(Box::new(move || {
        clear(&mut u)?;
        clear(&mut previous)?;
        shoot(&mut u, &mut previous, &m, &damp, &source, &wavelet, &receivers, &mut gather)?;
        energy(&gather)
    }))
}
