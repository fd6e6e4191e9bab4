//! A wave in a tilted, transversely isotropic medium: an eighth-order Laplacian, and nested derivatives of order 4.

use super::survey::{energy, ricker, shot};
use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Points, Result, stencil};

stencil! {
    #[shared]
    use super::survey::into_layer;

    /// Squared Courant number, damping, epsilon, delta, dip and azimuth.
    fn model(medium: &mut Grid<[f32; 6], 3>, layer: usize) -> Result<()> {
        let [nz, ny, nx] = medium.shape();
        forall (z, y, x) in medium {
            let bed = (4 * z / nz) as f32;
            let damp = 0.1 * (into_layer(z, nz, layer).powi(2) + into_layer(y, ny, layer).powi(2) + into_layer(x, nx, layer).powi(2));
            let (dip, azimuth) = (0.2 + 0.5 * x as f32 / nx as f32, 0.1 + 0.4 * y as f32 / ny as f32);
            medium = [(0.2 + 0.03 * bed).powi(2), damp, 0.1 + 0.04 * bed, 0.05 + 0.02 * bed, dip, azimuth];
        }
        Ok(())
    }

    /// The second derivative along the axis of symmetry `n`, in self-adjoint form.
    #[point]
    fn along(f: Field<f32>, n: Field<[f32; 3]>, [z, y, x]: [Axis; 3]) -> f32 {
        let g = n[0] * d1::<4>(f, z) + n[1] * d1::<4>(f, y) + n[2] * d1::<4>(f, x);
        d1::<4>(n[0] * g, z) + d1::<4>(n[1] * g, y) + d1::<4>(n[2] * g, x)
    }

    fn shoot(
        #[boundary(constant(0.0))] p: &mut Grid<[f32; 2], 3>,
        previous: &mut Grid<[f32; 2], 3>,
        #[boundary(clamp)] medium: &Grid<[f32; 6], 3>,
        source: &Points<3>,
        wavelet: &Grid<f32, 1>,
        receivers: &Points<3>,
        gather: &mut Grid<f32, 2>,
    ) -> Result<()> {
        let [steps] = wavelet.shape();
        forall (z, y, x) in p { (p, previous) = ([0.0; 2], [0.0; 2]); }
        for t in 0..steps {
            forall (z, y, x) in p {
                let [m, damp, epsilon, delta, theta, phi] = medium;
                let n = [theta.cos(), theta.sin() * phi.sin(), theta.sin() * phi.cos()];
                let across = laplace::<8>(p[0]) - along(p[0], n, [z, y, x]);
                let axial = along(p[1], n, [z, y, x]);
                let root = (1.0 + 2.0 * delta).sqrt();
                let pull = [(1.0 + 2.0 * epsilon) * across + root * axial, root * across + axial];
                previous = (2.0 * p - (1.0 - damp) * previous + m * pull) / (1.0 + damp);
            }
            swap(p, previous);
            forall s in source { p[source[s]] += [wavelet[t]; 2]; }
            forall r in receivers { gather[t, r] = p[receivers[r]][0] + p[receivers[r]][1]; }
        }
        Ok(())
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, layer, steps) = scale.pick([(10, 2, 5), (160, 20, 40), (512, 40, 200)]);
    let (mut p, mut previous) = (Grid::zeros(device, [n; 3])?, Grid::zeros(device, [n; 3])?);
    let mut medium = Grid::zeros(device, [n; 3])?;
    model(&mut medium, layer)?;
    let ([source, receivers], wavelet) = (shot(device, n, layer)?, ricker(device, steps)?);
    let mut gather = Grid::zeros(device, [steps, receivers.len()])?;
    Ok(Box::new(move || {
        shoot(&mut p, &mut previous, &medium, &source, &wavelet, &receivers, &mut gather)?;
        energy(&gather)
    }))
}
