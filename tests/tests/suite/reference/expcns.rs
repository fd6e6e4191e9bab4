//! The divergence of the hyperbolic flux of compressible flow: `hypterm` of ExpCNS.

use stencil_runtime::{Device, Grid, Result, stencil};

use super::case::{Case, Tolerance::Absolute};

stencil! {
    /// The original's rounded weights, which `d1::<8>` would not give.
    const ALPHA: [f64; 4] = [0.8, -0.2, 0.038, -0.0035];
    const INVERSE_SPACING: [f64; 3] = [1.25, 0.75, 2.0];

    #[point]
    fn divergence(flux: Field<[f64; 3]>, x: [Axis; 3]) -> f64 {
        let mut sum = 0.0;
        for d in 0..3 {
            for r in 1..=4 {
                sum += INVERSE_SPACING[d] * ALPHA[r - 1] * (flux[d].shift(x[d], r) - flux[d].shift(x[d], -r));
            }
        }
        sum
    }

    /// `change` lacks the four outer layers.
    fn hypterm(
        change: &mut Grid<[f64; 5], 3>,
        momentum: &Grid<[f64; 3], 3>,
        velocity: &Grid<[f64; 3], 3>,
        energy: &Grid<f64, 3>,
        pressure: &Grid<f64, 3>,
    ) -> Result<()> {
        forall (z, y, x) in energy.interior(4) {
            let mut outflow = [0.0; 5];
            outflow[0] = divergence(momentum, [x, y, z]);
            for c in 0..3 {
                let mut flux = momentum[z, y, x][c] * velocity;
                flux[c] += pressure;
                outflow[c + 1] = divergence(flux, [x, y, z]);
            }
            outflow[4] = divergence((energy + pressure) * velocity, [x, y, z]);
            change[z - 4, y - 4, x - 4] = -1.0 * outflow;
        }
        Ok(())
    }
}

pub fn expcns_hypterm(device: &Device) -> Result<()> {
    let case = Case::open("expcns-hypterm", device);
    let energy = case.input("E")?;
    let mut change = Grid::zeros(device, energy.shape().map(|length| length - 8))?;
    hypterm(&mut change, &case.components("m")?, &case.components("v")?, &energy, &case.input("p")?)?;
    case.compare_components("F", &change, Absolute(1e-13))
}
