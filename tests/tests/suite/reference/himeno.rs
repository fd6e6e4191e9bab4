//! The pressure solver of the Himeno benchmark 3.0, with its residual.

use stencil_runtime::{Device, Grid, Result, stencil};

use super::case::{Case, Tolerance::*};

stencil! {
    const OMEGA: f32 = 0.8;

    #[point]
    fn twist(p: Field<f32>, x: Axis, y: Axis) -> f32 {
        let across = p.shift(y, 1) - p.shift(y, -1);
        across.shift(x, 1) - across.shift(x, -1)
    }

    #[point]
    fn neighbours(p: Field<f32>, x: [Axis; 3], ahead: [f32; 4], diagonal: [f32; 3], behind: [f32; 3]) -> f32 {
        let mut sum = 0.0;
        for d in 0..3 {
            sum += ahead[d] * p.shift(x[d], 1) + behind[d] * p.shift(x[d], -1);
            sum += diagonal[d] * twist(p, x[d], x[(d + 1) % 3]);
        }
        sum
    }

    fn jacobi(
        p: &mut Grid<f32, 3>,
        a: &Grid<[f32; 4], 3>,
        b: &Grid<[f32; 3], 3>,
        c: &Grid<[f32; 3], 3>,
        source: &Grid<f32, 3>,
        mask: &Grid<f32, 3>,
        steps: usize,
    ) -> Result<Grid<f32, 1>> {
        let mut residual: Grid<f32, 1> = Grid::zeros(p.device(), [steps])?;
        for t in 0..steps {
            forall (i, j, k) in p.interior(1) {
                let r = ((neighbours(p, [i, j, k], a, b, c) + source) * a[i, j, k][3] - p) * mask;
                residual[t] += r * r;
                p += OMEGA * r;
            }
        }
        Ok(residual)
    }
}

pub fn himeno(device: &Device) -> Result<()> {
    let case = Case::open("himeno", device);
    let (a, b, c) = (case.components("a")?, case.components("b")?, case.components("c")?);
    let mut p = case.input("p")?;
    let residual = jacobi(&mut p, &a, &b, &c, &case.input("w")?, &case.input("m")?, 5)?;
    case.compare("p", &p, Absolute(5e-6))?;
    case.compare("residual", &residual, Relative(2e-4))
}
