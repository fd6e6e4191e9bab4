use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn outside(u: &mut Grid<f64, 2>, #[boundary((clamp, none))] v: &Grid<f64, 2>, n: usize) -> Result<()> {
        forall (i, j) in u { u = u[i - 1, j] + u[i, j + 1]; }
        forall (i, j) in u.interior(1) {
            let flux = u[i, j + 1] - u;
            u = flux[i, j + 1];
        }
        forall (i, j) in u { u = v + v[i - 1, j] + v[i + 3, j]; }
        forall j in 0..n { u[0, j] = u[1, j - 1]; }
        forall (i, j) in u { u[i + 1, j] = 0.0; }
        forall (i, j) in u.interior(-1) { u = 0.0; }
        forall i in 0..n { u[i, i] = 1.0; }
        forall i in 0..u[0, 0] as i64 { u[i, 0] = 1.0; }
        u[-1, 0] = 0.0;
        Ok(())
    }

    pub fn rules(
        #[boundary(wrap)] a: &mut Grid<f64, 1>,
        #[boundary((periodic, clamp))] b: &Grid<f64, 1>,
        #[boundary(clamp, clamp, clamp)] c: &Grid<f64, 2>,
        #[boundary(constant, mirror(0.0))] d: &Grid<f64, 2>,
        #[boundary(clamp)] e: f64,
    ) -> Result<()> {
        forall i in a { a = b[i - 1] + c[i, 0] + d[i, 0] + e; }
        Ok(())
    }
}

fn main() {}
