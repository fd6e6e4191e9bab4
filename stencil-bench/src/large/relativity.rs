//! The right-hand side of Einstein's equations.

use stencil_runtime::{Device, Grid, Kernels, Result, stencil};

use super::{Calculation, define_differences};
use crate::bssn::{FIELDS, G, LAPSE, RIGHT_HAND_SIDE, Settings, W, right_hand_side};
use crate::field::noise;

define_differences!(24);

/// The case `bssn`: 24 grids read, to a distance of three cells in a periodic box, and 24 written.
pub struct Bssn {
    rate: Grid<[f64; FIELDS], 3>,
    fields: Grid<[f64; FIELDS], 3>,
}

stencil! {
    /// Noise in every field, as in the usual test of a scheme's stability.
    fn disturb(fields: &mut Grid<[f64; 24], 3>, background: [f64; 24], noise: &Grid<f64, 3>) -> Result<()> {
        forall (i, j, k) in fields {
            for n in 0..24 {
                fields[n] = background[n] + 0.02 * (noise[i, j, k + n] - 0.5);
            }
        }
        Ok(())
    }
}

impl Calculation for Bssn {
    const NAME: &str = "bssn";
    const SIDE: usize = 256;
    const BORDER: usize = 0;
    const BYTES: usize = 2 * FIELDS * size_of::<f64>();

    fn start(device: &Device, shape: [usize; 3]) -> Result<Bssn> {
        let mut flat = [0.0; FIELDS];
        for one in [W, G[0][0], G[1][1], G[2][2], LAPSE] {
            flat[one] = 1.0;
        }
        let mut fields = Grid::zeros(device, shape)?;
        disturb(&mut fields, flat, &noise(device, [shape[0], shape[1], shape[2] + FIELDS], 1, 1.0)?)?;
        Ok(Bssn { rate: Grid::zeros(device, shape)?, fields })
    }

    fn evaluate(&mut self) -> Result<()> {
        right_hand_side(&mut self.rate, &self.fields, &Settings::moving_punctures(0.1))
    }

    fn results(&self) -> Result<Vec<f64>> {
        Ok(self.rate.to_vec()?.into_flattened())
    }

    fn differences(&self, other: &Bssn) -> Result<i64> {
        differences(&self.rate, &other.rate)
    }

    fn kernels() -> Kernels {
        RIGHT_HAND_SIDE
    }
}
