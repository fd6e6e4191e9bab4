//! A dot product, of lines as long as a square has cells.

use std::ops::Range;

use anyhow::ensure;
use stencil_runtime::{Device, Grid, Result, stencil};

use super::App;

stencil! {
    fn dot(x: &Grid<f64, 1>, y: &Grid<f64, 1>) -> Result<f64> {
        let mut total: f64 = 0.0;
        forall i in x {
            total += x * y;
        }
        Ok(total)
    }

    /// Roots fill a float's bits as real data does, and their periods make the product cheap to check.
    fn fill(x: &mut Grid<f64, 1>, period: usize) -> Result<()> {
        forall i in x {
            x = ((2 + i % period) as f64).sqrt();
        }
        Ok(())
    }
}

const PERIODS: [usize; 2] = [1009, 13];

pub(super) struct Dot {
    x: Grid<f64, 1>,
    y: Grid<f64, 1>,
    product: f64,
}

impl App for Dot {
    const SIDE: usize = 16384;
    const BYTES: usize = 2 * size_of::<f64>();
    const STEPS: usize = 1;

    fn start(device: &Device, side: usize) -> anyhow::Result<Dot> {
        let [x, y] = PERIODS.map(|period| {
            let mut line = Grid::zeros(device, [side.saturating_mul(side)])?;
            fill(&mut line, period).map(|()| line)
        });
        Ok(Dot { x: x?, y: y?, product: 0.0 })
    }

    fn updates(&self) -> usize {
        self.x.shape()[0]
    }

    fn advance(&mut self, steps: Range<usize>) -> Result<()> {
        for _ in steps {
            self.product = dot(&self.x, &self.y)?;
        }
        Ok(())
    }

    fn checked_step(&mut self, step: usize) -> anyhow::Result<()> {
        self.advance(step..step + 1)?;
        let (length, period) = (self.updates(), PERIODS.iter().product::<usize>());
        let term = |i: usize| PERIODS.map(|period| ((2 + i % period) as f64).sqrt()).iter().product::<f64>();
        let sum = |count: usize| (0..count).map(term).sum::<f64>();
        let (got, wanted) = (self.product, (length / period) as f64 * sum(period) + sum(length % period));
        // The host's own rounding. At the full size, the least term is 40 times as much.
        let tolerance = period as f64 * f64::EPSILON * wanted;
        ensure!((got - wanted).abs() <= tolerance, "the product is {got}, but plain loops give {wanted}");
        Ok(())
    }

    fn cells(&self) -> anyhow::Result<Vec<f32>> {
        Ok(Vec::new())
    }

    fn differences(&self, _: &Dot) -> anyhow::Result<i64> {
        Ok(0)
    }

    fn sums(&self) -> anyhow::Result<Vec<f64>> {
        Ok(vec![self.product])
    }
}
