//! The Himeno benchmark's pressure solver: Jacobi steps of a 19-point stencil whose weights are grids.

use std::array;
use std::ops::Range;

use anyhow::ensure;
use stencil_runtime::{Device, Grid, Result, stencil};

use super::App;
use crate::check::probes;
use crate::field::{Field, noise};
use crate::problem::Expected;

pub(super) struct Himeno {
    p: Grid<f32, 3>,
    system: System,
    /// The sum of squares of each step.
    residual: Grid<f32, 1>,
}

/// The twelve numbers of a cell that never change.
struct System {
    a: Grid<[f32; 4], 3>,
    b: Grid<[f32; 3], 3>,
    c: Grid<[f32; 3], 3>,
    source: Grid<f32, 3>,
    mask: Grid<f32, 3>,
}

stencil! {
    const OMEGA: f32 = 0.8;

    fn jacobi(p: &mut Grid<f32, 3>, system: &System, residual: &mut Grid<f32, 1>, steps: Range<usize>) -> Result<()> {
        let a: &Grid<[f32; 4], 3> = &system.a;
        let b: &Grid<[f32; 3], 3> = &system.b;
        let c: &Grid<[f32; 3], 3> = &system.c;
        let source: &Grid<f32, 3> = &system.source;
        let mask: &Grid<f32, 3> = &system.mask;
        for t in steps.start..steps.end {
            forall (i, j, k) in p.interior(1) {
                let [a0, a1, a2, a3] = a;
                let [b0, b1, b2] = b;
                let [c0, c1, c2] = c;
                let sum = a0 * p[i + 1, j, k] + a1 * p[i, j + 1, k] + a2 * p[i, j, k + 1]
                    + b0 * (p[i + 1, j + 1, k] - p[i + 1, j - 1, k] - p[i - 1, j + 1, k] + p[i - 1, j - 1, k])
                    + b1 * (p[i, j + 1, k + 1] - p[i, j - 1, k + 1] - p[i, j + 1, k - 1] + p[i, j - 1, k - 1])
                    + b2 * (p[i + 1, j, k + 1] - p[i - 1, j, k + 1] - p[i + 1, j, k - 1] + p[i - 1, j, k - 1])
                    + c0 * p[i - 1, j, k] + c1 * p[i, j - 1, k] + c2 * p[i, j, k - 1]
                    + source;
                let r = (sum * a3 - p) * mask;
                residual[t] += r * r;
                p += OMEGA * r;
            }
        }
        Ok(())
    }

    /// Irregular weights, so that a check can tell them apart, which add up to less than 1.
    fn fill(system: &mut System, #[boundary(periodic)] noise: &Grid<f32, 3>) -> Result<()> {
        let a: &mut Grid<[f32; 4], 3> = &mut system.a;
        let b: &mut Grid<[f32; 3], 3> = &mut system.b;
        let c: &mut Grid<[f32; 3], 3> = &mut system.c;
        let source: &mut Grid<f32, 3> = &mut system.source;
        let mask: &mut Grid<f32, 3> = &mut system.mask;
        forall (i, j, k) in noise {
            let mut x = [0.0; 12];
            for n in 0..12 {
                x[n] = noise[i, j, k + n];
            }
            a = [1.0 - 0.1 * x[0], 1.0 - 0.1 * x[1], 1.0 - 0.1 * x[2], 0.16 - 0.001 * x[3]];
            b = [0.02 * x[4], 0.02 * x[5], 0.02 * x[6]];
            c = [1.0 - 0.1 * x[7], 1.0 - 0.1 * x[8], 1.0 - 0.1 * x[9]];
            source = x[10];
            mask = if x[11] < 0.9 { 1.0 } else { 0.0 };
        }
        Ok(())
    }

    /// Sums `(new - old)^2` a plane at a time, so as not to rely on the reduction that it checks.
    fn squared_change(old: &Grid<f32, 3>, new: &Grid<f32, 3>) -> Result<f64> {
        let [planes, rows, columns] = old.shape();
        let mut sums: Grid<f64, 2> = Grid::zeros(old.device(), [rows, columns])?;
        for i in 0..planes {
            forall (j, k) in sums {
                sums += (new[i, j, k] as f64 - old[i, j, k] as f64).powi(2);
            }
        }
        Ok(sums.to_vec()?.iter().sum())
    }
}

impl Himeno {
    /// The value of `p` at `cell` after one more step.
    fn expected(&self, cell: [usize; 3]) -> Result<Expected> {
        let p = |offset: [isize; 3]| {
            self.p.get(array::from_fn(|axis| cell[axis].strict_add_signed(offset[axis]))).map(f64::from)
        };
        let old = p([0; 3])?;
        if cell.iter().zip(self.p.shape()).any(|(&index, length)| index == 0 || index == length - 1) {
            return Ok(Expected { value: old, tolerance: 0.0 });
        }
        let System { a, b, c, source, mask } = &self.system;
        let (a, b, c) = (a.get(cell)?.map(f64::from), b.get(cell)?.map(f64::from), c.get(cell)?.map(f64::from));
        let mut sum = f64::from(source.get(cell)?);
        for axis in 0..3 {
            // Along this axis and the next.
            let neighbour = |steps: [isize; 2]| p(array::from_fn(|of| [steps[0], steps[1], 0][(3 + of - axis) % 3]));
            sum += a[axis] * neighbour([1, 0])? + c[axis] * neighbour([-1, 0])?;
            sum += b[axis] * (neighbour([1, 1])? - neighbour([1, -1])? - neighbour([-1, 1])? + neighbour([-1, -1])?);
        }
        let value = old + f64::from(OMEGA) * (sum * a[3] - old) * f64::from(mask.get(cell)?);
        // Nearly all of the sum's 19 terms are positive.
        Ok(Expected { value, tolerance: 19.0 * f64::from(f32::EPSILON) * (sum * a[3] + old) })
    }
}

impl App for Himeno {
    const SIDE: usize = 512;
    const BORDER: usize = 1;
    const BYTES: usize = 14 * size_of::<f32>();

    fn start(device: &Device, side: usize) -> anyhow::Result<Himeno> {
        let shape = [side; 3];
        let mut system = System {
            a: Grid::zeros(device, shape)?,
            b: Grid::zeros(device, shape)?,
            c: Grid::zeros(device, shape)?,
            source: Grid::zeros(device, shape)?,
            mask: Grid::zeros(device, shape)?,
        };
        fill(&mut system, &noise(device, shape, 2, 1.0)?)?;
        Ok(Himeno { p: noise(device, shape, 1, 1.0)?, system, residual: Grid::zeros(device, [Self::STEPS])? })
    }

    fn updates(&self) -> usize {
        self.p.shape().iter().map(|length| length - 2 * Self::BORDER).product()
    }

    fn advance(&mut self, steps: Range<usize>) -> Result<()> {
        jacobi(&mut self.p, &self.system, &mut self.residual, steps)
    }

    fn checked_step(&mut self, step: usize) -> anyhow::Result<()> {
        let cells = probes(self.p.shape(), Self::BORDER);
        let expected: Vec<_> = cells.map(|cell| Ok((cell, self.expected(cell)?))).collect::<Result<_>>()?;
        let old = self.p.try_clone()?;
        self.advance(step..step + 1)?;
        for (cell, expected) in expected {
            expected.compare(format_args!("cell {cell:?}"), self.p.get(cell)?)?;
        }
        let got = f64::from(self.residual.get([step])?);
        let change = squared_change(&old, &self.p)?;
        let wanted = change / f64::from(OMEGA).powi(2);
        // A cell stays below 4, so rounding it moves its change by at most `EPSILON`; the rest is Cauchy-Schwarz.
        let share = f64::from(f32::EPSILON) * (4.0 + 2.0 * (self.updates() as f64 / change).sqrt());
        ensure!((got - wanted).abs() <= share * wanted, "the residual is {got}, but the change of `p` gives {wanted}");
        Ok(())
    }

    fn cells(&self) -> anyhow::Result<Vec<f32>> {
        Ok(self.p.to_vec()?)
    }

    fn differences(&self, other: &Himeno) -> anyhow::Result<i64> {
        Ok(self.p.differences(&other.p)?)
    }

    fn sums(&self) -> anyhow::Result<Vec<f64>> {
        Ok(self.residual.to_vec()?.into_iter().map(f64::from).collect())
    }
}
