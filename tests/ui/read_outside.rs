use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, #[boundary((clamp, none))] v: &Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            u = u[i - 1, j] + v + v[i - 1, j] + v[i + 3, j];
        }
        Ok(())
    }
}

fn main() {}
