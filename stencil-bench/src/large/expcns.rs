//! The flux divergence of a turbulent gas.

use stencil_runtime::{Device, Grid, Kernels, Result, stencil};

use super::{Calculation, define_differences, programs};
use crate::field::noise;

programs::define_hypterm!(#[kernels(HYPTERM)]);
define_differences!(5);

/// The case `expcns-hypterm`: eight grids read, to a distance of four cells along the axes, and five written.
pub struct Hypterm {
    pub(crate) change: Grid<[f64; 5], 3>,
    pub(crate) momentum: Grid<[f64; 3], 3>,
    pub(crate) velocity: Grid<[f64; 3], 3>,
    pub(crate) energy: Grid<f64, 3>,
    pub(crate) pressure: Grid<f64, 3>,
}

stencil! {
    /// An ideal gas, below the speed of sound.
    fn fill(gas: &mut Hypterm, noise: &Grid<f64, 3>) -> Result<()> {
        let momentum: &mut Grid<[f64; 3], 3> = &mut gas.momentum;
        let velocity: &mut Grid<[f64; 3], 3> = &mut gas.velocity;
        let energy: &mut Grid<f64, 3> = &mut gas.energy;
        let pressure: &mut Grid<f64, 3> = &mut gas.pressure;
        forall (i, j, k) in energy {
            let density = 1.0 + 0.2 * noise[i, j, k];
            let v = [noise[i, j, k + 1], noise[i, j, k + 2], noise[i, j, k + 3]] - 0.5;
            let p = 1.0 + 0.3 * noise[i, j, k + 4];
            (momentum, velocity, pressure) = (density * v, v, p);
            energy = 2.5 * p + 0.5 * density * (v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
        }
        Ok(())
    }
}

impl Hypterm {
    /// The inverse of the spacing along each axis.
    pub(crate) const PER_H: [f64; 3] = [125.0, 75.0, 200.0];
}

impl Calculation for Hypterm {
    const NAME: &str = "expcns-hypterm";
    const SIDE: usize = 384;
    const BORDER: usize = 4;
    const BYTES: usize = (8 + 5) * size_of::<f64>();

    fn start(device: &Device, shape: [usize; 3]) -> Result<Hypterm> {
        let mut gas = Hypterm {
            change: Grid::zeros(device, shape)?,
            momentum: Grid::zeros(device, shape)?,
            velocity: Grid::zeros(device, shape)?,
            energy: Grid::zeros(device, shape)?,
            pressure: Grid::zeros(device, shape)?,
        };
        fill(&mut gas, &noise(device, [shape[0], shape[1], shape[2] + 4], 1, 1.0)?).map(|()| gas)
    }

    fn evaluate(&mut self) -> Result<()> {
        hypterm(&mut self.change, &self.momentum, &self.velocity, &self.energy, &self.pressure, Self::PER_H)
    }

    fn results(&self) -> Result<Vec<f64>> {
        Ok(self.change.to_vec()?.into_flattened())
    }

    fn differences(&self, other: &Hypterm) -> Result<i64> {
        differences(&self.change, &other.change)
    }

    fn kernels() -> Kernels {
        HYPTERM
    }
}
