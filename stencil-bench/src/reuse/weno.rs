//! Burgers' equation on a torus, with the WENO5 fluxes of Jiang and Shu.

use std::array;
use std::ops::Range;

use stencil_runtime::{Device, Grid, Result, stencil};

use crate::apps::App;
use crate::check::probes;
use crate::field::{Field, noise};
use crate::problem::Expected;

super::twice::twice! {
    {
        /// Euler steps of `u_t + (u^2 / 2)_x + (u^2 / 2)_y = 0`, for a positive `u`. `courant` is `dt / h`.
        pub fn burgers(#[boundary(periodic)] u: &mut Grid<f32, 2>, courant: f32, steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall (i, j) in u {
                    let (down, right) = (weno5(0.5 * u * u, i), weno5(0.5 * u * u, j));
                    u -= courant * (down - down[i - 1, j] + right - right[i, j - 1]);
                }
            }
            Ok(())
        }

        /// `f` at the cell's far face, from three parabolas that are weighted by their smoothness.
        #[point]
        fn weno5(f: Field<f32>, x: Axis) -> f32 {
            let (a, b, d, e) = (f.shift(x, -2), f.shift(x, -1), f.shift(x, 1), f.shift(x, 2));
            let bends = [a - 2.0 * b + f, b - 2.0 * f + d, f - 2.0 * d + e];
            let slopes = [a - 4.0 * b + 3.0 * f, b - d, 3.0 * f - 4.0 * d + e];
            let faces = [2.0 * a - 7.0 * b + 11.0 * f, -b + 5.0 * f + 2.0 * d, 2.0 * f + 5.0 * d - e];
            let ideal = [0.1, 0.6, 0.3];
            let (mut sum, mut total) = (0.0, 0.0);
            for n in 0..3 {
                let roughness = 1e-6 + 13.0 / 12.0 * bends[n].powi(2) + 0.25 * slopes[n].powi(2);
                let weight = ideal[n] / roughness.powi(2);
                sum += weight * faces[n];
                total += weight;
            }
            sum / (6.0 * total)
        }
    }
}

stencil! {
    /// The scheme undershoots at a jump, and is unstable wherever that takes `u` below zero.
    fn fill_away_from_zero(u: &mut Grid<f32, 2>) -> Result<()> {
        forall (i, j) in u { u = 0.5 + 0.5 * u; }
        Ok(())
    }
}

const COURANT: f32 = 0.1;

/// The case `weno5`.
pub(crate) struct Weno<const REUSES: bool> {
    u: Grid<f32, 2>,
}

/// The flux at the far face of the middle one of five cells.
fn flux(cells: &[f64]) -> f64 {
    let f: Vec<f64> = cells.iter().map(|u| 0.5 * u * u).collect();
    let candidate = |n: usize| {
        let dot = |row: [f64; 3]| row.iter().zip(&f[n..]).map(|(weight, f)| weight * f).sum::<f64>();
        let slope = dot([[1.0, -4.0, 3.0], [1.0, 0.0, -1.0], [3.0, -4.0, 1.0]][n]);
        let roughness = 1e-6 + 13.0 / 12.0 * dot([1.0, -2.0, 1.0]).powi(2) + 0.25 * slope.powi(2);
        let face = dot([[2.0, -7.0, 11.0], [-1.0, 5.0, 2.0], [2.0, 5.0, -1.0]][n]) / 6.0;
        ([0.1, 0.6, 0.3][n] / roughness.powi(2), face)
    };
    let candidates = [0, 1, 2].map(candidate);
    let total: f64 = candidates.iter().map(|(weight, _)| weight).sum();
    candidates.iter().map(|(weight, face)| weight / total * face).sum()
}

impl<const REUSES: bool> Weno<REUSES> {
    /// The value at `cell` after one more step.
    fn expected(&self, cell: [usize; 2]) -> Result<Expected> {
        let mut value = f64::from(self.u.get(cell)?);
        for (axis, length) in self.u.shape().into_iter().enumerate() {
            let at =
                |n| array::from_fn(|of| if of == axis { (cell[of] + 3 * length + n - 3) % length } else { cell[of] });
            let line: Vec<f64> = (0..6).map(|n| self.u.get(at(n)).map(f64::from)).collect::<Result<_>>()?;
            value -= f64::from(COURANT) * (flux(&line[1..]) - flux(&line[..5]));
        }
        // Cells are near one. A weight that rounding has moved only mixes faces that nearly agree.
        Ok(Expected { value, tolerance: 16.0 * f64::from(f32::EPSILON) })
    }
}

impl<const REUSES: bool> App for Weno<REUSES> {
    const SIDE: usize = 16384;
    const BYTES: usize = 2 * size_of::<f32>();

    fn start(device: &Device, side: usize) -> anyhow::Result<Self> {
        let mut u = noise(device, [side; 2], 1, 1.0)?;
        fill_away_from_zero(&mut u)?;
        Ok(Weno { u })
    }

    fn updates(&self) -> usize {
        self.u.shape().iter().product()
    }

    fn advance(&mut self, steps: Range<usize>) -> Result<()> {
        let program = if REUSES { on::burgers } else { off::burgers };
        program(&mut self.u, COURANT, steps.len())
    }

    fn checked_step(&mut self, step: usize) -> anyhow::Result<()> {
        let cells = probes(self.u.shape(), 1);
        let expected: Vec<_> = cells.map(|cell| Ok((cell, self.expected(cell)?))).collect::<Result<_>>()?;
        self.advance(step..step + 1)?;
        expected
            .into_iter()
            .try_for_each(|(cell, expected)| expected.compare(format_args!("cell {cell:?}"), self.u.get(cell)?))
    }

    fn cells(&self) -> anyhow::Result<Vec<f32>> {
        Ok(self.u.to_vec()?)
    }

    fn differences(&self, other: &Self) -> anyhow::Result<i64> {
        Ok(self.u.differences(&other.u)?)
    }
}
