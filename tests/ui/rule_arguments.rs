use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(#[boundary(constant, mirror(0.0))] u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            u = u[i - 1, j];
        }
        Ok(())
    }
}

fn main() {}
