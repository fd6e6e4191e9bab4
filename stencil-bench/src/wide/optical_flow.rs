//! TV-L1 optical flow at one scale: the second picture is warped by the flow so far, and then come primal-dual steps.

use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    const THETA: f32 = 0.3;
    const REACH: f32 = 0.15 * THETA;
    const DUAL_STEP: f32 = 0.25 / THETA;

    /// Gives the mean of the flow along the rows.
    fn track(
        first: &Grid<f32, 2>,
        #[boundary(clamp)] second: &Grid<f32, 2>,
        warps: usize,
        iterations: usize,
    ) -> Result<f64> {
        let (device, shape) = (first.device(), first.shape());
        #[boundary(clamp)]
        let mut flow: Grid<[f32; 2], 2> = Grid::zeros(device, shape)?;
        #[boundary(constant(0.0))]
        let mut dual: Grid<[[f32; 2]; 2], 2> = Grid::zeros(device, shape)?;
        #[boundary(clamp)]
        let mut warped: Grid<f32, 2> = Grid::zeros(device, shape)?;
        let mut slope: Grid<[f32; 2], 2> = Grid::zeros(device, shape)?;
        let mut offset: Grid<f32, 2> = Grid::zeros(device, shape)?;
        for _ in 0..warps {
            forall (y, x) in flow {
                let (row, column) = (y as f32 + flow[0], x as f32 + flow[1]);
                let (i, j) = (row.floor() as i64, column.floor() as i64);
                let (a, b) = (row - row.floor(), column - column.floor());
                warped = (1.0 - a) * ((1.0 - b) * second[i, j] + b * second[i, j + 1])
                    + a * ((1.0 - b) * second[i + 1, j] + b * second[i + 1, j + 1]);
                slope = [d1::<2>(warped, y), d1::<2>(warped, x)];
                offset = warped - first - slope[0] * flow[0] - slope[1] * flow[1];
            }
            for _ in 0..iterations {
                forall (y, x) in flow {
                    let error = offset + slope[0] * flow[0] + slope[1] * flow[1];
                    let pull = (error / (slope[0].powi(2) + slope[1].powi(2) + 1e-9)).clamp(-REACH, REACH);
                    for c in 0..2 {
                        let divergence = d1_backward::<2>(dual[c][0], y) + d1_backward::<2>(dual[c][1], x);
                        flow[c] += THETA * divergence - pull * slope[c];
                        let gradient = [d1_forward::<2>(flow[c], y), d1_forward::<2>(flow[c], x)];
                        let length = (gradient[0].powi(2) + gradient[1].powi(2)).sqrt();
                        dual[c] = (dual[c] + DUAL_STEP * gradient) / (1.0 + DUAL_STEP * length);
                    }
                }
            }
        }
        let mut total: f64 = 0.0;
        forall (y, x) in flow { total += flow[1] as f64; }
        Ok(total / (shape[0] * shape[1]) as f64)
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (shape, warps, iterations) = scale.pick([([9, 20], 2, 3), ([540, 960], 5, 50), ([2160, 3840], 10, 100)]);
    let picture = |shift: f64| {
        Grid::from_fn(device, shape, |[y, x]| {
            let (y, x) = (y as f64, x as f64);
            let moved = x - shift * (1.0 + 0.5 * (0.01 * y).sin());
            (100.0 * (0.2 * moved).sin() * (0.15 * y).cos() + 20.0 * (0.05 * (moved + y)).sin()) as f32
        })
    };
    let (first, second) = (picture(0.0)?, picture(1.0)?);
    Ok(Box::new(move || track(&first, &second, warps, iterations)))
}
