//! The elastic force in irregular rock.

use stencil_runtime::{Device, Grid, Kernels, Result, stencil};

use super::{Calculation, define_differences, programs};
use crate::field::noise;

programs::define_rhs4!(#[kernels(RHS4)]);
define_differences!(3);

/// The case `sw4-rhs4`: five grids read, to a distance of two cells along each pair of axes, and three added to.
pub struct Rhs4 {
    pub(crate) force: Grid<[f64; 3], 3>,
    pub(crate) displacement: Grid<[f64; 3], 3>,
    pub(crate) mu: Grid<f64, 3>,
    pub(crate) lambda: Grid<f64, 3>,
    pub(crate) stretch: [Grid<f64, 1>; 3],
}

stencil! {
    /// Granite that has moved by millimetres, in SI units.
    fn fill(rock: &mut Rhs4, noise: &Grid<f64, 3>) -> Result<()> {
        let displacement: &mut Grid<[f64; 3], 3> = &mut rock.displacement;
        let mu: &mut Grid<f64, 3> = &mut rock.mu;
        let lambda: &mut Grid<f64, 3> = &mut rock.lambda;
        forall (i, j, k) in mu {
            displacement = 0.002 * ([noise[i, j, k], noise[i, j, k + 1], noise[i, j, k + 2]] - 0.5);
            mu = 2.4e10 + 0.8e10 * noise[i, j, k + 3];
            lambda = 2.0e10 + 1.2e10 * noise[i, j, k + 4];
        }
        Ok(())
    }
}

impl Rhs4 {
    /// The spacing, before it is stretched.
    pub(crate) const H: f64 = 25.0;
}

impl Calculation for Rhs4 {
    const NAME: &str = "sw4-rhs4";
    const SIDE: usize = 384;
    const BORDER: usize = 2;
    const BYTES: usize = (5 + 2 * 3) * size_of::<f64>();

    fn start(device: &Device, shape: [usize; 3]) -> Result<Rhs4> {
        // Cells grow towards the sides, where waves are to be absorbed.
        let stretch = |length: usize| {
            let from_centre = |index: usize| (2 * index + 1) as f64 / length as f64 - 1.0;
            Grid::from_fn(device, [length], |[index]| 1.0 - 0.5 * from_centre(index) * from_centre(index))
        };
        let mut rock = Rhs4 {
            force: Grid::zeros(device, shape)?,
            displacement: Grid::zeros(device, shape)?,
            mu: Grid::zeros(device, shape)?,
            lambda: Grid::zeros(device, shape)?,
            stretch: [stretch(shape[2])?, stretch(shape[1])?, stretch(shape[0])?],
        };
        fill(&mut rock, &noise(device, [shape[0], shape[1], shape[2] + 4], 1, 1.0)?).map(|()| rock)
    }

    fn evaluate(&mut self) -> Result<()> {
        rhs4(&mut self.force, &self.displacement, &self.mu, &self.lambda, self.stretch.each_ref(), Self::H)
    }

    fn results(&self) -> Result<Vec<f64>> {
        Ok(self.force.to_vec()?.into_flattened())
    }

    fn differences(&self, other: &Rhs4) -> Result<i64> {
        differences(&self.force, &other.force)
    }

    fn kernels() -> Kernels {
        RHS4
    }
}
