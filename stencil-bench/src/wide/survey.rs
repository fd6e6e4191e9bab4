//! The sources, receivers and absorbing layers of the wave applications.

use std::f32::consts::PI;
use stencil_runtime::{Device, Grid, Points, Result, stencil};

stencil! {
    /// How far `i` is into a layer of `width` cells at either end of `0..n`, from 0 to 1.
    #[point]
    pub fn into_layer(i: i64, n: i64, width: i64) -> f32 {
        (width - i).max(i - (n - 1 - width)).max(0) as f32 / width as f32
    }

    pub fn clear(u: &mut Grid<f32, 3>) -> Result<()> {
        forall (i, j, k) in u { u = 0.0; }
        Ok(())
    }

    pub fn energy(gather: &Grid<f32, 2>) -> Result<f64> {
        let mut total: f64 = 0.0;
        forall (t, r) in gather { total += (gather as f64).powi(2); }
        Ok(total)
    }
}

/// A Ricker wavelet of 0.03 periods in a step.
pub fn ricker(device: &Device, steps: usize) -> Result<Grid<f32, 1>> {
    Grid::from_fn(device, [steps], |[t]| {
        let phase = (PI * (t as f32 * 0.03 - 1.0)).powi(2);
        (1.0 - 2.0 * phase) * (-phase).exp()
    })
}

/// `count` positions, spread evenly between the layers of an axis of `n` cells.
pub fn offsets(count: usize, n: usize, layer: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |a| layer as f64 + (n - 1 - 2 * layer) as f64 * (a as f64 + 0.5) / count as f64)
}

/// A source in a cube, and a carpet of 32 x 32 receivers above it.
pub fn shot(device: &Device, n: usize, layer: usize) -> Result<[Points<3>; 2]> {
    let (top, middle) = (layer as f64, n as f64 / 2.0);
    let carpet = offsets(32, n, layer).flat_map(|y| offsets(32, n, layer).map(move |x| [top + 2.25, y, x]));
    let source = vec![[top + 4.5, middle - 0.3, middle + 0.2]];
    Ok([Points::from_vec(device, source)?, Points::from_vec(device, carpet.collect())?])
}
