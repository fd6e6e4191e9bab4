//! A tridiagonal system along each line of a cube, solved by the Thomas algorithm.

use anyhow::ensure;
use stencil_runtime::{Device, Grid, Result, stencil};

use super::Sweeping;
use crate::field::noise;

type Cube = Grid<f64, 3>;

/// `a * x[-1] + b * x + c * x[+1] = d` along an index, whose range is reversed in the second region.
macro_rules! solver {
    ($name:ident, ($i:ident, $j:ident, $k:ident), $along:ident, $n:ident, $backwards:tt) => {
        stencil! {
            fn $name(
                #[boundary(constant(0.0))] x: &mut Grid<f64, 3>,
                #[boundary(constant(0.0))] upper: &mut Grid<f64, 3>,
                [a, b, c, d]: &[Grid<f64, 3>; 4],
            ) -> Result<()> {
                let [$n, _, _] = x.shape();
                sweep ($i, $j, $k) in x {
                    let inverse = 1.0 / (b - a * upper.shift($along, -1));
                    upper = c * inverse;
                    x = (d - a * x.shift($along, -1)) * inverse;
                }
                sweep ($i, $j, $k) in $backwards { x -= upper * x.shift($along, 1); }
                Ok(())
            }
        }
    };
}

solver!(solve_0, (i, j, k), i, n, ((0..n).rev(), 0..n, 0..n));
solver!(solve_1, (i, j, k), j, n, (0..n, (0..n).rev(), 0..n));
solver!(solve_2, (i, j, k), k, n, (0..n, 0..n, (0..n).rev()));

stencil! {
    fn make_dominant(b: &mut Grid<f64, 3>) -> Result<()> {
        forall (i, j, k) in b { b += 4.0; }
        Ok(())
    }

    fn count_unequal(a: &Grid<f64, 3>, b: &Grid<f64, 3>) -> Result<i64> {
        let mut count: i64 = 0;
        forall (i, j, k) in a { count += (a != b) as i64; }
        Ok(count)
    }
}

pub(super) struct Thomas<const AXIS: usize> {
    x: Cube,
    /// The upper diagonal, once the lower is eliminated.
    upper: Cube,
    /// The three diagonals and the right-hand side.
    system: [Cube; 4],
}

impl<const AXIS: usize> Sweeping for Thomas<AXIS> {
    const NAME: &'static str = ["thomas-0", "thomas-1", "thomas-2"][AXIS];
    const SIDE: usize = 512;
    /// The first sweep reads four grids and writes two; the second reads two and writes one.
    const BYTES: Option<usize> = Some(9 * size_of::<f64>());

    fn start(device: &Device, side: usize) -> anyhow::Result<Self> {
        let [a, b, c, d] = [1, 2, 3, 4].map(|seed| noise(device, [side; 3], seed, 1.0));
        let mut system = [a?, b?, c?, d?];
        make_dominant(&mut system[1])?;
        Ok(Thomas { x: Grid::zeros(device, [side; 3])?, upper: Grid::zeros(device, [side; 3])?, system })
    }

    fn updates(&self) -> usize {
        self.x.shape().iter().product()
    }

    fn call(&mut self) -> Result<()> {
        [solve_0, solve_1, solve_2][AXIS](&mut self.x, &mut self.upper, &self.system)
    }

    fn checked_call(&mut self) -> anyhow::Result<()> {
        self.call()?;
        let ([n, ..], x) = (self.x.shape(), self.x.to_vec()?);
        let [a, b, c, d] = self.system.each_ref().map(Grid::to_vec);
        let (a, b, c, d, stride) = (a?, b?, c?, d?, n.pow(2 - AXIS as u32));
        for cell in 0..x.len() {
            let before = if cell / stride % n > 0 { x[cell - stride] } else { 0.0 };
            let after = if cell / stride % n + 1 < n { x[cell + stride] } else { 0.0 };
            let residual = a[cell] * before + b[cell] * x[cell] + c[cell] * after - d[cell];
            ensure!(residual.abs() <= 32.0 * f64::EPSILON, "the equation of cell {cell} is off by {residual}");
        }
        Ok(())
    }

    fn differences(&self, other: &Self) -> Result<i64> {
        count_unequal(&self.x, &other.x)
    }
}
