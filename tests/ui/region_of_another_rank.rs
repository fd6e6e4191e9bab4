use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j, k) in u {
            u[i, 0] = 0.0;
        }
        Ok(())
    }
}

fn main() {}
