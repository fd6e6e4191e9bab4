use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(#[boundary(clamp, clamp, clamp)] u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            u = u[i - 1, j];
        }
        Ok(())
    }
}

fn main() {}
