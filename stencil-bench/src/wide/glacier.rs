//! Ice on mountains in the shallow-ice approximation, with the diffusivity on the cells' corners and the longest stable
//! time step. Lengths are in metres, and times in years.

use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    const DX: f64 = 200.0;
    const SOFTNESS: f64 = 2.8e-5;

    #[point]
    fn between(f: Field<f64>, x: Axis) -> f64 { 0.5 * (f + f.shift(x, 1)) }

    /// Gives the volume of the ice, in metres of a cell.
    fn flow(ice: &mut Grid<f64, 2>, bed: &Grid<f64, 2>, glen: f64, steps: usize) -> Result<f64> {
        let [ny, nx] = ice.shape();
        let mut diffusivity: Grid<f64, 2> = Grid::zeros(ice.device(), [ny - 1, nx - 1])?;
        for _ in 0..steps {
            let mut greatest: f64 = 1.0;
            forall (i, j) in diffusivity {
                let (thickness, surface) = (between(between(ice[i, j], i), j), bed[i, j] + ice[i, j]);
                let (down, along) = (between(d1_forward::<2>(surface, i), j), between(d1_forward::<2>(surface, j), i));
                let slope = down.hypot(along) / DX;
                diffusivity = SOFTNESS * thickness.powf(glen + 2.0) * slope.powf(glen - 1.0);
                greatest = greatest.max(diffusivity);
            }
            let dt = (DX * DX / (12.1 * greatest)).min(0.1);
            forall (i, j) in ice.interior(1) {
                let surface = bed + ice;
                let down = between(diffusivity[i, j - 1], j) * d1_forward::<2>(surface, i);
                let along = between(diffusivity[i - 1, j], i) * d1_forward::<2>(surface, j);
                let snow = (0.01 * (surface - 2000.0)).min(2.0);
                ice = (ice + dt * ((d1_backward::<2>(down, i) + d1_backward::<2>(along, j)) / (DX * DX) + snow)).max(0.0);
            }
        }
        let mut volume: f64 = 0.0;
        forall (i, j) in ice { volume += ice; }
        Ok(volume)
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, steps) = scale.pick([(14, 4), (512, 200), (2048, 2000)]);
    let height = |[i, j]: [usize; 2]| 2000.0 + 800.0 * (0.03 * i as f64).sin() * (0.02 * j as f64).cos();
    let bed = Grid::from_fn(device, [n; 2], height)?;
    let initial = Grid::from_fn(device, [n; 2], |cell| (0.4 * (height(cell) - 2000.0)).max(0.0))?;
    Ok(Box::new(move || flow(&mut initial.try_clone()?, &bed, 3.0, steps)))
}
