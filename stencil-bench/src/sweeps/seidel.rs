//! Nine-point Gauss-Seidel relaxation.

use anyhow::ensure;
use stencil_runtime::{Device, Grid, Result, stencil};

use super::Sweeping;
use crate::field::noise;

stencil! {
    fn relax(a: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            sweep (i, j) in a.interior(1) {
                let mut sum = 0.0;
                for y in -1..=1 { for x in -1..=1 { sum += a[i + y, j + x]; } }
                a = sum / 9.0;
            }
        }
        Ok(())
    }

    fn count_unequal(a: &Grid<f64, 2>, b: &Grid<f64, 2>) -> Result<i64> {
        let mut count: i64 = 0;
        forall (i, j) in a { count += (a != b) as i64; }
        Ok(count)
    }
}

pub(super) struct Seidel(Grid<f64, 2>);

impl Sweeping for Seidel {
    const NAME: &'static str = "seidel-2d";
    const SIDE: usize = 8192;
    const STEPS: usize = 100;

    fn start(device: &Device, side: usize) -> anyhow::Result<Seidel> {
        Ok(Seidel(noise(device, [side; 2], 1, 1.0)?))
    }

    fn updates(&self) -> usize {
        self.0.shape().iter().map(|length| length - 2).product()
    }

    fn call(&mut self) -> Result<()> {
        relax(&mut self.0, Self::STEPS)
    }

    fn checked_call(&mut self) -> anyhow::Result<()> {
        let ([n, _], mut wanted) = (self.0.shape(), self.0.to_vec()?);
        for _ in 0..Self::STEPS {
            for cell in (1..n - 1).flat_map(|i| (1..n - 1).map(move |j| i * n + j)) {
                let rows = [cell - n, cell, cell + n].map(|middle| wanted[middle - 1..=middle + 1].iter().sum::<f64>());
                wanted[cell] = rows.iter().sum::<f64>() / 9.0;
            }
        }
        self.call()?;
        // Averages do not magnify the nine roundings of a step.
        let tolerance = 9.0 * Self::STEPS as f64 * f64::EPSILON;
        for (cell, (got, wanted)) in self.0.to_vec()?.into_iter().zip(wanted).enumerate() {
            ensure!((got - wanted).abs() <= tolerance, "cell {cell} is {got}, but plain loops give {wanted}");
        }
        Ok(())
    }

    fn differences(&self, other: &Seidel) -> Result<i64> {
        count_unequal(&self.0, &other.0)
    }
}
