//! A paced shell of heart muscle: Mitchell and Schaeffer's cells, diffusion inside a mask, the time at which each cell
//! last fired, and the signal at an electrode. Times are in milliseconds.

use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    const DT: f32 = 0.1;
    const DIFFUSION: f32 = 0.1;
    const THRESHOLD: f32 = 0.13;

    #[point]
    fn inflow(v: Field<f32>, tissue: Field<u8>, x: Axis) -> f32 {
        let flux = if tissue == 1 && tissue.shift(x, 1) == 1 { v.shift(x, 1) - v } else { 0.0 };
        flux - flux.shift(x, -1)
    }

    fn beat(
        #[boundary(constant(0.0))] v: &mut Grid<f32, 3>,
        #[boundary(constant(0))] tissue: &Grid<u8, 3>,
        fired: &mut Grid<f32, 3>,
        signal: &mut Grid<f32, 1>,
    ) -> Result<()> {
        let ([n, _, _], [steps]) = (v.shape(), signal.shape());
        let mut gate: Grid<f32, 3> = Grid::zeros(v.device(), v.shape())?;
        forall (z, y, x) in v { (v, gate, fired) = (0.0, 1.0, -1.0); }
        for t in 0..steps {
            if t % 400 < 10 {
                forall (z, y, x) in (0..n / 4, 0..n, 0..n) { v += 0.05 * tissue as f32; }
            }
            forall (z, y, x) in v {
                let current = DIFFUSION * (inflow(v, tissue, z) + inflow(v, tissue, y) + inflow(v, tissue, x));
                let next = v + current + DT * (gate * v * v * (1.0 - v) / 0.3 - v / 6.0);
                let open = 1.0 / (1.0 + ((v - THRESHOLD) / 0.01).exp());
                gate = open + (gate - open) * (-DT / (150.0 - 30.0 * open)).exp();
                if v < 0.5 && next >= 0.5 { fired = DT * t as f32; }
                v = next;
                signal[t] += current / ((z as f32 + 10.0).powi(2) + (y as f32).powi(2) + (x as f32).powi(2)).sqrt();
            }
        }
        Ok(())
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, steps) = scale.pick([(10, 12), (128, 100), (320, 1000)]);
    let is_wall =
        |cell: [usize; 3]| (n * n / 3..n * n).contains(&cell.iter().map(|i| (2 * i).abs_diff(n).pow(2)).sum());
    let tissue = Grid::from_fn(device, [n; 3], |cell| u8::from(is_wall(cell)))?;
    let (mut v, mut fired) = (Grid::zeros(device, [n; 3])?, Grid::zeros(device, [n; 3])?);
    Ok(Box::new(move || {
        let mut signal = Grid::zeros(v.device(), [steps])?;
        beat(&mut v, &tissue, &mut fired, &mut signal)?;
        Ok(signal.to_vec()?.into_iter().map(|value| f64::from(value).powi(2)).sum())
    }))
}
