//! An acoustic wave of eighth order with a point source, from Devito 4.8.23.

use stencil_runtime::{Device, Grid, Points, Result, stencil};

use super::case::{Case, Tolerance::Absolute};

stencil! {
    const H: [f32; 3] = [10.0, 8.0, 12.5];
    const TAU: f32 = 0.75;

    fn acoustic(
        #[boundary(constant(0.0))] u: &mut Grid<f32, 3>,
        previous: &mut Grid<f32, 3>,
        speed: &Grid<f32, 3>,
        sources: &Points<3>,
        wavelet: &Grid<f32, 1>,
    ) -> Result<()> {
        let [steps] = wavelet.shape();
        for t in 0..steps {
            forall (i, j, k) in u {
                let curvature =
                    d2::<8>(u, i) / H[0].powi(2) + d2::<8>(u, j) / H[1].powi(2) + d2::<8>(u, k) / H[2].powi(2);
                previous = 2.0 * u - previous + (TAU * speed).powi(2) * curvature;
            }
            swap(u, previous);
            forall s in sources {
                u[sources[s]] += (TAU * speed[sources[s]]).powi(2) * wavelet[t];
            }
        }
        Ok(())
    }
}

pub fn devito_acoustic_3d(device: &Device) -> Result<()> {
    let case = Case::open("devito-acoustic-3d", device);
    let (mut u, mut previous) = (case.input("u_cur")?, case.input("u_prev")?);
    let sources = Points::from_vec(device, vec![[7.0, 13.0, 10.0]])?;
    acoustic(&mut u, &mut previous, &case.input("c")?, &sources, &case.input("s")?)?;
    case.compare("u_cur", &u, Absolute(2e-4))?;
    case.compare("u_prev", &previous, Absolute(2e-4))
}
